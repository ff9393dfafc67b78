//! Answers an AdmissionReview or a ConversionReview by calling the plugin.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_model::{
    call::{Call, Called},
    id::Name,
    keys,
    manifest::Hook,
    object::Object,
    reply::Problem,
    text,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tracing::Instrument;

use super::{Handler, Webhooks};
use crate::{host::Host, imports::LiveImports, program::Program};

/// So that the plugin's timeout, and not the API server's 30 s, is what a user reads.
const MAX_CALL_TIME: Duration = Duration::from_secs(25);
const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Review<T> {
    request: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Admission<'a> {
    uid: String,
    #[serde(borrow)]
    object: &'a RawValue,
    #[serde(borrow, default)]
    old_object: Option<&'a RawValue>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct Conversion<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

fn not_loaded(plugin: &str) -> String {
    format!("the plugin {plugin} is not loaded on this Pintle host; `kubectl get plugins -A` says why")
}

pub async fn admit(host: &Host, webhooks: &Webhooks, plugin: &str, body: &[u8]) -> serde_json::Result<String> {
    let Review::<Admission> { request } = serde_json::from_slice(body)?;
    let verdict = match webhooks.handler(Hook::Admit, plugin).await {
        Handler::Program(program) => judge(host, &program, &request).await,
        Handler::Gone => Ok(json!({"allowed": true})),
        Handler::Loading => Err(not_loaded(plugin)),
    };
    let mut response = verdict.unwrap_or_else(|cause| {
        json!({"allowed": false, "status": {"code": 403, "message": text::printable(&cause, MAX_MESSAGE_BYTES)}})
    });
    response["uid"] = request.uid.into();
    Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string())
}

async fn judge(host: &Host, program: &Arc<Program>, request: &Admission<'_>) -> Result<Value, String> {
    let kind = Arc::new(program.manifest().parent.clone());
    let parse =
        |raw: &RawValue| Object::parse(&kind, raw.get()).map_err(|error| format!("the object is malformed: {error}"));
    let (object, old) = (parse(request.object)?, request.old_object.map(parse).transpose()?);
    let outside =
        host.territory(&program.registration).excludes(&kind, object.name().namespace(), object.name().name());
    if outside.is_some() || !program.registration.selector.matches(&object.meta().labels) {
        return Ok(json!({"allowed": true}));
    }
    let old = old.as_ref().map(|old| &**old.json());
    let admitted =
        call(host, program, object.name(), request.dry_run, |call| program.plugin.admit(call, object.json(), old))
            .await?;

    let warnings: Vec<_> = admitted.warnings.iter().map(|warning| text::one_line(warning, 256)).collect();
    let mut response = json!({"allowed": true, "warnings": warnings});
    let patch = admitted.object.map(|changed| patch(&object.value(), &changed)).transpose();
    let patch =
        patch.map_err(|cause| format!("the plugin {} returned an object that {cause}", program.manifest().name))?;
    if let Some(patch) = patch.filter(|patch| !patch.is_empty()) {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(Value::from(patch).to_string()).into();
    }
    Ok(response)
}

/// Of the metadata, only labels and annotations may change. The status is not admission's to set.
fn patch(before: &Value, after: &str) -> Result<Vec<Value>, String> {
    let after: Value = serde_json::from_str(after).map_err(|error| format!("is not JSON: {error}"))?;
    if ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"]
        .iter()
        .any(|field| before.pointer(field) != after.pointer(field))
    {
        return Err("has another apiVersion, kind, name or namespace".into());
    }
    let members =
        |object: &Value| object.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<Vec<_>>();
    let mut paths = ["/metadata/labels", "/metadata/annotations"].map(String::from).to_vec();
    for path in &paths {
        let [before, after] = [before, &after].map(|object| object.pointer(path).unwrap_or(&Value::Null));
        if let Some(key) =
            [before, after].map(members).concat().iter().find(|key| keys::is_reserved(key) && before[key] != after[key])
        {
            return Err(format!("changes {key}, but keys under {} are the host's", keys::PREFIX));
        }
    }
    let fields: std::collections::BTreeSet<_> = [before, &after].into_iter().flat_map(members).collect();
    let fields = fields.iter().filter(|field| !["metadata", "status"].contains(&field.as_str()));
    paths.extend(fields.map(|field| format!("/{}", field.replace('~', "~0").replace('/', "~1"))));
    let operations = paths.into_iter().filter_map(|path| match (before.pointer(&path), after.pointer(&path)) {
        (old, new) if old == new => None,
        (_, Some(value)) => Some(json!({"op": "add", "path": path, "value": value})),
        (_, None) => Some(json!({"op": "remove", "path": path})),
    });
    Ok(operations.collect())
}

pub async fn convert(host: &Host, webhooks: &Webhooks, plugin: &str, body: &[u8]) -> serde_json::Result<String> {
    let Review::<Conversion> { request } = serde_json::from_slice(body)?;
    let converted = async {
        let Handler::Program(program) = webhooks.handler(Hook::Convert, plugin).await else {
            return Err(not_loaded(plugin));
        };
        let mut converted = Vec::with_capacity(request.objects.len());
        for object in &request.objects {
            converted.push(convert_one(host, &program, object.get(), &request.desired).await?);
        }
        Ok(converted)
    };
    let response = match converted.await {
        Ok(objects) => json!({"uid": request.uid, "result": {"status": "Success"}, "convertedObjects": objects}),
        Err(cause) => {
            json!({"uid": request.uid, "result": {"status": "Failure", "message": text::printable(&cause, MAX_MESSAGE_BYTES)}})
        }
    };
    Ok(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response}).to_string())
}

async fn convert_one(host: &Host, program: &Arc<Program>, json: &str, desired: &str) -> Result<Value, String> {
    let original: Value = serde_json::from_str(json).map_err(|error| format!("the object is malformed: {error}"))?;
    if original["apiVersion"] == desired {
        return Ok(original);
    }
    let field = |name: &str| original["metadata"][name].as_str().unwrap_or_default();
    let name = Name::new(field("namespace"), field("name"));
    let about =
        |cause: String| format!("{} {name} cannot be converted to {desired}: {cause}", program.manifest().parent.kind);
    let converted =
        call(host, program, &name, false, |call| program.plugin.convert(call, json, desired)).await.map_err(about)?;
    let mut converted: Value = serde_json::from_str(&converted).unwrap_or_default();
    if converted["apiVersion"] != desired || converted["kind"] != original["kind"] {
        return Err(about("the plugin returned something other than that kind at that version".into()));
    }
    // The API server refuses any other change to the metadata.
    let mut metadata = original["metadata"].clone();
    for field in ["labels", "annotations"] {
        if let Some(metadata) = metadata.as_object_mut() {
            metadata.remove(field);
            metadata.extend(converted["metadata"].get(field).map(|entries| (field.to_owned(), entries.clone())));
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

    let (_entered, redactor) = (span.entered(), imports.redactor([]));
    let redacted = |mut text: String| {
        redactor.redact(&mut text);
        text
    };
    effects.logs.into_iter().for_each(|(level, line)| crate::telemetry::log_for_plugin(level, &redacted(line)));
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
