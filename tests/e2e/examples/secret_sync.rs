use pintle_harness::{Object, Test, Value, json, plugin, wait_until};

fn secret(namespace: &str, token: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": "pull"});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"token": token}})
}

fn select(t: &Test, namespace: &str, selected: bool) {
    t.object("Namespace", namespace).patch(json!({"metadata": {"labels": {"sync": selected.then_some(&t.ns)}}}));
}

/// The parents are cluster-scoped, so a label keeps each test's host to its own.
fn start(t: &Test) -> Object {
    t.install_with(&plugin("secret-sync"), json!({"namespaces": null, "selector": format!("test={}", t.ns)}));
    t.apply(json!({
        "apiVersion": "example.com/v1", "kind": "SecretSync",
        "metadata": {"name": t.ns, "labels": {"test": t.ns}},
        "spec": {"source": {"namespace": t.ns, "name": "pull"}, "namespaceSelector": {"matchLabels": {"sync": t.ns}}},
    }))
}

#[test]
fn copies_follow_the_secret_and_the_namespaces_but_never_enter_the_hosts() {
    let t = Test::new();
    let host = t.host();
    let (a, b) = (t.namespace("a"), t.namespace("b"));
    let copy = |namespace| t.object_in(namespace, "Secret", "pull");
    for namespace in [&a, &t.ns, &t.host_ns] {
        select(&t, namespace, true);
    }
    let sync = start(&t);
    sync.wait_reason("Ready", "SourceMissing");
    let source = t.apply(secret(&t.ns, "b25l"));
    copy(&a).wait_for(json!({"data": {"token": "b25l"}}));

    t.apply(secret(&t.ns, "dHdv"));
    copy(&a).wait_for(json!({"data": {"token": "dHdv"}}));
    select(&t, &b, true);
    sync.wait_for(json!({"status": {"wanted": 2, "copies": 2}}));
    host.assert_quiet(&[&sync]);
    assert!(!copy(&t.host_ns).exists());

    source.delete();
    copy(&a).wait_gone();
    copy(&b).wait_gone();
}

#[test]
fn a_namespace_that_refuses_its_copy_does_not_stop_a_revocation_elsewhere() {
    let t = Test::new();
    let host = t.host();
    let (leaving, taken) = (t.namespace("leaving"), t.namespace("taken"));
    t.apply(secret(&t.ns, "b25l"));
    let theirs = t.apply(secret(&taken, "dGhlaXJz"));
    select(&t, &leaving, true);
    select(&t, &taken, true);
    let sync = start(&t);
    let copy = t.object_in(&leaving, "Secret", "pull");
    copy.wait_exists();
    assert!(sync.wait_reason("Reconciled", "NameCollision").contains(&taken));

    select(&t, &leaving, false);
    copy.wait_gone();
    assert_eq!(theirs.get()["data"]["token"], "dGhlaXJz");

    let gauge = || {
        host.metrics().lines().find(|line| line.contains("missing_copies") && line.contains(&t.ns)).map(str::to_owned)
    };
    wait_until("the gauge counts the missing copy", || {
        gauge().is_some_and(|line| line.ends_with(" 1.0") || line.ends_with(" 1"))
    });
    sync.delete();
    wait_until("the gauge goes with the parent", || gauge().is_none());
}
