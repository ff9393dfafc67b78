//! `pintle explain`.

use pintle_harness::{Run, Test, assert_contains, config_map, json, kind, wait_until};

use super::{PASSWORD, assert_holds, assert_no_password, deployment, puppet, secret};

fn explain(t: &Test, args: &[&str]) -> Run {
    t.pintle(&[&["explain", "--host-namespace", &t.host_ns], args].concat())
}

#[test]
fn it_shows_health_waits_refusals_reads_and_children_that_are_parents() {
    let t = Test::new();
    let _host = t.host();
    let puppet = puppet("1").child(kind("puppet.example.com/v1", "Puppet", "puppets", true));
    let image = t.install(&puppet.build());
    t.apply(config_map("taken", json!({})));
    let children = json!([
        deployment("web", "app:1"),
        {"object": config_map("later", json!({})), "after": ["apps/v1/Deployment/web"]},
        config_map("taken", json!({})),
        puppet.parent("inner", json!({"children": [secret("login", PASSWORD)]})),
    ]);
    let outer = t.apply(puppet.parent("outer", json!({"children": children, "get": ["ConfigMap/missing"]})));
    outer.wait_reason("Reconciled", "NameCollision");
    t.object("Puppet", "inner").reconciled();

    let text = explain(&t, &["puppet/outer"]).ok().replace(&format!("{}/", t.ns), "");
    assert_holds(
        &text,
        &[
            "Puppet outer\n├─ Conditions\n",
            "Reconciled=False, NameCollision",
            &format!("Digest {}", image.digest),
            "├─ Deployment web: progressing: ",
            "├─ ConfigMap later: absent\n   │  │  ├─ waits for Deployment web\n",
            "refused: NameCollision: it exists already",
            "└─ Secret login: ready",
            "└─ Reads\n      └─ ConfigMap missing: absent\n",
        ],
    );
    assert_no_password(&text);

    let by_child = explain(&t, &["deploy", "web", "-o", "json"]).json();
    assert_contains(
        &by_child,
        json!({"object": format!("Puppet {}/outer", t.ns), "plugins": [{"digest": image.digest}]}),
    );
    assert_holds(&explain(&t, &["pupet/outer"]).err(), &["did you mean \"Puppet\"?"]);
    assert_holds(&explain(&t, &["puppets/nobody"]).err(), &["nobody does not exist"]);
    assert_holds(&explain(&t, &["configmap/taken"]).err(), &["neither the parent nor the child"]);
}

#[test]
fn a_user_who_may_only_read_gets_an_explanation_but_no_diff_and_no_recording() {
    let t = Test::new();
    let _host = t.host();
    let later = json!({"object": config_map("later", json!({})), "after": ["apps/v1/Deployment/web"]});
    puppet("1").start(&t, json!({"children": [deployment("web", "app:1"), later]})).reconciled();
    t.kubectl(&["create", "serviceaccount", "reader"]).ok();
    for (namespace, resources) in [(&t.ns, "*.*"), (&t.host_ns, "pluginstatuses.pintle.dev,configmaps")] {
        t.kubectl(&["create", "role", "reader", "-n", namespace, "--verb=get,list", "--resource", resources]).ok();
        let account = format!("--serviceaccount={}:reader", t.ns);
        t.kubectl(&["create", "rolebinding", "reader", "-n", namespace, "--role=reader", &account]).ok();
    }
    let kubeconfig = t.cluster.kubeconfig_for(&t.ns, "reader").unwrap().display().to_string();
    let as_reader = ["puppet/parent", "-n", &t.ns, "--kubeconfig", &kubeconfig];
    wait_until("the reader's rights hold", || explain(&t, &as_reader).code == Some(0));

    let text = explain(&t, &as_reader).ok();
    assert!(text.contains("waits for Deployment") && !text.contains("refused"), "{text}");
    assert_holds(
        &explain(&t, &[&as_reader[..], &["--save-recording", "-"]].concat()).err(),
        &["cannot read the Secret"],
    );
    let diff = t.pintle(&["diff", "puppet", puppet("1").build().path(), "-n", &t.host_ns, "--kubeconfig", &kubeconfig]);
    assert_holds(&diff.exits(2).stderr, &["is forbidden"]);
}
