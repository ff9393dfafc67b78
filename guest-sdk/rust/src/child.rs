//! One object of the desired state.

use serde::Serialize;
use serde_json::Value;

use crate::{
    json,
    resource::{Kind, ObjectId, Resource},
};

/// What the host does when a child exists and differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// Keep the object as returned, and undo drift.
    #[default]
    Apply,
    /// Create it when absent and never change it.
    CreateOnly,
    /// Like `Apply`, but delete and recreate it when an immutable field must change.
    Replace,
}

/// When the host deletes a child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// `WithParent` for a PersistentVolumeClaim, Namespace or CRD, else `Prune`.
    #[default]
    Standard,
    /// When it is no longer returned, or with its parent.
    Prune,
    /// Only with its parent.
    WithParent,
    /// With its parent, but only once `finalize` is done, even under foreground deletion. It needs that hook.
    AfterFinalize,
    /// Never: it outlives its parent.
    Retain,
}

/// An object that the parent should have, and how the host is to treat it.
///
/// ```
/// # use pintle_sdk::{k8s::{apps::v1::Deployment, core::v1::ConfigMap}, prelude::*};
/// let settings = Child::of::<ConfigMap>("shop", json!({ "data": { "mode": "live" } }));
/// let servers = Child::of::<Deployment>("shop", json!({ "spec": { "replicas": 2 } }))
///     .after(settings.id())
///     .yield_field("/spec/replicas");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Child {
    pub(crate) json: String,
    pub(crate) update: Update,
    pub(crate) removal: Removal,
    pub(crate) after: Vec<ObjectId>,
    pub(crate) yielded_fields: Vec<String>,
    pub(crate) orphans: bool,
    pub(crate) ready_when: Option<String>,
}

impl Child {
    /// A whole object, with its `apiVersion`, `kind` and `metadata.name`: one of k8s-openapi's, or anything else that
    /// serializes to one. Its nulls are kept, for the custom kinds in which null is a value.
    #[track_caller]
    pub fn new(object: &impl Serialize) -> Self {
        Self {
            json: json::text(object),
            update: Update::Apply,
            removal: Removal::Standard,
            after: Vec::new(),
            yielded_fields: Vec::new(),
            orphans: false,
            ready_when: None,
        }
    }

    /// An object written as JSON. The `apiVersion`, `kind` and name are filled in, and fields that are null are left
    /// out, so that an `Option` can stand for an optional field.
    #[track_caller]
    pub fn of<K: Resource>(name: &str, body: Value) -> Self {
        Self::complete(&K::KIND, name, body)
    }

    #[track_caller]
    fn complete(kind: &Kind, name: &str, mut body: Value) -> Self {
        assert!(body.is_object(), "the body of {} {name} must be a JSON object", kind.kind);
        json::drop_nulls(&mut body);
        body["apiVersion"] = kind.api_version.into();
        body["kind"] = kind.kind.into();
        body["metadata"]["name"] = name.into();
        Self::new(&body)
    }

    /// Its kind and name, for [`Child::after`] and [`Context::observed`](crate::Context::observed).
    pub fn id(&self) -> ObjectId {
        let text = |pointer| json::string(&self.json, pointer);
        ObjectId {
            api_version: text("/apiVersion").unwrap_or_default(),
            kind: text("/kind").unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name").unwrap_or_default(),
        }
    }

    /// Sets what happens when it exists and differs.
    pub fn update(self, update: Update) -> Self {
        Self { update, ..self }
    }

    /// Sets when it is deleted.
    pub fn removal(self, removal: Removal) -> Self {
        Self { removal, ..self }
    }

    /// Has it written only once another child of the same reply is as desired and ready.
    pub fn after(mut self, other: ObjectId) -> Self {
        self.after.push(other);
        self
    }

    /// Leaves the field at a JSON pointer alone while another manager, such as an autoscaler, owns it.
    pub fn yield_field(mut self, pointer: &str) -> Self {
        self.yielded_fields.push(pointer.into());
        self
    }

    /// Leaves its dependents in place when the host deletes or replaces it, such as a StatefulSet's Pods. It needs
    /// [`Feature::Orphan`](crate::Feature::Orphan).
    pub fn orphan_dependents(self) -> Self {
        Self { orphans: true, ..self }
    }

    /// Has the host take it for ready when a CEL expression over `self` is true, such as
    /// `self.status.phase == 'Bound'`. It needs [`Feature::ReadyWhen`](crate::Feature::ReadyWhen).
    pub fn ready_when(self, expression: impl Into<String>) -> Self {
        Self { ready_when: Some(expression.into()), ..self }
    }

    /// Has it written only if it still has this [`resourceVersion`](crate::Observed::resource_version), so that a
    /// decision taken on a stale view is never stored.
    pub fn if_version(self, resource_version: impl AsRef<str>) -> Self {
        self.edit(|object| object["metadata"]["resourceVersion"] = resource_version.as_ref().into())
    }

    /// Adds a label.
    pub fn label(self, key: &str, value: impl AsRef<str>) -> Self {
        self.edit(|object| object["metadata"]["labels"][key] = value.as_ref().into())
    }

    /// Adds an annotation.
    pub fn annotation(self, key: &str, value: impl AsRef<str>) -> Self {
        self.edit(|object| object["metadata"]["annotations"][key] = value.as_ref().into())
    }

    /// Only the keys that are set, since a host that does not know a key refuses the reply.
    pub(crate) fn extensions(&self) -> Option<String> {
        let mut extensions = Value::Null;
        if self.orphans {
            extensions["propagation"] = "orphan".into();
        }
        if let Some(expression) = &self.ready_when {
            extensions["readyWhen"] = expression.as_str().into();
        }
        (!extensions.is_null()).then(|| json::text(&extensions))
    }

    pub(crate) fn edit(self, change: impl FnOnce(&mut Value)) -> Self {
        let mut object = json::tree(&self.json);
        change(&mut object);
        Self { json: json::text(&object), ..self }
    }
}
