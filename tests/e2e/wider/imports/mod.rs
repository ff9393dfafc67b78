//! Private TLS, the places that `allowedHosts` admits, and tokens. Every server here is the test's own, on loopback.

mod addresses;
mod tls;
mod tokens;

use pintle_harness::{Object, Puppet, Value, json};

/// One variant serves nearly all these tests, since each is compiled once.
fn puppet() -> Puppet {
    let tokens = json!([
        {"serviceAccount": "login", "audiences": ["vault", "other"]},
        {"serviceAccount": "absent", "audiences": ["vault"]},
    ]);
    Puppet::new()
        .children(&["Secret", "Service"])
        .reads(&["Secret", "Pod"], "parent-namespace")
        .manifest(json!({"tokens": tokens}))
}

/// Has the puppet ask what `spec` says, and returns the answers under the fact of that name.
#[track_caller]
fn ask(parent: &Object, fact: &str, mut spec: Value) -> Vec<Value> {
    spec["status"] = json!({"answers": format!("${{/{fact}}}")});
    parent.patch(json!({"spec": spec}));
    parent.reconciled()["status"]["answers"].as_array().expect("the puppet has answered").clone()
}

#[track_caller]
fn assert_holds(value: &impl ToString, part: &str) {
    let text = value.to_string();
    assert!(text.contains(part), "{part:?} is missing from: {text}");
}
