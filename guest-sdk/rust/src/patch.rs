//! Fields that a plugin holds on an object that is not its child.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{json, resource::Resource};

/// A part of an object that is written by a request of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Subresource {
    /// The patch sets fields under `status`.
    Status,
    /// The patch sets `spec.replicas`.
    Scale,
}

/// What becomes of a patch's fields when replies leave the patch out, or the parent goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnRelease {
    /// They are removed, unless another manager holds them too.
    #[default]
    Remove,
    /// They stay as they are.
    Leave,
}

/// Fields to hold on somebody else's object, for as long as replies have them. A patch never creates or deletes its
/// target. Fields that are null are left out, as in [`Child::of`](crate::Child::of).
///
/// ```
/// # use pintle_sdk::{OnRelease, Patch, Subresource, k8s::{apps::v1::Deployment, core::v1::ServiceAccount}, prelude::*};
/// let pull = Patch::of::<ServiceAccount>("default", json!({ "imagePullSecrets": [{ "name": "registry" }] }));
/// let asleep = Patch::of::<Deployment>("shop", json!({ "spec": { "replicas": 0 } }))
///     .subresource(Subresource::Scale)
///     .force()
///     .on_release(OnRelease::Leave);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Patch {
    object: Value,
    /// Whether `object` still lacks its kind and name, which are the parent's.
    is_of_parent: bool,
    subresource: Option<Subresource>,
    force: bool,
    on_release: OnRelease,
}

impl Patch {
    /// A patch of whichever object has this name, in the parent's namespace or cluster-scoped.
    #[track_caller]
    pub fn of<K: Resource>(name: &str, body: Value) -> Self {
        let mut patch = Self::new(body);
        patch.object["apiVersion"] = K::KIND.api_version.into();
        patch.object["kind"] = K::KIND.kind.into();
        patch.object["metadata"]["name"] = name.into();
        patch
    }

    /// A patch of an object that the plugin has read, and never of a later one with its name.
    #[track_caller]
    pub fn on<K: Resource>(target: &ObjectMeta, body: Value) -> Self {
        let mut patch = Self::of::<K>(target.name.as_deref().unwrap_or_default(), body);
        for (field, value) in [("namespace", &target.namespace), ("uid", &target.uid)] {
            if let Some(value) = value {
                patch.object["metadata"][field] = value.as_str().into();
            }
        }
        patch
    }

    /// A patch of the parent. It needs [`Manifest::patches_parent`](crate::Manifest::patches_parent).
    #[track_caller]
    pub fn parent(body: Value) -> Self {
        Self { is_of_parent: true, ..Self::new(body) }
    }

    #[track_caller]
    fn new(mut object: Value) -> Self {
        assert!(object.is_object(), "the body of a patch must be a JSON object");
        json::drop_nulls(&mut object);
        Self { object, is_of_parent: false, subresource: None, force: false, on_release: OnRelease::Remove }
    }

    /// Names the target's namespace. Any but the parent's needs
    /// [`Manifest::patches_everywhere`](crate::Manifest::patches_everywhere).
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.object["metadata"]["namespace"] = namespace.into();
        self
    }

    /// Writes through a subresource. It needs [`Manifest::patches_subresource`](crate::Manifest::patches_subresource).
    pub fn subresource(self, subresource: Subresource) -> Self {
        Self { subresource: Some(subresource), ..self }
    }

    /// Takes fields that another manager holds. Without this, the patch fails and the parent names that manager.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Sets what becomes of the fields when the patch ends.
    pub fn on_release(self, on_release: OnRelease) -> Self {
        Self { on_release, ..self }
    }

    /// Has a patch of the parent name it.
    pub(crate) fn resolve(&mut self, parent: &str) {
        if !self.is_of_parent {
            return;
        }
        for pointer in ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name", "/metadata/uid"] {
            if let Some(value) = json::find(parent, pointer) {
                *json::place(&mut self.object, pointer) = json::tree(value);
            }
        }
    }

    /// An item of the reply's `extensions.patches`.
    pub(crate) fn to_extension(&self) -> Value {
        let mut patch = json!({ "object": self.object });
        if let Some(subresource) = self.subresource {
            patch["subresource"] = json!(subresource);
        }
        if self.force {
            patch["force"] = true.into();
        }
        if self.on_release == OnRelease::Leave {
            patch["onRelease"] = "leave".into();
        }
        patch
    }
}
