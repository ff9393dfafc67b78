//! Readiness and leadership follow what a replica can run.

use std::{
    fs,
    time::{Duration, Instant},
};

use pintle_harness::{Host, Object, Puppet, RegistryRelay, Test, eventually, json, wait_until};

fn wait_ready(host: &Host) {
    eventually("the replica is ready", || host.admin("/readyz").success());
}

fn wait_unready_for(host: &Host, build: &str) {
    eventually("the replica says what it lacks", || match host.admin("/readyz") {
        answer if answer.status == 503 && answer.body.to_string().contains(&format!("loaded {build},")) => Ok(()),
        answer => Err(answer.body),
    });
}

fn assert_served(parent: &Object, by: &str) {
    parent.patch(json!({"spec": {"status": {"by": by}}}));
    parent.wait_for(json!({"status": {"by": by}}));
}

#[test]
fn while_the_registry_is_down_a_new_replica_is_ready_and_leads_only_if_no_peer_can_run_more() {
    let t = Test::new();
    let registry = RegistryRelay::start(&t);
    let replica = || t.host_with().switch("--leader-elect");
    let (pulled, local) = (Puppet::new(), Puppet::new().named("bystander").parent_kind("Bystander"));
    let image = registry.push(&t, &pulled.build(), "1");
    fs::copy(local.build().path(), t.plugin_dir().join("bystander.wasm")).unwrap();
    t.register("puppet", json!({"image": image.reference}));
    t.register("bystander", json!({"image": "file://bystander.wasm"}));
    t.register("broken", json!({"image": "file://absent.wasm"}));
    let first = replica().start();
    let (parent, bystander) = (t.apply(pulled.parent("parent", json!({}))), t.apply(local.parent("other", json!({}))));
    assert_served(&parent, "the first");
    assert_served(&bystander, "the first");
    let second = replica().start();
    wait_ready(&second);

    registry.close();
    let (new, build) = (replica().private_cache().start(), format!("puppet@{}", image.digest));
    wait_unready_for(&new, &build);
    assert_eq!(new.admin("/healthz").status, 200);
    assert!(first.stop().success());
    assert_served(&parent, "the second");
    wait_unready_for(&new, &build);

    // With no able peer it waits for one, and then serves the rest.
    let stopped = Instant::now();
    new.proxy().clear();
    assert!(second.stop().success());
    let taken = new.proxy().wait_request("it takes the Lease", |request| request.is_lease() && request.method == "PUT");
    assert!(taken.received >= stopped + Duration::from_secs(5));
    wait_ready(&new);
    assert_served(&bystander, "the new one");
    t.plugin_status("puppet").wait_condition("Ready", "False");

    // A plugin that the leader cannot run either keeps no replica unready.
    let alike = replica().private_cache().start();
    wait_ready(&alike);
    assert!(alike.stop().success());

    first.restart();
    assert_served(&parent, "the first again");
    wait_unready_for(&new, &build);
    wait_until("the Lease has been handed over", || new.log().contains("no longer the leader"));
    let began = first.proxy().writes().iter().map(|write| write.received).filter(|at| *at > taken.received).min();
    assert!(new.proxy().writes().iter().all(|write| Some(write.received) < began), "both wrote at once");

    registry.open();
    wait_ready(&new);
    t.wait_running("puppet", &image);
}
