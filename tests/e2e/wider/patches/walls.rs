//! What neither a reply nor a parent's author can reach.

use pintle_harness::Request;

use super::*;

fn in_namespace(namespace: &str, object: Value) -> Value {
    with(object, json!({"metadata": {"namespace": namespace}}))
}

#[test]
fn a_patch_stays_within_the_manifest_the_registration_and_the_grant() {
    let t = Test::new();
    let host = t.host();
    let (listed, unlisted) = (t.namespace("listed"), t.namespace("unlisted"));
    let image = t.push(&puppet().build(), "granted");
    let namespaces = format!("{},{listed}", t.ns);
    let yaml = t.pintle(&["manifest", &image.reference, "--host-namespace", &t.host_ns, "--namespaces", &namespaces]);
    t.kubectl_with_input(&["apply", "-f", "-"], &yaml.ok()).ok();
    t.wait_running("puppet", &image);

    let settings = config_map("settings", json!({"ours": "1"}));
    let elsewhere = t.apply(in_namespace(&listed, config_map("settings", json!({"theirs": "1"}))));
    let allowed = json!({"object": in_namespace(&listed, settings.clone())});
    let parent = t.apply(puppet().parent("parent", spec(json!([allowed]))));
    wait_data(&elsewhere, json!({"ours": "1", "theirs": "1"}));
    parent.reconciled();

    host.assert_quiet(&[&parent]);
    host.proxy().clear();
    let secret = object("Secret", "settings", json!({"stringData": {"password": PASSWORD}}));
    for (patch, refusal) in [
        (json!({"object": object("Service", "settings", json!({}))}), "the manifest does not list among its patches"),
        (json!({"object": secret, "subresource": "status"}), "does not list \"status\" among the subresources"),
        (json!({"object": in_namespace(&listed, secret.clone())}), "do not give Secret the scope \"cluster\""),
        (json!({"object": in_namespace(&unlisted, settings.clone())}), "is not in the registration's namespaces"),
        (json!({"object": in_namespace(&t.host_ns, settings.clone())}), "is the host's own"),
    ] {
        set_patches(&parent, json!([patch]));
        let condition = parent.wait_message("Reconciled", refusal).to_string();
        assert!(condition.contains("InvalidReply") && condition.contains("settings"), "{condition}");
        assert_no_password(&condition);
    }
    assert!(host.proxy().matching(|request| request.name == "settings").is_empty());
    assert_eq!(elsewhere.get()["data"]["ours"], "1", "an invalid reply releases nothing");

    // The rules that allow ConfigMaps everywhere are taken away from under the running plugin.
    let bindings = t.kubectl(&["get", "clusterrolebindings", "-o", "json"]).json();
    let is_the_plugins = |binding: &&Value| binding["subjects"][0]["namespace"] == t.host_ns.as_str();
    let binding = bindings["items"].as_array().unwrap().iter().find(is_the_plugins).unwrap();
    let role = t.object("ClusterRole", binding["roleRef"]["name"].as_str().unwrap());
    let mut rules = role.get()["rules"].take();
    for rule in rules.as_array_mut().unwrap() {
        rule["verbs"].as_array_mut().unwrap().retain(|verb| verb != "patch");
    }
    role.patch(json!({"rules": rules}));
    t.kubectl(&["delete", "rolebindings", "--all", "-n", &listed]).ok();
    let mut attempt = 0;
    pintle_harness::wait_until("the grant is missed", || {
        attempt += 1;
        set_patches(
            &parent,
            json!([with(allowed.clone(), json!({"object": {"data": {"ours": attempt.to_string()}}}))]),
        );
        let seen = parent.wait("is answered", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
        seen["status"].to_string().contains("cannot patch resource \\\"configmaps\\\"")
    });
}

#[test]
fn a_forged_record_reaches_no_field_but_the_parents_own() {
    let t = Test::new();
    let host = t.host();
    let other = t.namespace("other");
    t.install_with(&puppet().build(), json!({"namespaces": format!("{},{other}", t.ns)}));
    let settings = theirs(&t, "settings");
    t.apply(puppet().parent("parent", spec(json!([data("settings", json!({"ours": "1"}))])))).reconciled();

    host.proxy().clear();
    let forged = [
        format!("/ConfigMap/{}/settings", t.ns),
        format!("/Secret/{}/hidden", t.ns),
        format!("/ConfigMap/{}/hidden", t.host_ns),
        format!("/Pod/{other}/hidden"),
    ];
    let metadata = json!({"metadata": {"namespace": other, "annotations": {RECORD: json!(forged).to_string()}}});
    let namesake = t.apply(with(puppet().parent("parent", json!({})), metadata));
    namesake.wait_event(json!({"type": "Warning", "reason": "PatchAbandoned"}));
    namesake.wait_for(json!({"metadata": {"annotations": null, "finalizers": null}}));
    assert_eq!(settings.get()["data"], json!({"theirs": "1", "ours": "1"}));
    let is_beyond = |request: &Request| request.name == "hidden" || request.name == "settings" && request.is_write();
    assert!(host.proxy().matching(is_beyond).is_empty());
}
