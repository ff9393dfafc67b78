//! Fields of other people's objects.

mod fields;
mod previews;
mod releases;
mod walls;

use pintle_harness::{Object, Puppet, Test, Value, config_map, json, kind};

const RECORD: &str = "patched.pintle.dev/puppet";
const FINALIZER: &str = "pintle.dev/puppet";
const PASSWORD: &str = "correct-horse";
const PASSWORD_BASE64: &str = "Y29ycmVjdC1ob3JzZQ==";

fn with(mut object: Value, more: Value) -> Value {
    json_patch::merge(&mut object, &more);
    object
}

fn deployments() -> Value {
    kind("apps/v1", "Deployment", "deployments", true)
}

/// Few variants serve all these tests, since each is compiled once.
fn puppet() -> Puppet {
    let patches = [
        with(kind("v1", "ConfigMap", "configmaps", true), json!({"scope": "cluster"})),
        kind("v1", "Secret", "secrets", true),
        kind("v1", "ServiceAccount", "serviceaccounts", true),
        with(deployments(), json!({"subresources": ["status", "scale"]})),
    ];
    Puppet::new().manifest(json!({"patches": patches}))
}

fn spec(patches: Value) -> Value {
    json!({"extensions": {"patches": patches}})
}

fn set_patches(parent: &Object, patches: Value) {
    parent.patch(json!({"spec": spec(patches)}));
}

/// A patch of a ConfigMap's data.
fn data(name: &str, data: Value) -> Value {
    json!({"object": config_map(name, data)})
}

fn leaving(patch: Value) -> Value {
    with(patch, json!({"onRelease": "leave"}))
}

fn object(kind: &str, name: &str, fields: Value) -> Value {
    let api_version = if kind == "Deployment" { "apps/v1" } else { "v1" };
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), fields)
}

/// Someone else's ConfigMap.
fn theirs(t: &Test, name: &str) -> Object {
    t.apply(config_map(name, json!({"theirs": "1"})))
}

fn deployment(name: &str) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "app"}]}});
    object("Deployment", name, json!({"spec": {"selector": {"matchLabels": labels}, "template": template}}))
}

#[track_caller]
fn wait_data(target: &Object, expected: Value) {
    target.wait(&format!("has just the data {expected}"), |found| found["data"] == expected);
}

/// Whether any of the host's managers is still on an object.
fn has_our_manager(object: &Value) -> bool {
    object["metadata"]["managedFields"].to_string().contains("pintle/")
}

#[track_caller]
fn assert_no_password(text: &str) {
    assert!(!text.contains(PASSWORD) && !text.contains(PASSWORD_BASE64), "the password shows in:\n{text}");
}
