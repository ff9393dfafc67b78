//! What a simulation shows a test: objects without the host's own marks, and the changes that passes made.

use std::fmt;

use pintle_engine::{Cluster, memory::without_marks};
use pintle_model::{
    call,
    object::Object,
    owner::{Owner, Ownership},
};
use serde_json::Value;

use super::simulation::Simulation;
use crate::{
    operator::Operator,
    resource::{ObjectId, Resource},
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

/// A change that a pass made. It displays as, say, `created Service default/shop`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Write {
    /// A child was created.
    Created(ObjectId),
    /// A child was changed.
    Configured(ObjectId),
    /// A child was deleted.
    Deleted(ObjectId),
    /// Fields of an object that is not a child were set or released.
    Patched(ObjectId),
    /// A Pod was evicted.
    Evicted(ObjectId),
    /// The parent's status changed.
    Status,
    /// The parent's labels or annotations changed.
    Metadata,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Created(id) => write!(f, "created {id}"),
            Self::Configured(id) => write!(f, "configured {id}"),
            Self::Deleted(id) => write!(f, "deleted {id}"),
            Self::Patched(id) => write!(f, "patched {id}"),
            Self::Evicted(id) => write!(f, "evicted {id}"),
            Self::Status => f.write_str("wrote the status"),
            Self::Metadata => f.write_str("wrote the parent's metadata"),
        }
    }
}

/// Looking at the result.
impl<O: Operator> Simulation<O> {
    /// The child as it stands. It panics if there is none.
    #[track_caller]
    pub fn child<K: Resource>(&self, name: &str) -> Value {
        without_marks(&self.find_child::<K>(name), self.parent.uid())
    }

    /// Any object as it stands, such as the target of a patch or another controller's parent. It panics if there is
    /// none.
    #[track_caller]
    pub fn object<K: Resource>(&self, name: &str) -> Value {
        without_marks(&self.find_object::<K>(name), self.parent.uid())
    }

    /// Whether there is such an object, child or not.
    pub fn exists<K: Resource>(&self, name: &str) -> bool {
        self.cluster.find(&self.key::<K>(name)).is_some()
    }

    /// The names of the children of a kind, in order.
    pub fn names<K: Resource>(&self) -> Vec<String> {
        let name = |child: &Object| match child.name().namespace() == self.parent.name().namespace() {
            true => child.name().name().to_owned(),
            false => child.name().to_string(),
        };
        let children = self.children();
        children
            .iter()
            .filter(|child| child.kind().is(K::KIND.api_version, K::KIND.kind))
            .map(|child| name(child))
            .collect()
    }

    /// The parent as it stands.
    pub fn parent(&self) -> Value {
        let mut parent = without_marks(&self.parent, self.parent.uid());
        json_patch::merge(&mut parent, &serde_json::json!({ "status": null, "metadata": { "resourceVersion": null } }));
        if !self.status.is_null() {
            parent["status"] = self.status();
        }
        parent
    }

    /// The status as the plugin last gave it, without the host's additions.
    pub fn status(&self) -> Value {
        self.status.clone()
    }

    /// The plugin's condition of this type, or null.
    pub fn condition(&self, r#type: &str) -> Value {
        pintle_model::health::condition(&self.status, r#type).cloned().unwrap_or_default()
    }

    /// The plugin's `Ready` condition, or without one whether all children are ready. A failing parent is not ready.
    pub fn is_ready(&self) -> bool {
        if self.state.is_failing() {
            return false;
        }
        match self.condition("Ready") {
            Value::Null => self.children().iter().all(|child| self.cluster.health(child) == call::Health::Ready),
            ready => ready["status"] == "True",
        }
    }

    /// Whether the parent's deletion is complete.
    pub fn parent_is_gone(&self) -> bool {
        self.cluster.find(&self.parent.key()).is_none()
    }

    /// The delay after which the last reply asked to be called again.
    pub fn requeue(&self) -> Option<std::time::Duration> {
        self.requeue
    }

    /// The clock.
    pub fn now(&self) -> Time {
        Time(self.cluster.now())
    }

    /// All Events so far.
    pub fn events(&self) -> Vec<Event> {
        self.events.clone()
    }

    /// The last value of a gauge.
    pub fn gauge(&self, name: &str) -> Option<f64> {
        self.gauges.get(name).copied()
    }

    /// What the last call gave to [`Context::set_tls`](crate::Context::set_tls).
    #[cfg(feature = "http")]
    pub fn tls(&self) -> Option<crate::http::Tls> {
        let pintle_model::credentials::Tls { authority, identity } = self.tls.borrow().as_deref()?.clone();
        Some(crate::http::Tls { authority, identity: identity.map(|identity| (identity.certificate, identity.key)) })
    }

    #[track_caller]
    pub(super) fn find_object<K: Resource>(&self, name: &str) -> std::sync::Arc<Object> {
        let key = self.key::<K>(name);
        match self.cluster.find(&key) {
            Some(object) => object,
            None => panic!("there is no {key}"),
        }
    }

    /// In the order of kind, group, namespace and name.
    pub(super) fn children(&self) -> Vec<std::sync::Arc<Object>> {
        let owner = Owner::new(&self.manifest, &self.parent);
        let mut children = self.cluster.cached_children(self.parent.name());
        children.retain(|child| !matches!(owner.ownership(child, &child.meta()), Ownership::Foreign(_)));
        children.sort_by_cached_key(|child| (child.kind().kind.clone(), child.key()));
        children
    }

    #[track_caller]
    pub(super) fn find_child<K: Resource>(&self, name: &str) -> std::sync::Arc<Object> {
        let key = self.key::<K>(name);
        match self.children().into_iter().find(|child| child.key() == key) {
            Some(child) => child,
            None => panic!("there is no child {key}, only {:?}", self.names::<K>()),
        }
    }
}
