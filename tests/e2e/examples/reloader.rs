use pintle_harness::{Object, Test, Value, json, plugin};

use super::apply_sample;
use crate::production::identity::{apply_manifest, sole_installed_host};

fn workload(t: &Test, kind: &str, name: &str, auto: &str) -> Object {
    let pod = json!({
        "containers": [{"name": "app", "image": "app"}],
        "volumes": [{"name": "login", "secret": {"secretName": "login"}}],
    });
    let labels = json!({"app": name});
    t.apply(json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"name": name, "annotations": {"reloader.stakater.com/auto": auto}},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }))
}

fn template(workload: &Object) -> Value {
    workload.get()["spec"]["template"].take()
}

#[test]
fn workloads_roll_once_for_each_change_and_never_for_an_install_a_restart_or_a_removal() {
    let t = Test::new();
    let shop = apply_sample(&t, "reloader");
    let login =
        t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"a": "1"}}));
    let (db, agent) = (workload(&t, "StatefulSet", "db", "true"), workload(&t, "DaemonSet", "agent", "true"));
    let bystander = workload(&t, "Deployment", "bystander", "false");
    let templates = || [&shop, &db, &agent, &bystander].map(template);
    let first = templates();

    let host = sole_installed_host(&t);
    let image = t.push(&plugin("reloader"), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns]);
    for served in [&shop, &db, &agent] {
        served.wait("is served", |it| it["metadata"]["annotations"]["reloader.example.com/seen"].is_string());
    }
    host.assert_quiet(&[&shop, &db, &agent]);
    assert_eq!(templates(), first);

    t.object("ConfigMap", "shop").patch(json!({"data": {"GREETING": "Hi"}}));
    shop.wait("rolls", |now| now["spec"]["template"] != first[0]);
    shop.wait_event(json!({"reason": "Reloaded", "message": "ConfigMap/shop changed"}));
    let second = templates();
    assert_eq!(second[1..], first[1..]);

    host.kill();
    login.patch(json!({"stringData": {"a": "2"}}));
    host.restart();
    db.wait("rolls", |now| now["spec"]["template"] != first[1]);
    agent.wait("rolls", |now| now["spec"]["template"] != first[2]);
    host.assert_quiet(&[&shop, &db, &agent]);
    // Only a change of their spec raises the generation of these two kinds.
    assert_eq!([&db, &agent].map(|it| it.get()["metadata"]["generation"].take()), [2, 2]);
    let third = templates();
    assert_eq!((&third[0], &third[3]), (&second[0], &first[3]));

    db.annotate("reloader.stakater.com/auto", Value::Null);
    host.assert_quiet(&[&shop, &agent]);
    t.registration("reloader").delete();
    t.plugin_status("reloader").wait_gone();
    assert_eq!(templates(), third);
    assert!([&shop, &db, &agent].iter().all(|it| it.get()["metadata"]["finalizers"].is_null()));
}
