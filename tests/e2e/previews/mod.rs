//! Commands that run a plugin and write nothing.

mod diff;
mod explain;
mod fidelity;
mod render;
mod replay;
mod roles;
mod takeover;

use pintle_harness::{Puppet, Value, json};

const PASSWORD: &str = "correct-horse";
const PASSWORD_BASE64: &str = "Y29ycmVjdC1ob3JzZQ==";

/// Few variants serve all these tests, since each is compiled once.
fn puppet(version: &str) -> Puppet {
    Puppet::new().version(version).children(&["ConfigMap", "Secret", "Deployment", "Job"]).hooks(&["finalize"])
}

/// The puppet with another schema in its CRD.
fn with_schema(puppet: Puppet, schema: Value) -> Puppet {
    let mut versions = puppet.described()["crd"]["spec"]["versions"].take();
    versions[0]["schema"]["openAPIV3Schema"] = schema;
    puppet.crd(json!({"spec": {"versions": versions}}))
}

fn secret(name: &str, password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}})
}

fn deployment(name: &str, image: &str) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
}

#[track_caller]
fn assert_no_password(text: &str) {
    assert!(!text.contains(PASSWORD) && !text.contains(PASSWORD_BASE64), "the password shows in:\n{text}");
}
