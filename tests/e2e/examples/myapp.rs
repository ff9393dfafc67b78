use pintle_harness::{Host, Object, Test, Value, assert_contains, json, plugin};

fn start(t: &Test) -> (Host, Object, Object) {
    let host = t.host();
    t.install(&plugin("sampledb"));
    t.install(&plugin("myapp"));
    let app = t.apply_example("myapp");
    app.reconciled();
    let deployment = t.object("Deployment", &app.name);
    (host, app, deployment)
}

fn settings(mode: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"MODE": mode}})
}

#[test]
fn myapp_rolls_its_pods_when_its_config_map_changes_and_only_then() {
    let t = Test::new();
    let (host, app, deployment) = start(&t);
    let checksum = |deployment: &Value| deployment["spec"]["template"]["metadata"]["annotations"].clone();
    app.patch(json!({"spec": {"configMap": "settings"}}));
    app.wait_reason("Ready", "ConfigMapMissing");

    let config = t.apply(settings("test"));
    let first = deployment.wait("has a checksum", |it| !checksum(it).is_null());
    config.touch();
    host.force_pass(&[&app]);
    assert_eq!(deployment.get()["metadata"]["generation"], first["metadata"]["generation"]);

    t.apply(settings("live"));
    deployment.wait("has another checksum", |it| checksum(it) != checksum(&first));
}

#[test]
fn myapp_scales_with_kubectl_until_an_autoscaler_takes_its_deployment() {
    let t = Test::new();
    let (host, app, deployment) = start(&t);
    t.kubectl(&["scale", "myapp", &app.name, "--replicas=5"]).ok();
    deployment.wait_for(json!({"spec": {"replicas": 5}}));

    // An autoscaler writes through the same subresource.
    t.kubectl(&["scale", "deployment", &app.name, "--replicas=9"]).ok();
    app.patch(json!({"spec": {"image": "shop:2"}}));
    deployment.wait_for(json!({"spec": {"template": {"spec": {"containers": [{"image": "shop:2"}]}}}}));
    host.restart();
    host.assert_quiet(&[&app]);
    assert_eq!(deployment.get()["spec"]["replicas"], 9);
}

#[test]
fn myapp_given_a_size_can_be_scaled_too() {
    let t = Test::new();
    let (_host, app, deployment) = start(&t);
    app.patch(json!({"spec": {"replicas": null, "size": 2}}));
    deployment.wait_for(json!({"spec": {"replicas": 2}}));
    t.kubectl(&["scale", "myapp", &app.name, "--replicas=0"]).ok();
    deployment.wait_for(json!({"spec": {"replicas": 0}}));
}

#[test]
fn myapp_keeps_the_old_database_when_it_is_renamed() {
    let t = Test::new();
    let (host, app, _) = start(&t);
    let old = t.object("SampleDB", "myapp-db");
    let uid = old.uid();
    app.patch(json!({"spec": {"database": {"name": "other"}}}));
    t.object("Secret", "other-credentials").wait_exists();
    host.force_pass(&[&app]);
    assert_contains(&old.get(), json!({"metadata": {"uid": uid, "deletionTimestamp": null}}));
}

#[test]
fn myapp_names_its_pods_and_offers_their_selector() {
    let t = Test::new();
    let (_host, app, deployment) = start(&t);
    let mut pod = deployment.get()["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("web-1"));
    t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}));
    t.apply(pod);
    deployment.patch_status(json!({"replicas": 1}));
    app.wait_for(json!({"status": {"nodes": ["web-1"], "replicas": 1}}));

    let scale = t.kubectl(&["get", "myapp", &app.name, "--subresource=scale", "-ojson"]).json();
    let selected = t.kubectl(&["get", "pods", "-oname", "-l", scale["status"]["selector"].as_str().unwrap()]).ok();
    assert_eq!(selected.trim(), "pod/web-1");
}
