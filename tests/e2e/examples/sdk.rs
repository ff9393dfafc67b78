use pintle_harness::{Test, Value, fixture, json, plugin};

fn one_off(spec: Value) -> Value {
    json!({"apiVersion": "test.example.com/v1", "kind": "OneOff", "metadata": {"name": "once"}, "spec": spec})
}

#[test]
fn a_job_that_ran_once_is_not_run_again_after_its_ttl() {
    let t = Test::new();
    let host = t.host();
    t.install(&fixture("one-off"));
    let (parent, job) = (t.apply(one_off(json!({}))), t.object("Job", "once"));
    parent.wait_for(json!({"status": {"run": {"state": "Running"}}}));

    // It finishes while the host is down, when a TTL on the Job itself would take the outcome with it.
    host.stop();
    let finished = job.complete_job();
    assert_eq!(finished["spec"]["ttlSecondsAfterFinished"], Value::Null);
    host.restart();
    job.wait_gone();

    parent.patch_status(json!({"run": null}));
    host.restart();
    parent.wait_for(json!({"status": {"run": {"state": "Succeeded"}}}));
    host.assert_quiet(&[&parent]);
    assert!(!job.exists());
}

#[test]
fn a_panic_shows_its_message_and_source_line_on_the_parent() {
    let t = Test::new();
    let _host = t.host();
    t.install(&fixture("one-off"));
    let message = t.apply(one_off(json!({"panic": true}))).wait_reason("Reconciled", "PluginTrapped");
    let source = include_str!("../../fixtures/one-off/src/lib.rs");
    let line = source.lines().position(|line| line.contains("asked for it")).unwrap() + 1;
    assert!(message.contains(&format!("src/lib.rs:{line}:")) && message.contains("once asked for it"), "{message}");
}

#[test]
fn every_shape_of_type_makes_a_schema_that_keeps_good_values_and_refuses_bad_ones() {
    let t = Test::new();
    let _host = t.host();
    t.install(&fixture("one-off"));
    let shapes = json!({
        "big": 9_007_199_254_740_993_i64,
        "any": {"a": [1, {"b": "c"}]},
        "set": [1, 2],
        "pair": [3, 4],
        "amounts": {"cpu": "250m"},
        "numbered": {"7": "2030-01-01T00:00:00Z"},
        "source": {"git": {"url": "u"}},
        "port": "http",
        "tree": {"branches": [{"branches": [{"branches": []}]}]},
    });
    let parent = t.apply(one_off(json!({"shapes": shapes})));
    assert_eq!(parent.reconciled()["status"]["shapes"], shapes);

    for (bad, complaint) in [
        (json!({"big": 1}), "cannot shrink"),
        (json!({"set": [256]}), "spec.shapes.set[0]"),
        (json!({"pair": [1]}), "spec.shapes.pair"),
        (json!({"amounts": {"cpu": "10GB"}}), "spec.shapes.amounts.cpu"),
        (json!({"source": {"inline": "as well"}}), "spec.shapes.source"),
        (json!({"port": true}), "spec.shapes.port"),
    ] {
        let answer = parent.try_patch(json!({"spec": {"shapes": bad}}));
        assert!(answer.status == 422 && answer.body.to_string().contains(complaint), "{bad}: {}", answer.body);
    }

    // The schema cannot see into a recursive type, so this one gets as far as the plugin.
    parent.patch(json!({"spec": {"shapes": {"tree": {"branches": [{"branches": [{"branches": 1}]}]}}}}));
    let message = parent.wait_reason("Reconciled", "InvalidSpec");
    assert!(message.contains("spec.shapes.tree.branches[0].branches[0].branches: invalid type"), "{message}");
}

#[test]
fn only_a_plugin_that_sends_requests_imports_wasi_http() {
    let imports_http = |name| String::from_utf8_lossy(plugin(name).bytes()).contains("wasi:http");
    assert_eq!(["dns-record", "crontab", "myapp"].map(imports_http), [true, false, false]);
}
