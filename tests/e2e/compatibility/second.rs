//! What release 0.2.0 built and stored.

use std::fs;

use pintle_harness::{Test, Value, helm_engine, json, pintle, root, run};

use crate::authoring::workshop::Workshop;

fn released(suffix: &str) -> String {
    format!("{}/tests/compatibility/0.2.0.{suffix}", root().display())
}

#[test]
fn its_plugin_passes_its_scenarios_and_its_recording_replays() {
    pintle(&["test", "--plugin", &released("wasm"), "--scenarios", &released("scenarios")]).ok();
    let replayed = pintle(&["replay", &released("recording.json"), &released("wasm")]).ok();
    assert_eq!(replayed.matches(": the same reply").count(), 2, "{replayed}");
}

#[test]
fn its_plugin_resumes_from_its_plugin_status_with_all_of_its_kinds() {
    let t = Test::private();
    fs::copy(released("wasm"), t.plugin_dir().join("0.2.0.wasm")).unwrap();
    let stored: Value = serde_json::from_slice(&fs::read(released("pluginstatus.json")).unwrap()).unwrap();
    let host = t.host();
    host.wait_log("watching registrations");
    host.stop();
    let metadata = json!({"name": "conformance", "namespace": t.host_ns});
    let status = json!({"apiVersion": "pintle.dev/v1", "kind": "PluginStatus", "metadata": metadata, "status": stored});
    let status = t.apply_as("pintle", status);
    t.register("conformance", json!({"image": "file://missing.wasm"}));
    host.restart();
    status.wait_message("Ready", "file://0.2.0.wasm keeps running");

    let spec = json!({"case": "context"});
    let check =
        json!({"apiVersion": "conformance.pintle.dev/v1", "kind": "Check", "metadata": {"name": "a"}, "spec": spec});
    t.apply(check).wait_for(json!({"status": {"seen": {"limit": "7", "attachment": "hello"}}}));
    status.wait_for(json!({"status": {"kinds": [{"kind": "Check", "parents": 1}, {"kind": "Service"}, {"kind": "ServiceAccount"}]}}));
}

/// Lays what `pintle new` wrote then over a new project, which has today's SDK.
fn project(shop: &Workshop, language: &str) -> String {
    let (name, released) = (format!("kept-{language}"), released(&format!("{language}-project")));
    shop.scaffold(&name, &["--lang", language]);
    run(shop.command("cp").args(["-R", &format!("{released}/."), &name])).ok();
    name
}

#[test]
fn its_projects_in_rust_and_go_build_and_pass_their_scenarios() {
    let shop = Workshop::with_tools(&["go"]);
    for language in ["rust", "go"] {
        let report = shop.pintle(&["test", &project(&shop, language)]).ok();
        assert!(report.contains("1 passed"), "{report}");
    }
}

#[test]
fn its_project_in_python_passes_its_test() {
    let shop = Workshop::new();
    let folder = shop.file(&project(&shop, "python"));
    let report = run(shop.command("python3").args(["-m", "unittest"]).current_dir(folder)).exits(0).stderr;
    assert!(report.contains("Ran 1 test"), "{report}");
}

#[test]
fn a_release_of_its_chart_keeps_its_revision_password_and_certificate_under_todays_engine() {
    let shop = Workshop::new();
    let (name, stored) = (project(&shop, "helm"), released("helm-release.json"));
    let mut build = shop.command("pintle");
    let plugin = run(build.args(["build", &name]).env("PINTLE_HELM_ENGINE", helm_engine().path())).ok();
    let sample = format!("{name}/sample.yaml");
    let flags = ["--observed", &stored, "--show-secrets", "--now", "2027-06-01T00:00:00Z", "-o", "json"];
    let rendered = shop.pintle(&[&["render", plugin.trim(), "-f", &sample][..], &flags].concat()).json();
    let data =
        |list: &Value| list["items"].as_array().unwrap().iter().map(|item| item["data"].clone()).collect::<Vec<_>>();
    assert_eq!(data(&rendered), data(&serde_json::from_slice(&fs::read(stored).unwrap()).unwrap()));
}
