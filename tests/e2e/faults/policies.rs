use super::support::*;

const POLICIES: [&str; 5] = ["standard", "prune", "with-parent", "after-finalize", "retain"];

fn one_of_each() -> Value {
    json!({"children": POLICIES.map(|policy| with(note(policy), json!({"removal": policy})))})
}

fn surviving(t: &Test) -> Vec<&'static str> {
    POLICIES.into_iter().filter(|name| t.object("ConfigMap", name).exists()).collect()
}

#[test]
fn each_removal_policy_decides_what_omission_and_the_parents_deletion_take() {
    let (t, _host, parent) = start_with(&finalizing(), one_of_each());
    let owned = POLICIES.map(|name| t.object("ConfigMap", name).get()["metadata"]["ownerReferences"].is_array());
    assert_eq!(owned, [true, true, true, false, false]);
    reconcile(&parent, json!({}));
    assert_eq!(surviving(&t), ["with-parent", "after-finalize", "retain"]);

    collect_garbage(&t);
    parent.delete();
    t.object("ConfigMap", "with-parent").wait_gone();
    assert_eq!(surviving(&t), ["retain"]);
}

#[test]
fn a_new_removal_policy_takes_effect_even_on_a_create_only_child() {
    let spec = |removal| json!({"children": [with(note("a"), json!({"update": "create-only", "removal": removal}))]});
    let (t, host, parent) = start(spec("prune"));
    let child = t.object("ConfigMap", "a");
    reconcile(&parent, spec("retain"));
    assert_contains(
        &child.get()["metadata"],
        json!({"ownerReferences": null, "annotations": {"pintle.dev/removal": "retain"}}),
    );
    host.assert_quiet(&[&parent]);
    reconcile(&parent, spec("prune"));
    reconcile(&parent, json!({}));
    assert!(!child.exists());
}

#[test]
fn a_create_only_child_is_never_changed_but_is_made_again() {
    let (t, host, parent) = start(
        json!({"children": [with(config_map("a", json!({"token": "${/random}"})), json!({"update": "create-only"}))]}),
    );
    let child = t.object("ConfigMap", "a");
    let edited = child.patch(json!({"data": {"token": "rotated by hand"}}));
    host.assert_quiet(&[&parent]);
    assert_eq!(child.get(), edited);
    child.delete();
    child.wait("is made again", |new| new["metadata"]["uid"] != edited["metadata"]["uid"]);
}

#[test]
fn a_kept_child_is_neither_repaired_nor_pruned_nor_made_again() {
    let (t, host, parent) = start(json!({"children": [note("a")]}));
    let child = t.object("ConfigMap", "a");
    reconcile(&parent, json!({"keep": ["ConfigMap/a"]}));
    host.proxy().clear();
    let edited = child.patch(json!({"data": {"key": "edited"}}));
    host.force_pass(&[&parent]);
    assert_eq!(child.get(), edited);
    child.delete();
    host.assert_quiet(&[&parent]);
    parent.wait_condition("Ready", "True");
    assert_no_child_writes(&host);
}

#[test]
fn remove_deletes_a_child_of_any_policy_however_its_siblings_fare_and_nothing_else() {
    let (t, _host, parent) = start_with(&finalizing(), one_of_each());
    let theirs = t.apply(note("theirs"));
    let removed = ["with-parent", "after-finalize", "retain", "theirs"].map(|name| format!("ConfigMap/{name}"));
    set_spec(&parent, json!({"children": [config_map("refused", json!({"not a key": ""}))], "remove": removed}));
    parent.wait_reason("Reconciled", "WriteRefused");
    assert_eq!(surviving(&t), ["standard", "prune"], "a refused write holds back the prunes alone");
    assert!(theirs.exists());
    parent.wait_event(json!({"reason": "Deleted", "message": format!("ConfigMap {}/retain deleted", t.ns)}));
}

#[test]
fn a_child_waits_for_its_after_and_so_does_the_pruning() {
    let spec = |version: &str| {
        let migration = format!("migrate-{version}");
        let app = with(
            config_map("app", json!({"version": version})),
            json!({"after": [format!("batch/v1/Job/{migration}")]}),
        );
        json!({"children": [app, job(&migration, "app:1")]})
    };
    let (t, host, parent) = start(spec("1"));
    let app = t.object("ConfigMap", "app");
    assert!(!app.exists());
    parent.wait_message("Ready", "waits for Job");
    t.object("Job", "migrate-1").complete_job();
    parent.wait_condition("Ready", "True");

    reconcile(&parent, spec("2"));
    host.assert_quiet(&[&parent]);
    assert_eq!(app.get()["data"]["version"], "1");
    assert!(t.object("Job", "migrate-1").exists());
    t.object("Job", "migrate-2").complete_job();
    t.object("Job", "migrate-1").wait_gone();
    assert_eq!(app.get()["data"]["version"], "2");
}

#[test]
fn a_conditional_write_lands_only_on_that_version_and_guards_what_comes_after_it() {
    let (t, host, parent) = start(json!({"children": [config_map("lock", json!({"holder": "nobody"}))]}));
    let lock = t.object("ConfigMap", "lock");
    let take_at = |object: Value| {
        let mut lock = config_map("lock", json!({"holder": "me"}));
        lock["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        json!({"children": [lock, with(note("guarded"), json!({"after": ["ConfigMap/lock"]}))]})
    };
    let write = host.proxy().hold(|request| request.is_write() && request.name == "lock");
    set_spec(&parent, take_at(lock.get()));
    write.wait();
    lock.annotate("example.com/edited", "just before the write");
    assert_eq!(write.release(), 409);
    assert_says(&parent.wait_reason("Reconciled", "WriteConflict"), &["lock", "resource version"]);
    assert_eq!(lock.get()["data"]["holder"], "nobody");
    assert!(!t.object("ConfigMap", "guarded").exists());

    reconcile(&parent, take_at(lock.get()));
    assert_eq!(lock.get()["data"]["holder"], "me");
    assert!(t.object("ConfigMap", "guarded").exists());
}

#[test]
fn the_next_call_is_told_which_writes_failed_and_why() {
    let (t, _host, parent) = start(json!({}));
    let status = json!({"failure": "${/writeFailures/ConfigMap~1refused/reason|none}"});
    set_spec(
        &parent,
        json!({"children": [config_map("refused", json!({"not a key": ""})), note("sibling")], "status": status}),
    );
    parent.wait_for(json!({"status": {"failure": "WriteRefused"}}));
    assert!(t.object("ConfigMap", "sibling").exists());
    set_spec(&parent, json!({"children": [note("refused")], "status": status}));
    parent.wait_for(json!({"status": {"failure": "none"}}));
}

#[test]
fn a_change_to_an_immutable_field_is_named_and_siblings_update_and_reverting_recovers() {
    let spec = |storage, image, address: Value, data: &str| {
        let sibling = config_map("sibling", json!({"key": data}));
        json!({"children": [stateful_set("db", storage), job("task", image), service("web", address), sibling]})
    };
    let (t, host, parent) = start(spec("1Gi", "app:1", Value::Null, "old"));
    set_spec(&parent, spec("2Gi", "app:2", "None".into(), "new"));
    let refusal = parent.wait_reason("Reconciled", "WriteRefused");
    let names = ["StatefulSet {}/db", "Job {}/task", "Service {}/web"].map(|name| name.replace("{}", &t.ns));
    assert_says(&refusal, &[&names[0], "Forbidden", &names[1], "immutable", &names[2], "may not change"]);
    assert_eq!(t.object("ConfigMap", "sibling").get()["data"]["key"], "new");

    reconcile(&parent, spec("1Gi", "app:1", Value::Null, "new"));
    parent.wait_event(json!({"reason": "Recovered"}));
    assert!(host.proxy().matching(|request| request.method == "DELETE").is_empty());
}

#[test]
fn labels_on_the_parent_are_held_and_let_go_without_touching_its_status() {
    let spec = |labels: Value| json!({"metadata": {"labels": labels}, "status": {"phase": "Up"}});
    let (_t, host, parent) = start(spec(json!({"tier": "gold"})));
    parent.patch(json!({"metadata": {"labels": {"tier": "lead", "theirs": "stays"}}}));
    parent.wait_for(json!({"metadata": {"labels": {"tier": "gold"}}}));
    host.assert_quiet(&[&parent]);
    let after = reconcile(&parent, spec(json!({})));
    assert_contains(
        &after,
        json!({"metadata": {"labels": {"tier": null, "theirs": "stays"}}, "status": {"phase": "Up"}}),
    );
}
