//! Staged rollouts: shadow, hold, steps and rollback.

use std::collections::BTreeSet;

use pintle_harness::{Fault, Host, Image, Object, Puppet, Test, Value, condition, config_map, json, wait_until};

/// Parents whose every child is named for its parent, and says which version made it.
struct Fleet {
    t: Test,
    host: Host,
    stable: Image,
    size: usize,
}

fn version(name: &str, children: &[&str], status: Value) -> Puppet {
    let child = |suffix: &&str| config_map(&format!("${{/parent/metadata/name}}-{suffix}"), json!({"version": name}));
    let children: Vec<_> = children.iter().map(child).collect();
    Puppet::new().version(name).overriding(json!({"children": children, "status": status}))
}

fn unready() -> Value {
    json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Broken", "message": "no quorum"}]})
}

impl Fleet {
    fn of(size: usize) -> Self {
        let t = Test::new();
        let host = t.host();
        let puppet = version("1", &["a", "b"], json!({}));
        let stable = t.install(&puppet.build());
        for index in 0..size {
            t.apply(puppet.parent(&format!("p{index}"), json!({})));
        }
        t.plugin_status("puppet").wait_for(json!({"status": {"objects": {"ready": size, "children": 2 * size}}}));
        Self { t, host, stable, size }
    }

    fn offer(&self, candidate: &Puppet, rollout: &str) -> Image {
        let image = self.t.push(&candidate.build(), "candidate");
        self.host.proxy().clear();
        self.t.register("puppet", json!({"image": image.reference, "rollout": rollout}));
        image
    }

    fn status(&self) -> Object {
        self.t.plugin_status("puppet")
    }

    /// The parents whose child `a` a version last wrote.
    fn on(&self, version: &str) -> BTreeSet<String> {
        let children = self.t.list("ConfigMap").into_iter().filter(|child| child["data"]["version"] == version);
        children.filter_map(|child| Some(child["metadata"]["name"].as_str()?.strip_suffix("-a")?.to_owned())).collect()
    }

    /// The parents to whose children the host has really written, in the order that it first did.
    fn touched(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let writes = self.host.proxy().writes().into_iter();
        let writes = writes.filter(|write| write.resource == "configmaps" && !write.query.contains_key("dryRun"));
        writes
            .map(|write| write.name.split('-').next().unwrap().to_owned())
            .filter(|name| seen.insert(name.clone()))
            .collect()
    }
}

#[test]
fn a_good_candidate_takes_the_canaries_first_and_then_every_parent() {
    let fleet = Fleet::of(100);
    fleet.t.object("Puppet", "p42").patch(json!({"metadata": {"labels": {"tier": "canary"}}}));
    let image = fleet.offer(&version("2", &["a", "b"], json!({})), "steps: [tier=canary, 10%, 50%]\ndwell: 0s");
    let status = fleet.t.wait_running("puppet", &image);
    assert_eq!((fleet.on("2").len(), &status["status"]["rollout"]), (fleet.size, &Value::Null));
    assert_eq!(fleet.touched()[0], "p42");

    let reports =
        fleet.host.proxy().matching(|request| request.resource == "pluginstatuses" && request.method == "PATCH");
    let moved: BTreeSet<_> =
        reports.iter().filter_map(|report| report.body["status"]["rollout"]["moved"].as_u64()).collect();
    // The canary may or may not be among those that a percentage picks.
    assert!(matches!(Vec::from_iter(moved.clone())[..], [0, 1, 10 | 11, 50 | 51, 100]), "{moved:?}");
}

#[test]
fn a_candidate_that_would_prune_is_held_with_no_child_touched_until_it_is_approved() {
    let fleet = Fleet::of(100);
    let image = fleet.offer(&version("2", &["a"], json!({})), "dwell: 0s");
    let message = fleet.status().wait_reason("Ready", "RolloutHeld");
    assert!(
        message.contains(&format!("would delete ConfigMap {}/p0-b", fleet.t.ns)) && message.contains(&image.digest),
        "{message}"
    );
    assert!(fleet.t.pintle(&["status", "-n", &fleet.t.host_ns]).ok().contains("would delete"));
    let listed = fleet.t.pintle(&["status", "--host-namespace", &fleet.t.host_ns, "-o", "json"]).json();
    let rollout = &listed["plugins"][0]["status"]["rollout"];
    assert!(rollout["phase"] == "Held" && rollout["registration"].is_null(), "{rollout}");

    // Neither a restart nor the approval of some other digest lets it go.
    fleet.t.registration("puppet").annotate("pintle.dev/approve", &*fleet.stable.digest);
    fleet.host.restart();
    fleet.host.force_pass(&[&fleet.t.object("Puppet", "p0")]);
    assert_eq!(fleet.touched(), Vec::<String>::new());
    fleet.status().wait_for(json!({"status": {"digest": fleet.stable.digest, "rollout": {"phase": "Held"}}}));

    fleet.t.registration("puppet").annotate("pintle.dev/approve", &*image.digest);
    fleet.t.wait_running("puppet", &image);
    assert_eq!(
        (fleet.on("2").len(), fleet.t.list("ConfigMap").iter().filter(|child| child["data"]["version"] == "1").count()),
        (100, 0)
    );
}

#[test]
fn a_candidate_that_breaks_readiness_reaches_one_step_and_is_rolled_back_despite_a_crash() {
    let fleet = Fleet::of(100);
    let rollout = "steps: [10%, 50%]\ndeadline: 6s\ndwell: 0s";
    fleet.host.kill_after_writes(4, |write| write.resource == "configmaps" && !write.query.contains_key("dryRun"));
    let image = fleet.offer(&version("2", &["a", "b"], unready()), rollout);
    fleet.host.wait_exit();
    fleet.status().wait_for(json!({"status": {"rollout": {"phase": "Progressing", "step": 1, "moved": 10}}}));
    fleet.host.restart();

    let message = fleet.status().wait_reason("Ready", "RolledBack");
    assert!(message.contains("step 1") && message.contains("10 parents"), "{message}");
    assert!(message.contains("(Broken: no quorum)"), "{message}");
    wait_until("every parent is back", || fleet.on("1").len() == fleet.size);
    let back =
        json!({"digest": fleet.stable.digest, "rejectedDigests": [image.digest], "objects": {"ready": fleet.size}});
    fleet.status().wait_for(json!({"status": back}));
    assert_eq!(fleet.touched().len(), 10);

    // Not after a restart, nor after an edit, is that digest tried again.
    fleet.host.settle();
    fleet.host.proxy().clear();
    fleet.host.restart();
    fleet.t.register("puppet", json!({"image": image.reference, "rollout": "staged"}));
    fleet.host.force_pass(&[&fleet.t.object("Puppet", "p0")]);
    fleet.status().wait_reason("Ready", "RolledBack");
    assert_eq!(fleet.touched(), Vec::<String>::new());
}

#[test]
fn only_a_failure_that_is_new_holds_a_candidate() {
    let fleet = Fleet::of(2);
    let failing =
        fleet.t.apply(Puppet::new().parent("failing", json!({"invalid": {"reason": "Always", "message": "no"}})));
    failing.wait_reason("Stalled", "Always");
    let trapping = Puppet::new().overriding(json!({"trap": "boom"}));
    fleet.offer(&trapping, "staged");
    let message = fleet.status().wait_reason("Ready", "RolloutHeld");
    assert!(
        message.contains("p0 would fail") && message.contains("boom") && !message.contains("/failing"),
        "{message}"
    );

    // Nor does a parent that was never ready keep a step from ending. The new child kind is watched from the first step.
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "${/parent/metadata/name}"}, "spec": {"clusterIP": "None"}});
    let keep = ["a", "b"].map(|suffix| format!("ConfigMap/${{/parent/metadata/name}}-{suffix}"));
    let wider = Puppet::new()
        .children(&["ConfigMap", "Secret", "Service"])
        .overriding(json!({"children": [service], "keep": keep}));
    let image = fleet.t.push(&wider.build(), "wider");
    fleet.t.register("puppet", json!({"image": image.reference, "rollout": "dwell: 0s"}));
    fleet.t.wait_running("puppet", &image);
    assert_eq!((fleet.t.list("Service").len(), fleet.on("1").len()), (2, 2));
}

#[test]
fn a_successor_goes_on_with_the_same_parents_and_reverting_the_image_ends_the_rollout() {
    let fleet = Fleet::of(10);
    fleet.host.stop();
    let leader = fleet.t.host_with().switch("--leader-elect").start();
    leader.wait_log("plugin running");
    let standby = fleet.t.host_with().switch("--leader-elect").start();
    fleet.offer(&version("2", &["a", "b"], json!({})), "steps: [30%]\ndwell: 1h");
    wait_until("three parents have moved", || fleet.on("2").len() == 3);
    let moved = fleet.on("2");

    leader.stop();
    standby.wait_log("plugin running");
    let parents: Vec<_> = (0..fleet.size).map(|index| fleet.t.object("Puppet", &format!("p{index}"))).collect();
    standby.force_pass(&parents.iter().collect::<Vec<_>>());
    assert!(standby.proxy().writes().iter().all(|write| write.resource != "configmaps") && fleet.on("2") == moved);

    fleet.t.register("puppet", json!({"image": fleet.stable.reference, "rollout": "staged"}));
    wait_until("every parent is back", || fleet.on("1").len() == fleet.size);
    let status = fleet.t.wait_running("puppet", &fleet.stable);
    assert_eq!([&status["status"]["rollout"], &status["status"]["rejectedDigests"]], [&Value::Null; 2]);
}

#[test]
fn a_bad_rollout_value_is_explained_and_what_ran_keeps_running() {
    let fleet = Fleet::of(1);
    fleet.offer(&version("2", &["a", "b"], json!({})), "steps: [50%, 10%]");
    let message = fleet.status().wait_reason("Loaded", "InvalidRegistration");
    assert!(message.contains("rollout.steps: \"10%\""), "{message}");
    fleet.t.object("ConfigMap", "p0-a").delete();
    fleet.t.object("ConfigMap", "p0-a").wait_for(json!({"data": {"version": "1"}}));
}

#[test]
fn a_followed_tag_is_still_followed_after_a_rollback_and_a_restart() {
    let fleet = Fleet::of(1);
    let follow = |puppet: Puppet| fleet.t.push(&puppet.build(), "moving");
    let first = follow(version("1", &["a", "b"], json!({})));
    fleet.t.register(
        "puppet",
        json!({"image": first.reference, "pollInterval": "1s", "rollout": "deadline: 5s\ndwell: 0s"}),
    );
    fleet.t.wait_running("puppet", &first);
    follow(version("2", &["a", "b"], unready()));
    fleet.status().wait_reason("Ready", "RolledBack");

    fleet.host.restart();
    let mended = follow(version("3", &["a", "b"], json!({})));
    fleet.t.wait_running("puppet", &mended);
    assert_eq!(fleet.on("3").len(), 1);
}

#[test]
fn moved_parents_do_not_go_back_while_an_edit_cannot_be_loaded() {
    let fleet = Fleet::of(4);
    let rollout = "steps: [50%]\ndwell: 1h";
    let candidate = fleet.offer(&version("2", &["a", "b"], json!({})), rollout);
    wait_until("two parents have moved", || fleet.on("2").len() == 2);
    let moved = fleet.on("2");

    fleet.t.register("puppet", json!({"image": format!("{}-typo", fleet.stable.reference), "rollout": rollout}));
    fleet.status().wait_reason("Ready", "ImageNotFound");
    fleet.host.restart();
    let parents: Vec<_> = (0..fleet.size).map(|index| fleet.t.object("Puppet", &format!("p{index}"))).collect();
    fleet.host.force_pass(&parents.iter().collect::<Vec<_>>());
    assert_eq!(fleet.on("2"), moved);

    fleet.t.register("puppet", json!({"image": candidate.reference, "rollout": "dwell: 0s"}));
    fleet.t.wait_running("puppet", &candidate);
    assert_eq!(fleet.on("2").len(), fleet.size);
}

#[test]
fn a_candidate_gets_a_config_secret_that_is_rotated_in_the_middle_of_a_rollout() {
    let fleet = Fleet::of(2);
    let metadata = json!({"name": "settings", "namespace": fleet.t.host_ns});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": "old"}});
    let secret = fleet.t.apply(secret);
    let candidate = version("2", &["a", "b"], json!({"token": "${/secrets/token}"}));
    let image = fleet.t.push(&candidate.build(), "candidate");
    let parent = fleet.t.object("Puppet", "p0");
    parent.patch(json!({"spec": {"secrets": ["token"]}}));
    let rollout = "steps: [100%]\ndwell: 1h";
    fleet.t.register("puppet", json!({"image": image.reference, "configSecret": "settings", "rollout": rollout}));
    parent.wait_for(json!({"status": {"token": "old"}}));

    secret.patch(json!({"stringData": {"token": "new"}}));
    parent.wait_for(json!({"status": {"token": "new"}}));
}

#[test]
fn a_dwell_elapses_while_parents_are_created_whose_passes_never_end() {
    let fleet = Fleet::of(2);
    let _slow = fleet.host.proxy().inject(Fault::Stall, |write| write.is_write() && write.name.starts_with("new"));
    let image = fleet.offer(&version("2", &["a", "b"], json!({})), "steps: [100%]\ndeadline: 1h\ndwell: 5s");
    wait_until("both parents have moved", || fleet.on("2").len() == 2);
    // Creation times count whole seconds.
    fleet.host.settle();
    for index in 0..3 {
        fleet.t.apply(Puppet::new().parent(&format!("new{index}"), json!({})));
    }
    fleet.status().wait_for(json!({"status": {"digest": image.digest, "rollout": null}}));
}

#[test]
fn a_registration_that_is_deleted_and_created_again_goes_on_with_its_rollout() {
    let fleet = Fleet::of(4);
    let rollout = "steps: [50%]\ndwell: 1h";
    let image = fleet.offer(&version("2", &["a", "b"], json!({})), rollout);
    wait_until("two parents have moved", || fleet.on("2").len() == 2);
    let moved = fleet.on("2");

    fleet.t.registration("puppet").delete();
    wait_until("the host has noticed", || {
        fleet.status().find().is_none_or(|status| condition(&status, "Ready")["reason"] == "Unregistering")
    });
    fleet.t.register("puppet", json!({"image": image.reference, "rollout": rollout}));
    fleet.status().wait_reason("Ready", "RollingOut");
    let parents: Vec<_> = (0..fleet.size).map(|index| fleet.t.object("Puppet", &format!("p{index}"))).collect();
    fleet.host.force_pass(&parents.iter().collect::<Vec<_>>());
    assert_eq!(fleet.on("2"), moved);
}
