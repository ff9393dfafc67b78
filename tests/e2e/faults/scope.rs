//! Which parents a plugin serves, and when.

use super::support::*;

fn is_unseen(parent: &Object) -> bool {
    parent.get()["status"]["conditions"].is_null()
}

#[test]
fn a_cluster_scoped_parent_has_children_anywhere_but_in_the_hosts_namespace_and_spares_a_namespace() {
    let t = Test::new();
    let host = t.host();
    let puppet = Puppet::new().cluster_scoped(&t).children(&["Namespace", "ConfigMap", "ClusterRole"]);
    t.install_with(&puppet.build(), json!({"namespaces": null}));
    let name = format!("{}-tenant", t.ns);
    let placed = |namespace: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": namespace}});
    let children = json!([
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}},
        with(placed(&name), json!({"after": [format!("Namespace/{name}")]})),
    ]);
    let parent = t.apply(puppet.parent("tenant", json!({"children": children})));
    parent.wait_condition("Ready", "True");
    assert!(t.object_in(&name, "ConfigMap", "a").exists());
    host.assert_quiet(&[&parent]);

    set_spec(&parent, json!({"children": [placed(&t.host_ns)]}));
    assert_says(&parent.wait_reason("Reconciled", "InvalidReply"), &["the host's own"]);
    assert_says(message(&reconcile(&parent, json!({})), "Reconciled"), &[&format!("Namespace {name}"), "stays"]);
    assert_alive(&t.object("Namespace", &name));
    assert!(!t.object("ClusterRole", &name).exists() && !t.object_in(&name, "ConfigMap", "a").exists());
    parent.wait_event(json!({"reason": "Deleted"}));
}

#[test]
fn only_parents_in_the_listed_namespaces_are_served_and_narrowing_the_list_deletes_nothing() {
    let (t, _host, parent) = start_with(&finalizing(), json!({"children": [note("a")]}));
    let other = t.namespace("other");
    let mut elsewhere = puppet().parent("elsewhere", json!({}));
    elsewhere["metadata"]["namespace"] = other.clone().into();
    let elsewhere = t.apply(elsewhere);
    reconcile(&parent, json!({"children": [note("a"), note("b")]}));
    assert!(is_unseen(&elsewhere));

    t.install_with(&finalizing().build(), json!({"namespaces": other}));
    parent.wait_for(json!({"metadata": {"finalizers": null}}));
    set_spec(&parent, json!({}));
    elsewhere.reconciled();
    reconcile(&elsewhere, json!({"children": [note("c")]}));
    assert_eq!(t.list("ConfigMap").len(), 2);
}

#[test]
fn a_parent_that_leaves_the_selector_keeps_its_children_and_loses_the_finalizer() {
    let t = Test::new();
    let _host = t.host();
    t.install_with(&finalizing().build(), json!({"selector": "team=blue"}));
    let [parent, unselected] =
        ["parent", "unselected"].map(|name| t.apply(finalizing().parent(name, json!({"children": [note(name)]}))));
    parent.patch(json!({"metadata": {"labels": {"team": "blue"}}}));
    assert_eq!(parent.reconciled()["metadata"]["finalizers"], json!([FINALIZER]));
    assert!(is_unseen(&unselected));

    parent.patch(json!({"metadata": {"labels": {"team": "red"}}}));
    parent.wait_for(json!({"metadata": {"finalizers": null}}));
    assert!(t.object("ConfigMap", "parent").exists());
}

#[test]
fn a_new_config_or_config_secret_reaches_every_parent() {
    let spec =
        json!({"secrets": ["region"], "status": {"tier": "${/config/tier|none}", "region": "${/secrets/region|none}"}});
    let (t, _host, parent) = start(spec);
    let mut settings = secret("settings", json!({"region": "north"}));
    settings["metadata"]["namespace"] = t.host_ns.clone().into();
    let settings = t.apply(settings);
    t.registration("puppet").patch(json!({"data": {"config": "tier: gold\n", "configSecret": "settings"}}));
    parent.wait_for(json!({"status": {"tier": "gold", "region": "north"}}));
    settings.patch(json!({"stringData": {"region": "south"}}));
    parent.wait_for(json!({"status": {"region": "south"}}));
}

#[test]
fn no_more_passes_run_at_once_than_concurrency_allows() {
    let t = Test::new();
    let host = t.host();
    t.install_with(&puppet().build(), json!({"concurrency": 2}));
    let stall = host.proxy().inject(Fault::Stall, |request| request.subresource == "status");
    let parents = [0, 1, 2, 3, 4].map(|n| t.apply(puppet().parent(&format!("parent-{n}"), json!({}))));
    stall.wait_hits(2);
    wait_until("three parents wait", || host.metrics().contains("pintle_queue_depth{plugin=\"puppet\"} 3"));
    assert_eq!(stall.hits().len(), 2);
    drop(stall);
    parents.iter().for_each(|parent| drop(parent.reconciled()));
}

#[test]
fn a_paused_parent_is_left_alone_even_when_it_is_deleted_until_it_is_resumed() {
    let (t, host, parent) = start_with(&finalizing(), json!({"children": [note("a")]}));
    parent.annotate("pintle.dev/paused", "true");
    parent.wait_reason("Reconciled", "Paused");
    host.proxy().clear();
    t.object("ConfigMap", "a").delete();
    set_spec(&parent, json!({"children": [note("a"), note("b")]}));
    host.assert_quiet(&[&parent]);
    assert_no_child_writes(&host);
    assert_eq!(parent.get()["status"]["observedGeneration"], 1);

    parent.annotate("pintle.dev/paused", Value::Null);
    parent.reconciled();
    assert_eq!(t.list("ConfigMap").len(), 2);

    parent.annotate("pintle.dev/paused", "true");
    parent.delete();
    host.force_pass(&[&parent]);
    parent.annotate("pintle.dev/paused", "false");
    parent.wait_gone();
}

#[test]
fn a_paused_plugin_writes_nothing_and_catches_up_when_it_is_resumed() {
    let (t, host, parent) = start(json!({"children": [note("a")]}));
    t.registration("puppet").patch(json!({"data": {"paused": "true"}}));
    t.plugin_status("puppet").wait_reason("Ready", "Paused");
    host.proxy().clear();
    set_spec(&parent, json!({"children": [note("b")]}));
    assert_quiet_after_restart(&host, &[&parent]);
    assert!(t.object("ConfigMap", "a").exists());

    t.registration("puppet").patch(json!({"data": {"paused": null}}));
    parent.reconciled();
    assert!(!t.object("ConfigMap", "a").exists() && t.object("ConfigMap", "b").exists());
}
