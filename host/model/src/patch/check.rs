//! Checks the patches of a reply. No error quotes a field's value, which may be a secret.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{Bounds, OnRelease, Patch, Target};
use crate::{
    id::ObjectKey,
    manifest::Subresource,
    plan::{id_of, normalise},
};

/// Each costs a read in every pass, and most a place in an annotation of the parent.
pub const MAX_PATCHES: usize = 500;

pub(crate) fn check(bounds: &Bounds, entries: Vec<Value>) -> Result<Vec<Patch>, String> {
    if entries.len() > MAX_PATCHES {
        return Err(format!("it has {} patches, and the limit is {MAX_PATCHES}", entries.len()));
    }
    let mut patches = Vec::with_capacity(entries.len());
    let mut targets = HashSet::new();
    for (index, entry) in entries.into_iter().enumerate() {
        let patch = check_one(bounds, entry).map_err(|cause| format!("patch {index}: {cause}"))?;
        if !targets.insert(patch.target.clone()) {
            return Err(format!("{} is patched twice; put all its fields in one patch", patch.target));
        }
        patches.push(patch);
    }
    Ok(patches)
}

fn check_one(bounds: &Bounds, entry: Value) -> Result<Patch, String> {
    let Value::Object(mut entry) = entry else { return Err("it is not a JSON object".into()) };
    let Some(Value::Object(object)) = entry.remove("object") else {
        return Err("its object is not a JSON object".into());
    };
    let subresource = take(&mut entry, "subresource", "\"status\" or \"scale\"")?;
    let force = take(&mut entry, "force", "true or false")?.unwrap_or(false);
    let on_release = take(&mut entry, "onRelease", "\"remove\" or \"leave\"")?.unwrap_or_default();
    if let Some(key) = entry.keys().next() {
        return Err(format!("this host does not know the key {key:?}; upgrade Pintle"));
    }

    let target = locate(bounds, &object, subresource)?;
    let uid = match &object["metadata"]["uid"] {
        Value::Null => None,
        Value::String(uid) => Some(uid.clone()).filter(|uid| !uid.is_empty()),
        _ => return Err(format!("{target} has a metadata.uid that is not text")),
    };
    let (fields, if_version) = fields_of(object, &target).map_err(|cause| format!("{target} {cause}"))?;
    if target.is_custom_scale() && !force {
        return Err(format!("{target} needs force, since the API server reports no conflict on a custom kind's scale"));
    }
    // A scale with no count means zero, so removing the count would stop every Pod.
    let on_release = if target.is_scale() { OnRelease::Leave } else { on_release };
    Ok(Patch { target, fields, uid, if_version, force, on_release })
}

fn take<T: serde::de::DeserializeOwned>(
    entry: &mut Map<String, Value>,
    key: &str,
    expected: &str,
) -> Result<Option<T>, String> {
    serde_json::from_value(entry.remove(key).unwrap_or_default()).map_err(|_| format!("{key} must be {expected}"))
}

fn locate(bounds: &Bounds, object: &Map<String, Value>, subresource: Option<Subresource>) -> Result<Target, String> {
    let id = id_of(object).map_err(|cause| format!("its object {cause}"))?;
    let mut key = id.key();
    let declared = bounds.manifest.patchable(&id.api_version, &id.kind);
    if key.namespace.is_empty() && declared.is_some_and(|declared| declared.kind.namespaced) {
        key = ObjectKey { namespace: bounds.parent.name().namespace().into(), ..key };
    }
    let target = bounds.target(key, subresource)?;
    if target.kind.api_version != id.api_version {
        let (used, declared) = (&id.api_version, &target.kind.api_version);
        return Err(format!("{target} has the apiVersion {used:?}, but the manifest's patches declare {declared}"));
    }
    Ok(target)
}

/// The fields to set, and the resource version that they are conditional on.
fn fields_of(mut object: Map<String, Value>, target: &Target) -> Result<(Value, Option<String>), String> {
    let is_given = |value: &Value| !value.is_null() && *value != json!([]) && *value != json!({});
    for field in ["ownerReferences", "finalizers"] {
        if is_given(&object["metadata"][field]) {
            return Err(format!("sets metadata.{field}, but a patch has no say in when its target is deleted"));
        }
    }
    let status = object.remove("status").filter(is_given);
    let if_version = normalise(&mut object, &target.key)?;
    object.remove("apiVersion");
    object.remove("kind");
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, value| !matches!(field.as_str(), "name" | "namespace") && is_given(value));
        if metadata.is_empty() {
            object.remove("metadata");
        }
    }

    let rest = Value::Object(object);
    let fields = match (target.subresource, status) {
        (None, None) => rest,
        (None, Some(_)) => return Err("sets the status, which takes a patch with the subresource \"status\"".into()),
        (Some(Subresource::Status), _) if is_given(&rest) => return Err("may set nothing but the status".into()),
        (Some(Subresource::Status), None) => json!({}),
        (Some(Subresource::Status), Some(status)) => json!({"status": status}),
        (Some(Subresource::Scale), status) => {
            let count = rest["spec"]["replicas"].as_u64().filter(|count| i32::try_from(*count).is_ok());
            if count.is_none() || status.is_some() || rest != json!({"spec": {"replicas": count}}) {
                return Err("must set spec.replicas to a number from 0 to 2147483647, and nothing else".into());
            }
            rest
        }
    };
    Ok((fields, if_version))
}
