//! Private registries.

use pintle_artifact::Access;
use pintle_harness::json;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

use super::support::{
    ALICE, ALICE_ROTATED, Answer, BOB, Client, Fake, PrivateRegistry, REFRESH_TOKEN, Server, assert_no_secret,
    component, digest_of, image_of, serving_tls,
};

fn with_login(address: &str, entry: serde_json::Value, access: Access) -> Client {
    Client::with(Access { docker_config: Some(json!({"auths": {address: entry}}).to_string().into()), ..access })
}

#[test]
fn a_password_opens_a_registry_behind_a_private_ca_and_each_fault_has_its_name() {
    let registry = PrivateRegistry::basic();
    let image = format!("{}/plugin:1", registry.address);
    let client = |user| Client::with(registry.access(user));
    client(Some(ALICE)).push(&image, &component("private")).unwrap();
    assert_eq!(client(Some(ALICE)).content(&image), component("private"));

    assert!(client(None).refuses(&image, "Unauthorized").contains("wants a login"));
    let refusal = client(Some(ALICE_ROTATED)).refuses(&image, "Unauthorized");
    assert!(refusal.contains("refused the login"));
    assert_no_secret(&refusal);
    assert_eq!(client(Some(BOB)).push(&image, &component("other")).unwrap_err().reason, "Unauthorized");

    let trusting = |ca_pem| Client::with(Access { ca_pem, ..registry.access(Some(ALICE)) });
    assert!(trusting(None).refuses(&image, "BadCertificate").contains("--registry-ca"));
    trusting(Some(b"not PEM".into())).refuses(&image, "BadCertificate");
    client(Some(ALICE)).refuses(&image.replace("127.0.0.1", "localhost"), "BadCertificate");
}

#[test]
fn a_token_is_got_by_password_by_refresh_token_or_anonymously_and_never_reused() {
    let registry = PrivateRegistry::bearer();
    let [private, public] = ["alice", "public"].map(|owner| format!("{}/{owner}/plugin:1", registry.address));
    let mut client = Client::with(registry.access(Some(ALICE)));
    client.push(&private, &component("private")).unwrap();
    client.push(&public, &component("public")).unwrap();
    assert_eq!(client.content(&private), component("private"));

    for user in [Some(BOB), Some(ALICE_ROTATED), None] {
        client.access = registry.access(user);
        assert_no_secret(&client.refuses(&private, "Unauthorized"));
    }
    assert_eq!(client.content(&public), component("public"));
    assert_eq!(client.push(&public, &component("other")).unwrap_err().reason, "Unauthorized");

    let refreshing = |token| with_login(&registry.address, json!({"identitytoken": token}), registry.access(None));
    assert_eq!(refreshing(REFRESH_TOKEN).content(&private), component("private"));
    assert_no_secret(&refreshing("spent-s3cret").refuses(&private, "Unauthorized"));
}

#[test]
fn a_login_reaches_neither_the_storage_behind_a_redirect_nor_a_message() {
    let (storage, bytes) = (Fake::start(), component("stored"));
    let (manifest, location) = (image_of(&bytes).to_string(), format!("http://{}/signed", storage.server.address));
    let registry = Server::start(None, move |request| match request.headers.get("authorization") {
        None => Answer::with_header(401, "www-authenticate", "Basic realm=\"registry\""),
        Some(login) if request.path.ends_with("echo") => {
            let error = json!({"errors": [{"message": format!("{login} means {}", ALICE.password)}]});
            Answer::Whole(500, Vec::new(), error.to_string().into())
        }
        Some(_) if request.path.contains("blobs") => Answer::with_header(307, "location", &location),
        Some(_) => Answer::ok(manifest.clone()),
    });
    let client = alice(&registry.address);
    let image = format!("{}/plugin", registry.address);

    let challenge = format!("Bearer realm=\"http://{}/token\"", storage.server.address);
    storage.answer("/signed", Answer::with_header(401, "www-authenticate", challenge));
    client.refuses(&image, "Unauthorized");
    storage.answer("/signed", Answer::ok(bytes.clone()));
    assert_eq!(client.pull(&image).unwrap().content_digest, digest_of(&bytes));
    let seen: Vec<_> =
        storage.server.requests().into_iter().map(|it| it.headers.get("authorization").cloned()).collect();
    assert_eq!(seen, [None, None]);

    assert_no_secret(&client.refuses(&format!("{image}:echo"), "RegistryUnreachable"));
}

fn alice(address: &str) -> Client {
    with_login(address, json!({"username": ALICE.name, "password": ALICE.password}), Access::default())
}

fn logins_seen(server: &Server) -> Vec<String> {
    server.requests().into_iter().filter_map(|mut request| request.headers.remove("authorization")).collect()
}

fn redirect(server: &Server, path: &str) -> Answer {
    Answer::with_header(307, "location", format!("http://{}{path}", server.address))
}

/// A registry whose one image is open to any token that was got for `scope`, from a token server that asks no login.
fn scoped_registry(scope: &'static str, bytes: Vec<u8>) -> Server {
    Server::start(None, move |request| {
        if let Some(query) = request.path.strip_prefix("/token?") {
            let is_scoped = query.split('&').any(|field| field.replace("%3A", ":") == format!("scope={scope}"));
            return Answer::ok(json!({"token": if is_scoped { "scoped" } else { "useless" }}).to_string());
        }
        if request.headers.get("authorization").is_none_or(|token| token != "Bearer scoped") {
            let realm = format!("http://{}/token", request.headers["host"]);
            let challenge = format!("Bearer realm=\"{realm}\",scope=\"repository:base:pull {scope}\"");
            return Answer::with_header(401, "www-authenticate", challenge);
        }
        Answer::ok(if request.path.contains("blobs") { bytes.clone() } else { image_of(&bytes).to_string().into() })
    })
}

#[test]
fn a_login_stays_behind_however_often_the_storage_redirects() {
    let (storage, bytes) = (Fake::start(), component("stored"));
    storage.answer("/first", redirect(&storage.server, "/second"));
    storage.answer("/second", Answer::ok(bytes.clone()));
    let (manifest, to_storage) = (image_of(&bytes).to_string(), redirect(&storage.server, "/first"));
    let registry = Server::start(None, move |request| match request.headers.get("authorization") {
        None => Answer::with_header(401, "www-authenticate", "Basic realm=\"registry\""),
        Some(_) if request.path.contains("blobs") => Answer::with_header(302, "location", "/moved"),
        Some(_) if request.path == "/moved" => to_storage.clone(),
        Some(_) => Answer::ok(manifest.clone()),
    });
    assert_eq!(alice(&registry.address).content(&format!("{}/plugin", registry.address)), bytes);
    assert_eq!(logins_seen(&storage.server), [""; 0]);
}

#[test]
fn a_token_server_cannot_redirect_a_login_to_another_host() {
    let other = Fake::start();
    other.answer("/first", redirect(&other.server, "/second"));
    let to_other = redirect(&other.server, "/first");
    let registry = Server::start(None, move |request| {
        if request.path.starts_with("/token") {
            return to_other.clone();
        }
        let challenge = format!("Bearer realm=\"http://{}/token\"", request.headers["host"]);
        Answer::with_header(401, "www-authenticate", challenge)
    });
    let refreshing = with_login(&registry.address, json!({"identitytoken": REFRESH_TOKEN}), Access::default());
    for client in [alice(&registry.address), refreshing] {
        client.refuses(&format!("{}/plugin", registry.address), "RegistryError");
    }
    assert_eq!(logins_seen(&other.server), [""; 0]);
    assert!(other.server.requests().iter().all(|request| request.body.is_empty()));
}

#[test]
fn a_token_is_asked_for_with_the_scopes_that_the_challenge_names() {
    let registry = scoped_registry("repository:upstream:pull", component("mirrored"));
    assert_eq!(Client::new().content(&format!("{}/plugin", registry.address)), component("mirrored"));
}

#[test]
fn a_challenge_behind_a_redirect_is_answered_without_the_login() {
    let backend = scoped_registry("repository:plugin:pull", component("moved"));
    let address = backend.address.clone();
    let front = Server::start(None, move |request| {
        Answer::with_header(307, "location", format!("http://{address}{}", request.path))
    });
    for client in [Client::new(), alice(&front.address)] {
        assert_eq!(client.content(&format!("{}/plugin", front.address)), component("moved"));
    }
    assert!(logins_seen(&backend).iter().all(|login| login == "Bearer scoped"));
    assert_eq!(logins_seen(&front), [""; 0]);
}

#[test]
fn a_wrong_password_is_tried_once_in_a_pull() {
    let registry = Server::start(None, |_| Answer::with_header(401, "www-authenticate", "Basic realm=\"registry\""));
    alice(&registry.address).refuses(&format!("{}/plugin", registry.address), "Unauthorized");
    assert_eq!(logins_seen(&registry).len(), 1);
}

/// A server with a certificate such as `openssl req -x509` makes, and that certificate.
fn self_signed(host: &str, until: i32, answer: Answer) -> (Server, String) {
    let (mut params, key) = (CertificateParams::new([host.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    (params.is_ca, params.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(until, 1, 1));
    let certificate = params.self_signed(&key).unwrap();
    (Server::start(Some(serving_tls(&certificate, &key)), move |_| answer.clone()), certificate.pem())
}

#[track_caller]
fn refuses_trusting(server: &Server, pem: &str, reason: &str) {
    let client = Client::with(Access { ca_pem: Some(pem.into()), ..Access::default() });
    client.refuses(&format!("{}/plugin:1", server.address), reason);
}

#[test]
fn a_self_signed_certificate_is_trusted_only_when_named_and_only_for_its_host_and_time() {
    let empty = |host, until| self_signed(host, until, Answer::status(404));
    let (sound, named) = empty("127.0.0.1", 4000);
    refuses_trusting(&sound, &named, "ImageNotFound");
    refuses_trusting(&empty("127.0.0.1", 4000).0, &named, "BadCertificate");
    for (server, pem) in [empty("registry.example.com", 4000), empty("127.0.0.1", 2000)] {
        refuses_trusting(&server, &pem, "BadCertificate");
    }
}

#[test]
fn tls_is_given_up_neither_for_a_redirect_nor_for_a_token() {
    let plain = Fake::start();
    let url = format!("http://{}/", plain.server.address);
    for (answer, reason) in [
        (Answer::with_header(307, "location", &url), "RegistryUnreachable"),
        (Answer::with_header(401, "www-authenticate", format!("Bearer realm=\"{url}\"")), "RegistryError"),
    ] {
        let (server, pem) = self_signed("127.0.0.1", 4000, answer);
        refuses_trusting(&server, &pem, reason);
    }
    assert!(plain.server.requests().is_empty());
}
