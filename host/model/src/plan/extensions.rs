//! The `extensions` of a reply, and of each child in it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::check::object;
use crate::{keys, object::Meta, owner::ORPHAN_DEPENDENTS, ready_when};

const REPLY_KEYS: &[&str] = &["requeueOnStatusChange", "done", "evict", "patches"];
const CHILD_KEYS: &[&str] = &["propagation", "readyWhen"];

/// The flags among a reply's `extensions`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extensions {
    /// Call the plugin again if this reply changes the status, which otherwise brings no pass.
    pub requeue_on_status_change: bool,
    /// `finalize` is done once this reply is carried out and its status is stored.
    pub done: bool,
}

/// An `extensions` object that has only keys that this host knows.
pub(super) struct ExtensionKeys(Map<String, Value>);

impl ExtensionKeys {
    pub fn of_reply(json: Option<&str>) -> Result<Self, String> {
        Self::parse(json, REPLY_KEYS)
    }

    /// An unknown key is refused, since it may ask for something that matters.
    fn parse(json: Option<&str>, known: &[&str]) -> Result<Self, String> {
        let members = json.map(object).transpose().map_err(|cause| format!("extensions {cause}"))?.unwrap_or_default();
        match members.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(format!("this host does not know the extension {key:?}; upgrade Pintle")),
            None => Ok(Self(members)),
        }
    }

    /// `shape` says in words what the value must be. The error never quotes the value, which may be a Secret's.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str, shape: &str) -> Result<Option<T>, String> {
        let value = self.0.remove(key).map(serde_json::from_value).transpose();
        value.map_err(|_| format!("the extension {key:?} must be {shape}"))
    }

    pub fn take_flags(&mut self) -> Result<Extensions, String> {
        let mut flag = |key| self.take(key, "true or false").map(Option::unwrap_or_default);
        Ok(Extensions { requeue_on_status_change: flag("requeueOnStatusChange")?, done: flag("done")? })
    }
}

/// A child's `extensions`. They are stored on the child, since they are needed where no reply is at hand: to prune
/// the child, and to tell the first call after a restart of its health.
pub(super) struct ChildExtensions {
    pub orphans_dependents: bool,
    pub ready_when: Option<String>,
}

impl ChildExtensions {
    pub fn check(json: Option<&str>) -> Result<Self, String> {
        let mut keys = ExtensionKeys::parse(json, CHILD_KEYS)?;
        let propagation: Option<String> = keys.take("propagation", "\"orphan\"")?;
        if propagation.as_ref().is_some_and(|propagation| propagation != ORPHAN_DEPENDENTS) {
            return Err("the extension \"propagation\" must be \"orphan\"".into());
        }
        Ok(Self { orphans_dependents: propagation.is_some(), ready_when: keys.take("readyWhen", "CEL, as text")? })
    }

    pub fn check_ready_when(&self) -> Result<(), String> {
        let Some(source) = &self.ready_when else { return Ok(()) };
        ready_when::check(source).map_err(|cause| format!("readyWhen {cause}"))
    }

    /// Each annotation, with the value that the child must have, if any.
    fn annotations(&self) -> [(&'static str, Option<&str>); 2] {
        [
            (keys::PROPAGATION, self.orphans_dependents.then_some(ORPHAN_DEPENDENTS)),
            (keys::READY_WHEN, self.ready_when.as_deref()),
        ]
    }

    pub fn mark(&self, metadata: &mut Value) {
        for (key, value) in self.annotations() {
            if let Some(value) = value {
                metadata["annotations"][key] = value.into();
            }
        }
    }

    /// The members of a merge patch to the annotations of a child whose stored extensions differ from these.
    pub fn changes_from(&self, stored: &Meta) -> Vec<(&'static str, Value)> {
        let changed = self.annotations().into_iter().filter(|(key, value)| stored.annotation(key) != *value);
        changed.map(|(key, value)| (key, value.into())).collect()
    }
}
