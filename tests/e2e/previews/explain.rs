//! `pintle explain`.

use pintle_harness::{Run, Test, Value, assert_contains, config_map, json, kind, wait_until};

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

#[test]
fn it_follows_owner_references_up_from_a_pod() {
    let t = Test::new();
    let _host = t.host();
    puppet("1").start(&t, json!({"children": [deployment("web", "app:1")]})).reconciled();
    let owned = |mut object: Value, owner: &Value| {
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        object["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": name, "uid": uid, "controller": true}]);
        t.apply(object).get()
    };
    let mut replica_set = deployment("web-1", "app:1");
    replica_set["kind"] = "ReplicaSet".into();
    let spec = replica_set["spec"]["template"]["spec"].clone();
    let pod = |name: &str| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
    t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}));
    owned(pod("web-1-a"), &owned(replica_set, &t.object("Deployment", "web").get()));
    t.apply(pod("stray"));

    let run = explain(&t, &["po/web-1-a", "-o", "json"]);
    assert_holds(
        &run.stderr,
        &["web-1-a is owned by ReplicaSet", "web-1 is owned by Deployment", "web is a child of Puppet"],
    );
    assert_eq!(run.json()["object"], format!("Puppet {}/parent", t.ns));
    assert_holds(&explain(&t, &["pod/stray"]).err(), &["stray is neither the parent nor the child"]);
}

#[test]
fn it_names_what_others_added_and_waits_for_a_child_whose_crd_reports_ready() {
    let t = Test::new();
    let _host = t.host();
    let group = format!("{}.widgets.example.com", t.ns);
    let column =
        json!({"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"});
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "additionalPrinterColumns": [column]});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    let metadata = json!({"name": format!("widgets.{group}")});
    t.apply(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}))
        .wait_condition("Established", "True");
    let api_version = format!("{group}/v1");
    let children = json!([
        config_map("shared", json!({"ours": "1"})),
        {"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "slow"}},
        {"object": config_map("later", json!({})), "after": [{"apiVersion": api_version, "kind": "Widget", "name": "slow"}]},
    ]);
    puppet("1")
        .child(kind(&api_version, "Widget", "widgets", true))
        .start(&t, json!({"children": children}))
        .reconciled();
    t.apply_as("someone", config_map("shared", json!({"theirs": "2"})));
    t.apply_as("kube-controller-manager", config_map("shared", json!({"routine": "3"})));

    let text = explain(&t, &["puppet/parent"]).ok().replace(&format!("{}/", t.ns), "");
    assert_holds(&text, &["data.theirs was added by someone", "Widget slow: progressing", "waits for Widget slow"]);
    assert!(!text.contains("routine"), "{text}");
}
