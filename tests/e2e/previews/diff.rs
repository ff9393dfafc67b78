//! `pintle diff`, against live parents.

use pintle_harness::{Component, Puppet, Run, Test, Value, assert_contains, config_map, json};

use super::{PASSWORD, assert_holds, assert_no_password, deployment, puppet, secret};

fn diff(t: &Test, candidate: &Component, args: &[&str]) -> Run {
    t.pintle(&[&["diff", "puppet", candidate.path(), "-n", &t.host_ns], args].concat())
}

fn report(run: Run) -> Value {
    serde_json::from_str(&run.exits(1).stdout).unwrap()
}

fn only_in(version: &str, object: Value) -> Value {
    json!({"object": object, "if": {"/version": version}})
}

fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": {"spec": pod}}})
}

fn everything(t: &Test) -> Vec<Value> {
    ["ConfigMap", "Secret", "Deployment", "Job", "Puppet"].into_iter().flat_map(|kind| t.list(kind)).collect()
}

#[test]
fn it_shows_every_kind_of_change_grouped_and_masked_writes_nothing_and_is_right() {
    let t = Test::new();
    let host = t.host();
    let (old, new) = (puppet("1").build(), puppet("2").build());
    t.install(&old);
    let parents = ["red", "green", "blue"].map(|name| {
        let children = json!([
            deployment(name, "app:${/version}"),
            {"object": job(name, "job:${/version}"), "update": "replace"},
            secret(name, &format!("{PASSWORD}${{/version}}")),
            {"object": secret(&format!("{name}-once"), "${/random}"), "update": "create-only"},
            only_in("1", config_map(&format!("{name}-old"), json!({}))),
            only_in("2", config_map(&format!("{name}-new"), json!({"for": name}))),
        ]);
        t.apply(puppet("1").parent(name, json!({"children": children})))
    });
    let broken = t.apply(puppet("1").parent("broken", json!({"invalid": {"reason": "Bad", "message": "as ever"}})));
    broken.wait_reason("Reconciled", "Bad");
    parents.iter().for_each(|parent| drop(parent.reconciled()));
    host.settle();
    host.stop();
    let before = everything(&t);

    assert_holds(&diff(&t, &old, &[]).ok(), &["would change nothing for 4 parents", "would fail, as now"]);
    let text = diff(&t, &new, &[]).exits(1).stdout;
    assert_holds(
        &text,
        &[
            &format!("~ Deployment {}/blue would be configured, which restarts its Pods\n  and so would 2 more", t.ns),
            "    spec.template.spec.containers[0].image\n    - app:1\n    + app:2\n",
            "    data.password\n    - \"*** (before)\"\n    + \"*** (after)\"\n",
            "would change 3 of 4 parents",
        ],
    );
    assert_eq!(text.matches("and so would 2 more").count(), 5, "{text}");
    assert!(!text.contains("-once"), "{text}");
    let json = diff(&t, &new, &["-o", "json"]);
    assert_no_password(&(text + &json.stdout));
    let summary = json!({"creates": 3, "updates": 6, "replacements": 3, "deletions": 3, "failures": 0, "restarts": 6});
    assert_contains(&report(json)["summary"], summary);
    assert_eq!(everything(&t), before);

    host.restart();
    t.install(&new);
    for name in ["red", "green", "blue"] {
        t.object("ConfigMap", &format!("{name}-old")).wait_gone();
    }
    host.settle();
    diff(&t, &new, &[]).ok();
}

#[test]
fn it_previews_taking_over_from_another_operator_before_any_registration() {
    let t = Test::new();
    let puppet = Puppet::new().own_group(&t);
    t.apply_as("other", puppet.described()["crd"].clone());
    let children = json!([
        config_map("theirs", json!({"kept": "${/children/ConfigMap/theirs/data/kept|lost}", "added": "1"})),
        config_map("foreign", json!({})),
        config_map("bad", json!({"no spaces": ""})),
    ]);
    let parent = t.apply(puppet.parent("parent", json!({"children": children})));
    let owner = parent.get();
    let mut theirs = config_map("theirs", json!({"kept": "as it was"}));
    theirs["metadata"]["ownerReferences"] = json!([{"apiVersion": owner["apiVersion"], "kind": "Puppet", "name": "parent", "uid": parent.uid(), "controller": true}]);
    t.apply_as("other", theirs);
    t.apply_as("user", config_map("foreign", json!({})));

    let report = report(diff(&t, &puppet.build(), &["-o", "json"]));
    let objects = json!([
        {"object": {"name": "theirs"}, "outcome": "configured"},
        {"object": {"name": "foreign"}, "problem": {"reason": "NameCollision"}},
        {"object": {"name": "bad"}, "problem": {"reason": "WriteRefused"}},
    ]);
    assert_contains(&report["objects"], objects);
    let changes = report["objects"][0]["changes"].as_array().unwrap();
    let data: Vec<_> = changes.iter().filter(|change| change["path"].as_str().unwrap().starts_with("data")).collect();
    assert_eq!(data, [&json!({"path": "data.added", "after": "1"})]);
    assert_holds(&report["crdChanges"].to_string(), &["additionalPrinterColumns"]);
    assert_holds(&report["newRights"].to_string(), &["create, delete, get, list, patch, watch configmaps"]);
}

#[test]
fn it_shows_new_defaults_and_rights_a_failing_build_and_a_crd_that_would_be_refused() {
    let t = Test::new();
    let _host = t.host();
    let with_size = |size: Value| {
        let puppet = Puppet::new().own_group(&t);
        let mut versions = puppet.described()["crd"]["spec"]["versions"].take();
        versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] = json!({"size": size});
        puppet.crd(json!({"spec": {"versions": versions}}))
    };
    let child = config_map("sized", json!({"size": "is ${/parent/spec/size|unset}"}));
    with_size(json!({"type": "integer"})).start(&t, json!({"children": [child]})).reconciled();

    let defaulted = with_size(json!({"type": "integer", "default": 3})).children(&["ConfigMap", "Job"]);
    assert_holds(
        &diff(&t, &defaulted.build(), &[]).exits(1).stdout,
        &[
            "properties.size.default\n    + 3\n",
            "- is unset\n    + is 3\n",
            &format!("new right: create, delete, get, list, patch, watch jobs.batch in namespace {}\n", t.ns),
            "no longer looked after: every Secret (v1)",
        ],
    );

    let broken = with_size(json!({"type": "string"})).overriding(json!({"trap": "oh no"})).build();
    let text = diff(&t, &broken, &[]).exits(1).stdout;
    assert_holds(
        &text,
        &["would fail\n    PluginTrapped", "oh no", "refuse it: IncompatibleCRD", "spec.size has the type integer"],
    );

    assert_holds(&diff(&t, &broken, &["--set", "timout=1s"]).exits(2).stderr, &["did you mean \"timeout\"?"]);
    let misnamed = t.pintle(&["diff", "pupet", broken.path(), "-n", &t.host_ns]).exits(2).stderr;
    assert_holds(&misnamed, &["registered as \"puppet\""]);
}

#[test]
fn a_candidate_that_brings_a_new_version_converts_the_parents_itself() {
    let t = Test::new();
    let old = Puppet::new().own_group(&t);
    let crd = old.described()["crd"].take();
    t.apply(crd.clone());
    let child = config_map("sized", json!({"size": "is ${/parent/spec/replicas}"}));
    t.apply(old.parent(
        "parent",
        json!({"size": 3, "convert": {"field": {"v1": "size", "v2": "replicas"}}, "children": [child]}),
    ));

    let (v1, mut v2) = (&crd["spec"]["versions"][0], crd["spec"]["versions"][0].clone());
    (v2["name"], v2["storage"]) = (json!("v2"), json!(false));
    let parent = json!({"apiVersion": format!("{}/v2", crd["spec"]["group"].as_str().unwrap())});
    let new = old.hooks(&["convert"]).manifest(json!({"parent": parent})).crd(json!({"spec": {"versions": [v1, v2]}}));
    assert_holds(&diff(&t, &new.build(), &[]).exits(1).stdout, &["+   size: is 3\n", "would change 1 of 1 parent\n"]);
}

#[test]
fn a_preview_honours_a_conditional_write() {
    let t = Test::new();
    let _host = t.host();
    puppet("1").start(&t, json!({"children": [config_map("a", json!({}))]})).reconciled();
    let mut conditional = config_map("a", json!({"key": "new"}));
    conditional["metadata"]["resourceVersion"] = "2".into();
    let candidate = puppet("2").overriding(json!({"children": [conditional]})).build();

    let report = report(diff(&t, &candidate, &["-o", "json"]));
    assert_eq!(report["objects"][0]["problem"]["reason"], "WriteConflict");
}

#[test]
fn it_shows_changes_of_status_but_not_of_times_and_none_for_the_build_that_runs() {
    let t = Test::new();
    let host = t.host();
    let reporting = |version: &str, phase: &str, synced: &str| {
        let conditions = json!([{"type": "Synced", "status": synced, "reason": "Checked"}]);
        let status = json!({"phase": phase, "ratio": 1.0, "at": format!("202{version}-01-01T00:00:00Z"), "conditions": conditions});
        puppet(version).overriding(json!({"status": status})).build()
    };
    t.install(&reporting("1", "Up", "True"));
    let later = json!({"object": config_map("later", json!({})), "after": ["apps/v1/Deployment/web"]});
    t.apply(puppet("1").parent("waiting", json!({"children": [deployment("web", "app:1"), later]}))).reconciled();
    t.apply(puppet("1").parent("plain", json!({}))).reconciled();
    host.settle();

    assert_holds(&diff(&t, &reporting("2", "Up", "True"), &[]).ok(), &["would change nothing for 2 parents"]);
    let candidate = reporting("2", "Down", "False");
    assert_holds(
        &diff(&t, &candidate, &[]).exits(1).stdout,
        &[
            "would get another status\n  and so would 1 more",
            "    status.phase\n    - Up\n    + Down\n",
            "2 with another status",
        ],
    );
    let changes = json!([
        {"path": "status.conditions.Synced.status", "before": "True", "after": "False"},
        {"path": "status.phase", "before": "Up", "after": "Down"},
    ]);
    assert_eq!(report(diff(&t, &candidate, &["-o", "json"]))["statuses"][0]["changes"], changes);

    t.install(&puppet("1").build());
    t.apply(puppet("1").parent("random", json!({"status": {"nonce": "${/random}"}}))).reconciled();
    host.settle();
    diff(&t, &puppet("1").build(), &[]).ok();
}
