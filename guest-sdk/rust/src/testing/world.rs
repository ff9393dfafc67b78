//! The model's objects, and its answers to the plugin's imports.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::selector::{matches_fields, matches_labels};
use crate::{
    child::Removal,
    context::{Host, Level, Query, Scope},
    error::{Error, Result},
    manifest::Facts,
    observed::Health,
    resource::{Kind, ObjectId, group_of, version_of},
    types::Time,
};

/// An Event that the plugin recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Whether it is a warning.
    pub warning: bool,
    /// The cause in one word.
    pub reason: String,
    /// The cause in full.
    pub message: String,
}

/// Kind, group, namespace and name.
pub(super) type Key = [String; 4];

pub(super) fn key(id: &ObjectId) -> Key {
    [id.kind.clone(), group_of(&id.api_version).into(), id.namespace.clone().unwrap_or_default(), id.name.clone()]
}

#[derive(Clone)]
pub(super) struct Stored {
    pub id: ObjectId,
    pub object: Value,
    /// None for an object that is not the parent's child.
    pub owned: Option<Owned>,
}

#[derive(Clone)]
pub(super) struct Owned {
    /// The fields that the plugin last wrote, and those that others have set since.
    pub ours: Value,
    pub theirs: Value,
    pub health: Health,
    pub removal: Removal,
}

#[derive(Clone)]
pub(super) struct World {
    pub facts: Rc<Facts>,
    /// The parent's schema, or null.
    pub schema: Rc<Value>,
    /// The parent's.
    pub namespace: Option<String>,
    pub objects: BTreeMap<Key, Stored>,
    pub now: Time,
    pub dry_run: bool,
    pub config: Option<String>,
    pub secrets: BTreeMap<String, Vec<u8>>,
    pub write_failures: Vec<(ObjectId, Error)>,
    pub events: RefCell<Vec<Event>>,
    pub gauges: RefCell<BTreeMap<String, f64>>,
    #[cfg(feature = "http")]
    pub server: Option<Rc<Server>>,
    counter: Cell<u64>,
}

#[cfg(feature = "http")]
type Server = dyn Fn(&crate::http::Request) -> crate::http::Response;

impl World {
    pub fn new(facts: Facts) -> Self {
        let crd = facts.render_crd().unwrap_or_default();
        let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        let version = versions.find(|version| version["name"] == version_of(facts.parent.api_version));
        Self {
            schema: Rc::new(version.map_or(Value::Null, |version| version["schema"]["openAPIV3Schema"].clone())),
            facts: Rc::new(facts),
            namespace: None,
            objects: BTreeMap::new(),
            now: Time(jiff::Timestamp::constant(1_893_456_000, 0)),
            dry_run: false,
            config: None,
            secrets: BTreeMap::new(),
            write_failures: Vec::new(),
            events: RefCell::default(),
            gauges: RefCell::default(),
            #[cfg(feature = "http")]
            server: None,
            counter: Cell::new(0),
        }
    }

    /// A number that was never given before, for versions, UIDs and random bytes.
    pub fn tick(&self) -> u64 {
        self.counter.replace(self.counter.get() + 1) + 1
    }

    /// Fills in the parent's namespace, as the host does.
    pub fn complete(&self, id: &ObjectId) -> ObjectId {
        let mut kinds = self.facts.children.iter().chain(self.facts.reads.iter().map(|(kind, _)| kind));
        let namespaced = kinds.find(|kind| kind.covers(id)).is_none_or(|kind| kind.namespaced);
        let namespace = id.namespace.clone().or_else(|| self.namespace.clone()).filter(|_| namespaced);
        ObjectId { namespace, ..id.clone() }
    }

    pub fn children(&self) -> impl Iterator<Item = (&Stored, &Owned)> {
        self.objects.values().filter_map(|stored| Some((stored, stored.owned.as_ref()?)))
    }

    fn check_read(&self, id: &ObjectId) -> Result<()> {
        let advice = match self.facts.reads.iter().find(|(kind, _)| kind.covers(id)) {
            None => "reads",
            Some((_, false)) if id.namespace != self.namespace => "reads_everywhere",
            Some(_) => return Ok(()),
        };
        Err(Error::retry("Forbidden", format_args!("the manifest lacks .{advice}::<{}>()", id.kind)))
    }
}

impl Host for World {
    fn now(&self) -> Time {
        self.now
    }

    fn dry_run(&self) -> bool {
        self.dry_run
    }

    fn config(&self) -> Option<String> {
        self.config.clone()
    }

    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.secrets.get(key).cloned()
    }

    fn random_bytes(&self, count: u32) -> Vec<u8> {
        std::iter::repeat_with(|| Sha256::digest(self.tick().to_le_bytes())).flatten().take(count as usize).collect()
    }

    fn write_failures(&self) -> Vec<(ObjectId, Error)> {
        self.write_failures.clone()
    }

    fn log(&self, level: Level, message: &str) {
        println!("{level:?}: {message}");
    }

    fn event(&self, warning: bool, reason: &str, message: &str) {
        self.events.borrow_mut().push(Event { warning, reason: reason.into(), message: message.into() });
    }

    fn set_gauge(&self, name: &str, value: f64) {
        assert!(self.facts.gauges.iter().any(|&(declared, _)| declared == name), "the manifest lacks the gauge {name}");
        self.gauges.borrow_mut().insert(name.into(), value);
    }

    fn get(&self, id: &ObjectId) -> Result<Option<String>> {
        let id = self.complete(id);
        self.check_read(&id)?;
        Ok(self.objects.get(&key(&id)).map(|stored| stored.object.to_string()))
    }

    fn list(&self, kind: &Kind, query: Query) -> Result<Vec<String>> {
        let namespace = match query.scope {
            Scope::ParentNamespace if self.namespace.is_none() => {
                return Err(Error::retry(
                    "BadRequest",
                    "the parent has no namespace, so the query must say where to look",
                ));
            }
            Scope::ParentNamespace => self.namespace.clone(),
            Scope::Namespace(namespace) => Some(namespace),
            Scope::All => None,
        };
        let place =
            ObjectId { api_version: kind.api_version.into(), kind: kind.kind.into(), namespace, name: String::new() };
        self.check_read(&place)?;
        let wanted = |Stored { id, object, .. }: &&Stored| {
            kind.covers(id)
                && (place.namespace.is_none() || place.namespace == id.namespace)
                && matches_labels(&query.labels, &object["metadata"]["labels"])
                && matches_fields(&query.fields, object)
        };
        Ok(self.objects.values().filter(wanted).map(|stored| stored.object.to_string()).collect())
    }

    #[cfg(feature = "http")]
    fn send(&self, request: &crate::http::Request) -> Result<crate::http::Response, String> {
        if self.dry_run && !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err("a preview may only GET and HEAD".into());
        }
        self.server.as_ref().map(|server| server(request)).ok_or_else(|| "the test serves no HTTP".into())
    }
}
