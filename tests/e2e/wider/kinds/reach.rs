//! An admin sees how far a plugin reaches, and a build that reaches further waits for them.

use pintle_harness::{Puppet, Scratch, Test, Value, assert_contains, json, kind, pintle};

use super::{apply_manifest, making, puppets, together};
use crate::webhooks::serving_webhooks;

fn with(mut kind: Value, key: &str, value: impl Into<Value>) -> Value {
    kind[key] = value.into();
    kind
}

fn secrets_anywhere() -> Value {
    with(kind("v1", "Secret", "secrets", true), "scope", "cluster")
}

fn admitting_pods() -> Puppet {
    let only_admits = json!({
        "admitOnly": true, "selection": {"namespaceLabels": "tenant"}, "children": [], "reads": [], "writesMetadata": false,
    });
    Puppet::new().decorating(kind("v1", "Pod", "pods", true)).hooks(&["admit"]).manifest(only_admits)
}

#[test]
fn inspect_and_manifest_show_every_reach_and_name_the_keys_that_grant_it() {
    let monitors = kind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", true);
    let deployments = with(kind("apps/v1", "Deployment", "deployments", true), "subresources", json!(["scale"]));
    let first = Puppet::new().manifest(json!({
        "children": [secrets_anywhere(), with(monitors, "optional", true)],
        "patches": [with(deployments, "scope", "cluster")],
        "tokens": [{"serviceAccount": "login", "audiences": ["vault"]}],
        "rules": [{"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]}],
        "hosts": ["vault.example.com"],
    }));
    let component = together(&first, &[&admitting_pods()]).build();

    let shown = pintle(&["inspect", component.path()]).ok();
    let lines: Vec<_> = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [
        "Children Secret (v1), outside the parent's namespace too",
        "ServiceMonitor (monitoring.coreos.com/v1) if it is served",
        "Patches Deployment (apps/v1), in the whole cluster; its scale too",
        "Tokens of the ServiceAccount login, for vault",
        "Admits Pod (v1), namespaced",
        "in namespaces with labels tenant",
        "Evicts Pods in the parent's namespace, within their disruption budgets",
        "outsideChildren in its registration",
        "deployments.apps/scale patch",
        "pods admit",
        "pods/eviction create",
        "serviceaccounts/token create (only login)",
    ] {
        assert!(lines.iter().any(|shown| shown == line), "{line:?} is not in\n{shown}");
    }
    let keys = pintle(&["inspect", component.path(), "-o", "json"]).json()["registrationKeys"].take();
    assert_eq!(keys, json!(["allowedHosts", "outsideChildren"]));

    let notes = pintle(&["manifest", component.path()]).exits(0).stderr;
    for advice in ["--outside-children", "--ca-bundle", "--failure-policy Fail", "any Deployment in the cluster"] {
        assert!(notes.contains(advice), "{advice} is not in {notes}");
    }
    let folder = Scratch::new().unwrap();
    let authority = folder.write("ca.pem", rcgen::generate_simple_self_signed([]).unwrap().cert.pem()).unwrap();
    let flags = ["--outside-children", "--failure-policy=Fail", "--http-request-limit=200", "-o", "json"];
    let arguments = ["manifest", component.path(), "--ca-bundle", authority.to_str().unwrap()];
    let granted = pintle(&[&arguments[..], &flags].concat());
    assert!(!granted.stderr.contains("--outside-children"), "{}", granted.stderr);
    let data = granted.json()["items"].as_array().unwrap().last().unwrap()["data"].clone();
    assert_contains(&data, json!({"outsideChildren": "true", "failurePolicy": "Fail", "httpRequestLimit": "200"}));
    assert!(data["caBundle"].as_str().unwrap().contains("BEGIN CERTIFICATE"));
}

#[test]
fn a_build_that_reaches_further_waits_for_each_grant_while_the_old_one_serves() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let tokens = |audiences: &[&str]| json!({"tokens": [{"serviceAccount": "login", "audiences": audiences}]});
    let narrow = puppets(&t).hooks(&["admit"]).manifest(tokens(&["vault"]));
    let image = t.push(&narrow.build(), "1");
    apply_manifest(&t, &image, &[]);
    t.wait_running("puppet", &image);
    let parent = t.apply(narrow.parent("parent", making("child")));
    let child = t.object("ConfigMap", "child");
    child.wait_exists();

    let children = json!({"children": [kind("v1", "ConfigMap", "configmaps", true), secrets_anywhere()]});
    let wide = narrow.version("2.0.0").manifest(tokens(&["vault", "other"])).manifest(children);
    let image = t.push(&together(&wide, &[&admitting_pods()]).build(), "2");
    let (registration, status) = (t.registration("puppet"), t.plugin_status("puppet"));
    registration.patch(json!({"data": {"image": image.reference}}));
    assert!(status.wait_reason("Loaded", "MissingGrant").contains("outsideChildren"));

    registration.patch(json!({"data": {"outsideChildren": "true"}}));
    let missing = status.wait_reason("Loaded", "MissingRights");
    for right in ["admit pods", "use audiences.pintle.dev named login/other", "watch secrets"] {
        assert!(missing.contains(right), "{right} is not in {missing}");
    }
    host.force_pass(&[&parent]);
    assert_eq!(child.get()["data"]["version"], "1.0.0");

    apply_manifest(&t, &image, &["--outside-children"]);
    child.wait_for(json!({"data": {"version": "2.0.0"}}));
    registration.delete();
    status.wait_gone();
}
