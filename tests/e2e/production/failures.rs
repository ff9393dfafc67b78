//! Failures that no parent's status can show still reach the PluginStatus and the metrics.

use pintle_harness::{Fault, Host, Puppet, Test, config_map, json, kind, wait_until};

use super::identity::{apply_manifest, installed_host};

#[track_caller]
fn wait_failing(t: &Test, host: &Host, count: usize) {
    t.plugin_status("puppet").wait_for(json!({"status": {"objects": {"failing": count}}}));
    let series = format!("pintle_failing_parents{{plugin=\"puppet\"}} {count}\n");
    wait_until("the gauge agrees", || host.metrics().contains(&series));
}

#[test]
fn a_failing_decorator_is_counted_and_named_and_a_restart_writes_no_plugin_status() {
    let t = Test::new();
    let host = t.host();
    let decorator = Puppet::new().decorating(kind("v1", "ServiceAccount", "serviceaccounts", true));
    t.install(&decorator.manifest(json!({"selection": {"labels": "chosen"}})).build());
    let spec = json!({"invalid": {"reason": "Broken", "message": "as ever"}, "get": ["ConfigMap/settings"]});
    let annotations = json!({"puppet.example.com/spec": spec.to_string()});
    let metadata = json!({"name": "a", "labels": {"chosen": "yes"}, "annotations": annotations});
    let parent = t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    wait_failing(&t, &host, 1);
    let status = t.plugin_status("puppet");
    status.wait_message("Ready", &format!("ServiceAccount {}/a, with Broken: as ever", t.ns));
    host.settle();
    host.stop();

    // The first pass is held up, so that the host counts its parents before it knows that one fails.
    let before = status.get();
    let slow = host.proxy().inject(Fault::Stall, |request| request.name == "settings");
    host.restart();
    slow.wait_hits(1);
    wait_until("the parents are counted", || host.metrics().contains("pintle_cached_parents{plugin=\"puppet\"} 1\n"));
    host.settle();
    drop(slow);
    wait_failing(&t, &host, 1);
    host.settle();
    assert_eq!(status.get(), before);

    parent.annotate("puppet.example.com/spec", "{}");
    wait_failing(&t, &host, 0);
    status.wait_for(json!({"status": {"warnings": null}}));
}

#[test]
fn a_status_that_cannot_be_written_is_counted_and_named() {
    let t = Test::new();
    let host = t.host();
    let parent = Puppet::new().start(&t, json!({}));
    parent.reconciled();
    let refusal = host.proxy().inject(Fault::Status(500), |request| request.subresource == "status");
    parent.patch(json!({"spec": {"status": {"phase": "Up"}}}));
    t.plugin_status("puppet").wait_message("Ready", "the parent's status cannot be written");
    t.plugin_status("puppet").wait_for(json!({"status": {"objects": {"failing": 1, "ready": 0}}}));

    drop(refusal);
    parent.touch();
    wait_failing(&t, &host, 0);
}

#[test]
fn a_plugin_whose_rights_are_revoked_while_it_runs_is_counted_and_named() {
    let t = Test::new();
    let host = installed_host(&t);
    let puppet = Puppet::new().own_group(&t);
    let image = t.push(&puppet.build(), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns]);
    t.wait_running("puppet", &image);
    let parent = t.apply(puppet.parent("parent", json!({})));
    parent.reconciled();

    t.kubectl(&["delete", "rolebindings", "--all"]).ok();
    let account = format!("--as=system:serviceaccount:{}:plugin-puppet", t.host_ns);
    wait_until("the rights are gone", || {
        t.kubectl(&["auth", "can-i", "patch", "secrets", &account]).stdout.starts_with("no")
    });
    parent.patch(json!({"spec": {"children": [config_map("a", json!({}))]}}));
    wait_failing(&t, &host, 1);
    t.plugin_status("puppet").wait_message("Ready", "is forbidden");
}
