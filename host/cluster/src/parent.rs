//! Finds the parents that a plugin has marked, and removes its finalizer outside a pass.

use std::sync::Arc;

use pintle_engine::{
    cluster::{Verb, Write},
    parent::{Finalizer, finalizer_patch, has_finalizer, has_patch_record},
};
use pintle_model::{keys, object::Object};

use crate::{Api, ApiError, live::request_for, watch::Watched};

/// How often to try on a parent that keeps changing.
const RELEASE_ATTEMPTS: usize = 5;

/// Reads live, as metadata alone, the parents that hold the plugin's finalizer, its labels and annotations, or a record of
/// its patches.
pub async fn marked_by(api: &Api, parents: &Watched, plugin: &str) -> Result<Vec<Arc<Object>>, ApiError> {
    let manager = keys::metadata_manager(plugin);
    let is_marked = |parent: &Object| {
        has_finalizer(parent, plugin) || has_patch_record(parent, plugin) || parent.applied_by(&manager, "").is_some()
    };
    let mut marked = Vec::new();
    for namespace in &parents.namespaces {
        match api.list(&parents.kind, &parents.list(namespace).metadata_only(), is_marked).await {
            // With the CRD went every parent.
            Err(error) if error.code == 404 => {}
            found => marked.extend(found?),
        }
    }
    Ok(marked)
}

/// Drops the plugin's finalizer from a parent for as long as `wanted` holds of it. False if it was left in place.
pub async fn release(
    api: &Api,
    mut parent: Arc<Object>,
    plugin: &str,
    wanted: impl Fn(&Object) -> bool,
) -> Result<bool, ApiError> {
    let manager = keys::manager(plugin);
    let mut attempt = 1;
    while has_finalizer(&parent, plugin) {
        if !wanted(&parent) {
            return Ok(false);
        }
        let patch = finalizer_patch(&parent, plugin, Finalizer::Remove);
        match api.send(&request_for(Write::to(&parent, Verb::Merge, &manager, patch))).await {
            Err(error) if error.is_conflict() && attempt < RELEASE_ATTEMPTS => attempt += 1,
            Err(error) if !error.is_absent() => return Err(error),
            _ => break,
        }
        match api.get(parent.kind(), parent.name()).await? {
            Some(live) if live.uid() == parent.uid() => parent = live,
            _ => break,
        }
    }
    Ok(true)
}
