//! Which objects of its parent kind a plugin serves under a registration.

use crate::{
    id::Kind, manifest::Manifest, object::Object, registration::Registration, scope::NamespaceScope, selector::Selector,
};

#[derive(Clone, Debug, PartialEq)]
pub struct ParentSelection {
    pub kind: Kind,
    pub scope: NamespaceScope,
    /// The manifest's and the registration's together.
    pub labels: Selector,
    /// No list or watch can filter by these.
    pub annotations: Selector,
    /// The controller only admits, so no object is its parent.
    pub admit_only: bool,
}

impl ParentSelection {
    pub fn new(manifest: &Manifest, registration: &Registration, host_namespace: &str) -> Self {
        let (labels, annotations) = manifest.selectors();
        Self {
            kind: manifest.parent.clone(),
            scope: NamespaceScope::of(registration, host_namespace),
            labels: labels.and(&registration.selector),
            annotations,
            admit_only: manifest.admit_only,
        }
    }

    /// What the manifest alone selects, with every grant that it may need.
    pub fn unregistered(manifest: &Manifest) -> Self {
        Self::new(manifest, &Registration { outside_children: true, ..Registration::new("") }, "")
    }

    pub fn includes(&self, object: &Object) -> bool {
        self.why_excluded(object).is_none()
    }

    pub fn why_excluded(&self, object: &Object) -> Option<String> {
        if self.admit_only {
            return Some(format!("the plugin admits {}, and reconciles none", self.kind.resource()));
        }
        let name = object.name();
        if let Some(cause) = self.scope.excludes(&self.kind, name.namespace(), name.name()) {
            return Some(cause);
        }
        // Most plugins select everything, and are spared the parsing.
        if self.labels.is_empty() && self.annotations.is_empty() {
            return None;
        }
        let meta = object.meta();
        if !self.labels.matches(&meta.labels) {
            return Some(format!("its labels do not match {}", self.labels));
        }
        if !self.annotations.matches(&meta.annotations) {
            return Some(format!("its annotations do not match {}", self.annotations));
        }
        None
    }
}
