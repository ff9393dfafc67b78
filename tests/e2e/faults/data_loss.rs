use super::support::*;

#[test]
fn a_new_version_that_traps_fails_or_replies_wrongly_changes_no_child() {
    let spec = |data: &str, fault: Value| {
        let mut spec = json!({"children": [config_map("first", json!({"key": data})), note("second")]});
        fault.as_object().into_iter().flatten().for_each(|(key, value)| spec[key] = value.clone());
        spec
    };
    let (t, host, parent) = start(spec("old", json!({})));
    host.proxy().clear();
    t.install(&puppet().version("2.0.0").overriding(json!({"trap": "a new bug"})).build());
    assert_says(&parent.wait_reason("Reconciled", "PluginTrapped"), &["a new bug"]);
    t.install(&puppet().build());
    parent.reconciled();

    let changed = config_map("first", json!({"key": "new"}));
    let mut generated = note("x");
    generated["metadata"] = json!({"generateName": "x-"});
    let undeclared = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "x"}});
    let problem = json!({"reason": "NoLuck", "message": "it failed"});
    for (fault, reason, says) in [
        (json!({"retry": problem}), "NoLuck", "it failed"),
        (json!({"invalid": problem}), "NoLuck", "it failed"),
        (json!({"children": [changed, changed]}), "InvalidReply", "twice"),
        (json!({"children": [changed, generated]}), "InvalidReply", "generateName"),
        (json!({"children": [changed, undeclared]}), "InvalidReply", "Pod"),
        (json!({"children": [with(changed.clone(), json!({"after": ["ConfigMap/first"]}))]}), "InvalidReply", "cycle"),
        (json!({"status": "{not json"}), "InvalidReply", "status"),
    ] {
        set_spec(&parent, spec("new", fault));
        assert_says(&parent.wait_reason("Reconciled", reason), &[says]);
        parent.wait_condition("Ready", "False");
    }
    assert_no_child_writes(&host);
}

#[test]
fn a_claim_that_a_reply_leaves_out_stays_and_the_parent_says_so() {
    let (t, host, parent) = start(json!({"children": [claim("data"), note("scratch")]}));
    let after = reconcile(&parent, json!({"status": {"seen": "${/observed}"}}));
    assert_says(message(&after, "Reconciled"), &["PersistentVolumeClaim", "data", "stays", "with-parent"]);
    parent.wait_for(json!({"status": {"seen": ["PersistentVolumeClaim/data"]}}));
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
    assert!(!t.object("ConfigMap", "scratch").exists());
    host.assert_quiet(&[&parent]);
}

#[test]
fn a_child_outside_a_namespaced_parents_namespace_is_refused_before_any_write() {
    let (t, host, parent) = start(json!({}));
    for namespace in [t.namespace("other"), t.host_ns.clone()] {
        let mut stray = note("stray");
        stray["metadata"]["namespace"] = namespace.clone().into();
        set_spec(&parent, json!({"children": [note("fine"), stray]}));
        assert_says(&parent.wait_reason("Reconciled", "InvalidReply"), &[&namespace, "outside"]);
    }
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "stray"}});
    set_spec(&parent, json!({"children": [note("fine"), namespace]}));
    assert_says(&parent.wait_reason("Reconciled", "InvalidReply"), &["Namespace stray"]);
    assert_no_child_writes(&host);
}

#[test]
fn a_namesake_swapped_in_just_before_a_prune_survives() {
    let (t, host, parent) = start(json!({"children": [note("old")]}));
    let delete = host.proxy().hold(|request| request.method == "DELETE");
    set_spec(&parent, json!({}));
    delete.wait();
    t.object("ConfigMap", "old").delete();
    let namesake = t.apply(note("old"));
    let before = namesake.get();
    assert_eq!(delete.release(), 409);
    parent.reconciled();
    host.assert_quiet(&[&parent]);
    assert_eq!(namesake.get(), before);
}

#[test]
fn a_users_copy_of_a_child_is_not_pruned() {
    let (t, host, parent) = start(json!({"children": [password("login")]}));
    let mut copy = t.kubectl(&["get", "secret", "login", "-o", "json"]).json();
    copy["metadata"]["name"] = "login-backup".into();
    create(&t, &copy);
    parent.wait_message("Reconciled", "login-backup");
    host.assert_quiet(&[&parent]);
    assert!(t.object("Secret", "login-backup").exists());
}

#[test]
fn nothing_is_pruned_for_a_size_that_the_parent_no_longer_has() {
    let (large, small) = (json!({"children": [note("a"), note("b")]}), json!({"children": [note("a")]}));
    let (t, host, parent) = start(large.clone());
    let uid = t.object("ConfigMap", "b").uid();
    // The host sees the slip, and the watch falls silent before it is put right.
    let look = host.proxy().hold(|request| request.method == "GET" && request.name == "parent");
    set_spec(&parent, small);
    look.wait();
    let _stale = host.proxy().inject(Fault::Stall, is_parent_watch);
    set_spec(&parent, large);
    look.release();
    parent.reconciled();
    assert!(host.proxy().matching(|request| request.method == "DELETE").is_empty());
    assert_eq!(t.object("ConfigMap", "b").uid(), uid);
}

#[test]
fn nothing_is_deleted_or_made_for_an_earlier_namesake_of_the_parent() {
    let kept = with(note("kept"), json!({"removal": "retain"}));
    let gone = json!({"/get/0/found": true});
    let spec = json!({
        "get": ["ConfigMap/signal"],
        "children": [{"if": {"/get/0/found": false}, "object": note("kept"), "removal": "retain"}],
        "remove": [{"if": gone, "kind": "ConfigMap", "name": "kept"}],
    });
    let (t, host, parent) = start(spec);
    let uid = t.object("ConfigMap", "kept").uid();
    let _stale = host.proxy().inject(Fault::Stall, is_parent_watch);
    parent.delete();
    let heir = t.apply(puppet().parent("parent", json!({"children": [kept]})));
    t.apply(note("signal"));
    heir.reconciled();
    assert!(host.proxy().matching(|request| request.method == "DELETE").is_empty());
    let marks = json!({"uid": uid, "annotations": {"pintle.dev/parent-uid": heir.uid()}});
    assert_contains(&t.object("ConfigMap", "kept").get()["metadata"], marks);
}

#[test]
fn a_child_that_moves_to_another_api_version_is_the_same_object() {
    let scaler = |version: &str, most: u32| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        json!({"children": [{
            "apiVersion": format!("autoscaling/{version}"), "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "web"}, "spec": {"scaleTargetRef": target, "maxReplicas": most},
        }]})
    };
    let old = Puppet::new().children(&[]).child(kind(
        "autoscaling/v1",
        "HorizontalPodAutoscaler",
        "horizontalpodautoscalers",
        true,
    ));
    let (t, host, parent) = start_with(&old, scaler("v1", 3));
    let child = t.object("autoscaling/v2/HorizontalPodAutoscaler", "web");
    let uid = child.uid();
    reconcile(&parent, scaler("v2", 4));
    t.install(&Puppet::new().children(&["HorizontalPodAutoscaler"]).build());
    host.assert_quiet(&[&parent]);
    assert_contains(&child.get(), json!({"metadata": {"uid": uid}, "spec": {"maxReplicas": 4}}));
    assert!(host.proxy().matching(|request| request.method == "DELETE").is_empty());
}

#[test]
fn a_job_is_replaced_only_by_a_valid_one() {
    let replace = |job| json!({"children": [with(job, json!({"update": "replace"}))]});
    let (t, _host, parent) = start(replace(job("migrate", "app:1")));
    let child = t.object("Job", "migrate");
    let uid = child.uid();

    let mut invalid = job("migrate", "app:2");
    invalid["spec"]["template"]["spec"]["restartPolicy"] = "Always".into();
    set_spec(&parent, replace(invalid));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["Job", "migrate", "restartPolicy"]);
    assert_eq!(child.uid(), uid);

    set_spec(&parent, replace(job("migrate", "app:2")));
    let new = child.wait_for(json!({"spec": {"template": {"spec": {"containers": [{"image": "app:2"}]}}}}));
    assert_ne!(new["metadata"]["uid"], uid);
    parent.wait_event(json!({"reason": "Replaced"}));
}

#[test]
fn replace_never_deletes_a_child_whose_removal_policy_protects_it() {
    let spec = |mode: &str| {
        let mut claim = claim("data");
        claim["spec"]["accessModes"] = json!([mode]);
        json!({"children": [with(claim, json!({"update": "replace"}))]})
    };
    let (t, _host, parent) = start(spec("ReadWriteOnce"));
    set_spec(&parent, spec("ReadWriteMany"));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["immutable"]);
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
}
