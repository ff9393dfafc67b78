//! The namespaces in which a plugin may act.

use crate::{id::Kind, manifest::Manifest, registration::Registration};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamespaceScope {
    /// Invisible to plugins: a write there could register a plugin, and a read could borrow an account.
    pub host_namespace: String,
    /// The registration's `namespaces`; empty for all.
    pub namespaces: Vec<String>,
    /// Whether a namespaced parent may have children outside its namespace.
    pub outside_children: bool,
}

impl NamespaceScope {
    pub fn of(registration: &Registration, host_namespace: &str) -> Self {
        Self {
            host_namespace: host_namespace.into(),
            namespaces: registration.namespaces.clone(),
            outside_children: registration.outside_children,
        }
    }

    /// Where to look for children of a kind. `namespaces` does not bound those that may be outside the parent's.
    pub fn of_children(&self, manifest: &Manifest, kind: &Kind) -> Self {
        let mut scope = self.clone();
        if manifest.reaches_outside(kind) {
            scope.namespaces.clear();
        }
        scope
    }

    /// Why an object is out of bounds, if it is.
    pub fn excludes(&self, kind: &Kind, namespace: &str, name: &str) -> Option<String> {
        if self.hides(kind, namespace, name) {
            return Some(format!("the namespace {} is the host's own, which plugins cannot use", self.host_namespace));
        }
        let listed = self.namespaces.is_empty() || self.namespaces.iter().any(|listed| listed == namespace);
        (kind.namespaced && !listed)
            .then(|| format!("the namespace {namespace} is not in the registration's namespaces"))
    }

    /// Whether an object is the host's namespace, or is in it.
    pub fn hides(&self, kind: &Kind, namespace: &str, name: &str) -> bool {
        let namespace = if kind.is("v1", "Namespace") { name } else { namespace };
        !namespace.is_empty() && namespace == self.host_namespace
    }

    /// A field selector that keeps what [`NamespaceScope::hides`] out of a list or watch.
    pub fn field_selector(&self, kind: &Kind) -> String {
        match kind.namespaced {
            true => format!("metadata.namespace!={}", self.host_namespace),
            false if kind.is("v1", "Namespace") => format!("metadata.name!={}", self.host_namespace),
            false => String::new(),
        }
    }

    /// The namespaces to list or watch `kind` in, where an empty name means the whole cluster.
    pub fn scopes(&self, kind: &Kind) -> Vec<String> {
        if kind.namespaced && !self.namespaces.is_empty() { self.namespaces.clone() } else { vec![String::new()] }
    }
}
