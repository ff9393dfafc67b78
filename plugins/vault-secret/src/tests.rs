use std::{cell::RefCell, rc::Rc};

use pintle_sdk::{http::Response, k8s::core::v1::Secret, prelude::*, serde_json, testing::Simulation};

use crate::VaultSecrets;

type Sim = Simulation<VaultSecrets>;

#[derive(Default)]
struct Vault {
    /// The fields at each path below `secret/default`.
    paths: Value,
    logins: usize,
    revocations: usize,
}

fn app() -> (Sim, Rc<RefCell<Vault>>) {
    let mut sim = Sim::new(include_str!("../sample.yaml").split_once("---\n").unwrap().1);
    sim.set_config("url: https://vault.example.com/");
    let paths =
        json!({ "database": { "password": "first", "port": 5432 }, "payments/stripe": { "key": "sk", "id": "a" } });
    let shared = Rc::new(RefCell::new(Vault { paths, ..Vault::default() }));
    let vault = Rc::clone(&shared);
    sim.serve(move |request| {
        let mut vault = vault.borrow_mut();
        let answer = |body: Value| Response::new(200, &[], body.to_string());
        let path = request.url.strip_prefix("https://vault.example.com/v1/").unwrap();
        if path == "auth/kubernetes/login" {
            vault.logins += 1;
            return answer(json!({ "auth": { "client_token": "session" } }));
        }
        assert_eq!(request.headers, [("x-vault-token".into(), "session".into())]);
        if path == "auth/token/revoke-self" {
            vault.revocations += 1;
            return Response::new(204, &[], "");
        }
        let fields = vault.paths.get(path.strip_prefix("secret/data/default/").unwrap());
        fields.map_or(Response::new(404, &[], ""), |fields| answer(json!({ "data": { "data": fields } })))
    });
    (sim, shared)
}

fn values(sim: &Sim, name: &str) -> Value {
    let secret: Secret = serde_json::from_value(sim.object::<Secret>(name)).unwrap();
    secret.data.into_iter().flatten().map(|(key, value)| (key, String::from_utf8(value.0).unwrap())).collect()
}

fn merge_into_shared(sim: &mut Sim) {
    sim.admit_patch("spec: { target: { name: shared, merge: true } }").unwrap();
    assert_eq!(sim.settle().unwrap_err().reason(), "TargetNotFound");
    sim.put("{ apiVersion: v1, kind: Secret, metadata: { name: shared } }");
    sim.patch::<Secret>("shared", "data: { theirs: eA== }");
    sim.settle().unwrap();
}

#[test]
fn the_secret_follows_vault_and_each_login_is_ended() {
    let (mut sim, vault) = app();
    sim.assert_stable();
    assert_eq!(values(&sim, "app"), json!({ "password": "first", "port": "5432", "STRIPE_KEY": "sk" }));
    assert_eq!(sim.requeue(), Some(Duration::from_secs(300)));

    vault.borrow_mut().paths["database"] = json!({ "password": "second" });
    sim.settle().unwrap();
    assert_eq!(values(&sim, "app"), json!({ "password": "second", "STRIPE_KEY": "sk" }));
    assert_eq!(vault.borrow().logins, vault.borrow().revocations);
}

#[test]
fn what_cannot_be_synced_says_why_and_leaves_the_secret() {
    let (mut start, vault) = app();
    start.settle().unwrap();
    for (spec, complaint) in [
        ("sources: [{ path: absent }]", "Vault has nothing at secret/default/absent"),
        ("sources: [{ path: '%2e%2e/other?' }]", "Vault has nothing at secret/default/%2e%2e/other?"),
        ("sources: [{ path: a/../../other }]", "spec.sources[0].path: must stay in the namespace's folder"),
        ("sources: [{ path: database, keys: { a: user } }]", r#"spec.sources[0]: database has no field "user""#),
        ("sources: [{ path: database }, { path: database }]", "spec.sources[1]: an earlier source has the key"),
        ("target: { merge: true, type: Opaque }", "spec.target.type"),
    ] {
        let mut sim = start.clone();
        sim.admit_patch(format!("spec: {{ {spec} }}")).unwrap();
        let error = sim.settle().unwrap_err();
        assert!(error.message().starts_with(complaint), "{spec}: {error}");
        assert_eq!(values(&sim, "app"), values(&start, "app"));
    }
    assert_eq!(vault.borrow().logins, vault.borrow().revocations);
}

#[test]
fn a_busy_vault_is_left_alone_for_as_long_as_it_asks() {
    let (mut sim, _) = app();
    sim.serve(|_| Response::new(429, &[("Retry-After", "17")], ""));
    let error = sim.settle().unwrap_err();
    assert_eq!(error.message(), "the login with the role vault-secret: the server answered with the status 429");
    assert_eq!(error.delay(), Some(Duration::from_secs(17)));
}

#[test]
fn merged_keys_overwrite_nobodys_and_go_with_the_parent() {
    let (mut sim, vault) = app();
    merge_into_shared(&mut sim);
    assert_eq!(
        values(&sim, "shared"),
        json!({ "theirs": "x", "password": "first", "port": "5432", "STRIPE_KEY": "sk" })
    );

    vault.borrow_mut().paths["database"]["theirs"] = "ours".into();
    assert_eq!(sim.settle().unwrap_err().reason(), "FieldConflict");
    sim.delete_parent();
    sim.settle().unwrap();
    assert!(sim.parent_is_gone());
    assert_eq!(values(&sim, "shared"), json!({ "theirs": "x" }));
}

#[test]
fn a_preview_neither_logs_in_nor_shows_a_change() {
    for merges in [false, true] {
        let (mut sim, vault) = app();
        if merges {
            merge_into_shared(&mut sim);
        }
        sim.settle().unwrap();
        let logins = vault.borrow().logins;
        sim.set_dry_run(true);
        assert_eq!(sim.settle().unwrap(), []);
        assert_eq!(vault.borrow().logins, logins);
    }
}
