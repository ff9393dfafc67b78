//! Writes a PluginStatus, and installs its CRD.

use std::sync::Arc;

pub use pintle_model::pluginstatus::{Counts, PluginStatus, Running, kind};
use pintle_model::{id::Name, keys, object::Object, reply::Problem};
use serde_json::{Value, json};

use crate::{Api, ApiError, api::Request, crd};

pub const CRD: &str = include_str!("pluginstatus.yaml");
const MANAGER: &str = "pintle";

/// Replaces `seen`, or creates the object if that is `None`. The answer is a conflict if the object has changed since,
/// so a write that a former leader sent cannot undo a later one. `shard` is empty for the default shard.
pub async fn write(
    api: &Api,
    name: &Name,
    seen: Option<&Object>,
    shard: &str,
    status: &PluginStatus,
) -> Result<Arc<Object>, ApiError> {
    let kind = kind();
    // No object has the version 1, and the server ignores it when it creates one.
    let version = seen.map_or("1", Object::version);
    let mut metadata = json!({"name": name.name(), "namespace": name.namespace(), "resourceVersion": version});
    if let Some(seen) = seen {
        metadata["uid"] = seen.uid().into();
    }
    if !shard.is_empty() {
        metadata["labels"] = json!({keys::SHARD: shard});
    }
    let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "status": status});
    let applied = api.object(&kind, &Request::apply(&kind, name, MANAGER, &body)).await?;
    let label = if shard.is_empty() { None } else { Some(shard) };
    if PluginStatus::of(&applied) == *status && applied.meta().label(keys::SHARD) == label {
        return Ok(applied);
    }

    // An apply removes no field that another manager holds, as the tool that restored this object from a backup does.
    let metadata = json!({"resourceVersion": applied.version(), "labels": {keys::SHARD: label}});
    let mut patch = json!({"metadata": metadata, "status": status});
    for field in applied.status().as_object().into_iter().flat_map(|fields| fields.keys()) {
        if patch["status"].get(field).is_none() {
            patch["status"][field] = Value::Null;
        }
    }
    api.object(&kind, &Request::merge(&kind, name, MANAGER, &patch)).await
}

/// Installs the CRD unless the kind is served already, in which case no right to CRDs is needed.
pub async fn ensure_crd(api: &Api) -> Result<(), Problem> {
    let kind = kind();
    let served =
        crd::served(api, &kind.api_version).await.map_err(|error| Problem::new("ClusterUnreachable", error))?;
    if !served.contains(&kind) {
        let wanted = serde_saphyr::from_str(CRD).expect("the built-in CRD is YAML");
        crd::install(api, &kind, MANAGER, crd::get(api, &kind).await?, &wanted).await?;
    }
    Ok(())
}
