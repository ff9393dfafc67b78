//! When a patch's fields go, and when they stay.

use pintle_harness::{Host, Request, assert_contains, wait_until};

use super::*;

fn start(t: &Test, name: &str, patches: Value) -> Object {
    let parent = t.apply(puppet().parent(name, spec(patches)));
    parent.reconciled();
    parent
}

#[test]
fn fields_go_or_stay_by_their_policy_also_when_no_host_ran() {
    let t = Test::new();
    let host = t.host();
    t.install(&puppet().build());
    let shared = theirs(&t, "shared");
    let own = |name: &str| data("shared", json!({name: "1"}));
    let [edited, deleted, orphaned, softened, replaced] =
        ["edited", "deleted", "orphaned", "softened", "replaced"].map(|name| start(&t, name, json!([own(name)])));
    let left = start(&t, "left", json!([leaving(own("left"))]));
    let record = json!([format!("/ConfigMap/{}/shared", t.ns)]).to_string();
    assert_contains(&edited.get()["metadata"], json!({"finalizers": [FINALIZER], "annotations": {RECORD: record}}));
    let unmarked = json!({"metadata": {"finalizers": null, "annotations": null}});
    assert_contains(&left.get(), unmarked.clone());

    set_patches(&softened, json!([leaving(own("softened"))]));
    softened.wait_for(unmarked.clone());
    // As `kubectl replace` does, this drops the record together with the patch.
    replaced.patch(json!({"spec": spec(json!([])), "metadata": unmarked["metadata"]}));
    shared.wait_for(json!({"data": {"replaced": null}}));
    t.cluster.wake_garbage_collector();
    orphaned.delete_with("Orphan");
    orphaned.wait_gone();

    host.kill();
    set_patches(&edited, json!([]));
    [&deleted, &left, &softened].iter().for_each(|parent| parent.delete());
    host.restart();
    deleted.wait_gone();
    edited.wait_for(unmarked);
    edited.wait_event(json!({"reason": "PatchReleased"}));
    assert_eq!(shared.get()["data"], json!({"theirs": "1", "orphaned": "1", "softened": "1", "left": "1"}));

    start(&t, "orphaned", json!([data("shared", json!({"orphaned": "2"}))]));
    assert_eq!(shared.get()["data"]["orphaned"], "2");
}

#[test]
fn a_decorator_that_patches_only_its_parent_adds_no_finalizer_and_cleans_up_when_deselected() {
    let t = Test::new();
    let host = t.host();
    let selection = json!({"labels": "decorated=true"});
    let patches = json!([deployments(), kind("v1", "ConfigMap", "configmaps", true)]);
    let manifest = json!({"selection": selection, "patches": patches, "writesMetadata": false});
    t.install(&Puppet::new().decorating(deployments()).manifest(manifest).build());
    let settings = theirs(&t, "settings");
    let decorate = |name: &str, patches: Value| {
        let annotations = json!({"puppet.example.com/spec": spec(patches).to_string()});
        t.apply(with(
            deployment(name),
            json!({"metadata": {"labels": {"decorated": "true"}, "annotations": annotations}}),
        ))
    };
    let web =
        decorate("web", json!([{"object": object("Deployment", "web", json!({"spec": {"minReadySeconds": 5}}))}]));
    let api = decorate("api", json!([data("settings", json!({"api": "1"}))]));
    web.wait_for(json!({"spec": {"minReadySeconds": 5}}));
    wait_data(&settings, json!({"theirs": "1", "api": "1"}));
    assert_eq!(web.get()["metadata"]["finalizers"], Value::Null);
    assert_eq!(api.get()["metadata"]["finalizers"], json!([FINALIZER]));
    web.patch(json!({"spec": {"minReadySeconds": null}}));
    web.wait_for(json!({"spec": {"minReadySeconds": 5}}));
    host.assert_quiet(&[&web, &api]);

    host.kill();
    for parent in [&web, &api] {
        parent.patch(json!({"metadata": {"labels": {"decorated": null}}}));
    }
    host.restart();
    for parent in [&web, &api] {
        let metadata = json!({"finalizers": null, "annotations": {RECORD: null}});
        parent.wait_for(json!({"metadata": metadata, "spec": {"minReadySeconds": null}}));
    }
    assert_eq!(settings.get()["data"], json!({"theirs": "1"}));
}

#[test]
fn unregistering_removes_the_finalizer_and_no_field_but_those_of_a_parent_that_is_going() {
    let t = Test::new();
    let host = t.host();
    let component = puppet().build();
    t.install(&component);
    let shared = theirs(&t, "shared");
    let [stays, goes] = ["stays", "goes"].map(|name| start(&t, name, json!([data("shared", json!({name: "1"}))])));

    host.kill();
    goes.delete();
    t.registration("puppet").delete();
    host.restart();
    t.plugin_status("puppet").wait_gone();
    assert!(!goes.exists());
    assert_eq!(stays.get()["metadata"]["finalizers"], Value::Null);
    assert_eq!(shared.get()["data"], json!({"theirs": "1", "stays": "1"}));

    set_patches(&stays, json!([]));
    t.install(&component);
    wait_data(&shared, json!({"theirs": "1"}));
}

/// Kills the host after its `count`th write of `act`. Returns false if `act` took fewer.
fn kill_during(host: &Host, count: usize, act: impl FnOnce(), is_done: impl Fn() -> bool) -> bool {
    host.kill_after_writes(count, |request: &Request| ["puppets", "configmaps"].contains(&request.resource.as_str()));
    act();
    wait_until("the host is killed, or done", || !host.is_running() || is_done());
    let was_killed = !host.is_running();
    host.kill();
    was_killed
}

#[test]
fn a_kill_after_any_write_strands_no_field_and_no_finalizer() {
    let t = Test::new();
    let host = t.host();
    t.install(&puppet().build());
    let targets = [theirs(&t, "old"), theirs(&t, "new")];
    let on = |name: &str| json!([data(name, json!({"ours": "1"}))]);
    let is_reconciled = |parent: &Object| {
        parent.find().is_some_and(|found| found["status"]["observedGeneration"] == found["metadata"]["generation"])
    };

    // The parent is deleted before the next host starts, so only what the killed one stored can lead to the fields.
    for stage in ["create", "move", "delete"] {
        for count in 1.. {
            let name = format!("{stage}-{count}");
            let parent = t.object("puppet.example.com/v1/Puppet", &name);
            if stage != "create" {
                start(&t, &name, on("old"));
            }
            let was_killed = match stage {
                "create" => {
                    let create = || drop(t.apply(puppet().parent(&name, spec(on("old")))));
                    kill_during(&host, count, create, || is_reconciled(&parent))
                }
                "move" => kill_during(&host, count, || set_patches(&parent, on("new")), || is_reconciled(&parent)),
                _ => kill_during(&host, count, || parent.delete(), || !parent.exists()),
            };
            if parent.exists() {
                parent.delete();
            }
            host.restart();
            parent.wait_gone();
            for target in targets.iter().map(Object::get) {
                assert_eq!(target["data"], json!({"theirs": "1"}), "after a kill at write {count} of a {stage}");
                assert!(!has_our_manager(&target));
            }
            if !was_killed {
                assert!(count >= 3, "a {stage} took only {count} writes");
                break;
            }
        }
    }
}

#[test]
fn a_key_with_no_manager_outlives_the_last_patched_key_beside_it() {
    let t = Test::new();
    let _host = t.host();
    t.install(&puppet().build());
    // The server records `stringData` for whoever applies it, and so has no manager for the key in `data`.
    let target = t.apply(object("Secret", "shared", json!({"stringData": {"theirs": "x"}})));
    let patch = |fields: Value| json!([{"object": object("Secret", "shared", fields)}]);
    let key = patch(json!({"data": {"ours": "eQ=="}}));
    let parent = start(&t, "parent", key.clone());

    for (next, label) in [(patch(json!({"metadata": {"labels": {"a": "1"}}})), json!("1")), (json!([]), Value::Null)] {
        set_patches(&parent, key.clone());
        wait_data(&target, json!({"theirs": "eA==", "ours": "eQ=="}));
        set_patches(&parent, next);
        target.wait_for(json!({"data": {"theirs": "eA==", "ours": null}}));
        target.wait("has the labels of the patch", |found| found["metadata"]["labels"]["a"] == label);
    }
    parent.delete();
    parent.wait_gone();
    assert_eq!(target.get()["data"], json!({"theirs": "eA=="}));
    assert!(!has_our_manager(&target.get()));
}
