//! A plugin that never comes to rest is held to its request budget, and one that does is not slowed.

use std::time::Instant;

use pintle_harness::{Host, Puppet, Request, Test, Value, config_map, eventually, fixture, json, wait_until};

use crate::webhooks::serving_webhooks;

/// How many passes of a parent are free, and how many seconds of its rate a plugin can save up.
const FREE_PASSES: usize = 10;
const BURST_SECONDS: usize = 10;

fn throttled_seconds(host: &Host) -> f64 {
    let metrics = host.metrics();
    let series = metrics.lines().find(|line| line.starts_with("pintle_throttled_seconds_total{"));
    series.and_then(|line| line.rsplit(' ').next()?.parse().ok()).expect("the plugin has the metric")
}

/// The server refuses these lists, so each is a request in every pass.
fn reading(count: usize) -> Value {
    json!({"list": vec![json!({"kind": "ConfigMap", "fields": "unknown=field"}); count], "requeueAfterMs": 0})
}

fn is_read(request: &Request) -> bool {
    request.query.get("fieldSelector").is_some_and(|fields| fields == "unknown=field")
}

#[test]
fn parents_that_requeue_at_once_with_reads_share_the_plugins_rate_and_none_fails() {
    const PARENTS: usize = 5;
    const READS: usize = 4;
    /// Low enough for even a busy machine to exceed it.
    const RATE: usize = 5;
    let t = Test::new();
    let host = t.host();
    t.install_with(&Puppet::new().build(), json!({"requestsPerSecond": RATE}));
    let began = Instant::now();
    let parents: Vec<_> =
        (0..PARENTS).map(|n| t.apply(Puppet::new().parent(&format!("p{n}"), reading(READS)))).collect();

    wait_until("the passes have waited", || throttled_seconds(&host) > 5.0);
    let reads = host.proxy().matching(is_read).len();
    let earned = RATE * (BURST_SECONDS + began.elapsed().as_secs() as usize + 1);
    assert!(reads <= (PARENTS * FREE_PASSES + 1) * READS + earned, "{reads} reads in {:?}", began.elapsed());

    let before: Vec<_> = parents.iter().map(|parent| host.passes(parent)).collect();
    for (parent, before) in parents.iter().zip(before) {
        wait_until("each parent keeps getting passes", || host.passes(parent) > before + 2);
    }
    assert!(!host.log().contains("pass failed"));
}

#[test]
fn an_overdrawn_budget_holds_up_no_edit_no_hook_and_no_upgrade() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let puppet = Puppet::new().named(&t.ns).own_group(&t).hooks(&["admit"]);
    t.install_with(&puppet.build(), json!({"requestsPerSecond": 1}));
    let [greedy, edited] = ["greedy", "edited"].map(|name| t.apply(puppet.parent(name, reading(100))));
    // Each pass that is charged takes 100 s to earn, and the line has one for each parent.
    wait_until("both parents wait", || host.log().matches("waits for the request budget").count() >= 2);
    let reads = host.proxy().matching(is_read).len();

    let denied = puppet.parent("denied", json!({"admit": {"deny": {"reason": "No", "message": "not this one"}}}));
    eventually("the hook answers", || match t.try_apply(denied.clone()) {
        answer if answer.body.to_string().contains("not this one") => Ok(()),
        answer => Err(answer.body),
    });
    edited.patch(json!({"spec": {"status": {"edit": "served"}, "list": null, "requeueAfterMs": null}}));
    edited.wait_for(json!({"status": {"edit": "served"}}));
    assert_eq!(host.proxy().matching(is_read).len(), reads, "the edit has waited for the parent before it");

    let calm = puppet.overriding(json!({"requeueAfterMs": null, "status": {"version": "calm"}}));
    t.install_with(&calm.build(), json!({"requestsPerSecond": 1}));
    greedy.wait_for(json!({"status": {"version": "calm"}}));
}

#[test]
fn events_that_differ_on_every_call_are_throttled_like_writes() {
    let t = Test::new();
    let host = t.host();
    let events = json!([{"type": "Normal", "reason": "Noise", "message": "${/random}"}]);
    t.install(&Puppet::new().build());
    let began = Instant::now();
    let parent = t.apply(Puppet::new().parent("parent", json!({"events": events, "requeueAfterMs": 0})));
    host.wait_log("so they are slowed");
    let slowed_at = parent.events().len();
    wait_until("more Events are recorded", || parent.events().len() >= slowed_at + 3);
    assert!(parent.events().len() as u64 <= 62 + began.elapsed().as_secs());
}

#[test]
fn outbound_requests_count_too() {
    let t = Test::new();
    let host = t.host();
    let server = t.cluster.registry.address();
    t.install_with(&fixture("rogue"), json!({"requestsPerSecond": 1, "allowedHosts": format!("http://{server}")}));
    let spec = json!({"mode": "http", "authority": server, "count": 30});
    let parent =
        t.apply(json!({"apiVersion": "test.pintle.dev/v1", "kind": "Rogue", "metadata": {"name": "a"}, "spec": spec}));
    parent.wait_for(json!({"status": {"saw": {"status": 404}}}));
    while !host.log().contains("waits for the request budget") {
        assert!(host.passes(&parent) <= 2 * FREE_PASSES, "the requests are not charged");
        host.force_pass(&[&parent]);
    }
}

#[test]
fn new_parents_a_change_to_what_they_read_and_a_restart_never_wait() {
    let t = Test::new();
    let host = t.host();
    t.install_with(&Puppet::new().build(), json!({"requestsPerSecond": 1}));
    let read = t.apply(config_map("read", json!({"key": "first"})));
    let names: Vec<_> = (0..40).map(|n| format!("p{n}")).collect();
    let spec =
        |name| json!({"get": ["ConfigMap/read"], "children": [config_map(name, json!("${/get/0/object/data}"))]});
    let parents: Vec<_> = names.iter().map(|name| t.apply(Puppet::new().parent(name, spec(name)))).collect();
    for value in ["first", "second"] {
        read.patch(json!({"data": {"key": value}}));
        names.iter().for_each(|name| drop(t.object("ConfigMap", name).wait_for(json!({"data": {"key": value}}))));
    }
    assert!(!host.log().contains("waits for the request budget"));

    host.restart();
    parents.iter().for_each(|parent| wait_until("the first pass ends", || host.passes(parent) > 0));
    assert!(!host.log().contains("waits for the request budget"));
    assert_eq!(throttled_seconds(&host), 0.0);
}
