use pintle_harness::fixture;

use super::support::*;

fn rogue(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.pintle.dev/v1", "kind": "Rogue", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn a_runaway_call_fails_alone_by_the_name_of_its_limit_and_the_lease_is_kept() {
    let t = Test::new();
    let host = t.host_with().switch("--leader-elect").start();
    let other = bystander().start(&t, json!({}));
    t.install_with(&fixture("rogue"), json!({"timeout": "1s"}));
    let patient = |spec, limit| (spec, limit, "60s");
    for (spec, limit, timeout) in [
        (json!({"mode": "spin"}), "timeout", "200ms"),
        (json!({"mode": "sleep"}), "timeout", "200ms"),
        patient(json!({"mode": "recurse"}), "stackLimit"),
        patient(json!({"mode": "grow"}), "memoryLimit"),
        patient(json!({"mode": "flood"}), "outputLimit"),
        patient(json!({"mode": "log", "text": "again and again and again"}), "logLimit"),
    ] {
        let memory = if limit == "outputLimit" { "512Mi" } else { "32Mi" };
        let registration = t.registration("rogue").patch(json!({"data": {"timeout": timeout, "memoryLimit": memory}}));
        t.plugin_status("rogue").wait_for(json!({"status": {"running": {"registration": registration["data"]}}}));
        let parent = t.apply(rogue(spec["mode"].as_str().unwrap(), spec.clone()));
        assert_eq!(parent.wait_message("Reconciled", limit)["reason"], "LimitExceeded");
        reconcile(&other, json!({"status": {"during": spec["mode"]}}));
        parent.delete();
    }
    assert!(t.list("ConfigMap").is_empty());
    t.apply(rogue("fine", json!({}))).reconciled();
    assert!(!host.log().contains("no longer the leader"));
}

#[test]
fn a_call_that_overflows_its_stack_leaves_none_of_it_resident() {
    let t = Test::new();
    let host = t.host();
    t.install(&fixture("rogue"));
    t.apply(rogue("deep", json!({"mode": "recurse"}))).wait_message("Reconciled", "stackLimit");

    // A call's stack is a mapping of 2 MiB, of which the guest may use half.
    let stack = regex::Regex::new(r"Size: +2048 kB\n(?:.*PageSize.*\n)*Rss: +(\d+) kB").unwrap();
    wait_until("no stack is that full", || {
        let mappings = std::fs::read_to_string(format!("/proc/{}/smaps", host.pid())).unwrap();
        let fullest = stack.captures_iter(&mappings).map(|found| found[1].parse::<u32>().unwrap()).max();
        fullest.expect("the pool has stacks") < 1000
    });
}

#[test]
fn a_plugin_whose_every_worker_is_stuck_holds_up_no_other() {
    let (t, host, other) = start_with(&bystander(), json!({}));
    t.install_with(&fixture("rogue"), json!({"timeout": "5m", "concurrency": 100}));
    // More calls than the sandbox has room for, and more parents than there are workers.
    let stuck: Vec<_> = (0..120)
        .map(|n| t.apply(rogue(&format!("stuck-{n}"), json!({"mode": if n < 2 { "spin" } else { "sleep" }}))))
        .collect();
    wait_until("the rest wait", || host.metrics().contains("pintle_queue_depth{plugin=\"rogue\"} 20"));
    (0..5).for_each(|round| drop(reconcile(&other, json!({"children": [note(&format!("round-{round}"))]}))));
    assert_eq!(host.passes(&stuck[0]), 0);
}

#[test]
fn fifty_reloads_lose_no_change_and_leave_nothing_behind() {
    let (t, host, other) = start_with(&bystander(), json!({}));
    // Their child kinds differ, so each reload replaces the watches too.
    let versions = [puppet(), Puppet::new().version("2.0.0")].map(|puppet| puppet.build());
    let images = [0, 1].map(|index| t.push(&versions[index], &index.to_string()));
    t.install(&versions[0]);
    let parent = t.apply(puppet().parent("parent", json!({})));
    let reload = |round: usize| {
        t.register("puppet", json!({"image": images[round % 2].reference}));
        for (object, name) in [(&parent, "own"), (&other, "other")] {
            set_spec(object, json!({"children": [config_map(name, json!({"round": round.to_string()}))]}));
        }
        t.wait_running("puppet", &images[round % 2]);
        for name in ["own", "other"] {
            t.object("ConfigMap", name).wait_for(json!({"data": {"round": round.to_string()}}));
        }
    };
    (1..=10).for_each(reload);
    host.settle();
    let (watches, memory) = (host.proxy().watches().len(), resident_kib(&host));
    (11..=50).for_each(reload);
    wait_until("the old watches are closed", || host.proxy().watches().len() <= watches);
    // One compiled puppet takes more than a MiB, so a leak of each would show.
    eventually("memory levels off", || match resident_kib(&host) {
        now if now < memory + 16 * 1024 => Ok(()),
        now => Err(format!("it grew from {memory} to {now} KiB")),
    });
}

fn resident_kib(host: &Host) -> usize {
    let mut ps = std::process::Command::new("ps");
    pintle_harness::run(ps.args(["-o", "rss=", "-p", &host.pid().to_string()])).ok().trim().parse().unwrap()
}
