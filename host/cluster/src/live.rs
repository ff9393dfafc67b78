//! The cluster as the controller's passes see it: the API server, with caches in front of it.

use std::sync::Arc;

use pintle_engine::{
    Cluster,
    cluster::{self, Dependents, PatchWrite, Response, Verb, Write},
};
use pintle_model::{
    call::Health,
    id::{Kind, Name},
    object::Object,
    plan::Eviction,
};

use crate::{Api, ApiError, api::Request, cache::Cache, children::Children, readiness::Readiness, reads::Interests};

/// No object has this resource version, so an apply that demands it fails on any that exists, yet creates one that
/// does not. Unlike a POST, it leaves the fields to the manager that later applies use.
const ONLY_IF_ABSENT: &str = "1";

pub struct LiveCluster<'a> {
    /// Acts as the plugin.
    pub api: &'a Api,
    pub parents: &'a Cache,
    pub children: &'a Children,
    pub readiness: &'a Readiness,
    /// What the pass's call has read, and where to note the targets of patches.
    pub interests: Option<&'a Interests>,
}

impl LiveCluster<'_> {
    /// All cached objects of a kind share one copy of it.
    fn shared_kind(&self, kind: &Kind) -> Arc<Kind> {
        let caches = self.children.cache(kind).into_iter().chain([self.parents]);
        let known = caches.map(Cache::kind).find(|known| ***known == *kind);
        known.cloned().unwrap_or_else(|| Arc::new(kind.clone()))
    }

    async fn send_write(&self, kind: &Kind, request: &Request<'_>) -> Result<Arc<Object>, ApiError> {
        let written = self.api.object(&self.shared_kind(kind), request).await?;
        // A dry run answers with the version that someone else wrote.
        if request.is_write() {
            self.interests.inspect(|interests| interests.note_own_write(&written));
        }
        Ok(written)
    }
}

impl Cluster for LiveCluster<'_> {
    fn cached_children(&self, parent: &Name) -> Vec<Arc<Object>> {
        self.children.naming(parent)
    }

    fn is_cached(&self, kind: &Kind, name: &Name) -> bool {
        self.children.cache(kind).is_some_and(|cache| cache.get(name).is_some())
    }

    fn update_cache(&self, which: cluster::Cache, seen: Option<&Object>, live: Option<&Arc<Object>>) {
        let Some(object) = seen.or(live.map(Arc::as_ref)) else { return };
        let cache = match which {
            cluster::Cache::Parents => Some(self.parents),
            cluster::Cache::Children => self.children.cache(object.kind()),
        };
        if let Some(cache) = cache {
            cache.refresh(object, live);
        }
    }

    fn relist_children<'a>(&'a self, kind: &'a Kind, labels: &'a str) -> Response<'a, ()> {
        Box::pin(self.children.relist(self.api, kind, labels))
    }

    fn health(&self, child: &Object) -> Health {
        self.readiness.health(child)
    }

    fn get<'a>(&'a self, kind: &'a Kind, name: &'a Name) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async { self.api.get(&self.shared_kind(kind), name).await })
    }

    fn write<'a>(&'a self, write: Write<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async {
            self.readiness.learn(write.kind).await?;
            self.send_write(write.kind, &request_for(write)).await
        })
    }

    fn confirm_reads(&self) -> Response<'_, bool> {
        Box::pin(async {
            match self.interests {
                Some(interests) => interests.confirm(self.api).await,
                None => Ok(true),
            }
        })
    }

    fn watch(&self, kind: &Kind, name: &Name) {
        self.interests.inspect(|interests| interests.add_object(kind, name));
    }

    fn patch<'a>(&'a self, patch: PatchWrite<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async { self.send_write(&patch.target.kind, &request_for_patch(patch)).await })
    }

    fn delete<'a>(&'a self, object: &'a Object, dependents: Dependents) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            let answer = self.api.send(&Request::delete_with(object.kind(), object, dependents)).await?;
            // The answer is a Status, the object as it was, or the object as it now is.
            Ok::<_, ApiError>(Object::parse(object.kind(), &answer).ok().filter(Object::is_terminating).map(Arc::new))
        })
    }

    fn evict<'a>(&'a self, eviction: &'a Eviction) -> Response<'a, ()> {
        Box::pin(async { self.api.send(&Request::evict(&Eviction::kind(), eviction)).await.map(drop) })
    }
}

pub fn request_for_patch(PatchWrite { target, manager, mut body, force, dry_run }: PatchWrite<'_>) -> Request<'_> {
    if target.is_scale() {
        body["apiVersion"] = "autoscaling/v1".into();
        body["kind"] = "Scale".into();
    }
    let name = target.key.to_name();
    let mut request = if target.is_custom_scale() {
        Request::merge(&target.kind, &name, manager, &body)
    } else {
        Request::apply_with(&target.kind, &name, manager, &body, force)
    };
    if let Some(subresource) = target.subresource {
        request = request.on(subresource);
    }
    if dry_run { request.dry_run() } else { request }
}

pub fn request_for(Write { verb, kind, name, manager, mut body, on_status }: Write<'_>) -> Request<'_> {
    let request = match verb {
        Verb::Create => {
            body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
            Request::apply(kind, name, manager, &body)
        }
        Verb::Apply => Request::apply(kind, name, manager, &body),
        Verb::Merge => Request::merge(kind, name, manager, &body),
        Verb::DryRunMerge => Request::merge(kind, name, manager, &body).dry_run(),
        Verb::DryRunCreate => Request::create(kind, name.namespace(), &body).dry_run(),
    };
    if on_status { request.on_status() } else { request }
}
