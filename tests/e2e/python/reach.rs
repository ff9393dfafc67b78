//! What the probe asks for beyond its own children, carried out by a host.

use pintle_harness::{Component, Test, config_map, json};

pub fn in_a_cluster(probe: &Component) {
    let t = Test::private();
    let _host = t.host();
    let far = t.namespace("far");
    t.install_with(probe, json!({"namespaces": null, "outsideChildren": "true"}));
    t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "login"}}));
    let theirs = t.apply(config_map("theirs", json!({"a": "theirs", "b": "theirs"})));
    let spec = json!({"serviceAccountName": "login", "containers": [{"name": "a", "image": "a"}]});
    let pod = t.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}));

    let parent = t.apply(json!({
        "apiVersion": "test.pintle.dev/v1", "kind": "Probe", "metadata": {"name": "a"}, "mode": "reach", "far": far,
    }));
    let version = t.kubectl(&["version", "-o", "json"]).json()["serverVersion"]["gitVersion"].take();
    parent.wait_for(json!({"status": {"served": [true, false, true], "version": version, "tokenParts": 3}}));
    theirs.wait_for(json!({"data": {"a": "ours", "b": "theirs"}}));
    pod.wait_gone();

    let child = t.object_in(&far, "ConfigMap", "far");
    child.wait_for(json!({"metadata": {"annotations": {"pintle.dev/propagation": "orphan"}}}));
    parent.wait_message("Ready", "has(self.data)");
    child.patch(json!({"data": {"a": "1"}}));
    parent.wait_condition("Ready", "True");

    let metadata = json!({"name": "a", "labels": {"probe": "yes"}});
    let secret = t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    secret.wait_for(json!({"metadata": {"labels": {"seen": "yes"}}}));

    parent.delete();
    parent.wait_gone();
    child.wait_gone();
    assert_eq!(theirs.get()["data"]["a"], "ours");
}
