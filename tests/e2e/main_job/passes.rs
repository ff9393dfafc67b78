//! What the host does for any plugin: apply, repair, prune, report, retry.

use std::time::Duration;

use pintle_harness::{Puppet, Request, Test, assert_contains, condition, config_map, eventually, json, plugin};

use super::{LEAP_DAY, crontab, names};

#[test]
fn a_new_crontab_costs_exactly_two_writes_and_a_restart_none() {
    let t = Test::new();
    let host = t.host();
    t.install(&plugin("crontab"));
    // A PluginStatus counts objects, which is no part of a pass.
    let writes = || host.proxy().matching(|request| request.is_write() && request.resource != "pluginstatuses");
    host.proxy().clear();

    let tab = t.apply(crontab("leap", LEAP_DAY));
    tab.wait_condition("Ready", "True");
    host.assert_quiet(&[&tab]);
    let summaries: Vec<_> = writes().iter().map(Request::summary).collect();
    assert_eq!(summaries, ["PATCH cronjobs/leap", "PATCH crontabs/leap/status"]);

    assert!(host.stop().success());
    host.proxy().clear();
    host.restart();
    host.assert_quiet(&[&tab]);
    assert!(writes().is_empty(), "{:#?}", writes());
}

#[test]
fn drift_is_repaired_and_other_peoples_fields_are_kept() {
    let t = Test::new();
    let host = t.host();
    t.install(&plugin("crontab"));
    let tab = t.apply(crontab("leap", LEAP_DAY));
    let job = t.object("CronJob", "leap");
    let uid = job.wait_exists()["metadata"]["uid"].clone();

    job.patch(
        json!({"metadata": {"labels": {"team": "a"}}, "spec": {"schedule": "@daily", "startingDeadlineSeconds": 9}}),
    );
    let repaired = job.wait_for(json!({"spec": {"schedule": LEAP_DAY}}));
    let kept = json!({"metadata": {"uid": uid, "labels": {"team": "a"}}, "spec": {"startingDeadlineSeconds": 9}});
    assert_contains(&repaired, kept);

    job.patch(json!({"metadata": {"labels": {"pintle.dev/managed-by": null}}}));
    job.wait_for(json!({"metadata": {"uid": uid, "labels": {"pintle.dev/managed-by": "crontab"}}}));

    job.delete();
    job.wait("is made again", |job| job["metadata"]["uid"] != uid);
    host.assert_quiet(&[&tab]);
}

#[test]
fn what_a_reply_leaves_out_is_pruned_and_an_event_says_so() {
    let t = Test::new();
    let _host = t.host();
    let (stays, goes) = (config_map("stays", json!({"a": "1", "b": "2"})), config_map("goes", json!({})));
    t.apply(config_map("bystander", json!({})));
    let parent = Puppet::new().start(&t, json!({"children": [stays, goes]}));
    parent.reconciled();
    assert_eq!(names(&t.list("ConfigMap")), ["bystander", "goes", "stays"]);

    parent.patch(json!({"spec": {"children": [config_map("stays", json!({"a": "1"}))]}}));
    parent.reconciled();
    assert_eq!(names(&t.list("ConfigMap")), ["bystander", "stays"]);
    assert_eq!(t.object("ConfigMap", "stays").get()["data"], json!({"a": "1"}));
    let event = parent.wait_event(json!({"type": "Normal", "reason": "Deleted"}));
    assert!(event["message"].as_str().unwrap().contains("goes"), "{event}");
}

#[test]
fn a_requeue_brings_another_pass_with_nothing_changed() {
    let t = Test::new();
    let _host = t.host();
    let parent = Puppet::new().start(&t, json!({"requeueAfterMs": 700, "status": {"calledAt": "${/now}"}}));
    let called_at = |parent: &pintle_harness::Value| parent["status"]["calledAt"].as_u64().unwrap();

    let mut last = called_at(&parent.reconciled());
    for _ in 0..3 {
        let next = called_at(&parent.wait("is reconciled again", |parent| called_at(parent) > last));
        assert!(next - last >= 700, "the requeue came after only {} ms", next - last);
        last = next;
    }
}

#[test]
fn a_failure_backs_off_and_both_it_and_the_recovery_are_events() {
    let t = Test::new();
    let host = t.host();
    let failure = json!({"reason": "UpstreamDown", "message": "the upstream is down"});
    let parent = Puppet::new().start(&t, json!({"retry": failure, "logs": ["called at ${/now}"]}));

    assert_eq!(parent.wait_reason("Reconciled", "UpstreamDown"), "the upstream is down");
    assert_eq!(condition(&parent.get(), "Ready")["status"], "False");
    parent.wait_event(json!({"type": "Warning", "reason": "UpstreamDown"}));

    // A busy machine only makes gaps longer, so this cannot fail for want of speed.
    let calls = eventually("two calls are two seconds apart", || {
        let time = |message: &str| message.strip_prefix("called at ")?.parse().ok().map(Duration::from_millis);
        let calls: Vec<Duration> = host.log_lines().iter().filter_map(|line| time(line.message())).collect();
        let slowed = calls.windows(2).any(|pair| pair[1] - pair[0] >= Duration::from_secs(2));
        if slowed { Ok(calls) } else { Err(format!("the calls came at {calls:?}")) }
    });
    assert!(calls.len() <= 12, "it took {} calls to slow down", calls.len());
    assert_eq!(host.proxy().matching(|write| write.is_write() && write.resource == "puppets").len(), 1);

    parent.patch(json!({"spec": {"retry": null}}));
    parent.wait_condition("Ready", "True");
    parent.wait_event(json!({"type": "Normal", "reason": "Recovered"}));
}

#[test]
fn a_plugins_own_status_and_events_reach_kubectl() {
    let t = Test::new();
    let _host = t.host();
    let event = json!({"type": "Normal", "reason": "BackupTaken", "message": "took backup 7"});
    let parent = Puppet::new().start(&t, json!({"status": {"backups": 7}, "events": [event]}));

    t.kubectl(&["wait", "--for=condition=Ready", "--timeout=120s", "puppets.puppet.example.com/parent"]).ok();
    assert_contains(&parent.get(), json!({"status": {"backups": 7, "observedGeneration": 1}}));
    parent.wait_event(event);
    let described = t.kubectl(&["describe", "puppets.puppet.example.com/parent"]).ok();
    assert!(described.contains("took backup 7"), "{described}");
}
