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

use crate::{
    ApiError, Cluster,
    cluster::{Verb, Write},
};

/// The least that a server-side apply must say.
fn identity(parent: &Object) -> Value {
    let mut metadata = json!({"name": parent.name().name()});
    if parent.kind().namespaced {
        metadata["namespace"] = parent.name().namespace().into();
    }
    json!({"apiVersion": parent.kind().api_version, "kind": parent.kind().kind, "metadata": metadata})
}

/// `on_status` is false for a CRD that has no status subresource.
pub(crate) async fn write_status(
    cluster: &dyn Cluster,
    parent: &Object,
    plugin: &str,
    status: &Value,
    on_status: bool,
) -> Result<Arc<Object>, ApiError> {
    let manager = keys::manager(plugin);
    let mut body = identity(parent);
    body["status"] = status.clone();
    let error = match cluster.write(Write { on_status, ..Write::to(parent, Verb::Apply, &manager, body) }).await {
        Err(error) if error.is_about_null() => error,
        written => return written,
    };

    // The apply would leave a map or list with no member, which takes a merge patch first.
    let held = parent.applied_by(&manager, if on_status { "status" } else { "" }).map(Manager::fields);
    let patch = fields::emptying(&held.unwrap_or_default()["f:status"], &parent.status(), status).ok_or(error)?;
    let patch = Write::to(parent, Verb::Merge, &manager, json!({"status": patch}));
    let emptied = cluster.write(Write { on_status, ..patch }).await?;
    let mut body = identity(parent);
    body["status"] = status.clone();
    cluster.write(Write { on_status, ..Write::to(&emptied, Verb::Apply, &manager, body) }).await
}

/// The labels and annotations that the plugin holds on the parent.
pub(crate) fn held_metadata(parent: &Object, plugin: &str) -> ParentMetadata {
    let Some(entry) = parent.applied_by(&keys::metadata_manager(plugin), "") else { return ParentMetadata::default() };
    let fields = entry.fields();
    let holds = |map: &str, key: &str| !fields["f:metadata"][map][format!("f:{key}")].is_null();
    let mut meta = parent.meta();
    meta.labels.retain(|key, _| holds("f:labels", key));
    meta.annotations.retain(|key, _| holds("f:annotations", key));
    ParentMetadata { labels: meta.labels, annotations: meta.annotations }
}

pub(crate) async fn write_metadata(
    cluster: &dyn Cluster,
    parent: &Object,
    plugin: &str,
    metadata: &ParentMetadata,
) -> Result<Arc<Object>, ApiError> {
    let mut body = identity(parent);
    json_patch::merge(&mut body["metadata"], &json!(metadata));
    cluster.write(Write::to(parent, Verb::Apply, &keys::metadata_manager(plugin), body)).await
}

/// Whether the plugin's finalizer is on a parent.
pub fn has_finalizer(parent: &Object, plugin: &str) -> bool {
    parent.has_finalizer(&keys::finalizer(plugin))
}

/// Whether a parent has the annotation that lists the targets of the plugin's patches.
pub fn has_patch_record(parent: &Object, plugin: &str) -> bool {
    parent.annotation(&keys::patched(plugin)).is_some()
}

/// Whether the parent records that the plugin's `finalize` is done.
pub(crate) fn is_finalized(parent: &Object, plugin: &str) -> bool {
    parent.annotation(&keys::finalized(plugin)).is_some_and(|uid| uid == parent.uid())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finalizer {
    Add,
    Remove,
}

/// The merge patch that adds or removes the plugin's finalizer. Either way, `finalize` no longer counts as done.
pub fn finalizer_patch(parent: &Object, plugin: &str, change: Finalizer) -> Value {
    let ours = keys::finalizer(plugin);
    let mut finalizers = parent.meta().finalizers;
    finalizers.retain(|finalizer| *finalizer != ours);
    if change == Finalizer::Add {
        finalizers.push(ours);
    }
    let mut patch = json!({"metadata": {"finalizers": finalizers}});
    if is_finalized(parent, plugin) {
        patch["metadata"]["annotations"] = json!({keys::finalized(plugin): null});
    }
    patch
}
