use super::support::*;

fn candidate(t: &Test) -> Host {
    t.host_with().switch("--leader-elect").start()
}

/// A leader with one parent, and a standby that has loaded the plugin.
fn pair(t: &Test) -> (Host, Host, Object) {
    let leader = candidate(t);
    let parent = puppet().start(t, json!({"children": [note("a"), password("login")]}));
    parent.reconciled();
    let standby = candidate(t);
    standby.wait_log("plugin loaded");
    (leader, standby, parent)
}

fn assert_served(t: &Test, parent: &Object, value: &str) {
    reconcile(parent, json!({"children": [config_map("a", json!({"key": value})), password("login")]}));
    assert_eq!(t.object("ConfigMap", "a").get()["data"]["key"], value);
}

#[test]
fn a_standby_has_compiled_writes_nothing_and_is_handed_the_lease_at_a_clean_stop() {
    let t = Test::new();
    let leader = candidate(&t);
    let parent = puppet().start(&t, json!({"children": [note("a")]}));
    let standby = t.host_with().switch("--leader-elect").private_cache().start();
    standby.wait_log("plugin loaded");
    assert_served(&t, &parent, "by the leader");
    assert!(standby.proxy().writes().is_empty(), "{:#?}", standby.proxy().writes());

    let compiled = |host: &Host| host.log().matches("compil").count();
    let before = compiled(&standby);
    assert!(leader.stop().success());
    let handed_back =
        leader.proxy().matching(|request| request.is_lease() && request.body["spec"]["holderIdentity"] == "");
    assert_eq!(handed_back.len(), 1);
    assert_served(&t, &parent, "by the standby");
    assert_eq!(compiled(&standby), before);
}

#[test]
fn a_leader_that_is_frozen_past_its_lease_is_replaced_and_writes_nothing_when_it_wakes() {
    let t = Test::new();
    let (leader, standby, parent) = pair(&t);
    let login = t.object("Secret", "login").get();
    // Frozen in the middle of a pass, between the call and its writes.
    let look = leader.proxy().hold(|request| request.method == "GET" && request.name == "parent");
    set_spec(&parent, json!({"children": [note("from-the-frozen"), password("login")]}));
    look.wait();
    leader.pause();
    look.release();
    assert_served(&t, &parent, "by the standby");
    assert!(standby.log().contains("became the leader"));

    leader.proxy().clear();
    leader.resume();
    leader.wait_log("no longer the leader");
    assert_served(&t, &parent, "by the standby still");
    assert!(leader.proxy().writes().is_empty(), "{:#?}", leader.proxy().writes());
    assert_eq!(t.object("Secret", "login").get(), login);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_the_standby_starts_and_can_lead_again() {
    let t = Test::new();
    let (leader, standby, parent) = pair(&t);
    let cut = leader.proxy().inject(Fault::Cut, Request::is_lease);
    // It keeps whoever leads writing.
    set_spec(&parent, json!({"status": {"token": "${/random}"}, "requeueAfterMs": 250}));
    let first = standby.proxy().wait_request("the standby writes", |request| request.subresource == "status");
    let acquired =
        standby.proxy().wait_request("it has the Lease", |request| request.is_lease() && request.method == "PUT");
    assert!(acquired.received < first.received);
    assert_served(&t, &parent, "by the standby");
    assert!(leader.proxy().writes().iter().all(|write| write.received < acquired.received));

    drop(cut);
    standby.stop();
    assert_served(&t, &parent, "by the first again");
}
