//! The CNCF Distribution registry, behind TLS from a private CA and a login.

use std::{
    collections::HashMap,
    path::PathBuf,
    process::Command,
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use pintle_artifact::Access;
use pintle_harness::{Process, Scratch, free_port, tool};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{Answer, Server, server::Request, serving_tls};

#[derive(Clone, Copy)]
pub struct User {
    pub name: &'static str,
    pub password: &'static str,
    bcrypt: &'static str,
}

pub const ALICE: User = User {
    name: "alice",
    password: "alice-s3cret-1",
    bcrypt: "$2b$04$PK/O5kSJf7ONho4aDAYIhO89KxkarB.AVM9HwcB89.XRKTI3VJLI.",
};
pub const ALICE_ROTATED: User = User {
    name: "alice",
    password: "alice-s3cret-2",
    bcrypt: "$2b$04$6y9N5DIxUDwFQjrA1ZiYXOE4xt8Gk/AMJcgUhuNSrgRhZJCRcpvfq",
};
pub const BOB: User = User {
    name: "bob",
    password: "bob-s3cret-1",
    bcrypt: "$2b$04$oDsYj8oiZZnPlh0jMDwA0.Rpc0xezqkYlK7qo6HSQIIPnVUhrOh.6",
};
/// Stands for Alice at the token server.
pub const REFRESH_TOKEN: &str = "refresh-s3cret-1";

impl User {
    fn encoded(self) -> String {
        STANDARD.encode(format!("{}:{}", self.name, self.password))
    }
}

/// Fails if `text` holds any user's password, plain or encoded, or a token.
#[track_caller]
pub fn assert_no_secret(text: &str) {
    let encoded = [ALICE, ALICE_ROTATED, BOB].map(User::encoded);
    for secret in encoded.iter().map(String::as_str).chain(["s3cret", "eyJhbGci"]) {
        assert!(!text.contains(secret), "{secret} is in:\n{text}");
    }
}

pub struct PrivateRegistry {
    pub address: String,
    ca: String,
    process: Process,
    _tokens: Option<Server>,
    folder: Scratch,
}

impl PrivateRegistry {
    /// Takes Alice's password for every repository.
    pub fn basic() -> Self {
        Self::start(false)
    }

    /// Takes tokens. Each user may use the repositories under their name, and anyone may pull from `public/`.
    pub fn bearer() -> Self {
        Self::start(true)
    }

    fn start(bearer: bool) -> Self {
        let folder = super::scratch();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "registry test CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let serving = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let write = |name, contents: String| folder.write(name, contents).unwrap();
        let tls = json!({"certificate": write("tls.crt", serving.pem()), "key": write("tls.key", key.serialize_pem())});
        let ca_path = write("ca.crt", authority.pem());

        let tokens = bearer.then(|| {
            let certificate = STANDARD.encode(serving.der());
            Server::start(Some(serving_tls(&serving, &key)), move |request| issue(request, &key, &certificate))
        });
        let auth = match &tokens {
            Some(Server { address, .. }) => json!({"token": {
                "realm": format!("https://{address}/token"),
                "service": "registry",
                "issuer": "tokens",
                "rootcertbundle": ca_path,
            }}),
            None => json!({"htpasswd": {"realm": "registry", "path": write("htpasswd", htpasswd(ALICE))}}),
        };
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let config =
            json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": address, "tls": tls}, "auth": auth});
        let mut command = Command::new(tool("docker-registry"));
        command.env_clear().arg("serve").arg(write("config.yml", config.to_string()));
        let mut process = folder.spawn("registry", &mut command).unwrap();
        process.wait_ready(|process| process.log().contains("listening on")).unwrap();
        Self { address, ca: authority.pem(), process, _tokens: tokens, folder }
    }

    /// Makes this the only login of a basic registry.
    pub fn admit_only(&self, user: User) {
        self.folder.write("htpasswd", htpasswd(user)).unwrap();
    }

    pub fn ca_path(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    pub fn docker_config(&self, user: User) -> String {
        json!({"auths": {&self.address: {"auth": user.encoded()}}}).to_string()
    }

    /// Trusts the registry's CA.
    pub fn access(&self, user: Option<User>) -> Access {
        let docker_config = user.map(|user| self.docker_config(user).into());
        Access { docker_config, ca_pem: Some(self.ca.clone().into()), ..Access::default() }
    }
}

impl Drop for PrivateRegistry {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the registry's log\n{}", self.process.log());
        }
    }
}

fn htpasswd(user: User) -> String {
    format!("{}:{}\n", user.name, user.bcrypt)
}

/// The token server of the distribution specification.
fn issue(request: &Request, key: &KeyPair, certificate: &str) -> Answer {
    let query = request.path.split_once('?').map_or(&request.body[..], |(_, query)| query.as_bytes());
    let fields: HashMap<_, _> = form_urlencoded::parse(query).collect();
    let user = match (request.headers.get("authorization"), fields.get("refresh_token")) {
        (Some(login), _) => {
            [ALICE, BOB].iter().find(|user| *login == format!("Basic {}", user.encoded())).map(|it| it.name)
        }
        (_, Some(token)) => (token == REFRESH_TOKEN).then_some(ALICE.name),
        _ => Some("public"),
    };
    let Some(user) = user else { return Answer::status(401) };
    let scope: Vec<&str> = fields["scope"].split(':').collect();
    let allowed = |action: &&str| match scope[1].split('/').next() {
        Some("public") => *action == "pull" || user != "public",
        owner => owner == Some(user),
    };
    let actions: Vec<&str> = scope[2].split(',').filter(allowed).collect();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let claims = json!({
        "iss": "tokens", "sub": user, "aud": fields["service"], "nbf": now - 60, "exp": now + 600,
        "access": [{"type": "repository", "name": scope[1], "actions": actions}],
    });
    let encode = |part: Value| URL_SAFE_NO_PAD.encode(part.to_string());
    let signed = format!("{}.{}", encode(json!({"alg": "ES256", "typ": "JWT", "x5c": [certificate]})), encode(claims));
    let signature = URL_SAFE_NO_PAD.encode(fixed_width(&key.sign(signed.as_bytes()).unwrap()));
    let name = if request.method == "POST" { "access_token" } else { "token" };
    Answer::ok(json!({name: format!("{signed}.{signature}")}).to_string())
}

/// An ECDSA signature's two DER integers as the 32 bytes each that a JWT has.
fn fixed_width(der: &[u8]) -> Vec<u8> {
    let (r, rest) = der[4..].split_at(der[3].into());
    [r, &rest[2..]].iter().flat_map(|integer| [&[0; 32], *integer].concat().split_off(integer.len())).collect()
}
