//! `pintle render`, with no cluster.

use std::fs;

use pintle_harness::{
    Run, Scratch, Value, assert_contains, config_map, json, pintle, pintle_command, plugin, root, run_with_input,
};
use pintle_model::input;

use super::{PASSWORD, PASSWORD_BASE64, assert_holds, assert_no_password, puppet, secret, with_schema};

fn render_crontab(input: impl AsRef<[u8]>, args: &[&str]) -> Run {
    run_with_input(pintle_command().args(["render", plugin("crontab").path(), "-f", "-"]).args(args), input)
}

fn example() -> String {
    fs::read_to_string(root().join("examples/crontab.yaml")).unwrap()
}

/// Each of `files` is a flag and what its file holds.
fn render_puppet(spec: Value, files: &[(&str, Value)], args: &[&str]) -> Run {
    let (scratch, puppet) = (Scratch::new().unwrap(), puppet("1"));
    let mut command = pintle_command();
    command.args(["render", puppet.build().path(), "-f", "-"]).args(args);
    for (index, (flag, content)) in files.iter().enumerate() {
        let path = scratch.path().join(format!("{index}.yaml"));
        fs::write(&path, input::to_yaml(content)).unwrap();
        command.arg(flag).arg(path);
    }
    run_with_input(&mut command, puppet.parent("parent", spec).to_string())
}

#[test]
fn the_example_gives_its_cronjob_in_both_formats_and_the_same_each_time() {
    let crontab = plugin("crontab");
    let args = ["render", crontab.path(), "-f", "examples/crontab.yaml"];
    let yaml = pintle(&args).ok();
    assert_eq!(pintle(&args).ok(), yaml);

    let list = render_crontab(example(), &["-o", "json"]).json();
    let metadata = json!({"name": "my-new-cron-object", "namespace": "default"});
    let job = json!({"kind": "CronJob", "metadata": metadata, "spec": {"schedule": "* * * * */5"}});
    assert_contains(&list, json!({"apiVersion": "v1", "kind": "List", "items": [job]}));
    assert_eq!(list["items"][0]["metadata"].get("ownerReferences"), None);
    let from_yaml = input::objects(&yaml, "output").unwrap();
    assert_eq!(from_yaml.into_iter().map(|object| object.value).collect::<Value>(), list["items"]);
}

#[test]
fn a_file_from_windows_or_from_kubectl_renders_like_the_clean_one() {
    let clean = render_crontab(example(), &[]).ok();
    let windows = format!("\u{FEFF}---\n{}---\n", example()).replace('\n', "\r\n");
    assert_eq!(render_crontab(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]).ok(), clean);

    let mut stored = input::value(&example(), "example").unwrap().unwrap();
    stored["status"] = json!({"observedGeneration": 4, "fromANewerVersion": true});
    (stored["metadata"]["uid"], stored["metadata"]["resourceVersion"]) = (json!("1-2-3"), json!("77"));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("other", json!({})), stored]});
    assert_eq!(render_crontab(input::to_yaml(&list), &[]).ok(), clean);
}

#[test]
fn a_bad_parent_is_refused_by_file_line_and_field_and_nothing_is_printed() {
    let second =
        |from, to| format!("{}---\n{}", example(), example().replace("my-new-cron-object", "b").replace(from, to));
    for (input, expected) in [
        (second("image:", "imgae:"), "<stdin>:15: spec.imgae: unknown field; did you mean \"image\"?"),
        (second("my-awesome-cron-image", "no"), "<stdin>:15: spec.image: must be a string, but it reads as false"),
        (second("* * * * */5", "61 * * * *"), "<stdin>:14: "),
        (second("name: b", "name: B"), "<stdin>:12: metadata.name: "),
        (second("kind: CronTab", "kind: Crontab"), "<stdin>:10: kind: crontab serves CronTab"),
        (second("/v1", "/v9"), "<stdin>:9: apiVersion: "),
        (second("name: b", "name: my-new-cron-object"), "is given twice"),
        (String::new(), "there is no object in -"),
    ] {
        let run = render_crontab(input, &[]).exits(2);
        assert_holds(&run.stderr, &[expected]);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn children_reads_config_secrets_and_the_time_come_from_files_and_flags() {
    let spec = json!({
        "get": ["ConfigMap/settings", {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "other", "name": "x"}],
        "list": [{"apiVersion": "v1", "kind": "ConfigMap", "fields": "metadata.name!=old"}],
        "secrets": ["password"],
        "status": {
            "observed": "${/observed}", "read": "${/get/0/object/data/a}", "denied": "${/get/1/error/reason}",
            "listed": "${/list/0/names}", "config": "${/config}", "now": "${/now}", "token": "${/secrets/password}",
        },
    });
    let files = [
        ("-f", config_map("settings", json!({"a": "b"}))),
        ("--observed", config_map("old", json!({}))),
        ("--config", json!({"tier": 3})),
        ("--config-secret", secret("login", PASSWORD)),
    ];
    let flags = ["--now", "1970-01-02", "-n", "shop"];
    let list = render_puppet(spec.clone(), &files, &[&flags[..], &["--with-parents", "-o", "json"]].concat()).json();
    let expected = json!({
        "observed": ["ConfigMap/old"], "read": "b", "denied": "ReadDenied", "listed": ["settings"],
        "config": {"tier": 3}, "now": 86_400_000, "token": "[redacted]",
    });
    assert_eq!(list["items"][0]["status"], expected);
    assert_holds(&render_puppet(spec, &files, &flags).ok(), &["#   deletes:\n#   - ConfigMap shop/old\n"]);
}

#[test]
fn a_plugin_that_needs_several_passes_gets_them() {
    let once = json!({"object": config_map("first", json!({"id": "${/random}"})), "update": "create-only"});
    let second = json!({"object": config_map("second", json!({"of": "${/children/ConfigMap/first/data/id}"})), "if": {"/health/ConfigMap~1first": "ready"}});
    let run = render_puppet(json!({"children": [once, second]}), &[], &["-o", "json"]);
    assert_eq!(run.stderr, "");
    let list = run.json();
    assert!(list["items"][1]["data"]["of"].is_string(), "{list}");
    assert_eq!(list["items"][1]["data"]["of"], list["items"][0]["data"]["id"]);

    let restless = json!({"children": [config_map("restless", json!({"id": "${/random}"}))]});
    assert_holds(&render_puppet(restless, &[], &[]).exits(0).stderr, &["still change after 10 passes"]);
}

#[test]
fn secrets_are_masked_unless_asked_for() {
    let spec = json!({"children": [secret("login", PASSWORD), config_map("copy", json!({"url": PASSWORD}))], "logs": [PASSWORD]});
    let masked = render_puppet(spec.clone(), &[], &[]).exits(0);
    assert_no_password(&(masked.stdout.clone() + &masked.stderr));
    assert_holds(&masked.stdout, &["password: \"***\""]);
    assert_holds(&render_puppet(spec, &[], &["--show-secrets"]).ok(), &[PASSWORD_BASE64]);
}

#[test]
fn the_hosts_reply_check_and_limits_apply() {
    let twice = json!({"children": [config_map("a", json!({})), config_map("a", json!({}))]});
    assert_holds(&render_puppet(twice, &[], &[]).err(), &["InvalidReply", "ConfigMap default/a is named twice"]);
    assert_holds(
        &render_puppet(json!({"spin": true}), &[], &["--timeout", "50ms"]).err(),
        &["LimitExceeded", "timeout"],
    );
    let trapped = render_puppet(json!({"trap": "bad\u{1b}[2J"}), &[], &[]).err();
    assert!(trapped.contains("PluginTrapped") && !trapped.contains('\u{1b}'), "{trapped}");
}

#[test]
fn a_parent_in_an_older_version_is_converted_first() {
    let render = |version: &str, spec: Value| {
        let site = json!({"apiVersion": format!("example.com/{version}"), "kind": "Website", "metadata": {"name": "shop"}, "spec": spec});
        run_with_input(pintle_command().args(["render", plugin("website").path(), "-f", "-"]), site.to_string()).ok()
    };
    let old = render("v1", json!({"image": "shop:1", "address": "example.com/shop"}));
    assert_holds(&old, &["path: /shop"]);
    assert_eq!(old, render("v2", json!({"image": "shop:1", "route": {"host": "example.com", "path": "/shop"}})));
}

#[test]
fn a_parent_that_is_being_deleted_is_finalized() {
    let puppet = puppet("1");
    let finalize = json!({"children": [config_map("farewell", json!({}))], "until": false});
    let mut parent =
        puppet.parent("parent", json!({"children": [config_map("usual", json!({}))], "finalize": finalize}));
    parent["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let list = run_with_input(
        pintle_command().args(["render", puppet.build().path(), "-f", "-", "-o", "json"]),
        parent.to_string(),
    )
    .json();
    assert_contains(
        &list["items"],
        json!([{"metadata": {"name": "farewell", "annotations": {"pintle.dev/removal": "after-finalize"}}}]),
    );
}

#[test]
fn a_parent_that_breaks_a_cel_rule_is_refused_at_its_line_and_a_rule_that_cannot_be_evaluated_is_named() {
    let rules = json!([
        {"rule": "self.size < 3", "message": "is too large", "fieldPath": ".size"},
        {"rule": "cel.bind(size, self.size, size > 0)"},
    ]);
    let spec =
        json!({"type": "object", "properties": {"size": {"type": "integer"}}, "x-kubernetes-validations": rules});
    let plugin = with_schema(puppet("1"), json!({"type": "object", "properties": {"spec": spec}})).build();
    let render = |size: u32| {
        let parent =
            format!("apiVersion: puppet.example.com/v1\nkind: Puppet\nmetadata: {{name: a}}\nspec:\n  size: {size}\n");
        run_with_input(pintle_command().args(["render", plugin.path(), "-f", "-"]), parent)
    };
    assert_holds(&render(3).exits(2).stderr, &["<stdin>:5: spec.size: is too large"]);
    assert_holds(
        &render(2).exits(0).stderr,
        &["note: the CEL rule \"cel.bind(size, self.size, size > 0)\" on spec is not checked"],
    );
}
