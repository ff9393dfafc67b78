//! The answer to one question, the parents that were given it, and what an event does to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
    time::Instant,
};

use foldhash::HashMap;
use pintle_budget::Held;
use pintle_model::{
    id::Name,
    object::{Object, is_later},
    selector::FieldSelector,
};
use serde_json::Value;

use super::question::{Answer, Question};
use crate::store::is_ahead;

/// About what an object takes besides its text, with its place in the indexes.
const OVERHEAD: usize = 512;

/// A change that a watch has delivered.
#[derive(Clone)]
pub(super) struct Change {
    pub name: Name,
    pub version: Box<str>,
    pub labels: BTreeMap<String, String>,
    pub is_deletion: bool,
    /// `None` where it is known not to be in the answer.
    pub object: Option<Arc<Object>>,
    /// It is false if the watch carries only metadata.
    pub is_whole: bool,
    /// The object, parsed once for all field selectors.
    pub value: OnceLock<Value>,
}

pub(super) struct Entry {
    pub question: Arc<Question>,
    /// The entry goes with its last hold.
    pub holds: usize,
    /// The parents to wake when the answer changes, each with the number of the call that was given it.
    pub readers: HashMap<Name, u64>,
    /// Lets one call at a time ask the server, so that the others can use its answer.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// When the server was asked. It is `None` if the answer has since become unknown, or found no room.
    pub as_of: Option<Instant>,
    /// Changes up to this resource version are in the answer already.
    pub floor: String,
    /// The names and versions stay when the objects go, since a change to any of them wakes the readers.
    members: BTreeMap<Name, Member>,
    /// The members by their values for some labels. It may name former members too.
    groups: Option<Box<Groups>>,
    fields: Option<FieldSelector>,
    bytes: usize,
    memory: Held,
}

struct Member {
    version: Box<str>,
    object: Option<Arc<Object>>,
}

impl Member {
    fn of(object: Arc<Object>) -> Self {
        Self { version: object.version().into(), object: Some(object) }
    }

    /// Whether a plugin would see no difference. The metadata alone may be the same at another version.
    fn reads_like(&self, other: &Object) -> bool {
        *self.version == *other.version() || self.object.as_ref().is_some_and(|object| object.json() == other.json())
    }
}

struct Groups {
    keys: Vec<String>,
    names: HashMap<Vec<String>, BTreeSet<Name>>,
}

impl Groups {
    fn add(&mut self, name: &Name, labels: &BTreeMap<String, String>) {
        if let Some(values) = values_of(&self.keys, labels) {
            self.names.entry(values).or_default().insert(name.clone());
        }
    }
}

/// `None` unless `labels` has every key.
pub(super) fn values_of(keys: &[String], labels: &BTreeMap<String, String>) -> Option<Vec<String>> {
    keys.iter().map(|key| labels.get(key).cloned()).collect()
}

fn cost(object: &Object) -> usize {
    object.json().len() + OVERHEAD
}

impl Entry {
    pub fn new(question: Arc<Question>, memory: Held) -> Self {
        Self {
            fields: FieldSelector::parse(&question.fields).ok(),
            question,
            holds: 0,
            readers: HashMap::default(),
            turn: Arc::default(),
            as_of: None,
            floor: String::new(),
            members: BTreeMap::new(),
            groups: None,
            bytes: 0,
            memory,
        }
    }

    pub fn is_as_new_as(&self, time: Instant) -> bool {
        self.as_of.is_some_and(|as_of| as_of >= time)
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.members.keys()
    }

    pub fn contains(&self, name: &Name) -> bool {
        self.members.contains_key(name)
    }

    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.members.values().filter_map(|member| member.object.clone()).collect()
    }

    /// The part of this answer that answers a question with a narrower selector.
    pub fn narrowed_to(&mut self, narrow: &Question) -> Answer {
        let (keys, values): (Vec<_>, Vec<_>) = narrow.equalities().into_iter().unzip();
        self.groups.take_if(|groups| groups.keys != keys);
        let members = &self.members;
        let groups = self.groups.get_or_insert_with(|| {
            let mut groups = Groups { keys, names: HashMap::default() };
            for object in members.values().filter_map(|member| member.object.as_ref()) {
                groups.add(object.name(), &object.meta().labels);
            }
            Box::new(groups)
        });
        let objects = (groups.names.get(&values).into_iter().flatten())
            .filter_map(|name| members.get(name)?.object.clone())
            .filter(|object| narrow.labels.matches(&object.meta().labels));
        Answer { objects: objects.collect(), version: self.floor.clone() }
    }

    /// Takes in an answer that was asked for at `as_of`, and returns whether it differs from the one before.
    pub fn replace(&mut self, answer: &Answer, as_of: Instant) -> bool {
        let has_changed = answer.objects.len() != self.members.len()
            || !answer.objects.iter().all(|object| self.has_unchanged(object));
        self.members =
            answer.objects.iter().map(|object| (object.name().clone(), Member::of(object.clone()))).collect();
        self.groups = None;
        self.floor.clone_from(&answer.version);
        self.as_of = Some(as_of);
        self.bytes = answer.objects.iter().map(|object| cost(object)).sum();
        self.charge();
        has_changed
    }

    /// Returns whether the answer has changed, or may have.
    pub fn apply(&mut self, change: &Change) -> bool {
        if !is_later(&change.version, &self.floor) {
            return false;
        }
        let object = change.object.as_ref().filter(|object| *object.kind() == self.question.kind);
        let is_selected = self.selects(change, object.filter(|_| change.is_whole));
        // The members are not known of a patch's target, which is only watched, nor of a list that has failed.
        let may_have_held = change.is_deletion && self.as_of.is_none() && self.question.labels.matches(&change.labels);
        if is_selected == Some(false) && !self.contains(&change.name) && !may_have_held {
            return false;
        }
        // Without a floor, the event may be older than the answer.
        let is_in_order = self.as_of.is_some() && is_ahead(&change.version, &self.floor);
        let object = object.filter(|_| change.is_whole || self.question.metadata_only);
        let mut has_changed = true;
        match (is_selected, object) {
            (Some(false), _) if is_in_order => self.remove(&change.name),
            (Some(true), Some(object)) if is_in_order => {
                let object = self.question.part_of(object);
                has_changed = !self.has_unchanged(&object);
                self.remove(&change.name);
                self.bytes += cost(&object);
                self.members.insert(change.name.clone(), Member::of(object));
                if let Some(groups) = &mut self.groups {
                    groups.add(&change.name, &change.labels);
                }
            }
            _ => self.forget_objects(),
        }
        self.charge();
        has_changed
    }

    /// Makes the next read ask the server.
    pub fn forget_objects(&mut self) {
        if self.as_of.take().is_some() {
            self.members.values_mut().for_each(|member| member.object = None);
            self.groups = None;
            self.bytes = 0;
            self.memory.resize(0);
        }
    }

    /// `None` if only the server can tell.
    fn selects(&self, change: &Change, object: Option<&Arc<Object>>) -> Option<bool> {
        if change.is_deletion || !self.question.labels.matches(&change.labels) {
            return Some(false);
        }
        if self.question.fields.is_empty() {
            return Some(true);
        }
        let object = object?;
        self.fields.as_ref()?.surely_matches(change.value.get_or_init(|| object.value()))
    }

    fn has_unchanged(&self, object: &Object) -> bool {
        self.members.get(object.name()).is_some_and(|member| member.reads_like(object))
    }

    fn remove(&mut self, name: &Name) {
        let removed = self.members.remove(name).and_then(|member| member.object);
        self.bytes -= removed.map_or(0, |object| cost(&object));
    }

    fn charge(&mut self) {
        if !self.memory.resize(self.bytes) {
            tracing::debug!(kind = %self.question.kind, "an answer finds no room in the cache");
            self.forget_objects();
        }
    }
}
