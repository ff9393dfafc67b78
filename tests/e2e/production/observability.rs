//! Probes, metrics, traces, and the alerts and dashboard made of them.

use std::{collections::BTreeSet, fs};

use pintle_harness::{Fault, Host, Puppet, Test, Value, config_map, json, root, run_with_input, wait_until};
use regex::Regex;

use super::support::{Answer, Server, outside, outside_command, scratch};

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// The value of the one series that is written exactly so.
fn sample(host: &Host, series: &str) -> Option<f64> {
    host.metrics().lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

fn metric_names(text: &str) -> BTreeSet<String> {
    Regex::new(r"\bpintle_[a-z_]+").unwrap().find_iter(text).map(|name| name.as_str().to_owned()).collect()
}

#[test]
fn the_host_is_ready_only_once_synced_and_whatever_one_plugin_does() {
    let t = Test::new();
    t.register("broken", json!({"image": "file://absent.wasm"}));
    let builder = t.host_with().switch("--leader-elect");
    let outage = builder.proxy().inject(Fault::Status(503), |request| request.resource == "configmaps");
    let leader = builder.start();
    outage.wait_hits(2);
    assert_eq!((leader.admin("/healthz").status, leader.admin("/readyz").status), (200, 503));

    drop(outage);
    t.plugin_status("broken").wait_reason("Ready", "ImageNotFound");
    wait_until("the leader is ready", || leader.admin("/readyz").status == 200);
    // A rolling update waits for the new Pod, which cannot lead yet.
    let standby = t.host_with().switch("--leader-elect").start();
    wait_until("the standby is ready", || standby.admin("/readyz").status == 200);
    assert_eq!([&leader, &standby].map(|host| sample(host, "pintle_leader")), [Some(1.0), Some(0.0)]);
}

#[test]
fn metrics_count_what_happened_pass_promtool_and_are_all_documented() {
    let t = Test::new();
    let host = t.host();
    let puppet = Puppet::new();
    let image = t.install(&puppet.build());
    let spec = json!({"children": [config_map("child", json!({}))], "gauges": {"level": 1.5}});
    t.apply(puppet.parent("good", spec)).reconciled();
    t.apply(puppet.parent("bad", json!({"trap": "boom"}))).wait_reason("Reconciled", "PluginTrapped");
    let level = format!("pintle_plugin_level{{plugin=\"puppet\",namespace=\"{}\",name=\"good\"}}", t.ns);
    let loaded = format!(
        "pintle_registration_info{{registration=\"puppet\",plugin=\"puppet\",version=\"1.0.0\",digest=\"{}\"}}",
        image.digest
    );
    for (series, value) in [
        (r#"pintle_cached_parents{plugin="puppet"}"#, 2.0),
        (r#"pintle_cached_children{plugin="puppet"}"#, 1.0),
        (r#"pintle_failing_parents{plugin="puppet"}"#, 1.0),
        (r#"pintle_registration_ready{registration="puppet"}"#, 1.0),
        (&level, 1.5),
        (&loaded, 1.0),
    ] {
        wait_until(&format!("{series} is {value}"), || sample(&host, series) == Some(value));
    }
    for series in [
        r#"pintle_reconciles_total{plugin="puppet",outcome="succeeded"}"#,
        r#"pintle_reconciles_total{plugin="puppet",outcome="failed"}"#,
        r#"pintle_writes_total{plugin="puppet",verb="apply"}"#,
        r#"pintle_traps_total{plugin="puppet"}"#,
        r#"pintle_call_seconds_count{plugin="puppet"}"#,
        r#"pintle_apply_seconds_count{plugin="puppet"}"#,
        r#"pintle_queue_wait_seconds_count{plugin="puppet"}"#,
        "pintle_artifact_cache_bytes",
    ] {
        wait_until(&format!("{series} has risen"), || sample(&host, series) > Some(0.0));
    }

    let text = host.metrics();
    run_with_input(outside_command(&scratch(), "promtool").args(["check", "metrics"]), &text).ok();
    let used = metric_names(&(read("deploy/monitoring/alerts.yaml") + &read("deploy/monitoring/dashboard.json")));
    assert_eq!(used.difference(&metric_names(&text)).collect::<Vec<_>>(), Vec::<&String>::new());
    let documented = metric_names(&read("docs/observability.md"));
    for family in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(documented.contains(family) || family.starts_with("pintle_plugin_"), "{family} is not documented");
    }

    t.registration("puppet").delete();
    wait_until("the plugin's series are gone", || !host.metrics().contains("puppet"));
}

#[test]
fn alerts_fire_on_lasting_faults_only_and_every_dashboard_query_parses() {
    let folder = scratch();
    outside(&folder, "promtool", &["test", "rules", root().join("tests/e2e/production/alerts.yaml").to_str().unwrap()])
        .ok();

    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let as_rule = |panel: &Value| {
        let query = panel["targets"][0]["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
        json!({"record": format!("panel_{}", panel["id"]), "expr": query})
    };
    let rules: Vec<_> = dashboard["panels"].as_array().unwrap().iter().map(as_rule).collect();
    folder.write("panels.yaml", json!({"groups": [{"name": "panels", "rules": rules}]}).to_string()).unwrap();
    outside(&folder, "promtool", &["check", "rules", "panels.yaml"]).ok();
}

#[test]
fn each_pass_is_exported_as_a_span_even_at_shutdown() {
    let (t, collector) = (Test::new(), Server::start(None, |_| Answer::ok("")));
    let host = t.host_with().flag("--otlp-endpoint", format!("http://{}", collector.address)).start();
    let parent = Puppet::new().start(&t, json!({"children": [config_map("child", json!({}))]}));
    parent.reconciled();
    host.force_pass(&[&parent]);
    assert!(host.stop().success());

    let exports = collector.requests();
    assert!(exports.iter().all(|it| it.path == "/v1/traces" && it.headers["content-type"] == "application/x-protobuf"));
    let bodies: String = exports.iter().map(|export| String::from_utf8_lossy(&export.body)).collect();
    // A span's name is its field 5, which has the tag 0x2a, and is four bytes long.
    assert_eq!(bodies.matches("\x2a\x04pass").count(), host.passes(&parent));
    assert!(bodies.contains("service.name") && bodies.contains(&parent.to_string()));
}
