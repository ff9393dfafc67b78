//! The cluster as one pass sees it, with the faults that the scenario has asked for.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use pintle_engine::{
    ApiError, Cluster,
    cluster::{Dependents, PatchWrite, Response, Verb, Write},
    memory::MemoryCluster,
};
use pintle_model::{
    id::{Kind, Name, ObjectKey},
    object::Object,
    plan::Eviction,
};

use super::Server;

pub struct HostView<'a> {
    pub memory: &'a MemoryCluster,
    pub server: Option<&'a Server>,
    /// The memory itself, or an earlier copy of it.
    pub cache: &'a MemoryCluster,
    /// How many writes the host lives to make.
    pub writes_left: Option<usize>,
    /// Those that it tried, which may be more.
    pub writes: AtomicUsize,
}

impl HostView<'_> {
    pub fn has_crashed(&self) -> bool {
        self.writes_left.is_some_and(|left| self.writes.load(Relaxed) > left)
    }

    /// Returns the server, unless the memory is to answer, as it does for an object that the scenario refuses.
    fn begin_write(&self, key: &ObjectKey, is_dry_run: bool) -> Result<Option<&Server>, ApiError> {
        if !is_dry_run {
            self.writes.fetch_add(1, Relaxed);
        }
        if self.has_crashed() {
            return Err(ApiError::unanswered("the host has crashed"));
        }
        Ok(self.server.filter(|_| !self.memory.refused.contains(key)))
    }
}

impl Cluster for HostView<'_> {
    fn cached_children(&self, parent: &Name) -> Vec<Arc<Object>> {
        self.cache.cached_children(parent)
    }

    fn get<'a>(&'a self, kind: &'a Kind, name: &'a Name) -> Response<'a, Option<Arc<Object>>> {
        self.memory.get(kind, name)
    }

    fn write<'a>(&'a self, write: Write<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async move {
            let key = ObjectKey::new(write.kind, write.name);
            let is_dry_run = matches!(write.verb, Verb::DryRunCreate | Verb::DryRunMerge);
            match self.begin_write(&key, is_dry_run)? {
                Some(server) => server.write(self.memory, write).await,
                None => self.memory.write(write).await,
            }
        })
    }

    fn patch<'a>(&'a self, patch: PatchWrite<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async move {
            match self.begin_write(&patch.target.key, patch.dry_run)? {
                Some(server) => server.apply_patch(self.memory, patch).await,
                None => Cluster::patch(self.memory, patch).await,
            }
        })
    }

    fn delete<'a>(&'a self, object: &'a Object, dependents: Dependents) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            self.begin_write(&object.key(), false)?;
            match self.server {
                Some(server) => server.delete_as_seen(self.memory, object, dependents).await,
                None => self.memory.delete(object, dependents).await,
            }
        })
    }

    fn evict<'a>(&'a self, eviction: &'a Eviction) -> Response<'a, ()> {
        Box::pin(async move {
            match self.begin_write(&eviction.id().key(), false)? {
                Some(server) => server.evict(self.memory, eviction).await,
                None => self.memory.evict(eviction).await,
            }
        })
    }
}
