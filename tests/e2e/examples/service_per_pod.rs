use pintle_harness::{Object, Test, Value, eventually, json, plugin};

const LABEL: &str = "example.com/service-per-pod";

fn stateful_set(t: &Test, name: &str, label: &str) -> Object {
    let container = json!({"name": "main", "image": "nginx", "ports": [{"containerPort": 80}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    t.apply(json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet",
        "metadata": {"name": name, "labels": {LABEL: label}},
        "spec": {"replicas": 3, "selector": {"matchLabels": {"app": name}}, "template": template},
    }))
}

#[track_caller]
fn wait_services(t: &Test, expected: &[&str]) {
    eventually(&format!("the Services are {expected:?}"), || {
        let names: Value = t.list("Service").iter().map(|service| service["metadata"]["name"].clone()).collect();
        if names == json!(expected) { Ok(()) } else { Err(names) }
    });
}

#[test]
fn a_labelled_stateful_set_has_one_service_for_each_replica_and_no_other() {
    let t = Test::new();
    let host = t.host();
    t.install(&plugin("service-per-pod"));
    stateful_set(&t, "plain", "false");
    let set = stateful_set(&t, "web", "true");
    wait_services(&t, &["web-0", "web-1", "web-2"]);

    set.patch(json!({"spec": {"replicas": 1}}));
    wait_services(&t, &["web-0"]);
    set.wait_for(json!({"metadata": {"annotations": {"example.com/services": "1"}}}));
    host.assert_quiet(&[&set]);
    assert_eq!(set.get()["status"]["conditions"], Value::Null, "a decorator writes no status");

    set.patch(json!([{"op": "remove", "path": "/spec/template/spec/containers/0/ports"}]));
    t.object("Service", "web-0").wait_for(json!({"spec": {"clusterIP": "None"}}));
}

#[test]
fn a_stateful_set_that_loses_the_label_is_left_as_it_was_found() {
    let t = Test::new();
    let _host = t.host();
    t.install(&plugin("service-per-pod"));
    let set = stateful_set(&t, "web", "true");
    set.wait_for(json!({"metadata": {"annotations": {"example.com/services": "3"}}}));
    set.patch(json!({"metadata": {"labels": {LABEL: null}}}));
    wait_services(&t, &[]);
    set.wait_for(json!({"metadata": {"annotations": null, "finalizers": null}}));
}

#[test]
fn a_decorator_reports_by_event() {
    let t = Test::new();
    let _host = t.host();
    t.install(&plugin("service-per-pod"));
    let set = stateful_set(&t, "web", "true");
    set.patch(json!({"spec": {"replicas": 1001}}));
    set.wait_event(json!({"type": "Warning", "reason": "InvalidSpec"}));
}
