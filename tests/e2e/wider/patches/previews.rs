//! Patches in `diff`, `explain`, `render`, `replay` and a rollout's shadow.

use pintle_harness::{assert_contains, wait_until};

use super::*;

fn only_in(version: &str, patch: Value) -> Value {
    with(patch, json!({"if": {"/version": version}}))
}

fn patches() -> Value {
    let template = json!({"spec": {"template": {"metadata": {"labels": {"version": "v${/version}"}}}}});
    json!([
        {"object": object("Deployment", "web", template)},
        {"object": object("Secret", "login", json!({"stringData": {"password": "${/secrets/password}${/version}"}}))},
        only_in("1", data("old", json!({"ours": "1"}))),
        only_in("2", data("taken", json!({"theirs": "2"}))),
    ])
}

fn spec_with_secret() -> Value {
    with(spec(patches()), json!({"secrets": ["password"]}))
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
    assert_no_password(text);
}

#[test]
fn every_preview_shows_patches_and_releases_with_no_secret_and_no_write() {
    let t = Test::new();
    let host = t.host();
    let (old, new) = (puppet().version("1").build(), puppet().version("2").build());
    let config = json!({"metadata": {"namespace": t.host_ns}, "stringData": {"password": PASSWORD}});
    t.apply(object("Secret", "config", config));
    let image = t.install_with(&old, json!({"configSecret": "config"}));
    let login = t.apply(object("Secret", "login", json!({})));
    let targets = [t.apply(deployment("web")), login, theirs(&t, "old"), theirs(&t, "taken")];
    let recorded = json!({"metadata": {"annotations": {"pintle.dev/record": "true"}}});
    let parent = t.apply(with(puppet().parent("parent", spec_with_secret()), recorded));
    parent.reconciled();
    host.settle();
    let before = targets.each_ref().map(Object::get);

    let diff = |build: &str, format: &str| t.pintle(&["diff", "puppet", build, "-n", &t.host_ns, "-o", format]);
    assert_shows(&diff(old.path(), "text").ok(), &["would change nothing for 1 parent"]);
    let expected = [
        "/web would be patched, which restarts its Pods\n    spec.template.metadata.labels.version\n    - v1\n    + v2",
        "/login would be patched\n    data.password\n    - \"*** (before)\"\n    + \"*** (after)\"",
        "/old would lose the parent's fields\n    data.ours\n",
        "/taken would fail\n    FieldConflict: the manager test holds .data.theirs",
    ];
    assert_shows(&diff(new.path(), "text").exits(1).stdout, &expected);
    let report: Value = serde_json::from_str(&diff(new.path(), "json").exits(1).stdout).unwrap();
    assert_contains(&report["summary"], json!({"updates": 3, "failures": 1, "restarts": 1, "deletions": 0}));

    let explain = ["explain", "puppet", "parent", "--host-namespace", &t.host_ns];
    assert_shows(&t.pintle(&explain).ok(), &["Patches", "/web: in place", "/login: in place"]);

    let recording = t.dir().join("recording.json").display().to_string();
    wait_until("a call is recorded", || {
        t.pintle(&[&explain[..], &["--save-recording", &recording]].concat()).code == Some(0)
    });
    assert_shows(&t.pintle(&["replay", &recording, old.path(), "--call", "1"]).ok(), &["the same reply", "patches:"]);
    let replayed = t.pintle(&["replay", &recording, new.path()]).exits(1).stdout;
    assert_shows(&replayed, &["another reply", "/web\"].object.spec.template.metadata.labels.version", "*** (after)"]);

    let candidate = t.push(&new, "candidate");
    t.register("puppet", json!({"image": candidate.reference, "configSecret": "config", "rollout": "staged"}));
    let held = t.plugin_status("puppet").wait("objects to the release", |status| {
        status["status"].to_string().contains("would remove its fields from ConfigMap")
    });
    assert_eq!(held["status"]["digest"], image.digest.as_str());
    assert_eq!(targets.each_ref().map(Object::get), before);
}

#[test]
fn render_applies_patches_to_the_objects_that_it_is_given() {
    let t = Test::new();
    let patches = json!([
        {"object": object("Secret", "login", json!({"stringData": {"password": PASSWORD}})), "onRelease": "leave"},
        {"object": object("ServiceAccount", "builder", json!({"imagePullSecrets": [{"name": "ours"}]}))},
    ]);
    let builder = object("ServiceAccount", "builder", json!({"imagePullSecrets": [{"name": "theirs"}]}));
    let input = t.write("input.json", json!([puppet().parent("parent", spec(patches)), builder]).to_string());
    let rendered = t.pintle(&["render", puppet().build().path(), "-f", &input]).exits(0);
    assert_shows(&rendered.stdout, &["#   patches:", "Secret default/login", "leave", "password: \"***\""]);
    assert!(rendered.stdout.lines().all(|line| line.starts_with('#')), "kubectl would apply a patch as an object");
    assert_shows(&rendered.stderr, &["Secret default/login: it does not exist", "holds .imagePullSecrets"]);
}
