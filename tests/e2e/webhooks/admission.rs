use pintle_harness::{Object, Puppet, Test, Value, config_map, eventually, json, plugin, wait_until};

use super::serving_webhooks;

/// In a group and under a name of the test's own, since webhook configurations are cluster-wide.
pub fn admitting(t: &Test, hooks: &[&str]) -> (Puppet, Object) {
    let puppet = Puppet::new().named(&t.ns).own_group(t).hooks(hooks);
    (
        puppet,
        t.object_in(
            "",
            "admissionregistration.k8s.io/v1/MutatingWebhookConfiguration",
            &format!("{}.pintle.dev", t.ns),
        ),
    )
}

/// The refusal of a dry run, once the API server has picked up the configuration.
pub fn refusal(t: &Test, object: &Value) -> String {
    eventually("it is refused", || {
        let run = t.kubectl_with_input(&["apply", "--dry-run=server", "-f", "-"], &object.to_string());
        if run.stderr.contains("webhook") { Ok(run.stderr) } else { Err(run.stdout + &run.stderr) }
    })
}

pub fn denied(puppet: &Puppet) -> Value {
    puppet.parent("denied", json!({"admit": {"deny": {"reason": "No", "message": "spec.size: never"}}}))
}

#[test]
fn kubectl_refuses_a_bad_schedule_and_a_shrunken_volume_by_field() {
    let t = Test::private();
    let _host = serving_webhooks(&t).start();
    t.install(&plugin("crontab"));
    t.install(&plugin("sampledb"));
    let spec = json!({"cronSpec": "61 * * * *", "image": "busybox"});
    let crontab =
        json!({"apiVersion": "stable.example.com/v1", "kind": "CronTab", "metadata": {"name": "bad"}, "spec": spec});
    assert!(refusal(&t, &crontab).contains("spec.cronSpec"));
    t.apply_example("crontab").reconciled();

    let database = |storage: &str| json!({"apiVersion": "example.com/v1", "kind": "SampleDB", "metadata": {"name": "db"}, "spec": {"size": 1, "storage": storage}});
    t.apply(database("2Gi"));
    assert!(refusal(&t, &database("1Gi")).contains("spec.storage"));
    assert_eq!(t.apply(database("3Gi")).get()["spec"]["storage"], "3Gi");
}

#[test]
fn a_hook_defaults_and_warns_and_one_that_traps_or_spins_stores_nothing() {
    let t = Test::new();
    let _host = serving_webhooks(&t).start();
    let (puppet, _) = admitting(&t, &["admit"]);
    t.install_with(&puppet.build(), json!({"timeout": "2s"}));
    assert!(refusal(&t, &denied(&puppet)).contains("spec.size: never"));

    let spec = json!({"big": 9007199254740993u64, "admit": {"defaults": {"size": 3}, "warnings": ["mind the gap"]}});
    let applied = t.kubectl_with_input(&["apply", "-f", "-", "-o", "json"], &puppet.parent("fine", spec).to_string());
    assert!(applied.stderr.contains("Warning: mind the gap"), "{}", applied.stderr);
    let stored = applied.json();
    assert_eq!((&stored["spec"]["size"], &stored["spec"]["big"]), (&json!(3), &json!(9007199254740993u64)));

    for (admit, expected) in [(json!({"trap": "boom"}), "boom"), (json!({"spin": true}), "timeout")] {
        let refused = t
            .kubectl_with_input(&["create", "-f", "-"], &puppet.parent("broken", json!({"admit": admit})).to_string())
            .err();
        assert!(refused.contains(expected), "{refused}");
    }
    assert_eq!(t.list(&format!("{}/Puppet", stored["apiVersion"].as_str().unwrap())).len(), 1);
}

#[test]
fn a_host_that_is_down_blocks_no_deletion_and_no_other_kind() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let (puppet, _) = admitting(&t, &["admit", "finalize"]);
    let parent = puppet.start(&t, json!({"children": [config_map("child", json!({}))]}));
    parent.reconciled();
    refusal(&t, &denied(&puppet));
    host.kill();

    assert_eq!(parent.try_patch(json!({"spec": {"size": 2}})).status, 500);
    t.apply(config_map("unrelated", json!({})));
    t.cluster.wake_garbage_collector();
    parent.delete_with("Foreground");
    t.pintle(&["release", &t.ns, "--all", "-n", &t.host_ns]).ok();
    parent.wait_gone();
}

#[test]
fn a_standby_answers_under_the_shared_authority_which_survives_its_secret() {
    let t = Test::new();
    let leader = serving_webhooks(&t).switch("--leader-elect").start();
    let (puppet, configuration) = admitting(&t, &["admit"]);
    t.install(&puppet.build());
    let secret = t.object_in(&t.host_ns, "Secret", "pintle-webhook");
    let before = secret.get();
    secret.delete();
    secret.wait("is back", |secret| {
        secret["metadata"]["uid"] != before["metadata"]["uid"] && secret["data"] == before["data"]
    });

    let address = format!("127.0.0.1:{}", pintle_harness::free_port().unwrap());
    let standby = t.host_with().flag("--webhook-url", format!("https://{address}")).flag("--webhook-addr", &address);
    let standby = standby.switch("--leader-elect").start();
    standby.wait_log("plugin loaded");
    // As a Service would, send the API server to the other replica, under the bundle that the leader registered.
    let url = format!("https://{address}/admit/{}", t.ns);
    configuration.patch(json!([{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": url}]));
    let trapping = puppet.parent("trap", json!({"admit": {"trap": "boom"}}));
    wait_until("the standby has answered", || {
        refusal(&t, &trapping).contains("boom") && standby.log().contains("hook failed")
    });
    assert!(leader.is_running() && !standby.log().contains("became the leader"));
}

#[test]
fn the_configuration_is_quiet_at_restart_and_goes_with_the_registration() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let (puppet, configuration) = admitting(&t, &["admit"]);
    let parent = puppet.start(&t, json!({}));
    parent.reconciled();
    host.settle();
    host.proxy().clear();
    host.restart();
    host.force_pass(&[&parent]);
    assert!(
        host.proxy().writes().iter().all(|write| write.resource == "pluginstatuses"),
        "{:?}",
        host.proxy().writes()
    );

    t.registration(&t.ns).delete();
    configuration.wait_gone();
    t.plugin_status(&t.ns).wait_gone();
}

#[test]
fn a_host_with_no_address_removes_the_configuration_and_says_so() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let (puppet, configuration) = admitting(&t, &["admit"]);
    t.install(&puppet.build());
    host.stop();

    let _plain = t.host();
    t.plugin_status(&t.ns).wait_message("Ready", "admission is skipped");
    assert!(!configuration.exists());
    wait_until("anything is admitted", || t.try_apply(denied(&puppet)).status < 300);
}
