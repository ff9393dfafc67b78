//! No write when nothing has changed, whatever the server defaults or normalises.

use pintle_harness::plugin;

use super::support::*;

fn awkward_workload(mut workload: Value) -> Value {
    workload["metadata"]["annotations"] = json!({});
    workload["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    workload["spec"]["template"]["spec"] = json!({
        "nodeSelector": {}, "tolerations": [], "hostNetwork": false, "affinity": null, "serviceAccountName": "",
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "containers": [{
            "name": "main", "image": "app:1", "args": [], "volumeMounts": [], "securityContext": {},
            "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP", "name": "dns"}],
            "resources": {"requests": {"cpu": "1000m", "memory": "1024Mi"}, "limits": {"cpu": 2}},
            "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "EMPTY", "value": ""}],
        }],
    });
    workload
}

#[test]
fn children_that_the_server_normalises_are_written_once_and_not_again_after_a_restart() {
    let t = Test::new();
    let (host, puppet) = (t.host(), puppet().child(define_widget(&t)));
    let mut dns = service("dns", Value::Null);
    dns["spec"]["ports"] = json!([{"name": "udp", "port": 53, "protocol": "UDP"}, {"name": "tcp", "port": 53}]);
    dns["spec"]["externalIPs"] = json!([]);
    let children = json!([
        awkward_workload(deployment("web", "", 1)),
        awkward_workload(stateful_set("db", "1024Mi")),
        dns,
        service("headless", "None".into()),
        secret("login", json!({"password": "hunter22", "empty": ""})),
        secret("nothing", json!({})),
        config_map("empty", json!({})),
        claim("data"),
        job("task", "app:1"),
        widget(&t, "w", json!({"list": [], "map": {}, "none": null, "ratio": 1.0, "deep": {"items": [{"a": null}]}})),
    ]);
    let status = json!({"list": [], "map": {}, "none": null, "ratio": 1.0, "deep": {"items": [{"a": 1}]}});
    t.install(&puppet.build());
    // In an annotation, where the server cannot tidy it up first.
    let mut parent = puppet.parent("parent", json!({}));
    let spec = json!({"children": children, "status": status, "events": [{"reason": "Seen", "message": "once"}]});
    parent["metadata"]["annotations"] = json!({"puppet.example.com/spec": spec.to_string()});
    let parent = t.apply(parent);
    parent.reconciled();
    let written =
        host.proxy().matching(|request| request.is_write() && is_child(request) && request.status != Some(403));
    assert_eq!(written.len(), 10, "{written:#?}");

    host.proxy().clear();
    for workload in [t.object("Deployment", "web"), t.object("StatefulSet", "db")] {
        assert_eq!(workload.get()["metadata"]["generation"], 1);
        workload.patch_status(json!({"replicas": 1, "observedGeneration": 1}));
        workload.annotate("example.com/theirs", "stays");
    }
    host.assert_quiet(&[&parent]);
    assert_no_child_writes(&host);
    assert_quiet_after_restart(&host, &[&parent]);
}

#[test]
fn a_key_that_leaves_string_data_leaves_the_secret() {
    let (t, _host, parent) = start(json!({"children": [secret("login", json!({"user": "a", "old": "b"}))]}));
    reconcile(&parent, json!({"children": [secret("login", json!({"user": "a"}))]}));
    assert_eq!(t.object("Secret", "login").get()["data"], json!({"user": "YQ=="}));
}

#[test]
fn a_status_field_can_be_emptied_and_removed() {
    let (_t, host, parent) = start(json!({"status": {"map": {"a": 1}, "list": [1], "gone": 1}}));
    let status = reconcile(&parent, json!({"status": {"map": {}, "list": []}}))["status"].take();
    assert!(status["map"].as_object().is_none_or(|map| map.is_empty()), "{status}");
    assert_contains(&status, json!({"list": [], "gone": null}));
    host.assert_quiet(&[&parent]);
}

#[test]
fn a_map_in_a_custom_resource_can_be_emptied_without_replacing_it() {
    let t = Test::new();
    let (host, puppet) = (t.host(), puppet().child(define_widget(&t)));
    let crd = t.object("CustomResourceDefinition", &format!("widgets.{}.widgets.example.com", t.ns));
    let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let properties = json!({"spec": {"type": "object", "properties": {"limits": map}}});
    crd.patch(
        json!([{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties", "value": properties}]),
    );
    let spec =
        |limits| json!({"children": [with(widget(&t, "w", json!({"limits": limits})), json!({"update": "replace"}))]});
    let parent = puppet.start(&t, spec(json!({"cpu": 1})));
    parent.reconciled();
    let child = t.object(&format!("{}.widgets.example.com/v1/Widget", t.ns), "w");
    let uid = child.uid();
    reconcile(&parent, spec(json!({})));
    assert_eq!((child.uid(), child.get()["spec"].take()), (uid, json!({"limits": {}})));
    host.assert_quiet(&[&parent]);
}

#[test]
fn integers_above_2_to_the_53_reach_child_and_status_exactly() {
    let large = (1_i64 << 53) + 1;
    let mut task = job("task", "app:1");
    task["spec"]["activeDeadlineSeconds"] = "${/parent/spec/large}".into();
    let (t, host, parent) = start(
        json!({"large": large, "children": [task], "status": {"large": "${/parent/spec/large}", "most": i64::MAX}}),
    );
    assert_eq!(t.object("Job", "task").get()["spec"]["activeDeadlineSeconds"], large);
    assert_contains(&parent.get()["status"], json!({"large": large, "most": i64::MAX}));
    host.assert_quiet(&[&parent]);
}

/// The server reads an apply as YAML, to which some of these are line breaks and others are forbidden.
#[test]
fn any_text_reaches_child_and_status_exactly() {
    let text = "a\u{7f}b\u{85} c\u{9b}d \u{2028} e\u{2029}f\u{feff}g\u{ffff}h\u{1f600}\t\"\\\n";
    let (t, host, parent) = start(json!({}));
    let after =
        reconcile(&parent, json!({"children": [config_map("a", json!({"text": text}))], "status": {"text": text}}));
    assert_eq!(t.object("ConfigMap", "a").get()["data"]["text"], text);
    assert_eq!(after["status"]["text"], text);
    host.assert_quiet(&[&parent]);
}

#[test]
fn the_sample_plugins_are_quiet_at_rest_and_after_a_restart() {
    let t = Test::new();
    let host = t.host();
    ["sampledb", "myapp"].into_iter().for_each(|name| drop(t.install(&plugin(name))));
    let parents = ["sampledb", "myapp"].map(|name| t.apply_example(name));
    parents.iter().for_each(|parent| drop(parent.reconciled()));
    host.assert_quiet(&parents.each_ref());
    assert_quiet_after_restart(&host, &parents.each_ref());
}
