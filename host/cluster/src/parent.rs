//! Writes to a parent.
//!
//! Each carries its UID and resource version. So none can land on a namesake or bring a deleted parent back, and the
//! answer is known to differ from what was seen by that write alone.

use std::sync::Arc;

use pintle_model::{
    fields, keys,
    object::{Manager, Object},
    plan::ParentMetadata,
};
use serde_json::{Value, json};

use crate::{Api, ApiError, api::Request, watch::Watched};

/// Tries to release a parent that keeps changing.
const RELEASE_ATTEMPTS: usize = 5;

fn identity(parent: &Object) -> Value {
    let mut metadata = json!({"name": parent.name().name(), "uid": parent.uid(), "resourceVersion": parent.version()});
    if parent.kind().namespaced {
        metadata["namespace"] = parent.name().namespace().into();
    }
    json!({"apiVersion": parent.kind().api_version, "kind": parent.kind().kind, "metadata": metadata})
}

/// `subresource` is false for a CRD that has none.
pub async fn write_status(
    api: &Api,
    parent: &Object,
    plugin: &str,
    status: &Value,
    subresource: bool,
) -> Result<Arc<Object>, ApiError> {
    let (kind, manager) = (parent.kind(), keys::manager(plugin));
    let send =
        async |request: Request<'_>| api.object(kind, &if subresource { request.on_status() } else { request }).await;
    let with_status = |parent: &Object, status: &Value| {
        let mut body = identity(parent);
        body["status"] = status.clone();
        body
    };
    let apply = |parent: &Object| Request::apply(kind, parent.name(), &manager, &with_status(parent, status));
    let error = match send(apply(parent)).await {
        Err(error) if error.is_about_null() => error,
        written => return written,
    };
    let held = parent.applied_by(&manager, if subresource { "status" } else { "" }).map(Manager::fields);
    let patch = fields::emptying(&held.unwrap_or_default()["f:status"], &parent.status(), status).ok_or(error)?;
    let emptied = send(Request::merge(kind, parent.name(), &manager, &with_status(parent, &patch))).await?;
    send(apply(&emptied)).await
}

/// The labels and annotations that the plugin holds on the parent.
pub fn held_metadata(parent: &Object, plugin: &str) -> ParentMetadata {
    let Some(entry) = parent.applied_by(&keys::metadata_manager(plugin), "") else { return ParentMetadata::default() };
    let (fields, mut meta) = (entry.fields(), parent.meta());
    let holds = |map: &str, key: &str| !fields["f:metadata"][map][format!("f:{key}")].is_null();
    meta.labels.retain(|key, _| holds("f:labels", key));
    meta.annotations.retain(|key, _| holds("f:annotations", key));
    ParentMetadata { labels: meta.labels, annotations: meta.annotations }
}

pub async fn write_metadata(
    api: &Api,
    parent: &Object,
    plugin: &str,
    metadata: &ParentMetadata,
) -> Result<Arc<Object>, ApiError> {
    let mut body = identity(parent);
    for (field, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        if !entries.is_empty() {
            body["metadata"][field] = json!(entries);
        }
    }
    api.object(parent.kind(), &Request::apply(parent.kind(), parent.name(), &keys::metadata_manager(plugin), &body))
        .await
}

/// Either way, it takes back [`mark_finalized`].
pub async fn set_finalizer(api: &Api, parent: &Object, plugin: &str, held: bool) -> Result<Arc<Object>, ApiError> {
    let ours = keys::finalizer(plugin);
    let mut finalizers = parent.meta().finalizers;
    finalizers.retain(|finalizer| *finalizer != ours);
    finalizers.extend(held.then_some(ours));
    let mut metadata = json!({"finalizers": finalizers});
    if is_finalized(parent, plugin) {
        metadata["annotations"] = json!({keys::finalized(plugin): null});
    }
    merge_metadata(api, parent, plugin, metadata).await
}

/// Records that the parent was deleted with `--cascade=orphan`.
pub async fn mark_orphaning(api: &Api, parent: &Object, plugin: &str) -> Result<Arc<Object>, ApiError> {
    merge_metadata(api, parent, plugin, json!({"annotations": {keys::ORPHAN: "true"}})).await
}

/// Records that `finalize` is done.
pub async fn mark_finalized(api: &Api, parent: &Object, plugin: &str) -> Result<Arc<Object>, ApiError> {
    merge_metadata(api, parent, plugin, json!({"annotations": {keys::finalized(plugin): parent.uid()}})).await
}

pub fn is_finalized(parent: &Object, plugin: &str) -> bool {
    let key = keys::finalized(plugin);
    parent.json().contains(&key) && parent.meta().annotation(&key) == Some(parent.uid())
}

async fn merge_metadata(
    api: &Api,
    parent: &Object,
    plugin: &str,
    mut metadata: Value,
) -> Result<Arc<Object>, ApiError> {
    metadata["uid"] = parent.uid().into();
    metadata["resourceVersion"] = parent.version().into();
    let patch = json!({"metadata": metadata});
    api.object(parent.kind(), &Request::merge(parent.kind(), parent.name(), &keys::manager(plugin), &patch)).await
}

/// Reads live, as metadata alone, the parents that hold the plugin's finalizer or its labels and annotations.
pub async fn marked_by(api: &Api, parents: &Watched, plugin: &str) -> Result<Vec<Arc<Object>>, ApiError> {
    let (finalizer, manager) = (keys::finalizer(plugin), keys::metadata_manager(plugin));
    let is_marked =
        |parent: &Object| parent.meta().has_finalizer(&finalizer) || parent.applied_by(&manager, "").is_some();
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
    let mut attempt = 1;
    while parent.meta().has_finalizer(&keys::finalizer(plugin)) {
        if !wanted(&parent) {
            return Ok(false);
        }
        match set_finalizer(api, &parent, plugin, false).await {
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
