//! What a pass needs of a cluster: a live one, a dry run of one, or one in memory.

use std::sync::Arc;

use pintle_model::{
    call::{BoxFuture, Health},
    health,
    id::{Kind, Name},
    object::Object,
    patch::Target,
    plan::Eviction,
};
use serde_json::Value;

use crate::ApiError;

/// The answer to a request.
pub type Response<'a, T> = BoxFuture<'a, Result<T, ApiError>>;

pub trait Cluster: Sync {
    /// The objects that carry the plugin's label and name a parent of this name, as far as the cache knows.
    fn cached_children(&self, parent: &Name) -> Vec<Arc<Object>>;

    /// Whether the cache holds an object of this name, whichever parent it names.
    fn is_cached(&self, _kind: &Kind, _name: &Name) -> bool {
        false
    }

    /// Tells a cache what a request has shown, ahead of its watch: that `seen` is now `live`, or is gone.
    fn update_cache(&self, _cache: Cache, _seen: Option<&Object>, _live: Option<&Arc<Object>>) {}

    /// Brings the cache up to date, ahead of its watch, with the children of a kind that have these labels.
    fn relist_children<'a>(&'a self, _kind: &'a Kind, _labels: &'a str) -> Response<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn health(&self, child: &Object) -> Health {
        health::of(child)
    }

    /// Reads an object past the cache. It is `None` only when the server says that it does not exist.
    fn get<'a>(&'a self, kind: &'a Kind, name: &'a Name) -> Response<'a, Option<Arc<Object>>>;

    fn write<'a>(&'a self, write: Write<'a>) -> Response<'a, Arc<Object>>;

    /// Whether the server still gives each answer that the pass's call had from a cache.
    fn confirm_reads(&self) -> Response<'_, bool> {
        Box::pin(async { Ok(true) })
    }

    /// Has a change to an object that is not a child, or its arrival, bring another pass over the parent.
    fn watch(&self, _kind: &Kind, _name: &Name) {}

    /// The answer to a patch of the scale has the target's metadata, and nothing else of it.
    fn patch<'a>(&'a self, patch: PatchWrite<'a>) -> Response<'a, Arc<Object>>;

    /// Deletes this very object at this resource version. Returns it if it lingers, as one with finalizers does.
    fn delete<'a>(&'a self, object: &'a Object, dependents: Dependents) -> Response<'a, Option<Arc<Object>>>;

    /// Asks for the eviction of this very Pod, which its disruption budget may refuse.
    fn evict<'a>(&'a self, eviction: &'a Eviction) -> Response<'a, ()>;
}

/// A kind can be both parent and child, and then has a cache for each part.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    Parents,
    Children,
}

/// A UID or resource version in `body` is a precondition.
pub struct Write<'a> {
    pub verb: Verb,
    pub kind: &'a Kind,
    pub name: &'a Name,
    pub manager: &'a str,
    pub body: Value,
    /// Whether it goes to the status subresource.
    pub on_status: bool,
}

/// A server-side apply to an object that exists. `body` has its UID, and may have a resource version.
#[derive(Clone)]
pub struct PatchWrite<'a> {
    pub target: &'a Target,
    pub manager: &'a str,
    pub body: Value,
    /// Whether it takes fields from other managers. If not, it fails where it would change one of theirs.
    pub force: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    /// A server-side apply that fails with a conflict if the object exists.
    Create,
    /// A server-side apply that takes its fields from any other manager.
    Apply,
    /// A JSON merge patch.
    Merge,
    /// Asks whether the body would be accepted as a new object, and stores nothing. The server checks the name last,
    /// so `AlreadyExists` means that it found nothing else wrong.
    DryRunCreate,
    /// Asks what a merge patch would give, and stores nothing.
    DryRunMerge,
}

/// What the garbage collector does with the objects that a deleted one owns.
#[derive(Clone, Copy, PartialEq)]
pub enum Dependents {
    Delete,
    Orphan,
}

impl<'a> Write<'a> {
    /// A write that lands only on `object` as it was seen: on no namesake, and after no other change.
    pub fn to(object: &'a Object, verb: Verb, manager: &'a str, mut body: Value) -> Self {
        body["metadata"]["uid"] = object.uid().into();
        body["metadata"]["resourceVersion"] = object.version().into();
        Self { verb, kind: object.kind(), name: object.name(), manager, body, on_status: false }
    }
}
