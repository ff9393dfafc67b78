use std::sync::Arc;

use serde_json::{Value, json};

use super::*;

fn manifest() -> Manifest {
    let declare = |kind: Kind, more: Value| {
        let mut declared = json!(kind);
        declared.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        declared
    };
    let patches = [
        declare(Kind::new("v1", "Secret", "secrets", true), json!({})),
        declare(Kind::new("v1", "ConfigMap", "configmaps", true), json!({"scope": "cluster"})),
        declare(Kind::new("v1", "Namespace", "namespaces", false), json!({"scope": "cluster"})),
        declare(Kind::new("apps/v1", "Deployment", "deployments", true), json!({"subresources": ["status", "scale"]})),
    ];
    Manifest::parse(&json!({"name": "p", "version": "1", "parent": app(), "patches": patches}).to_string()).unwrap()
}

fn app() -> Kind {
    Kind::new("example.com/v1", "App", "apps", true)
}

fn parent(name: &str, record: &str) -> Object {
    let metadata = json!({"name": name, "namespace": "shop", "annotations": {keys::patched("p"): record}});
    Object::parse(&Arc::new(app()), &json!({"metadata": metadata}).to_string()).unwrap()
}

fn within<T>(record: &str, ask: impl FnOnce(&Bounds) -> T) -> T {
    let scope = NamespaceScope { host_namespace: "pintle".into(), ..NamespaceScope::default() };
    ask(&Bounds { manifest: &manifest(), parent: &parent("web", record), scope: &scope })
}

fn object(kind: &str, metadata: Value, mut fields: Value) -> Value {
    fields["apiVersion"] = if kind == "Deployment" { "apps/v1" } else { "v1" }.into();
    fields["kind"] = kind.into();
    fields["metadata"] = metadata;
    fields
}

#[test]
fn a_patch_is_cut_down_to_its_fields_and_preconditions() {
    let metadata = json!({"name": "a", "uid": "u", "resourceVersion": "7", "labels": {}});
    let secret = object("Secret", metadata, json!({"stringData": {"k": "v"}, "type": null}));
    let patch = within("[]", |bounds| check(bounds, vec![json!({"object": secret})])).unwrap().remove(0);
    assert_eq!(patch.target.to_string(), "Secret shop/a");
    assert_eq!(patch.fields, json!({"data": {"k": "dg=="}}));
    assert_eq!((patch.uid.as_deref(), patch.if_version.as_deref()), (Some("u"), Some("7")));
    assert_eq!((patch.force, patch.on_release), (false, OnRelease::Remove));
}

#[test]
fn each_refusal_names_its_cause_and_no_value() {
    let named = || json!({"name": "a"});
    let of =
        |kind: &str, metadata: Value| json!({"object": object(kind, metadata, json!({"data": {"k": "hunter22"}}))});
    let on = |subresource: Value, fields: Value| json!({"object": object("Deployment", named(), fields), "subresource": subresource});
    let with = |key: &str, value: Value| json!({"object": object("Secret", named(), json!({})), key: value});
    for (patches, cause) in [
        (json!(["hunter22"]), "patch 0: it is not a JSON object"),
        (json!([of("Pod", named())]), "Pod a is of a kind that the manifest does not list among its patches"),
        (json!([of("Secret", json!({"name": "a", "namespace": "bank"}))]), "do not give Secret the scope \"cluster\""),
        (json!([of("ConfigMap", json!({"name": "a", "namespace": "pintle"}))]), "is the host's own"),
        (json!([of("Namespace", json!({"name": "pintle"}))]), "is the host's own"),
        (json!([of("Secret", json!({"name": "a/status"}))]), "cannot be the name of a Secret"),
        (json!([of("Secret", json!({"name": "a", "finalizers": ["f"]}))]), "sets metadata.finalizers"),
        (json!([of("Secret", json!({"name": "a", "ownerReferences": [{}]}))]), "sets metadata.ownerReferences"),
        (json!([of("Secret", json!({"name": "a", "annotations": {keys::ADOPT: "App/web"}}))]), "are the host's"),
        (json!([of("Secret", named()), of("Secret", named())]), "Secret shop/a is patched twice"),
        (json!([with("subresource", "status".into())]), "does not list \"status\" among the subresources"),
        (json!([with("force", "hunter22".into())]), "force must be true or false"),
        (json!([with("later", true.into())]), "does not know the key \"later\""),
        (json!([on(Value::Null, json!({"status": {"a": 1}}))]), "takes a patch with the subresource \"status\""),
        (json!([on("status".into(), json!({"spec": {"paused": true}}))]), "may set nothing but the status"),
        (json!([on("scale".into(), json!({"spec": {}}))]), "must set spec.replicas"),
        (json!(vec![of("Secret", named()); MAX_PATCHES + 1]), "the limit is 500"),
    ] {
        let refusal = within("[]", |bounds| check(bounds, patches.as_array().unwrap().clone())).unwrap_err();
        assert!(refusal.contains(cause) && !refusal.contains("hunter22"), "{refusal}");
    }
}

/// If this fails, a new host would strand the fields of the one before. Mend the code, never the text.
#[test]
fn the_record_and_the_manager_keep_their_spelling() {
    let stored = r#"["/Namespace//team","/Secret/shop/status","apps/Deployment/shop/web/status"]"#;
    let (record, refused) = within(stored, Record::of);
    assert_eq!((record.to_annotation().as_deref(), refused), (Some(stored), Vec::new()));
    assert_eq!(manager("p", &parent("web", "")), "pintle/p/example.com/App/shop/web");
}

#[test]
fn a_forged_record_names_nothing_that_a_reply_could_not() {
    let forged = ["/Secret/bank/a", "/ConfigMap/pintle/a", "/Pod/shop/a", "apps/Deployment/shop/a/scale", "a", "///"];
    let (record, refused) = within(&json!(forged).to_string(), Record::of);
    assert_eq!((record, refused.len()), (Record::default(), forged.len()));
    assert_eq!(within("{", Record::of).1.len(), 1);
}

#[test]
fn parents_with_long_or_odd_names_have_legal_managers_of_their_own() {
    let names = ["x".repeat(252) + "a", "x".repeat(252) + "b", "é".into(), "è".into(), "a\u{a0}".into(), "a".into()];
    let managers: std::collections::BTreeSet<_> = names.iter().map(|name| manager("p", &parent(name, ""))).collect();
    assert_eq!(managers.len(), names.len());
    assert!(managers.iter().all(|name| name.len() <= MAX_MANAGER_BYTES && name.bytes().all(|c| c.is_ascii_graphic())));
}
