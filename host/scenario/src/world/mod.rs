//! The cluster of a scenario: in memory, or on a private API server of which the memory is a copy.

mod server;
mod view;
pub mod workloads;

use std::sync::Arc;

use pintle_engine::{ApiError, memory::MemoryCluster};
use pintle_model::{id::Kind, keys, object::Object};
use serde_json::Value;

pub use self::{server::Server, view::HostView};
use crate::{Cause, Failure};

/// The field manager of all that a scenario changes.
const USER: &str = "test";

pub struct World<'a> {
    pub memory: MemoryCluster,
    pub server: Option<&'a Server>,
}

/// What a user does.
impl World<'_> {
    pub async fn create(&self, kind: &Kind, body: Value) -> Result<(), Failure> {
        if let Some(server) = self.server {
            return server.create(&self.memory, kind, body).await.map_err(refused);
        }
        self.memory.put(kind, body).map(drop).map_err(|error| Failure::new(Cause::Malformed, error))
    }

    /// `patch` is a JSON merge patch, which may change the status too.
    pub async fn patch(&self, object: &Object, patch: &Value) -> Result<(), Failure> {
        if let Some(server) = self.server {
            return server.patch(&self.memory, object, patch).await.map_err(refused);
        }
        let patched = self.memory.patch(&object.key(), USER, patch);
        patched.map(drop).ok_or_else(|| Failure::new(Cause::Malformed, "the patch leaves no object"))
    }

    pub async fn delete(&self, object: &Object) -> Result<(), Failure> {
        if let Some(server) = self.server {
            return server.delete(&self.memory, object).await.map_err(refused);
        }
        self.memory.delete_gracefully(&object.key());
        Ok(())
    }

    /// Deletes what was made for an owner that had gone already.
    pub async fn collect_garbage(&self, owner: &Object) -> Result<(), Failure> {
        for dependent in dependents(&self.memory, owner) {
            self.delete(&dependent).await?;
        }
        Ok(())
    }

    /// Lets an object that a scenario gives stand for one that the host wrote earlier, so that a pass replaces its fields.
    pub fn hand_to_host(&self, object: &Object, plugin: &str, is_owned_parent: bool) {
        if self.server.is_some() {
            return;
        }
        if object.meta().label(keys::MANAGED_BY) == Some(plugin) {
            self.memory.assign_body(&object.key(), &keys::manager(plugin));
        }
        if is_owned_parent && !object.status_json().is_empty() {
            self.memory.assign_status(&object.key(), &keys::manager(plugin));
        }
    }
}

fn dependents(memory: &MemoryCluster, owner: &Object) -> Vec<Arc<Object>> {
    let mut objects = memory.objects();
    objects.retain(|object| object.meta().owner_references.iter().any(|reference| reference.uid == owner.uid()));
    objects
}

pub fn refused(error: ApiError) -> Failure {
    let cause = if error.is_outage() { Cause::Unavailable } else { Cause::Denied };
    Failure::new(cause, format!("the API server says: {error}"))
}
