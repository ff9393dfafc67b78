//! How kinds and objects are named.

use std::fmt;

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use serde::Serialize;

/// A kind of Kubernetes object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub(crate) api_version: &'static str,
    pub(crate) kind: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) namespaced: bool,
}

impl Kind {
    /// A kind whose objects live in namespaces, such as `("batch/v1", "CronJob", "cronjobs")`.
    pub const fn namespaced(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural, namespaced: true }
    }

    /// A kind whose objects have no namespace.
    pub const fn cluster_scoped(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural, namespaced: false }
    }

    pub(crate) fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    /// Whether the object is of this kind, at any version.
    pub(crate) fn covers(&self, id: &ObjectId) -> bool {
        self.is(&id.api_version, &id.kind)
    }

    /// Whether this is the given kind, at any version.
    pub(crate) fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group_of(api_version)
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub(crate) fn version_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or(api_version, |(_, version)| version)
}

/// A type that stands for a kind. All of k8s-openapi's do.
///
/// For any other kind a marker will do. Add `Deserialize` and the fields that you need, to read it.
///
/// ```
/// # use pintle_sdk::prelude::*;
/// struct Certificate;
///
/// impl Resource for Certificate {
///     const KIND: Kind = Kind::namespaced("cert-manager.io/v1", "Certificate", "certificates");
/// }
/// ```
pub trait Resource {
    /// The kind.
    const KIND: Kind;
}

pub trait Scope {
    const NAMESPACED: bool;
}

impl Scope for NamespaceResourceScope {
    const NAMESPACED: bool = true;
}

impl Scope for ClusterResourceScope {
    const NAMESPACED: bool = false;
}

impl<K: k8s_openapi::Resource<Scope: Scope>> Resource for K {
    const KIND: Kind = Kind {
        api_version: K::API_VERSION,
        kind: <K as k8s_openapi::Resource>::KIND,
        plural: K::URL_PATH_SEGMENT,
        namespaced: K::Scope::NAMESPACED,
    };
}

/// The name of an object, with its kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectId {
    /// Such as `batch/v1`.
    pub api_version: String,
    /// Such as `CronJob`.
    pub kind: String,
    /// Left out, it means the parent's namespace, or none for a cluster-scoped kind.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectId {
    /// The object of this kind and name, in the parent's namespace.
    pub fn of<K: Resource>(name: &str) -> Self {
        Self { api_version: K::KIND.api_version.into(), kind: K::KIND.kind.into(), namespace: None, name: name.into() }
    }

    /// The same name in another namespace.
    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Whether this names `other`, which the host gave and so is complete.
    pub(crate) fn names(&self, other: &Self) -> bool {
        self.name == other.name
            && self.kind == other.kind
            && group_of(&self.api_version) == group_of(&other.api_version)
            && (self.namespace.is_none() || self.namespace == other.namespace)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}
