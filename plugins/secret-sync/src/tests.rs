use pintle_sdk::{k8s::core::v1::Secret, prelude::*, testing::Simulation};

use crate::SecretSyncs;

fn namespace(name: &str, team: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name, "labels": { "team": team } } })
}

fn secret(namespace: &str, token: &str) -> Value {
    let metadata = json!({ "namespace": namespace, "name": "pull" });
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": { "token": token } })
}

fn synced() -> Simulation<SecretSyncs> {
    let mut sim = Simulation::new(
        "spec: { source: { namespace: home, name: pull }, namespaceSelector: { matchLabels: { team: red } } }",
    );
    for (name, team) in [("home", "red"), ("a", "red"), ("b", "red"), ("c", "blue")] {
        sim.put(namespace(name, team));
    }
    sim.put(secret("home", "b25l"));
    sim.settle().unwrap();
    sim
}

#[test]
fn copies_follow_the_source_and_the_namespaces() {
    let mut sim = synced();
    assert_eq!(sim.names::<Secret>(), ["a/pull", "b/pull"]);
    sim.put(secret("home", "dHdv"));
    sim.put(namespace("a", "blue"));
    sim.put(namespace("c", "red"));
    sim.assert_stable();
    assert_eq!(sim.names::<Secret>(), ["b/pull", "c/pull"]);
    assert_eq!(sim.child::<Secret>("b/pull")["data"], json!({ "token": "dHdv" }));
    assert_eq!(sim.status(), json!({ "wanted": 2, "copies": 2 }));
}

#[test]
fn a_namespace_that_refuses_does_not_stop_a_revocation_elsewhere() {
    let mut sim = synced();
    sim.refuse::<Secret>("c/pull", true);
    sim.put(namespace("c", "red"));
    sim.put(namespace("a", "blue"));
    assert_eq!(sim.settle().unwrap_err().reason(), "WriteRefused");
    assert_eq!(sim.names::<Secret>(), ["b/pull"]);
    assert_eq!(sim.gauge("missing_copies"), Some(1.0));
}

#[test]
fn deleting_the_source_revokes_every_copy() {
    let mut sim = synced();
    sim.delete::<Secret>("home/pull");
    sim.settle().unwrap();
    assert!(sim.names::<Secret>().is_empty());
    assert_eq!(sim.condition("Ready")["reason"], "SourceMissing");
}

#[test]
fn expressions_select_too() {
    let mut sim = synced();
    let expressions = "[{ key: team, operator: NotIn, values: [red, green] }, { key: team, operator: Exists }]";
    sim.patch_parent(format!(
        "spec: {{ namespaceSelector: {{ matchLabels: null, matchExpressions: {expressions} }} }}"
    ));
    sim.settle().unwrap();
    assert_eq!(sim.names::<Secret>(), ["c/pull"]);
}

#[test]
fn a_selector_that_would_read_as_another_is_refused() {
    for selector in [
        json!({ "matchLabels": { "team": "red,other" } }),
        json!({ "matchExpressions": [{ "key": "", "operator": "Exists" }] }),
        json!({ "matchExpressions": [{ "key": "team", "operator": "NotIn" }] }),
    ] {
        let mut sim = synced();
        sim.patch_parent(json!({ "spec": { "namespaceSelector": selector } }));
        assert!(sim.settle().unwrap_err().message().starts_with("spec.namespaceSelector: "));
    }
}
