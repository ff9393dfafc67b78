use super::support::*;

/// A database that is backed up by a Job before its volume goes.
pub fn backed_up() -> Value {
    let volume = with(claim("data"), json!({"removal": "after-finalize"}));
    json!({
        "children": [volume, note("ordinary"), with(note("archive"), json!({"removal": "retain"}))],
        "finalize": {
            "children": [job("backup", "app:1")],
            "keep": ["PersistentVolumeClaim/data", "ConfigMap/ordinary"],
            "until": {"/health/Job~1backup": "ready"},
        },
    })
}

/// Deletes a [`backed_up`] parent, and returns while `finalize` waits for the backup.
fn delete_with(policy: &str) -> (Test, Host, Object) {
    let (t, host, parent) = start_with(&finalizing(), backed_up());
    collect_garbage(&t);
    parent.delete_with(policy);
    t.object("Job", "backup").wait_exists();
    parent.wait_for(json!({"metadata": {"finalizers": [FINALIZER]}}));
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
    (t, host, parent)
}

fn finish_backup_and_expect_the_rest_to_go(t: &Test, host: &Host, parent: &Object) {
    t.object("Job", "backup").complete_job();
    parent.wait_gone();
    for (kind, name) in [("PersistentVolumeClaim", "data"), ("Job", "backup"), ("ConfigMap", "ordinary")] {
        t.object(kind, name).wait_gone();
    }
    assert!(t.object("ConfigMap", "archive").exists());
    // A dry run is answered with 201 too, and the host makes one whenever the create has to wait.
    let mut creations = host.proxy().writes();
    creations.retain(|request| request.name == "backup" && request.status == Some(201));
    assert_eq!(creations.len(), 1, "{creations:#?}");
}

#[test]
fn the_finalizer_is_stored_before_any_child_is_made() {
    let (_t, host, _parent) = start_with(&finalizing(), json!({"children": [note("a")]}));
    let writes =
        host.proxy().matching(|request| request.is_write() && (request.resource == "puppets" || is_child(request)));
    assert_eq!(writes[0].body["metadata"]["finalizers"], json!([FINALIZER]), "{writes:#?}");
}

#[test]
fn background_deletion_takes_no_child_until_finalize_is_done() {
    let (t, host, parent) = delete_with("Background");
    assert!(t.object("ConfigMap", "ordinary").exists());
    finish_backup_and_expect_the_rest_to_go(&t, &host, &parent);
}

#[test]
fn foreground_deletion_spares_after_finalize_children_until_finalize_is_done() {
    let (t, host, parent) = delete_with("Foreground");
    t.object("ConfigMap", "ordinary").wait_gone();
    finish_backup_and_expect_the_rest_to_go(&t, &host, &parent);
}

#[test]
fn orphan_deletion_finalizes_and_leaves_every_child_for_the_next_parent() {
    let (t, host, parent) = delete_with("Orphan");
    parent.wait_for(json!({"metadata": {"annotations": {"pintle.dev/orphan": "true"}}}));
    host.restart();
    let uid = t.object("PersistentVolumeClaim", "data").uid();
    t.object("Job", "backup").complete_job();
    parent.wait_gone();
    assert!(host.proxy().matching(|request| request.method == "DELETE").is_empty());
    assert_contains(&t.object("ConfigMap", "ordinary").get()["metadata"], json!({"ownerReferences": null}));

    t.apply(finalizing().parent("parent", backed_up())).reconciled();
    let marks = json!({"uid": uid, "deletionTimestamp": null, "annotations": {"pintle.dev/parent-uid": parent.uid()}});
    assert_contains(&t.object("PersistentVolumeClaim", "data").get()["metadata"], marks);
}

#[test]
fn orphan_deletion_while_no_host_runs_is_recognised_by_the_orphaned_children() {
    let mut spec = backed_up();
    spec["finalize"] = json!({});
    let (t, host, parent) = start_with(&finalizing(), spec);
    collect_garbage(&t);
    host.kill();
    parent.delete_with("Orphan");
    parent.wait_for(json!({"metadata": {"finalizers": [FINALIZER]}}));
    host.restart();
    parent.wait_gone();
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
}

#[test]
fn orphan_deletion_of_a_paused_parent_is_remembered_across_a_restart() {
    let spec = json!({"children": [with(claim("data"), json!({"removal": "after-finalize"}))]});
    let (t, host, parent) = start_with(&finalizing(), spec);
    collect_garbage(&t);
    parent.annotate("pintle.dev/paused", "true");
    parent.delete_with("Orphan");
    parent.wait_for(json!({"metadata": {"finalizers": [FINALIZER], "annotations": {"pintle.dev/orphan": "true"}}}));
    host.restart();
    parent.annotate("pintle.dev/paused", Value::Null);
    parent.wait_gone();
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
}

#[test]
fn a_namespace_goes_although_finalize_wants_a_job_in_it() {
    let (t, _host, _parent) = start_with(&finalizing(), backed_up());
    // This one's Job is never even tried, since it waits for a child that goes with the namespace.
    let waiting = with(job("dump", "app:1"), json!({"after": ["ConfigMap/never"]}));
    let spec = json!({"finalize": {"children": [waiting], "keep": ["ConfigMap/never"], "until": false}});
    t.apply(finalizing().parent("waiting", spec)).reconciled();
    let namespace = t.object("Namespace", &t.ns);
    namespace.delete();
    namespace.wait_gone();
    let events = t.plugin_status("puppet").events();
    let skipped = events.iter().filter(|event| event["reason"] == "FinalizeSkipped");
    let skipped: String = skipped.map(|event| event["message"].to_string()).collect();
    assert_says(&skipped, &[&format!("Job {}/backup", t.ns), &format!("Job {}/dump", t.ns)]);
}

#[test]
fn a_finalize_that_fails_for_good_is_shown_and_pintle_release_frees_the_parent() {
    let mut spec = backed_up();
    spec["finalize"] = json!({"invalid": {"reason": "BucketGone", "message": "nowhere to put the backup"}});
    let (t, _host, parent) = start_with(&finalizing(), spec);
    let other = t.apply(finalizing().parent("other", json!({})));
    other.reconciled();
    parent.delete();
    assert_says(&parent.wait_reason("Stalled", "BucketGone"), &["nowhere to put the backup"]);

    let name = format!("{}/parent", t.ns);
    assert_says(&t.pintle(&["release", "puppet", "--namespace", &t.host_ns]).exits(2).stderr, &["--all"]);
    t.pintle(&["release", "puppet", &name, "--namespace", &t.host_ns, "--dry-run"]).ok();
    assert!(parent.exists());
    assert_says(&t.pintle(&["release", "puppet", &name, "--namespace", &t.host_ns]).ok(), &[&name, "released"]);
    parent.wait_gone();
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
    assert_eq!(other.get()["metadata"]["finalizers"], json!([FINALIZER]));
}

#[test]
fn a_finalize_that_is_done_is_not_run_again_unless_the_object_is_selected_again() {
    let spec = json!({"children": [with(note("extra"), json!({"removal": "after-finalize"}))], "finalize": {"logs": ["finalizing now"]}});
    let selection = json!({"selection": {"labels": "decorated"}});
    let decorator = Puppet::new().decorating(kind("v1", "Service", "services", true)).manifest(selection);
    let (t, host) = install(&decorator.hooks(&["finalize"]).overriding(spec));
    let (object, extra) = (t.apply(service("web", Value::Null)), t.object("ConfigMap", "extra"));
    let select = |label: Value| drop(object.patch(json!({"metadata": {"labels": {"decorated": label}}})));
    let finalizations = || host.log().matches("finalizing now").count();
    select("yes".into());
    extra.wait_exists();

    let outage = host.proxy().inject(Fault::Status(500), |request| request.method == "DELETE");
    select(Value::Null);
    outage.wait_hits(3);
    assert_eq!(finalizations(), 1);
    select("yes".into());
    object.wait("is no longer finalized", |object| object["metadata"]["annotations"].is_null());
    host.force_pass(&[&object]);

    drop(outage);
    select(Value::Null);
    let released = object.wait_for(json!({"metadata": {"finalizers": null}}));
    assert_eq!(released["metadata"]["annotations"]["finalized.pintle.dev/puppet"], Value::Null);
    // A call's log is written when its pass has ended.
    wait_until("finalize has run again", || finalizations() >= 2);
    assert!(finalizations() == 2 && !extra.exists());
}

#[test]
fn a_version_with_no_finalize_takes_the_finalizer_off() {
    let (t, _host, parent) = start_with(&finalizing(), json!({}));
    parent.patch(json!({"metadata": {"finalizers": ["example.com/theirs", FINALIZER]}}));
    t.install(&puppet().build());
    parent.wait_for(json!({"metadata": {"finalizers": ["example.com/theirs"]}}));
}
