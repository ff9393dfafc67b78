//! All that one controller has read of one kind, kept current by events. It does no I/O.

use std::{sync::Arc, time::Instant};

use foldhash::{HashMap, HashSet};
use pintle_budget::CacheAccount;
use pintle_model::id::Name;

use super::{
    entry::{Change, Entry},
    index::Index,
    question::{Answer, Question},
};

pub(super) type EntryId = u64;
pub(super) type FetchId = u64;

/// One call on one parent.
#[derive(Clone)]
pub(super) struct Caller {
    pub parent: Name,
    pub call: u64,
}

pub(super) struct Table {
    memory: CacheAccount,
    ids: HashMap<Arc<Question>, EntryId>,
    entries: HashMap<EntryId, Entry>,
    pub index: Index,
    /// The answers that each object is in. An event does not say which labels the object had before.
    containing: HashMap<Name, HashSet<EntryId>>,
    fetches: HashMap<FetchId, Fetch>,
    last_id: u64,
}

/// A request under way. Its answer may be older than the events that come meanwhile, so those are kept for it.
struct Fetch {
    entry: EntryId,
    began: Instant,
    changes: Vec<Change>,
    has_gap: bool,
}

impl Table {
    pub fn new(memory: CacheAccount) -> Self {
        let (ids, entries, index, containing, fetches) = Default::default();
        Self { memory, ids, entries, index, containing, fetches, last_id: 0 }
    }

    pub fn hold(&mut self, question: Question) -> EntryId {
        let id = self.ids.get(&question).copied().unwrap_or_else(|| self.add(Arc::new(question)));
        self.entry(id).holds += 1;
        id
    }

    fn add(&mut self, question: Arc<Question>) -> EntryId {
        self.last_id += 1;
        self.index.add(&question, self.last_id);
        self.ids.insert(question.clone(), self.last_id);
        self.entries.insert(self.last_id, Entry::new(question, self.memory.hold_nothing()));
        self.last_id
    }

    pub fn release(&mut self, id: EntryId, caller: Option<&Caller>) {
        let entry = self.entry(id);
        if let Some(caller) = caller.filter(|caller| entry.readers.get(&caller.parent) == Some(&caller.call)) {
            entry.readers.remove(&caller.parent);
        }
        entry.holds -= 1;
        if entry.holds == 0 {
            let question = entry.question.clone();
            self.unlink_members(id);
            self.index.remove(&question, id);
            self.ids.remove(&question);
            self.entries.remove(&id);
        }
    }

    pub fn entry(&mut self, id: EntryId) -> &mut Entry {
        self.find(id).expect("an entry stays until its last hold is released")
    }

    pub fn find(&mut self, id: EntryId) -> Option<&mut Entry> {
        self.entries.get_mut(&id)
    }

    /// The next change to the answer wakes the parent, once.
    pub fn subscribe(&mut self, id: EntryId, caller: &Caller) {
        self.entry(id).readers.insert(caller.parent.clone(), caller.call);
    }

    /// Stores an answer, and returns the parents that were given another. The caller's earlier call does not count.
    pub fn store(&mut self, id: EntryId, answer: &Answer, as_of: Instant, caller: Option<&Caller>) -> Vec<Name> {
        self.unlink_members(id);
        for object in &answer.objects {
            self.containing.entry(object.name().clone()).or_default().insert(id);
        }
        let entry = self.entry(id);
        if let Some(caller) = caller.filter(|caller| entry.readers.get(&caller.parent) != Some(&caller.call)) {
            entry.readers.remove(&caller.parent);
        }
        let outdated = if entry.replace(answer, as_of) { take_readers(entry) } else { Vec::new() };
        caller.inspect(|caller| self.subscribe(id, caller));
        outdated
    }

    pub fn begin_fetch(&mut self, entry: EntryId) -> FetchId {
        self.last_id += 1;
        self.fetches.insert(self.last_id, Fetch { entry, began: Instant::now(), changes: Vec::new(), has_gap: false });
        self.last_id
    }

    pub fn cancel_fetch(&mut self, fetch: FetchId) {
        self.fetches.remove(&fetch);
    }

    /// Returns the parents to wake. The caller is among them if its answer is outdated already.
    pub fn end_fetch(&mut self, fetch: FetchId, answer: &Answer, caller: Option<&Caller>) -> Vec<Name> {
        let Some(Fetch { entry: id, began, changes, has_gap }) = self.fetches.remove(&fetch) else { return Vec::new() };
        let mut outdated = self.store(id, answer, began, caller);
        for change in &changes {
            outdated.extend(self.apply_to(id, change));
        }
        if has_gap {
            outdated.extend(reset(self.entry(id)));
        }
        outdated
    }

    /// Returns the parents to wake.
    pub fn apply(&mut self, change: &Change) -> Vec<Name> {
        for fetch in self.fetches.values_mut() {
            let question = &self.entries[&fetch.entry].question;
            if is_about(question, &change.name) {
                let object = change.object.clone().filter(|_| question.labels.matches(&change.labels));
                fetch.changes.push(Change { object, ..change.clone() });
            }
        }
        let mut concerned = self.containing.get(&change.name).cloned().unwrap_or_default();
        concerned.extend(self.index.candidates(&change.name, &change.labels));
        concerned.into_iter().flat_map(|id| self.apply_to(id, change)).collect()
    }

    /// A watch starts afresh, and anything in its namespace may have changed. Returns the parents to wake.
    pub fn note_gap(&mut self, namespace: &str) -> Vec<Name> {
        let is_concerned = |entry: &Entry| {
            let asked = entry.question.place.namespace();
            namespace.is_empty() || asked.is_empty() || asked == namespace
        };
        for fetch in self.fetches.values_mut() {
            fetch.has_gap |= is_concerned(&self.entries[&fetch.entry]);
        }
        self.entries.values_mut().filter(|entry| is_concerned(entry)).flat_map(reset).collect()
    }

    /// Makes the next read of each answer ask the server.
    pub fn forget_objects(&mut self) {
        self.entries.values_mut().for_each(Entry::forget_objects);
    }

    fn apply_to(&mut self, id: EntryId, change: &Change) -> Vec<Name> {
        let entry = self.entry(id);
        if !entry.apply(change) {
            return Vec::new();
        }
        let readers = take_readers(entry);
        if entry.contains(&change.name) {
            self.containing.entry(change.name.clone()).or_default().insert(id);
        } else {
            unlink(&mut self.containing, &change.name, id);
        }
        readers
    }

    fn unlink_members(&mut self, id: EntryId) {
        self.entries[&id].names().for_each(|name| unlink(&mut self.containing, name, id));
    }
}

fn unlink(containing: &mut HashMap<Name, HashSet<EntryId>>, name: &Name, id: EntryId) {
    if containing.get_mut(name).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
        containing.remove(name);
    }
}

fn take_readers(entry: &mut Entry) -> Vec<Name> {
    entry.readers.drain().map(|(parent, _)| parent).collect()
}

/// The floor goes too, since etcd may have been restored.
fn reset(entry: &mut Entry) -> Vec<Name> {
    entry.forget_objects();
    entry.floor.clear();
    take_readers(entry)
}

fn is_about(question: &Question, object: &Name) -> bool {
    let namespace = question.place.namespace();
    question.place == *object || question.is_list() && (namespace.is_empty() || namespace == object.namespace())
}
