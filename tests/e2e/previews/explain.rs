//! `pintle explain`.

use pintle_harness::{Run, Test, assert_contains, config_map, json, kind};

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
