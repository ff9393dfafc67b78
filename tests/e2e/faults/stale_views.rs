use std::time::Duration;

use super::support::*;

#[test]
fn while_child_watches_lag_each_child_is_created_once_and_a_password_never_changes() {
    let (t, host) = install(&puppet());
    let lag = host.proxy().inject(Fault::Delay(Duration::from_secs(5)), is_child_watch);
    let spec = |n: usize| json!({"children": [password(&format!("login-{n}")), note(&format!("note-{n}"))]});
    let parents = [0, 1, 2].map(|n| t.apply(puppet().parent(&format!("parent-{n}"), spec(n))));
    parents.iter().for_each(|parent| drop(parent.reconciled()));
    let secrets = t.list("Secret");
    (0..5).for_each(|_| host.force_pass(&parents.each_ref()));
    drop(lag);
    host.assert_quiet(&parents.each_ref());
    assert_eq!(t.list("Secret"), secrets);
    let accepted =
        host.proxy().matching(|request| request.is_write() && is_child(request) && request.status != Some(403));
    assert_eq!(accepted.len(), 6, "{accepted:#?}");
}

#[test]
fn a_child_deleted_behind_an_expired_watch_comes_back_and_no_call_sees_half_a_cache() {
    let spec =
        json!({"children": [password("lost"), password("login")], "logs": ["sees ${/health/Secret~1login|nothing}"]});
    let (t, host, parent) = start(spec);
    host.force_pass(&[&parent]);
    let (before, logged) = (t.object("Secret", "login").get(), host.log().len());
    let cut = host.proxy().inject(Fault::Cut, is_child_watch);
    t.object("Secret", "lost").delete();
    host.proxy().expire_watches(is_child_watch);
    let list = host.proxy().hold(|request| request.is_list() && request.resource == "secrets");
    drop(cut);
    list.wait();
    host.force_pass(&[&parent]);
    list.release();
    t.object("Secret", "lost").wait_exists();
    assert_eq!(t.object("Secret", "login").get(), before);
    let since = host.log().split_off(logged);
    assert!(since.contains("sees ready") && !since.contains("sees nothing"), "{since}");
}

#[test]
fn a_create_whose_answer_is_lost_is_not_made_again() {
    let (t, host) = install(&puppet());
    let lost = host.proxy().inject(Fault::LoseAnswer, |request| request.is_write() && request.name == "login");
    let _blind = host.proxy().inject(Fault::Stall, is_child_watch);
    let parent = t.apply(puppet().parent("parent", json!({"children": [password("login")]})));
    let first = t.object("Secret", "login").wait_exists();
    drop(lost);
    parent.reconciled();
    assert_eq!(t.object("Secret", "login").get(), first);
}

#[test]
fn a_status_or_finalizer_write_that_lands_after_the_parent_is_gone_recreates_nothing() {
    let (t, host) = install(&finalizing());
    for subresource in ["", "status"] {
        let is_late = move |request: &Request| {
            request.is_write() && request.resource == "puppets" && request.subresource == subresource
        };
        let late = host.proxy().hold(is_late);
        let parent = t.apply(finalizing().parent(&format!("late{subresource}"), json!({})));
        late.wait();
        parent.patch(json!({"metadata": {"finalizers": null}}));
        parent.delete();
        assert_eq!(late.release(), 404);
        wait_until("the pass ends", || host.passes(&parent) > 0);
        assert!(!parent.exists());
    }
}

#[test]
fn a_status_write_never_lands_on_a_namesake() {
    let (t, host) = install(&puppet());
    let late = host.proxy().hold(|request| request.subresource == "status");
    let parent = t.apply(puppet().parent("parent", json!({"status": {"of": "the first"}})));
    late.wait();
    parent.delete();
    t.apply(puppet().parent("parent", json!({})));
    assert!(late.release() >= 400);
    assert_contains(&parent.reconciled()["status"], json!({"of": null}));
}

#[test]
fn children_that_went_with_their_parent_are_not_made_again_on_a_stale_view() {
    let (t, host, parent) = start(json!({"children": [job("once", "app:1")]}));
    collect_garbage(&t);
    host.force_pass(&[&parent]);
    let _stale = host.proxy().inject(Fault::Stall, is_parent_watch);
    host.proxy().clear();
    parent.delete();
    t.object("Job", "once").wait_gone();
    host.proxy()
        .wait_request("the host reads the parent", |request| request.name == "parent" && request.status == Some(404));
    host.settle();
    assert_no_child_writes(&host);
}

#[test]
fn nor_does_a_host_that_has_just_started_make_again_what_went_with_the_parent() {
    let (t, host, parent) = start_with(&finalizing(), json!({"children": [password("login")]}));
    collect_garbage(&t);
    host.kill();
    host.proxy().clear();
    let _stale = host.proxy().inject(Fault::Stall, is_parent_watch);
    let unsynced = host.proxy().inject(Fault::Stall, |request| request.is_list() && request.resource == "secrets");
    host.restart();
    host.proxy().wait_request("the parents are listed", is_parent_watch);
    parent.delete_with("Foreground");
    t.object("Secret", "login").wait_gone();
    drop(unsynced);
    wait_until("the first pass ends", || host.passes(&parent) > 0);
    assert_no_child_writes(&host);
}

#[test]
fn a_status_survives_an_edit_of_the_parent_just_before_it_is_written() {
    let (t, host) = install(&puppet());
    let late = host.proxy().hold(|request| request.subresource == "status");
    let parent = t.apply(puppet().parent("parent", json!({"status": {"id": "${/parent/status/id|/random}"}})));
    let id = late.wait().body["status"]["id"].clone();
    parent.touch();
    late.release();
    assert_eq!(parent.reconciled()["status"]["id"], id);
}

#[test]
fn the_plugins_status_is_stored_even_when_a_write_to_a_child_meets_an_outdated_view() {
    let (t, host, parent) = start(json!({"children": [note("a")]}));
    let write = host.proxy().hold(|request| request.is_write() && request.name == "a");
    // Only the call that is shown the child as it was learns the ID, as if from an outside system.
    let id = "${/parent/status/id|/children/ConfigMap/a/data/key}";
    set_spec(&parent, json!({"children": [config_map("a", json!({"key": "new"}))], "status": {"id": id}}));
    write.wait();
    t.object("ConfigMap", "a").patch(json!({"data": {"key": "edited"}}));
    assert_eq!(write.release(), 409);
    assert_eq!(parent.reconciled()["status"]["id"], "value");
}
