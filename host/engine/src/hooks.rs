//! What the host makes of a plugin's answers to admission and conversion.

use pintle_model::{
    call::{Call, Called, Effects},
    keys,
    manifest::Hook,
    reply::Problem,
};
use serde_json::Value;

use crate::{Hooks, recording::Tap, redact::Redactor};

/// Of an object's metadata, a hook may change only these.
const OPEN_METADATA: [&str; 2] = ["labels", "annotations"];

/// The reason of a reply that the host cannot use, as opposed to the plugin's refusal of the object.
pub const INVALID_REPLY: &str = "InvalidReply";

/// An object that the plugin accepts.
pub struct Accepted {
    /// With the plugin's changes.
    pub object: Value,
    pub warnings: Vec<String>,
}

/// Asks the plugin whether an object may be stored. Every text in the result is redacted.
pub async fn admit(
    guest: &impl Hooks,
    call: Call,
    object: &Value,
    old: Option<&Value>,
) -> Called<Result<Accepted, Problem>> {
    let (call, tap) = Tap::secrets_only(call);
    let called = guest.admit(call, &object.to_string(), old.map(Value::to_string).as_deref()).await;
    // A decorator may admit Secrets.
    let mut redactor = Redactor::default();
    old.into_iter().chain([object]).for_each(|shown| redactor.learn_body(shown));
    finish(called, &tap, redactor, |mut admitted, redactor| {
        admitted.warnings.iter_mut().for_each(|warning| redactor.text(warning));
        let changed = admitted.object.map(|changed| admitted_changes(object, &changed)).transpose();
        let plugin = &guest.manifest().name;
        let changed =
            changed.map_err(|cause| invalid(format!("the plugin {plugin} returned an object that {cause}")))?;
        let mut accepted = Accepted { object: changed.unwrap_or_else(|| object.clone()), warnings: admitted.warnings };
        if old.is_some() && guest.manifest().parent.is("v1", "Pod") {
            let possible = possible_pod_update(object, &accepted.object);
            if possible != accepted.object {
                accepted.object = possible;
                accepted.warnings.push(format!(
                    "{plugin} can change only the labels, annotations and images of an existing Pod; the rest is left out"
                ));
            }
        }
        Ok(accepted)
    })
}

/// Converts an object to another version. For a plugin with no such hook, the versions differ only in name.
pub async fn convert(
    guest: &impl Hooks,
    call: Call,
    object: &Value,
    api_version: &str,
) -> Called<Result<Value, Problem>> {
    if object["apiVersion"] == api_version || !guest.manifest().has(Hook::Convert) {
        let mut renamed = object.clone();
        renamed["apiVersion"] = api_version.into();
        return Called { result: Ok(Ok(renamed)), effects: Effects::default() };
    }
    let (call, tap) = Tap::secrets_only(call);
    let called = guest.convert(call, &object.to_string(), api_version).await;
    finish(called, &tap, Redactor::default(), |converted, _| {
        let converted: Value = serde_json::from_str(&converted).unwrap_or_default();
        if converted["apiVersion"] != api_version || converted["kind"] != object["kind"] {
            return Err(invalid("the plugin returned something other than that kind at that version".into()));
        }
        Ok(with_metadata_of(object, converted))
    })
}

fn invalid(message: String) -> Problem {
    Problem::new(INVALID_REPLY, message)
}

/// Redacts what the plugin said, and checks what it returned.
fn finish<T, U>(
    called: Called<Result<T, Problem>>,
    tap: &Tap,
    mut redactor: Redactor,
    check: impl FnOnce(T, &Redactor) -> Result<U, Problem>,
) -> Called<Result<U, Problem>> {
    tap.take().iter().for_each(|answer| redactor.learn_answer(answer));
    let mut effects = called.effects;
    effects.texts_mut().for_each(|text| redactor.text(text));
    let mut result = called.result.map(|answer| answer.and_then(|answer| check(answer, &redactor)));
    match &mut result {
        Ok(Ok(_)) => {}
        Ok(Err(problem)) => redactor.text(&mut problem.message),
        Err(fault) => redactor.text(fault.cause_mut()),
    }
    Called { result, effects }
}

/// `before` with those of the plugin's changes that admission may make. The status is not among them.
fn admitted_changes(before: &Value, after: &str) -> Result<Value, String> {
    let after: Value = serde_json::from_str(after).map_err(|error| format!("is not JSON: {error}"))?;
    let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
    if identity.iter().any(|field| before.pointer(field) != after.pointer(field)) {
        return Err("has another apiVersion, kind, name or namespace".into());
    }
    for field in OPEN_METADATA {
        let [old, new] = [before, &after].map(|object| &object["metadata"][field]);
        let mut named = [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
        if let Some(key) = named.find(|key| keys::is_reserved(key) && old[key] != new[key]) {
            return Err(format!("changes {key}, but keys under {} are the host's", keys::PREFIX));
        }
    }
    let mut changed = with_metadata_of(before, after);
    copy_member(before, &mut changed, "status");
    Ok(changed)
}

/// `before` with the labels, annotations and images of `after`. Kubernetes refuses nearly any other change to a Pod, so
/// a hook that adds a container would block every update of a Pod that was made without it.
fn possible_pod_update(before: &Value, after: &Value) -> Value {
    let mut pod = before.clone();
    pod["metadata"] = after["metadata"].clone();
    for list in ["/spec/containers", "/spec/initContainers"] {
        let changed = after.pointer(list).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(namesake) = changed.iter().find(|changed| changed["name"] == container["name"]) {
                copy_member(namesake, container, "image");
            }
        }
    }
    pod
}

/// `returned` with the metadata of `original`, but for the labels and annotations.
fn with_metadata_of(original: &Value, mut returned: Value) -> Value {
    let mut metadata = original["metadata"].clone();
    for field in OPEN_METADATA {
        copy_member(&returned["metadata"], &mut metadata, field);
    }
    returned["metadata"] = metadata;
    returned
}

/// Makes `to` have the member as `from` has it, or lack it too.
fn copy_member(from: &Value, to: &mut Value, key: &str) {
    let Some(members) = to.as_object_mut() else { return };
    match from.get(key) {
        Some(value) => members.insert(key.into(), value.clone()),
        None => members.remove(key),
    };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn admission_changes_neither_the_status_nor_other_metadata_than_labels_and_annotations() {
        let before = json!({"kind": "A", "metadata": {"name": "a", "finalizers": ["x"]}, "spec": {"a": 1}, "old": 1});
        let after =
            json!({"kind": "A", "metadata": {"name": "a", "labels": {"l": "v"}}, "spec": {"a": 2}, "status": {}});
        let metadata = json!({"name": "a", "finalizers": ["x"], "labels": {"l": "v"}});
        let expected = json!({"kind": "A", "metadata": metadata, "spec": {"a": 2}});
        assert_eq!(admitted_changes(&before, &after.to_string()), Ok(expected));
    }

    #[test]
    fn an_existing_pod_takes_new_labels_and_images_but_no_new_container() {
        let pod = |labels, containers| json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
        let before = pod(json!({}), json!([{"name": "app", "image": "a"}]));
        let after = pod(json!({"l": "v"}), json!([{"name": "proxy"}, {"name": "app", "image": "b", "args": ["x"]}]));
        assert_eq!(
            possible_pod_update(&before, &after),
            pod(json!({"l": "v"}), json!([{"name": "app", "image": "b"}]))
        );
    }

    #[test]
    fn a_plugin_can_neither_rename_an_object_nor_pause_it() {
        let before = json!({"metadata": {"name": "a"}});
        assert!(admitted_changes(&before, r#"{"metadata": {"name": "b"}}"#).unwrap_err().contains("name"));
        let paused = r#"{"metadata": {"name": "a", "annotations": {"pintle.dev/paused": "true"}}}"#;
        assert!(admitted_changes(&before, paused).unwrap_err().contains("pintle.dev/paused"));
        assert!(admitted_changes(&before, &paused.replace("pintle.dev/paused", "finalized.pintle.dev/a")).is_err());
    }
}
