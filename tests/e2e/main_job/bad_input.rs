//! Each mistake shows where the user looks, with its cause, and affects nothing else.

use pintle_harness::{Object, Test, condition, json, plugin, run, tool};

use super::{LEAP_DAY, crontab};

#[track_caller]
fn assert_still_served(t: &Test, tab: &Object) {
    let suspend = tab.get()["spec"]["suspend"] != true;
    tab.patch(json!({"spec": {"suspend": suspend}}));
    t.object("CronJob", &tab.name).wait_for(json!({"spec": {"suspend": suspend}}));
}

/// `pintle push` would refuse these bytes, and a general tool does not.
fn push_with_oras(t: &Test, name: &str, bytes: &[u8]) -> String {
    let reference = format!("{}/{}/{name}:1", t.cluster.registry.address(), t.ns);
    t.write("layer.wasm", bytes);
    let mut oras = std::process::Command::new(tool("oras"));
    run(oras.current_dir(t.dir()).args(["push", "--plain-http", &reference, "layer.wasm:application/wasm"])).ok();
    reference
}

#[test]
fn an_image_that_is_no_plugin_is_named_for_what_it_is() {
    let t = Test::new();
    let _host = t.host();
    let crontabs = plugin("crontab");
    t.install(&crontabs);
    let tab = t.apply(crontab("leap", LEAP_DAY));

    let other_world = wat::parse_str(r#"(component (instance $run) (export "wasi:cli/run@0.2.0" (instance $run)))"#);
    let cases = [
        ("text", b"#!/bin/sh\n".to_vec(), "NotAPlugin", "not a WebAssembly component"),
        ("module", wat::parse_str("(module)").unwrap(), "NotAPlugin", "core WebAssembly module"),
        ("truncated", crontabs.bytes()[..5000].to_vec(), "CompileFailed", "does not compile"),
        ("command", other_world.unwrap(), "WrongWorld", "wasi:cli/run"),
    ];
    for (name, bytes, ..) in &cases {
        t.register(name, json!({"image": push_with_oras(&t, name, bytes)}));
    }
    t.register("missing", json!({"image": format!("{}/no/such:1", t.cluster.registry.address())}));

    let expected = cases.iter().map(|&(name, _, reason, cause)| (name, reason, cause));
    for (name, reason, cause) in expected.chain([("missing", "ImageNotFound", "no/such:1")]) {
        let status = t.plugin_status(name);
        let message = status.wait_reason("Loaded", reason);
        assert!(message.contains(cause), "{name}: {message}");
        assert_eq!(condition(&status.get(), "Ready")["status"], "False");
    }
    assert_still_served(&t, &tab);
    assert_eq!(condition(&t.plugin_status("crontab").get(), "Ready")["status"], "True");
}

#[test]
fn a_misspelt_key_or_value_gets_the_right_spelling_and_the_plugin_runs_on() {
    let t = Test::new();
    let _host = t.host();
    let image = t.install(&plugin("crontab"));
    let tab = t.apply(crontab("leap", LEAP_DAY));

    for (key, value, advice) in
        [("pullSecrte", "login", "pullSecret"), ("paused", "ture", "\"true\""), ("timeout", "30", "30s")]
    {
        t.register("crontab", json!({"image": image.reference, key: value}));
        let ready = t.plugin_status("crontab").wait_message("Ready", advice);
        assert!(ready["status"] == "False" && ready["message"].as_str().unwrap().contains(key), "{ready}");
        assert_still_served(&t, &tab);
    }

    t.register("crontab", json!({"image": image.reference}));
    t.wait_running("crontab", &image);
}

#[test]
fn an_invalid_schedule_stalls_only_its_own_parent_and_keeps_its_child() {
    let t = Test::new();
    let host = t.host();
    t.install(&plugin("crontab"));
    let (good, bad) = (t.apply(crontab("good", LEAP_DAY)), t.apply(crontab("bad", LEAP_DAY)));
    bad.reconciled();

    bad.patch(json!({"spec": {"cronSpec": "61 * * * *"}}));
    let stalled = bad.wait_message("Stalled", "spec.cronSpec");
    assert!(stalled["message"].as_str().unwrap().contains("61"), "{stalled}");
    bad.wait_event(json!({"type": "Warning", "reason": stalled["reason"]}));
    assert_eq!(t.object("CronJob", "bad").get()["spec"]["schedule"], LEAP_DAY);
    assert_still_served(&t, &good);
    host.assert_quiet(&[&good, &bad]);

    bad.patch(json!({"spec": {"cronSpec": "1 * * * *"}}));
    assert!(condition(&bad.wait_condition("Ready", "True"), "Stalled").is_null());
}
