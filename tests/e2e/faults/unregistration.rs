use super::{deletion::backed_up, support::*};

fn assert_released_with_its_children(t: &Test, host: &Host, parent: &Object) {
    t.plugin_status("puppet").wait_gone();
    assert_contains(&parent.get()["metadata"], json!({"finalizers": null, "deletionTimestamp": null}));
    assert_no_child_writes(host);
    parent.delete();
    parent.wait_gone();
    assert_alive(&t.object("PersistentVolumeClaim", "data"));
}

#[test]
fn unregistering_releases_the_parents_and_deletes_no_child() {
    let (t, host, parent) = start_with(&finalizing(), backed_up());
    host.proxy().clear();
    t.registration("puppet").delete();
    assert_released_with_its_children(&t, &host, &parent);
    assert!(t.object("CustomResourceDefinition", "puppets.puppet.example.com").exists());
}

#[test]
fn unregistering_while_no_host_runs_does_the_same_at_the_next_start() {
    let (t, host, parent) = start_with(&finalizing(), backed_up());
    host.kill();
    host.proxy().clear();
    t.registration("puppet").delete();
    host.restart();
    assert_released_with_its_children(&t, &host, &parent);
}

#[test]
fn a_parent_that_is_being_deleted_gets_its_finalize_before_the_plugin_goes() {
    let (t, host, parent) = start_with(&finalizing(), backed_up());
    host.kill();
    parent.delete();
    t.registration("puppet").delete();
    host.restart();
    t.plugin_status("puppet").wait_message("Ready", "wait for finalize");
    t.object("Job", "backup").complete_job();
    parent.wait_gone();
    t.plugin_status("puppet").wait_gone();
}

#[test]
fn renaming_a_registration_keeps_the_finalizers() {
    let (t, host, parent) = start_with(&finalizing(), backed_up());
    let image = t.push(&finalizing().build(), "renamed");
    t.register("renamed", json!({"image": image.reference}));
    t.plugin_status("renamed").wait_reason("Loaded", "RegistrationConflict");
    host.proxy().clear();
    t.registration("puppet").delete();
    t.wait_running("renamed", &image);
    t.plugin_status("puppet").wait_gone();
    host.force_pass(&[&parent]);
    let writes = host.proxy().matching(|request| request.is_write() && request.resource != "pluginstatuses");
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn a_deletion_that_only_the_watch_knows_of_unregisters_nothing() {
    let (t, host, parent) = start_with(&finalizing(), json!({}));
    let registration = t.registration("puppet");
    let data = registration.get()["data"].clone();
    let confirmation = host.proxy().hold(|request| request.resource == "configmaps" && request.name == "puppet");
    registration.delete();
    confirmation.wait();
    let stale = host.proxy().inject(Fault::Stall, |request| request.is_watch() && request.resource == "configmaps");
    t.register("puppet", data);
    host.proxy().clear();
    drop(confirmation);
    host.assert_quiet(&[&parent]);
    drop(stale);
    assert!(host.proxy().matching(|request| request.is_write() && request.resource == "puppets").is_empty());
    assert_eq!(parent.get()["metadata"]["finalizers"], json!([FINALIZER]));
}
