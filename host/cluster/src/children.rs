//! A plugin's children of every kind, filed under their parents.

use std::{sync::Arc, time::Duration};

use pintle_model::{
    id::{Kind, Name},
    keys,
    manifest::Manifest,
    object::Object,
    owner::Owner,
    scope::NamespaceScope,
    selector::Selector,
};

use crate::{
    Api,
    cache::{Cache, Indexer, Listener},
    watch::{WatchStates, Watched},
};

pub struct Children(Vec<Cache>);

impl Children {
    /// Watches only what carries the plugin's label, so memory follows managed objects and not the cluster.
    pub fn watch(
        api: &Api,
        manifest: &Manifest,
        scope: &NamespaceScope,
        idle_timeout: Duration,
        listener: Listener,
    ) -> Self {
        let parent_kind = manifest.parent.clone();
        let indexer: Indexer = Arc::new(move |object| Owner::parent_named_by(object, &parent_kind));
        let labels =
            Selector::parse(&format!("{}={}", keys::MANAGED_BY, manifest.name)).expect("a DNS label is a label value");
        let watch = |kind: &Kind| {
            let watched = Watched {
                kind: Arc::new(kind.clone()),
                namespaces: scope.scopes(kind),
                labels: labels.clone(),
                fields: scope.field_selector(kind),
                idle_timeout,
            };
            Cache::start(api, watched, Some(indexer.clone()), listener.clone())
        };
        Self(manifest.child_kinds().map(watch).collect())
    }

    pub fn watch_states(&self) -> WatchStates {
        self.0.iter().map(Cache::watch_states).collect()
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Cache::count).sum()
    }

    /// Leaves out the children of the plugin's other controllers, which carry the same label.
    pub fn count_with_parent(&self) -> usize {
        self.0.iter().map(Cache::count_with_parent).sum()
    }

    /// The objects that name a parent of this name, which may be an earlier one's.
    pub fn naming(&self, parent: &Name) -> Vec<Arc<Object>> {
        let mut found = Vec::new();
        self.0.iter().for_each(|cache| cache.collect_by_parent(parent, &mut found));
        found
    }

    pub(crate) fn cache(&self, kind: &Kind) -> Option<&Cache> {
        self.0.iter().find(|cache| cache.kind().is(&kind.api_version, &kind.kind))
    }
}
