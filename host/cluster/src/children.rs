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
    Api, ApiError,
    api::Request,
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
                namespaces: scope.of_children(manifest, kind).scopes(kind),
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

    /// Lists those of a kind that is watched in all namespaces, and records them ahead of the watch.
    pub(crate) async fn relist(&self, api: &Api, kind: &Kind, labels: &str) -> Result<(), ApiError> {
        let Some(cache) = self.cache(kind) else { return Ok(()) };
        let request =
            Request::list(kind, "").with("labelSelector", labels).with("fieldSelector", &cache.watched().fields);
        match api.list(cache.kind(), &request, |_| true).await {
            // A kind that is not served has no objects.
            Err(error) if error.code == 404 => {}
            listed => listed?.iter().for_each(|child| cache.record(child)),
        }
        Ok(())
    }

    pub(crate) fn cache(&self, kind: &Kind) -> Option<&Cache> {
        self.0.iter().find(|cache| cache.kind().is(&kind.api_version, &kind.kind))
    }
}
