//! Calls a plugin's `admit` or `convert` hook, and checks what it returns. An error is the message for the user.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use pintle_model::{
    call::{Call, Called},
    id::Name,
    keys,
    object::Object,
    reply::Problem,
    text,
};
use serde_json::{Value, json, value::RawValue};
use tracing::Instrument;

use crate::{host::Host, imports::LiveImports, program::Program};

/// This is below the API server's 30 s, so that a user reads of the plugin's timeout and not of the webhook's.
const MAX_CALL_TIME: Duration = Duration::from_secs(25);
pub const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_WARNING_BYTES: usize = 256;

/// The answer for an object that may be stored.
#[derive(Default)]
pub struct Allowed {
    pub warnings: Vec<String>,
    /// The operations of a JSON Patch.
    pub patch: Vec<Value>,
}

pub async fn admit(
    host: &Host,
    program: &Arc<Program>,
    object: &str,
    old: Option<&str>,
    dry_run: bool,
) -> Result<Allowed, String> {
    let kind = Arc::new(program.manifest().parent.clone());
    let parse = |json| Object::parse(&kind, json).map_err(|error| format!("the object is malformed: {error}"));
    let object = parse(object)?;
    let old = old.map(parse).transpose()?;
    let name = object.name();
    let is_excluded = host.territory(&program.registration).excludes(&kind, name.namespace(), name.name()).is_some();
    if is_excluded || !program.registration.selector.matches(&object.meta().labels) {
        return Ok(Allowed::default());
    }

    let old = old.as_ref().map(|old| &**old.json());
    let admitted = call(host, program, name, dry_run, |call| program.plugin.admit(call, object.json(), old)).await?;
    let patch = match admitted.object {
        Some(changed) => patch(&object.value(), &changed)
            .map_err(|cause| format!("the plugin {} returned an object that {cause}", program.manifest().name))?,
        None => Vec::new(),
    };
    let warnings = admitted.warnings.iter().map(|warning| text::one_line(warning, MAX_WARNING_BYTES)).collect();
    Ok(Allowed { warnings, patch })
}

/// A hook may change labels and annotations, but no other metadata, and not the status.
fn patch(before: &Value, after: &str) -> Result<Vec<Value>, String> {
    let after: Value = serde_json::from_str(after).map_err(|error| format!("is not JSON: {error}"))?;
    let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
    if identity.iter().any(|field| before.pointer(field) != after.pointer(field)) {
        return Err("has another apiVersion, kind, name or namespace".into());
    }
    let mut paths = Vec::new();
    for map in ["labels", "annotations"] {
        let (old, new) = (&before["metadata"][map], &after["metadata"][map]);
        if let Some(key) = keys_of(old, new).into_iter().find(|key| keys::is_reserved(key) && old[key] != new[key]) {
            return Err(format!("changes {key}, but keys under {} are the host's", keys::PREFIX));
        }
        paths.push(format!("/metadata/{map}"));
    }
    for field in keys_of(before, &after) {
        if field != "metadata" && field != "status" {
            paths.push(format!("/{}", field.replace('~', "~0").replace('/', "~1")));
        }
    }
    let operations = paths.into_iter().filter_map(|path| match (before.pointer(&path), after.pointer(&path)) {
        (old, new) if old == new => None,
        (_, Some(value)) => Some(json!({"op": "add", "path": path, "value": value})),
        (_, None) => Some(json!({"op": "remove", "path": path})),
    });
    Ok(operations.collect())
}

/// The keys that either of two maps has.
fn keys_of<'a>(a: &'a Value, b: &'a Value) -> BTreeSet<&'a String> {
    [a, b].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect()
}

/// Converts all of `objects` to the API version `desired`, or none.
pub async fn convert(
    host: &Host,
    program: &Arc<Program>,
    objects: &[&RawValue],
    desired: &str,
) -> Result<Vec<Value>, String> {
    let mut converted = Vec::with_capacity(objects.len());
    for object in objects {
        converted.push(convert_one(host, program, object.get(), desired).await?);
    }
    Ok(converted)
}

async fn convert_one(host: &Host, program: &Arc<Program>, json: &str, desired: &str) -> Result<Value, String> {
    let original: Value = serde_json::from_str(json).map_err(|error| format!("the object is malformed: {error}"))?;
    if original["apiVersion"] == desired {
        return Ok(original);
    }
    let field = |name: &str| original["metadata"][name].as_str().unwrap_or_default();
    let name = Name::new(field("namespace"), field("name"));
    let converted = call(host, program, &name, false, |call| program.plugin.convert(call, json, desired)).await;
    converted
        .and_then(|converted| check_converted(&original, &converted, desired))
        .map_err(|cause| format!("{} {name} cannot be converted to {desired}: {cause}", program.manifest().parent.kind))
}

/// Of the metadata, only labels and annotations are taken from the plugin. The API server refuses any other change.
fn check_converted(original: &Value, converted: &str, desired: &str) -> Result<Value, String> {
    let mut converted: Value = serde_json::from_str(converted).unwrap_or_default();
    if converted["apiVersion"] != desired || converted["kind"] != original["kind"] {
        return Err("the plugin returned something other than that kind at that version".into());
    }
    let mut metadata = original["metadata"].clone();
    if let Some(metadata) = metadata.as_object_mut() {
        for map in ["labels", "annotations"] {
            match converted["metadata"].get(map) {
                Some(entries) => metadata.insert(map.to_owned(), entries.clone()),
                None => metadata.remove(map),
            };
        }
    }
    converted["metadata"] = metadata;
    Ok(converted)
}

/// Whoever can reach the port can make a hook run, so hooks get a preview's HTTP, which changes nothing.
async fn call<T, F: Future<Output = Called<Result<T, Problem>>>>(
    host: &Host,
    program: &Arc<Program>,
    object: &Name,
    dry_run: bool,
    hook: impl FnOnce(Call) -> F,
) -> Result<T, String> {
    let manifest = program.manifest();
    let imports = Arc::new(LiveImports {
        api: host.api_for(&program.registration).map_err(|problem| problem.message)?,
        program: program.clone(),
        territory: Arc::new(host.territory(&program.registration)),
        parent: object.clone(),
        interests: None,
        dry_run: true,
        secrets_read: Default::default(),
    });
    let mut call = imports.call(Vec::new());
    call.circumstances.dry_run = dry_run;
    call.limits.timeout = call.limits.timeout.min(MAX_CALL_TIME);
    let span = tracing::info_span!("hook", plugin = manifest.name, object = %format_args!("{} {object}", manifest.parent.kind));
    let Called { result, effects } = hook(call).instrument(span.clone()).await;

    let _entered = span.entered();
    let redactor = imports.redactor([]);
    let redacted = |mut text: String| {
        redactor.redact(&mut text);
        text
    };
    for (level, line) in effects.logs {
        crate::telemetry::log_for_plugin(level, &redacted(line));
    }
    match result {
        Ok(answer) => answer.map_err(|problem| redacted(problem.message)),
        Err(fault) => {
            let cause = redacted(fault.to_string());
            host.metrics.plugin(&manifest.name).traps.inc();
            tracing::warn!(cause = text::one_line(&cause, MAX_MESSAGE_BYTES), "hook failed");
            Err(format!("{}: {cause}", manifest.name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_the_changed_fields_and_no_other_metadata() {
        let before = json!({"kind": "A", "metadata": {"name": "a", "finalizers": ["x"]}, "spec": {"a": 1}, "old/x": 1});
        let after =
            json!({"kind": "A", "metadata": {"name": "a", "labels": {"l": "v"}}, "spec": {"a": 2}, "status": {}});
        let expected = json!([
            {"op": "add", "path": "/metadata/labels", "value": {"l": "v"}},
            {"op": "remove", "path": "/old~1x"},
            {"op": "add", "path": "/spec", "value": {"a": 2}},
        ]);
        assert_eq!(Value::from(patch(&before, &after.to_string()).unwrap()), expected);
    }

    #[test]
    fn a_plugin_can_neither_rename_an_object_nor_pause_it() {
        let before = json!({"metadata": {"name": "a"}});
        assert!(patch(&before, r#"{"metadata": {"name": "b"}}"#).unwrap_err().contains("name"));
        let paused = r#"{"metadata": {"name": "a", "annotations": {"pintle.dev/paused": "true"}}}"#;
        assert!(patch(&before, paused).unwrap_err().contains("pintle.dev/paused"));
        assert!(patch(&before, &paused.replace("pintle.dev/paused", "finalized.pintle.dev/a")).is_err());
    }
}
