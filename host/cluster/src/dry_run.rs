//! The cluster as a preview's pass sees it: the API server judges each write to a child, and stores none.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_engine::{
    Cluster,
    cluster::{Dependents, PatchWrite, Response, Verb, Write},
};
use pintle_model::{
    call::Health,
    id::{Kind, Name},
    object::Object,
    plan::Eviction,
};

use crate::{
    Api,
    live::{request_for, request_for_patch},
    readiness::Readiness,
};

/// Deletes, evictions and the host's own writes to the parent are taken to succeed. So a preview needs no right to make them.
pub struct DryRunCluster<'a> {
    api: &'a Api,
    readiness: &'a Readiness,
    /// As the plugin is shown it, which may be in a version that the server does not serve yet.
    parent: Arc<Object>,
    /// No watch keeps these current, so every read does.
    children: Mutex<Vec<Arc<Object>>>,
}

impl<'a> DryRunCluster<'a> {
    pub fn new(api: &'a Api, readiness: &'a Readiness, parent: Arc<Object>, children: Vec<Arc<Object>>) -> Self {
        Self { api, readiness, parent, children: Mutex::new(children) }
    }

    fn is_parent(&self, kind: &Kind, name: &Name) -> bool {
        self.parent.kind().is(&kind.api_version, &kind.kind) && self.parent.name() == name
    }
}

impl Cluster for DryRunCluster<'_> {
    fn cached_children(&self, _parent: &Name) -> Vec<Arc<Object>> {
        self.children.lock().clone()
    }

    fn health(&self, child: &Object) -> Health {
        self.readiness.health(child)
    }

    fn get<'a>(&'a self, kind: &'a Kind, name: &'a Name) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            if self.is_parent(kind, name) {
                return Ok(Some(self.parent.clone()));
            }
            let live = self.api.get(&Arc::new(kind.clone()), name).await?;
            let mut children = self.children.lock();
            children.retain(|child| (&**child.kind(), child.name()) != (kind, name));
            children.extend(live.clone());
            Ok(live)
        })
    }

    fn write<'a>(&'a self, write: Write<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async {
            if self.is_parent(write.kind, write.name) {
                return Ok(self.parent.clone());
            }
            let kind = Arc::new(write.kind.clone());
            let request = match write.verb {
                Verb::DryRunCreate | Verb::DryRunMerge => request_for(write),
                Verb::Create | Verb::Apply | Verb::Merge => request_for(write).dry_run(),
            };
            self.api.object(&kind, &request).await
        })
    }

    fn patch<'a>(&'a self, mut patch: PatchWrite<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async move {
            // The parent may have changed since it was listed, and a preview does not start again for that.
            patch.body["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
            let kind = Arc::new(patch.target.kind.clone());
            self.api.object(&kind, &request_for_patch(PatchWrite { dry_run: true, ..patch })).await
        })
    }

    fn delete<'a>(&'a self, _object: &'a Object, _dependents: Dependents) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async { Ok(None) })
    }

    fn evict<'a>(&'a self, _eviction: &'a Eviction) -> Response<'a, ()> {
        Box::pin(async { Ok(()) })
    }
}
