//! Previews of what is not a plain reconcile of a namespaced parent.

use std::fs;

use pintle_harness::{Puppet, Test, Value, config_map, json, kind, pintle, wait_until};

use super::{assert_holds, puppet};

#[test]
fn a_cluster_scoped_parent_is_rendered_diffed_and_explained() {
    let t = Test::new();
    let _host = t.host();
    let old = Puppet::new().version("1").cluster_scoped(&t);
    let mut child = config_map("child", json!({"version": "${/version}"}));
    child["metadata"]["namespace"] = t.ns.clone().into();
    let spec = json!({"children": [child]});
    let parent = old.start(&t, spec.clone());
    parent.reconciled();

    let file = t.write("parent.json", old.parent("parent", spec).to_string());
    let rendered = pintle(&["render", old.build().path(), "-f", &file, "-o", "json"]).json();
    assert_eq!(rendered["items"][0]["metadata"]["namespace"], *t.ns);
    let diff = t.pintle(&["diff", "puppet", old.clone().version("2").build().path(), "-n", &t.host_ns]).exits(1);
    assert_holds(&diff.stdout, &[&format!("ConfigMap {}/child would be configured", t.ns), "1 of 1 parent"]);
    let tree = t.pintle(&["explain", "configmap/child", "--host-namespace", &t.host_ns]).ok();
    assert_holds(&tree, &["Puppet parent", &format!("ConfigMap {}/child: ready", t.ns)]);
}

#[test]
fn a_decorator_is_diffed_and_explained_on_the_objects_that_it_selects() {
    let t = Test::new();
    let _host = t.host();
    let decorator = |version: &str| {
        let child = config_map("${/parent/metadata/name}", json!({"version": "${/version}"}));
        let puppet = Puppet::new().version(version).decorating(kind("v1", "ServiceAccount", "serviceaccounts", true));
        puppet.manifest(json!({"selection": {"labels": "chosen"}})).overriding(json!({"children": [child]})).build()
    };
    t.install(&decorator("1"));
    for (name, label) in [("in", "chosen"), ("out", "other")] {
        t.apply(
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "labels": {label: "yes"}}}),
        );
    }
    t.object("ConfigMap", "in").wait_exists();

    let diff = t.pintle(&["diff", "puppet", decorator("2").path(), "-n", &t.host_ns]).exits(1);
    assert_holds(&diff.stdout, &[&format!("ConfigMap {}/in would be configured", t.ns), "1 of 1 parent"]);
    let tree = t.pintle(&["explain", "serviceaccount/in", "--host-namespace", &t.host_ns]).ok();
    assert_holds(&tree, &["puppet 1", &format!("ConfigMap {}/in: ready", t.ns)]);
}

#[test]
fn a_call_of_finalize_is_recorded_and_replayed() {
    let t = Test::new();
    let _host = t.host();
    let finalize = json!({"until": false, "children": [config_map("last", json!({"version": "${/version}"}))]});
    let parent = puppet("1").start(&t, json!({"finalize": finalize}));
    parent.annotate("pintle.dev/record", "true");
    parent.reconciled();
    parent.delete();

    let path = t.write("recording.json", "");
    wait_until("finalize is recorded", || {
        let saved = t.pintle(&["explain", "puppet/parent", "--host-namespace", &t.host_ns, "--save-recording", &path]);
        let recording: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap_or_default();
        saved.code == Some(0)
            && recording["calls"].as_array().into_iter().flatten().any(|call| call["function"] == "finalize")
    });
    assert_holds(&pintle(&["replay", &path, puppet("1").build().path()]).ok(), &["finalize"]);
    assert_holds(&pintle(&["replay", &path, puppet("2").build().path()]).exits(1).stdout, &["version"]);
}
