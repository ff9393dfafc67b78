//! What earlier releases built and stored, from tests/compatibility.

mod second;

use std::fs;

use pintle_harness::{Component, Test, Value, config_map, eventually, json, pintle, root};
use pintle_sdk::{Context, Desired, Manifest, Operator, Progress, k8s::core::v1::ConfigMap, testing::Recording};

use crate::webhooks::serving_webhooks;

const API: &str = "compatibility.example.com";

#[test]
fn the_first_releases_plugin_resumes_from_its_plugin_status_and_uses_all_of_the_contract() {
    let t = Test::new();
    let folder = root().join("tests/compatibility");
    let component = Component::from_file("compatibility", folder.join("0.1.0.wasm"));
    fs::write(t.plugin_dir().join("0.1.0.wasm"), component.bytes()).unwrap();
    let stored: Value = serde_json::from_slice(&fs::read(folder.join("0.1.0.pluginstatus.json")).unwrap()).unwrap();

    // With the registration broken, only the stored status can say what to run. A first host installs its CRD.
    let host = serving_webhooks(&t).start();
    host.wait_log("watching registrations");
    host.stop();
    let metadata = json!({"name": "compatibility", "namespace": t.host_ns});
    let status = t.apply_as(
        "pintle",
        json!({"apiVersion": "pintle.dev/v1", "kind": "PluginStatus", "metadata": metadata, "status": stored}),
    );
    t.register("compatibility", json!({"image": "file://missing.wasm"}));
    host.restart();
    status.wait_message("Ready", "file://0.1.0.wasm keeps running");
    let remembered = json!({"rejectedDigests": stored["rejectedDigests"], "running": {"droppedKinds": stored["running"]["droppedKinds"]}});
    status.wait_for(json!({"status": remembered}));

    t.apply(config_map("read", json!({"key": "value"})));
    let spec = json!({
        "children": [config_map("child", json!({"read": "${/get/0/object/data/key}", "tier": "${/config/tier}"}))],
        "get": ["ConfigMap/read"],
        "status": {"health": "${/health/ConfigMap~1child|unseen}"},
        "events": [{"type": "Normal", "reason": "Greeted", "message": "hello"}],
        "admit": {"defaults": {"size": 3}},
        "convert": {"field": {"v1": "size", "v2": "replicas"}},
        "finalize": {"until": {"/parent/metadata/annotations/done": "yes"}, "status": {"health": "finalizing"}},
    });
    let parent =
        json!({"apiVersion": format!("{API}/v1"), "kind": "Puppet", "metadata": {"name": "parent"}, "spec": spec});
    eventually("admission is in force", || {
        let tried = t.kubectl_with_input(
            &["apply", "--dry-run=server", "-o", "jsonpath={.spec.size}", "-f", "-"],
            &parent.to_string(),
        );
        if tried.stdout == "3" { Ok(()) } else { Err(tried.stdout + &tried.stderr) }
    });
    let parent = t.apply(parent);
    t.object("ConfigMap", "child").wait_for(json!({"data": {"read": "value", "tier": "gold"}}));
    parent.wait_for(json!({"status": {"health": "ready"}}));
    parent.wait_event(json!({"reason": "Greeted"}));
    assert_eq!(t.object(&format!("{API}/v2/Puppet"), "parent").get()["spec"]["replicas"], 3);

    parent.delete();
    parent.wait_for(json!({"status": {"health": "finalizing"}}));
    parent.annotate("done", "yes");
    parent.wait_gone();
}

/// Tells what it was shown.
struct Witness;

impl Operator for Witness {
    type Parent = Value;

    fn manifest() -> Manifest<Value> {
        Manifest::existing::<ConfigMap>().finalize(|_, _| Ok(Progress::Done))
    }

    fn reconcile(_: &Value, cx: &Context) -> pintle_sdk::Result<Desired> {
        let read = cx.get::<ConfigMap>("read")?.and_then(|found| found.data);
        let child = cx.child::<ConfigMap>("child").map(|child| child.is_ready());
        Ok(Desired::new().status(&json!({"read": read, "config": cx.config::<Value>()?, "child": child})))
    }
}

#[test]
fn the_first_releases_recording_replays_with_the_command_and_with_the_test_kit() {
    let [recording, component] =
        ["recording.json", "wasm"].map(|suffix| format!("{}/tests/compatibility/0.1.0.{suffix}", root().display()));
    let replayed = pintle(&["replay", &recording, &component]).ok();
    assert_eq!(replayed.matches(": the same reply").count(), 4, "{replayed}");

    let replies = Recording::load(&recording).replay::<Witness>();
    let seen = json!({"read": {"key": "value"}, "config": {"tier": "gold"}, "child": true});
    assert_eq!((&replies[1]["desired"]["status"], &replies[2]), (&seen, &json!("done")));
}
