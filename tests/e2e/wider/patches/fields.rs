//! What a patch does to its target.

use pintle_harness::{Request, assert_contains};

use super::*;

#[test]
fn a_patch_awaits_its_target_is_repaired_and_yields_to_a_manager_unless_forced() {
    let t = Test::new();
    let host = t.host();
    let parent = puppet().start(&t, spec(json!([data("settings", json!({"a": "1", "b": "1"}))])));
    let settings = t.object("ConfigMap", "settings");
    assert!(parent.wait_reason("Reconciled", "TargetNotFound").contains("/settings: it does not exist"));
    assert!(!settings.exists());

    theirs(&t, "settings");
    wait_data(&settings, json!({"theirs": "1", "a": "1", "b": "1"}));
    parent.reconciled();
    assert_contains(&settings.get()["metadata"], json!({"labels": null, "annotations": null, "ownerReferences": null}));
    host.assert_quiet(&[&parent]);

    settings.patch(json!({"data": {"a": null}}));
    wait_data(&settings, json!({"theirs": "1", "a": "1", "b": "1"}));

    t.apply_as("rival", config_map("settings", json!({"a": "2"})));
    assert!(parent.wait_reason("Reconciled", "FieldConflict").contains("the manager rival holds .data.a"));
    assert_eq!(settings.get()["data"]["a"], "2");
    set_patches(&parent, json!([with(data("settings", json!({"a": "1"})), json!({"force": true}))]));
    wait_data(&settings, json!({"theirs": "1", "a": "1"}));
    settings.patch(json!({"data": {"a": "3"}}));
    wait_data(&settings, json!({"theirs": "1", "a": "1"}));

    host.settle();
    settings.delete();
    parent.wait_reason("Reconciled", "TargetNotFound");
    theirs(&t, "settings");
    wait_data(&settings, json!({"theirs": "1", "a": "1"}));

    // The target goes between the host's read and its write.
    let write = host.proxy().hold(|request| request.is_write() && request.name == "settings");
    set_patches(&parent, json!([data("settings", json!({"a": "4"}))]));
    write.wait();
    settings.delete();
    write.release();
    parent.wait_reason("Reconciled", "TargetNotFound");
    assert!(!settings.exists());

    let old_uid = json!({"object": {"metadata": {"uid": "7c0ffee0-0000-4000-8000-000000000000"}}});
    set_patches(&parent, json!([with(data("settings", json!({"a": "5"})), old_uid)]));
    parent.wait_reason("Reconciled", "TargetNotFound");
    theirs(&t, "settings");
    parent.wait_message("Reconciled", "it has another UID");
    assert!(!has_our_manager(&settings.get()));
}

#[test]
fn the_object_its_status_and_its_scale_are_patched_and_then_quiet_across_a_restart() {
    let t = Test::new();
    let host = t.host();
    let (web, login) = (t.apply(deployment("web")), t.apply(object("Secret", "login", json!({}))));
    // The server stores this quantity as "1".
    let container = json!({"name": "main", "resources": {"limits": {"cpu": "1000m"}}});
    let on_web = |fields: Value| object("Deployment", "web", fields);
    let patches = |replicas: u32| {
        json!([
            {"object": on_web(json!({"spec": {"template": {"spec": {"containers": [container]}}}}))},
            {"object": on_web(json!({"status": {"conditions": [{"type": "Audited", "status": "True"}]}})), "subresource": "status"},
            {"object": on_web(json!({"spec": {"replicas": replicas}})), "subresource": "scale", "force": true},
            {"object": object("Secret", "login", json!({"stringData": {"password": PASSWORD}}))},
        ])
    };
    let parent = puppet().start(&t, spec(patches(0)));
    parent.reconciled();
    let containers = json!([{"image": "app", "resources": {"limits": {"cpu": "1"}}}]);
    let spec = json!({"replicas": 0, "template": {"spec": {"containers": containers}}});
    assert_contains(&web.get(), json!({"spec": spec, "status": {"conditions": [{"type": "Audited"}]}}));
    assert_contains(&login.get(), json!({"data": {"password": PASSWORD_BASE64}, "metadata": {"annotations": null}}));
    host.assert_quiet(&[&parent]);

    host.kill();
    host.proxy().clear();
    host.restart();
    host.force_pass(&[&parent]);
    let is_on_a_target = |request: &Request| request.is_write() && ["web", "login"].contains(&request.name.as_str());
    assert_eq!(host.proxy().matching(is_on_a_target).iter().map(Request::summary).collect::<Vec<_>>(), [""; 0]);

    set_patches(&parent, patches(3));
    web.wait_for(json!({"spec": {"replicas": 3}}));
    t.kubectl(&["scale", "deployment/web", "--replicas=7"]).ok();
    web.wait_for(json!({"spec": {"replicas": 3}}));

    parent.delete();
    parent.wait_gone();
    let containers = json!([{"image": "app", "resources": {"limits": null}}]);
    let spec = json!({"replicas": 3, "template": {"spec": {"containers": containers}}});
    assert_contains(&web.get(), json!({"spec": spec, "status": {"conditions": null}}));
    assert_eq!(login.get()["data"], Value::Null);
    assert_no_password(&host.log());
}

#[test]
fn parents_share_a_target_but_not_an_atomic_list_and_a_fight_is_slowed() {
    let t = Test::new();
    let _host = t.host();
    let settings = theirs(&t, "settings");
    let first = puppet().start(&t, spec(json!([data("settings", json!({"first": "1", "both": "1"}))])));
    let second =
        t.apply(puppet().parent("second", spec(json!([data("settings", json!({"second": "1", "both": "1"}))]))));
    first.reconciled();
    second.reconciled();

    set_patches(&second, json!([data("settings", json!({"second": "1", "both": "2"}))]));
    let holder = format!("the manager pintle/puppet/puppet.example.com/Puppet/{}/parent holds .data.both", t.ns);
    second.wait_message("Reconciled", &holder);
    set_patches(&second, json!([data("settings", json!({"second": "1", "both": "1"}))]));
    set_patches(&first, json!([]));
    wait_data(&settings, json!({"theirs": "1", "second": "1", "both": "1"}));

    let pulls = |name: &str| object("ServiceAccount", "builder", json!({"imagePullSecrets": [{"name": name}]}));
    let builder = t.apply(pulls("theirs"));
    set_patches(&first, json!([{"object": pulls("ours")}]));
    first.wait_message("Reconciled", "the manager test holds .imagePullSecrets");
    set_patches(&first, json!([]));
    first.reconciled();
    assert_eq!(builder.get()["imagePullSecrets"], json!([{"name": "theirs"}]));

    for (parent, value) in [(&first, "first"), (&second, "second")] {
        set_patches(parent, json!([with(data("settings", json!({"both": value})), json!({"force": true}))]));
    }
    let is_slowed = |parent: &Object| parent.get()["status"].to_string().contains("keeps changing the patched fields");
    pintle_harness::wait_until("one of the two is slowed", || is_slowed(&first) || is_slowed(&second));
}

#[test]
fn the_last_member_of_a_custom_resources_map_is_removed_and_its_count_is_scaled_where_it_is() {
    let t = Test::new();
    let host = t.host();
    let group = format!("{}.example.com", t.ns);
    let spec_schema = json!({"type": "object", "properties": {
        "size": {"type": "integer"},
        "tags": {"type": "object", "additionalProperties": {"type": "string"}},
    }});
    let schema = json!({"type": "object", "properties": {"spec": spec_schema}});
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
    let version = json!({
        "name": "v1", "served": true, "storage": true,
        "schema": {"openAPIV3Schema": schema}, "subresources": {"scale": scale},
    });
    t.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("pools.{group}")},
        "spec": {"group": group, "names": {"kind": "Pool", "plural": "pools"}, "scope": "Namespaced", "versions": [version]},
    }));
    let api_version = format!("{group}/v1");
    let pool =
        |spec: Value| json!({"apiVersion": api_version, "kind": "Pool", "metadata": {"name": "a"}, "spec": spec});
    let target = t.apply(pool(json!({"size": 1, "tags": {}})));

    let declared = with(kind(&api_version, "Pool", "pools", true), json!({"subresources": ["scale"]}));
    let patches = json!([
        {"object": pool(json!({"tags": {"ours": "1"}}))},
        {"object": pool(json!({"replicas": 4})), "subresource": "scale", "force": true},
    ]);
    let parent = Puppet::new().manifest(json!({"patches": [declared]})).start(&t, spec(patches));
    target.wait_for(json!({"spec": {"size": 4, "tags": {"ours": "1"}}}));
    target.patch(json!({"spec": {"size": 2}}));
    target.wait_for(json!({"spec": {"size": 4}}));
    host.assert_quiet(&[&parent]);
    parent.delete();
    parent.wait_gone();
    assert_eq!(target.get()["spec"], json!({"size": 4, "tags": {}}));
}
