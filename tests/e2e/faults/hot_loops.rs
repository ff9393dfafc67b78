use std::time::Instant;

use super::support::*;

#[test]
fn a_status_or_an_error_that_differs_on_every_call_never_queues_its_parent() {
    let (_t, host, parent) = start(json!({"status": {"token": "${/random}"}}));
    for spec in
        [json!({"status": {"token": "at ${/now}"}}), json!({"invalid": {"reason": "Bad", "message": "${/random}"}})]
    {
        set_spec(&parent, spec);
        parent.wait("is seen", |parent| parent["status"]["observedGeneration"] == parent["metadata"]["generation"]);
        host.settle();
        let passes = host.passes(&parent);
        host.force_pass(&[&parent]);
        host.settle();
        assert_eq!(host.passes(&parent), passes + 1);
    }
}

#[test]
fn a_retry_whose_text_differs_on_every_call_still_backs_off() {
    let (_t, host, parent) = start(json!({}));
    let began = Instant::now();
    set_spec(&parent, json!({"retry": {"reason": "Busy", "message": "${/random}"}}));
    parent.wait_reason("Reconciled", "Busy");
    host.settle();
    // The pauses double from at least 200 ms.
    let allowed = 3 + (began.elapsed().as_secs_f64() / 0.2).log2().ceil() as usize;
    assert!(host.passes(&parent) <= allowed, "{} passes", host.passes(&parent));
    assert_eq!(parent.events().len(), 1);
}

#[test]
fn a_child_that_differs_on_every_call_is_throttled_until_the_parent_changes() {
    let (t, _host) = install(&puppet());
    let parent =
        t.apply(puppet().parent("parent", json!({"children": [config_map("a", json!({"key": "${/random}"}))]})));
    assert_says(&parent.wait_reason("Reconciled", "Throttled"), &["ConfigMap", "the plugin keeps changing it"]);
    reconcile(&parent, json!({"children": [note("a")]}));
    assert_eq!(t.object("ConfigMap", "a").get()["data"]["key"], "value");
}

#[test]
fn a_reply_that_names_a_new_child_on_every_call_is_slowed() {
    let (t, host) = install(&puppet());
    let began = Instant::now();
    let parent = t.apply(puppet().parent("parent", json!({"children": [note("a-${/random}")]})));
    host.wait_log("so they are slowed");
    let slowed_at = host.passes(&parent);
    wait_until("three more passes end", || host.passes(&parent) >= slowed_at + 3);
    assert!(host.passes(&parent) as u64 <= 62 + began.elapsed().as_secs());
    reconcile(&parent, json!({}));
    assert!(t.list("ConfigMap").is_empty());
}

#[test]
fn a_status_write_that_keeps_conflicting_backs_off_and_lands_in_the_end() {
    let (_t, host, parent) = start(json!({}));
    let conflict = host.proxy().inject(Fault::Status(409), |request| request.subresource == "status");
    set_spec(&parent, json!({"status": {"id": "outside-1"}}));
    // Only a pass that has given up, and so backs off, announces itself.
    parent.wait_event(json!({"reason": "WriteConflict"}));
    assert!(conflict.hits().len() < 40, "{} attempts", conflict.hits().len());

    drop(conflict);
    assert_eq!(parent.reconciled()["status"]["id"], "outside-1");
}
