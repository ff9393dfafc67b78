use std::{collections::BTreeSet, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use pintle_harness::{Host, Object, Test, Value, json, plugin, wait_until};

use super::apply_sample;
use crate::production::{
    identity::{apply_manifest, sole_installed_host},
    support::{Answer, Authority, Server},
};

#[derive(Default)]
struct Vault {
    /// The fields at each path of the mount `secret`. Every session may read all of them, as under a careless policy.
    paths: Value,
    sessions: BTreeSet<String>,
    /// Who has logged in, and with which token.
    logins: Vec<(String, String)>,
    sealed: bool,
}

/// A Vault under a private authority, which asks the API server about each login, and the plugin installed for it.
fn start(t: &Test, namespaces: &str) -> (Arc<Mutex<Vault>>, Server, Host) {
    let (state, cluster, authority) = (Arc::<Mutex<Vault>>::default(), t.cluster.clone(), Authority::new("vault"));
    let shared = state.clone();
    let server = Server::keeping_alive(authority.serving(&["127.0.0.1"]), move |request| {
        let mut vault = shared.lock();
        let session = request.headers.get("x-vault-token").filter(|token| vault.sessions.contains(*token));
        match (request.method.as_str(), request.path.as_str(), session) {
            _ if vault.sealed => Answer::status(503),
            ("POST", "/v1/auth/kubernetes/login", _) => {
                let login: Value = serde_json::from_slice(&request.body).unwrap();
                let review = json!({"spec": {"token": login["jwt"], "audiences": ["vault"]}});
                let review = cluster.api().post("/apis/authentication.k8s.io/v1/tokenreviews", &review).unwrap().body;
                let user = review["status"]["user"]["username"].as_str();
                let Some(user) = user.filter(|_| login["role"] == "vault-secret") else { return Answer::status(403) };
                let token = format!("session-{}", vault.logins.len());
                vault.logins.push((user.into(), login["jwt"].as_str().unwrap().into()));
                vault.sessions.insert(token.clone());
                Answer::ok(json!({"auth": {"client_token": token}}).to_string())
            }
            (_, _, None) => Answer::status(403),
            ("POST", "/v1/auth/token/revoke-self", Some(token)) => {
                vault.sessions.remove(token);
                Answer::status(204)
            }
            (_, path, Some(_)) => match path.strip_prefix("/v1/secret/data/").and_then(|path| vault.paths.get(path)) {
                Some(fields) => Answer::ok(json!({"data": {"data": fields, "metadata": {"version": 1}}}).to_string()),
                None => Answer::status(404),
            },
        }
    });
    let host = sole_installed_host(t);
    let image = t.push(&plugin("vault-secret"), "1");
    let keys = [
        format!("--namespaces={namespaces}"),
        format!("--set=config=url: https://{}", server.address),
        format!("--set=allowedHosts=https://{}", server.address),
        format!("--set=caBundle={}", authority.pem()),
        "--set=timeout=5m".into(),
    ];
    apply_manifest(t, &image, &keys.each_ref().map(String::as_str));
    t.wait_running("vault-secret", &image);
    (state, server, host)
}

fn account(t: &Test, namespace: &str) {
    let metadata = json!({"name": "vault-secret", "namespace": namespace});
    t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
}

fn vault_secret(t: &Test, namespace: &str, name: &str, spec: Value) -> Object {
    let metadata = json!({"name": name, "namespace": namespace});
    t.apply(json!({"apiVersion": "example.com/v1", "kind": "VaultSecret", "metadata": metadata, "spec": spec}))
}

fn values(secret: &Object) -> Value {
    let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap();
    let secret = secret.get();
    secret["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), decode(value))).collect()
}

#[test]
fn secrets_follow_vault_outlast_its_outages_and_stay_in_their_namespace() {
    let t = Test::new();
    let other = t.namespace("other");
    let (vault, _server, host) = start(&t, &format!("{},{other}", t.ns));
    let (database, stripe) = (format!("{}/database", t.ns), format!("{}/payments/stripe", t.ns));
    vault.lock().paths = json!({&database: {"password": "first-password"}, stripe: {"key": "sk-1", "unwanted": "x"}});

    let own = apply_sample(&t, "vault-secret");
    own.wait_condition("Ready", "True");
    let (app, shared) = (t.object("Secret", "app"), t.object("Secret", "shared"));
    assert_eq!(values(&app), json!({"password": "first-password", "STRIPE_KEY": "sk-1"}));
    assert_eq!(vault.lock().logins[0].0, format!("system:serviceaccount:{}:vault-secret", t.ns));

    let spec = json!({"sources": [{"path": "database"}], "target": {"name": "shared", "merge": true}});
    let merged = vault_secret(&t, &t.ns, "merged", spec);
    merged.wait_reason("Reconciled", "TargetNotFound");
    t.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shared"}, "stringData": {"theirs": "x"}}),
    );
    merged.wait_condition("Reconciled", "True");
    assert_eq!(values(&shared), json!({"theirs": "x", "password": "first-password"}));
    host.assert_quiet(&[&own, &merged]);
    assert!(vault.lock().sessions.is_empty());
    let preview =
        t.pintle(&["diff", "vault-secret", plugin("vault-secret").path(), "--host-namespace", &t.host_ns]).ok();

    let outsider = vault_secret(&t, &other, "app", json!({"sources": [{"path": format!("../{database}")}]}));
    outsider.wait_message("Reconciled", "spec.sources[0].path");
    outsider.patch(json!({"spec": {"sources": [{"path": database}]}}));
    outsider.wait_message("Reconciled", &format!("ServiceAccount {other}/vault-secret does not exist"));
    account(&t, &other);
    outsider.wait_message("Reconciled", &format!("Vault has nothing at secret/{other}/{database}"));
    assert!(!t.object_in(&other, "Secret", "app").exists());

    let versions = || [&app, &shared].map(|secret| secret.get()["metadata"]["resourceVersion"].take());
    let before = versions();
    vault.lock().sealed = true;
    host.restart();
    [&own, &merged].into_iter().for_each(|parent| drop(parent.wait_message("Reconciled", "status 503")));
    assert_eq!(versions(), before);
    vault.lock().paths[&database] = json!({"password": "second-password"});
    vault.lock().sealed = false;
    wait_until("both follow", || [&app, &shared].iter().all(|secret| values(secret)["password"] == "second-password"));

    merged.delete();
    merged.wait_gone();
    wait_until("the merged key goes", || values(&shared) == json!({"theirs": "x"}));
    let shown = [host.log(), preview, own.get().to_string()].concat();
    assert!(!shown.contains("-password") && vault.lock().logins.iter().all(|(_, token)| !shown.contains(token)));
}

#[test]
fn a_hundred_keys_come_from_one_path_or_from_a_hundred() {
    let t = Test::new();
    let (vault, _server, host) = start(&t, &t.ns);
    account(&t, &t.ns);
    let fields: Value = (0..100).map(|index| (format!("key-{index}"), format!("value {index}"))).collect();
    let each = || fields.as_object().unwrap().iter();
    vault.lock().paths = each().map(|(key, value)| (format!("{}/{key}", t.ns), json!({key: value}))).collect();
    vault.lock().paths[format!("{}/all", t.ns)] = fields.clone();

    vault_secret(&t, &t.ns, "one", json!({"sources": [{"path": "all"}]})).wait_condition("Ready", "True");
    assert_eq!(values(&t.object("Secret", "one")), fields);
    let sources: Vec<_> = each().map(|(key, _)| json!({"path": key})).collect();
    let many = vault_secret(&t, &t.ns, "many", json!({"sources": sources}));
    many.wait_message("Reconciled", "httpRequestLimit");
    assert!(!t.object("Secret", "many").exists());
    // One token has served every pass of both, after the request that finds the API server's own audiences.
    assert_eq!(host.proxy().matching(|request| request.subresource == "token").len(), 2);

    t.registration("vault-secret").patch(json!({"data": {"httpRequestLimit": "102"}}));
    many.wait_condition("Ready", "True");
    assert_eq!(values(&t.object("Secret", "many")), fields);
}
