//! One in-memory cluster under the several controllers of a plugin.

use std::sync::Arc;

use pintle_model::{crd::Schema, id::Kind, manifest::Manifest};

use super::MemoryCluster;

impl MemoryCluster {
    /// Gives it the schema of a further parent kind.
    pub fn add_schema(&self, kind: &Kind, schema: Schema) {
        self.store.lock().schemas.push((kind.clone(), Arc::new(schema)));
    }

    /// The cluster as another controller sees it. Unlike a clone, it shares the objects with this one.
    pub fn seen_by(&self, manifest: Arc<Manifest>) -> Self {
        Self { manifest, store: self.store.clone(), ..self.clone() }
    }
}
