//! Children that a namespaced parent has in other namespaces, or in none.

use super::{KindScope, Manifest};
use crate::id::Kind;

impl Manifest {
    /// The kinds whose children may be outside the parent's namespace. A cluster-scoped parent has no outside.
    pub fn outside_kinds(&self) -> impl Iterator<Item = &Kind> {
        let outside = self.children.iter().filter(|child| self.parent.namespaced && child.scope == KindScope::Cluster);
        outside.map(|child| &child.kind)
    }

    /// Whether children of this kind, at any version, may be outside the parent's namespace.
    pub fn reaches_outside(&self, kind: &Kind) -> bool {
        self.outside_kinds().any(|outside| outside.is(&kind.api_version, &kind.kind))
    }
}
