//! A plugin's reply.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    child::Child,
    error::Result,
    feature::Feature,
    json,
    patch::Patch,
    resource::ObjectId,
    types::{Condition, Time},
};

/// All that a parent should have. A child that is left out is deleted, as far as its [`Removal`](crate::Removal)
/// allows.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Desired {
    pub(crate) children: Vec<Child>,
    pub(crate) keep: Vec<ObjectId>,
    pub(crate) remove: Vec<ObjectId>,
    patches: Vec<Patch>,
    evictions: Vec<Value>,
    status: Option<String>,
    conditions: Vec<Condition>,
    metadata: Vec<(&'static str, String, String)>,
    /// Whether `metadata` is all that the parent should have even if it is empty.
    pub(crate) states_metadata: bool,
    requeue_after: Option<Duration>,
    requeue_at: Option<Time>,
    requeue_on_status_change: bool,
    done: bool,
}

/// How far `finalize` has come.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a call makes one, and plugins name what `Pending` holds")]
pub enum Progress {
    /// This is applied like any reply, and `finalize` is called again when something changes.
    Pending(Desired),
    /// The parent may go.
    Done,
}

impl Progress {
    /// The parent may go once this last reply is carried out and its status is stored. While a write fails or a child
    /// waits for another, `finalize` is called again.
    pub fn done_with(desired: Desired) -> Self {
        Self::Pending(Desired { done: true, ..desired })
    }
}

impl Desired {
    /// No children, and no change to the status.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a child.
    pub fn child(mut self, child: Child) -> Self {
        self.children.push(child);
        self
    }

    /// Adds any number of children, or an optional one.
    pub fn children(mut self, children: impl IntoIterator<Item = Child>) -> Self {
        self.children.extend(children);
        self
    }

    /// Leaves an existing child exactly as it is.
    pub fn keep(mut self, child: ObjectId) -> Self {
        self.keep.push(child);
        self
    }

    /// Deletes a child now, whatever its removal policy and however its siblings fare.
    pub fn remove(mut self, child: ObjectId) -> Self {
        self.remove.push(child);
        self
    }

    /// Holds fields on an object that is not a child. A patch that is left out is released.
    pub fn patch(mut self, patch: Patch) -> Self {
        self.patches.push(patch);
        self
    }

    /// Adds any number of patches, or an optional one.
    pub fn patches(mut self, patches: impl IntoIterator<Item = Patch>) -> Self {
        self.patches.extend(patches);
        self
    }

    /// Evicts a Pod that the plugin has read, as soon as its disruption budget allows, and never a later one with its
    /// name. It needs [`Feature::Evict`].
    pub fn evict(mut self, pod: &ObjectMeta) -> Self {
        let mut eviction = json!({ "namespace": pod.namespace, "name": pod.name, "uid": pod.uid });
        json::drop_nulls(&mut eviction);
        self.evictions.push(eviction);
        self
    }

    /// Sets the parent's status. With no status and no condition, the previous one stands. Fields that are null are
    /// left out.
    #[track_caller]
    pub fn status(self, status: &impl Serialize) -> Self {
        Self { status: Some(json::without_nulls(json::text(status))), ..self }
    }

    /// Adds a condition to the status, in place of any earlier one of its type. Without a `Ready` from the plugin, the
    /// host derives it from the children.
    pub fn condition(mut self, condition: Condition) -> Self {
        self.conditions.retain(|earlier| earlier.r#type != condition.r#type);
        self.conditions.push(condition);
        self
    }

    /// Holds a label on the parent for as long as replies have it. It needs
    /// [`Manifest::writes_metadata`](crate::Manifest::writes_metadata).
    pub fn label(mut self, key: &str, value: impl Into<String>) -> Self {
        self.metadata.push(("labels", key.into(), value.into()));
        self
    }

    /// Like [`Desired::label`], for an annotation.
    pub fn annotation(mut self, key: &str, value: impl Into<String>) -> Self {
        self.metadata.push(("annotations", key.into(), value.into()));
        self
    }

    /// Asks to be called again after this delay, even if nothing changes. The earliest request wins.
    pub fn requeue_after(self, delay: Duration) -> Self {
        Self { requeue_after: earliest(self.requeue_after, Some(delay)), ..self }
    }

    /// Asks to be called again at this time, if there is one. The earliest request wins.
    pub fn requeue_at(self, time: impl Into<Option<Time>>) -> Self {
        Self { requeue_at: earliest(self.requeue_at, time.into()), ..self }
    }

    /// Asks to be called once more if this reply changes the status, which otherwise brings no call. It is for a plugin
    /// that acts on the status that it returned last.
    pub fn requeue_on_status_change(self) -> Self {
        Self { requeue_on_status_change: true, ..self }
    }

    /// Adds all of another reply. Its status, if it has one, replaces this one's.
    pub fn merge(mut self, other: Self) -> Self {
        self.children.extend(other.children);
        self.keep.extend(other.keep);
        self.remove.extend(other.remove);
        self.patches.extend(other.patches);
        self.evictions.extend(other.evictions);
        self.metadata.extend(other.metadata);
        self.status = other.status.or(self.status);
        self.requeue_on_status_change |= other.requeue_on_status_change;
        self.done |= other.done;
        self.requeue_after = earliest(self.requeue_after, other.requeue_after);
        other.conditions.into_iter().fold(self.requeue_at(other.requeue_at), Self::condition)
    }

    /// Checks the features that it uses, and fills in what only the SDK knows of the parent.
    pub(crate) fn complete(&mut self, parent: &str, declared: &[Feature]) -> Result<()> {
        if !self.evictions.is_empty() {
            Feature::Evict.check(declared, "Desired::evict")?;
        }
        if self.children.iter().any(|child| child.orphans) {
            Feature::Orphan.check(declared, "Child::orphan_dependents")?;
        }
        if self.children.iter().any(|child| child.ready_when.is_some()) {
            Feature::ReadyWhen.check(declared, "Child::ready_when")?;
        }
        for patch in &mut self.patches {
            patch.resolve(parent);
        }
        Ok(())
    }

    /// The status with the conditions in it.
    pub(crate) fn take_status(&mut self) -> Option<String> {
        if self.conditions.is_empty() {
            return self.status.take();
        }
        let mut status = self.status.take().map_or(Value::Null, |status| json::tree(&status));
        let mut conditions = match status["conditions"].take() {
            Value::Array(own) => own,
            _ => Vec::new(),
        };
        conditions.retain(|own| self.conditions.iter().all(|added| own["type"] != added.r#type));
        conditions.extend(self.conditions.iter().map(|added| json::tree(&json::text(added))));
        status["conditions"] = conditions.into();
        Some(json::text(&status))
    }

    /// An empty object is not the same as none: it lets go of what earlier replies held.
    pub(crate) fn metadata(&self) -> Option<String> {
        if self.metadata.is_empty() {
            return self.states_metadata.then(|| "{}".into());
        }
        let mut metadata = Value::Null;
        for (map, key, value) in &self.metadata {
            metadata[map][key] = value.as_str().into();
        }
        Some(json::text(&metadata))
    }

    /// Only the keys that are set, since a host that does not know a key refuses the reply.
    pub(crate) fn extensions(&self) -> Option<String> {
        let mut extensions = Value::Null;
        for (key, is_set) in [("requeueOnStatusChange", self.requeue_on_status_change), ("done", self.done)] {
            if is_set {
                extensions[key] = true.into();
            }
        }
        if !self.patches.is_empty() {
            extensions["patches"] = self.patches.iter().map(Patch::to_extension).collect();
        }
        if !self.evictions.is_empty() {
            extensions["evict"] = self.evictions.as_slice().into();
        }
        (!extensions.is_null()).then(|| json::text(&extensions))
    }

    pub(crate) fn requeue(&self, now: Time) -> Option<Duration> {
        earliest(self.requeue_after, self.requeue_at.map(|time| time.since(now)))
    }
}

fn earliest<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}
