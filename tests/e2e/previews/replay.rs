//! Recording calls, and running them again with the command and with the test kit.

use std::{fs, os::unix::fs::PermissionsExt};

use pintle_harness::{
    Component, Run, Test, Value, config_map, json, pintle, pintle_command, run_with_input, wait_until,
};
use pintle_sdk::{
    Child, Context, Desired, Manifest, Operator,
    k8s::core::v1::{ConfigMap, Secret},
    testing::Recording,
};

use super::{PASSWORD, assert_holds, assert_no_password, puppet, secret};

const RECORD: &str = "pintle.dev/record";

fn save(t: &Test, parent: &str, path: &str) -> Run {
    t.pintle(&["explain", "puppet", parent, "--host-namespace", &t.host_ns, "--save-recording", path])
}

fn recordings(t: &Test) -> usize {
    t.kubectl(&["get", "secrets", "-n", &t.host_ns, "-l", "pintle.dev/recording", "-o", "name"]).ok().lines().count()
}

/// What the puppet is told to do in the test below, written with the SDK.
struct Twin;

impl Operator for Twin {
    type Parent = Value;

    fn manifest() -> Manifest<Value> {
        Manifest::existing::<ConfigMap>().child::<Secret>()
    }

    fn reconcile(_: &Value, cx: &Context) -> pintle_sdk::Result<Desired> {
        let read = cx.get::<ConfigMap>("settings")?.and_then(|found| found.data).unwrap_or_default();
        let password = String::from_utf8(cx.secret("password").unwrap_or_default()).unwrap();
        let (random, now) = (hex::encode(cx.random_bytes(12)), cx.now().0.as_millisecond());
        let all = format!("1 {} {password} {random} {now} {}", read["a"], cx.config::<Value>()?["tier"]);
        let mut object = secret("all", &all);
        object["metadata"]["labels"] =
            json!({"seen": if cx.child::<Secret>("all").is_some() { "all" } else { "none" }});
        Ok(Desired::new().child(Child::new(&object).update(pintle_sdk::Update::CreateOnly)))
    }
}

#[test]
fn a_recorded_call_gives_the_same_reply_with_no_cluster_and_another_build_shows_its_difference() {
    let t = Test::new();
    let host = t.host();
    let mut login = secret("login", PASSWORD);
    login["metadata"]["namespace"] = json!(t.host_ns);
    t.apply(login);
    t.apply(config_map("settings", json!({"a": "b"})));
    t.install_with(&puppet("1").build(), json!({"configSecret": "login", "config": "tier: 3"}));
    let mut all =
        secret("all", "${/version} ${/get/0/object/data/a} ${/secrets/password} ${/random} ${/now} ${/config/tier}");
    all["metadata"]["labels"] = json!({"seen": "${/children/Secret/all/metadata/name|none}"});
    let spec = json!({"get": ["ConfigMap/settings"], "secrets": ["password"], "children": [{"object": all, "update": "create-only"}]});
    let mut parent = puppet("1").parent("parent", spec);
    parent["metadata"]["annotations"] = json!({RECORD: "true"});
    t.apply(parent).reconciled();
    host.settle();
    let path = t.dir().join("calls.json").display().to_string();
    save(&t, "parent", &path).ok();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    host.stop();

    let same = pintle(&["replay", &path]).ok();
    assert!(same.lines().count() >= 2 && same.lines().all(|line| line.ends_with(": the same reply")), "{same}");
    let whole = pintle(&["replay", &path, "--call", "1"]).ok();
    let other = pintle(&["replay", &path, puppet("2").build().path()]).exits(1).stdout;
    assert_holds(&other, &["another reply", "object.data.password\n    - \"*** (before)\"\n    + \"*** (after)\""]);
    assert_holds(&whole, &["password: \"***\"", "- create-only"]);
    assert_no_password(&(whole + &other));

    Recording::load(&path).assert_same::<Twin>();
    let mut tampered: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    tampered["calls"][0]["seed"] = json!("00".repeat(32));
    let tampered = t.write("tampered.json", tampered.to_string());
    assert_holds(&pintle(&["replay", &tampered]).exits(1).stdout, &["another reply"]);
    assert!(std::panic::catch_unwind(|| Recording::load(&tampered).assert_same::<Twin>()).is_err());
}

fn reader_of_metadata() -> Component {
    let read = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "namespaced": true, "metadataOnly": true});
    puppet("1").manifest(json!({"reads": [read]})).build()
}

/// Records a call that puts `seen` of a ConfigMap into the status, and returns how the reply of `other` differs.
fn replay_a_read(recorded: &Component, seen: &str, other: &Component) -> String {
    let t = Test::new();
    let _host = t.host();
    t.apply(config_map("settings", json!({"a": "b"})));
    t.install(recorded);
    let mut parent = puppet("1").parent("parent", json!({"get": ["ConfigMap/settings"], "status": {"seen": seen}}));
    parent["metadata"]["annotations"] = json!({RECORD: "true"});
    t.apply(parent).reconciled();
    wait_until("the call is recorded", || recordings(&t) == 1);
    let path = t.dir().join("calls.json").display().to_string();
    save(&t, "parent", &path).ok();
    pintle(&["replay", &path, other.path()]).exits(1).stdout
}

#[test]
fn a_build_that_reads_only_metadata_is_replayed_on_no_more_than_that() {
    let difference = replay_a_read(&puppet("1").build(), "${/get/0/object/data/a|no-data}", &reader_of_metadata());
    assert_holds(&difference, &["another reply", "no-data"]);
}

#[test]
fn recorded_metadata_does_not_pass_for_a_whole_object() {
    let difference = replay_a_read(&reader_of_metadata(), "${/get/0/object/kind}", &puppet("1").build());
    assert_holds(&difference, &["it now fails with ReadFailed", "there is no answer"]);
}

#[test]
fn recording_is_opt_in_bounded_and_ends_with_the_annotation_or_the_parent() {
    let t = Test::new();
    let host = t.host();
    t.install(&puppet("1").build());
    let [first, second] = ["first", "second"].map(|name| t.apply(puppet("1").parent(name, json!({}))));
    first.reconciled();
    assert_holds(&save(&t, "first", "-").err(), &["annotate it with pintle.dev/record=true"]);
    assert_eq!(recordings(&t), 0);

    first.annotate(RECORD, "true");
    second.annotate(RECORD, "true");
    (0..11).for_each(|_| host.force_pass(&[&first, &second]));
    assert_eq!(save(&t, "first", "-").json()["calls"].as_array().unwrap().len(), 10);

    second.delete();
    wait_until("the recording goes with its parent", || recordings(&t) == 1);
    host.stop();
    first.annotate(RECORD, Value::Null);
    host.restart();
    wait_until("a later host deletes what is no longer wanted", || recordings(&t) == 0);
}

#[test]
fn past_a_limit_a_parent_is_reconciled_and_not_recorded() {
    let t = Test::new();
    let host = t.host();
    t.install(&puppet("1").build());
    let recorded = |name: &str, spec| {
        let mut parent = puppet("1").parent(name, spec);
        parent["metadata"]["annotations"] = json!({RECORD: "true"});
        t.apply(parent)
    };
    let large = recorded("large", json!({"children": [config_map("large", json!({"text": "x".repeat(600_000)}))]}));
    large.reconciled();
    host.wait_log("the limit is 1048576");
    assert_holds(&save(&t, "large", "-").err(), &["its log says why"]);
    large.delete();
    large.wait_gone();
    host.settle();

    let parents: Vec<_> = (0..21).map(|index| recorded(&format!("parent-{index}"), json!({}))).collect();
    parents.iter().for_each(|parent| drop(parent.reconciled()));
    host.wait_log("20 parents of this plugin are being recorded already");
    assert_eq!(recordings(&t), 20);
}

#[test]
fn a_corrupt_recording_gets_a_clear_error() {
    for (file, expected) in [
        (
            r#"{"format": "pintle-recording", "version": 1, "calls": [{"ima"#,
            "the recording is damaged: <stdin>:1: invalid JSON",
        ),
        (
            r#"{"format": "pintle-recording", "version": 1, "calls": [{"seed": "hunter2"}]}"#,
            "calls[0].seed: unexpected value",
        ),
        (r#"{"format": "pintle-recording", "version": 1, "calls": [{}]}"#, "calls[0]: missing field"),
        (r#"{"format": "pintle-recording", "version": 1, "calls": []}"#, "holds no call"),
        (r#"{"format": "pintle-recording", "version": 3}"#, "of version 3, and this pintle reads versions 1 to 2"),
        ("kind: CronTab", "is not a recording"),
    ] {
        assert_holds(&run_with_input(pintle_command().args(["replay", "-"]), file).exits(2).stderr, &[expected]);
    }
}

#[test]
fn a_replay_gives_the_cause_first_and_shows_like_differences_once() {
    let t = Test::new();
    let host = t.host();
    t.install(&puppet("1").build());
    let children = ["a", "b", "c"].map(|name| config_map(name, json!({"build": "v${/version}"})));
    let mut parent = puppet("1").parent("parent", json!({"children": children}));
    parent["metadata"]["annotations"] = json!({RECORD: "true"});
    let parent = t.apply(parent);
    parent.reconciled();
    host.force_pass(&[&parent]);
    host.settle();
    let path = t.dir().join("calls.json").display().to_string();
    save(&t, "parent", &path).ok();

    let other = pintle(&["replay", &path, puppet("2").build().path()]).exits(1).stdout;
    assert_holds(&other, &[" more: call 2", "    - v1\n    + v2\n    and the same in 2 more: ConfigMap "]);
    assert_eq!(other.matches("+ v2").count(), 1, "{other}");

    let broken = puppet("2").overriding(json!({"trap": "oh no"})).build();
    let text = pintle(&["replay", &path, broken.path()]).exits(1).stdout;
    let lines: Vec<_> = text.lines().collect();
    assert!(
        lines.len() == 3 && lines[1].starts_with("  it now fails with PluginTrapped") && lines[1].contains("oh no"),
        "{text}"
    );
}
