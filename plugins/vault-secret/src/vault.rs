//! A client of Vault's Kubernetes login and of version 2 of its KV engine.

use std::collections::BTreeMap;

use pintle_sdk::{
    http::{Request, encode},
    prelude::*,
};

/// In the parent's namespace, so that Vault's policy can tell namespaces apart.
pub const SERVICE_ACCOUNT: &str = "vault-secret";
pub const AUDIENCES: &[&str] = &["vault"];
const NOT_FOUND: u16 = 404;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    url: String,
    mount: Option<String>,
    auth_mount: Option<String>,
    role: Option<String>,
}

#[derive(Deserialize)]
struct Login {
    auth: Auth,
}

#[derive(Deserialize)]
struct Auth {
    client_token: String,
}

#[derive(Deserialize)]
struct Wrapped<T> {
    data: T,
}

/// A login, which ends when this is dropped.
pub struct Session<'a> {
    cx: &'a Context<'a>,
    api: String,
    mount: String,
    token: String,
}

impl<'a> Session<'a> {
    pub fn log_in(cx: &'a Context<'a>) -> Result<Self> {
        let Config { url, mount, auth_mount, role } = cx.config()?;
        let api = format!("{}/v1", url.trim_end_matches('/'));
        let role = role.as_deref().unwrap_or("vault-secret");
        let request =
            Request::new("POST", format!("{api}/auth/{}/login", auth_mount.as_deref().unwrap_or("kubernetes")))
                .json(&json!({ "role": role, "jwt": cx.token(SERVICE_ACCOUNT, AUDIENCES)? }));
        let answer = cx.send(&request)?.success().map_err(during(format!("the login with the role {role}")))?;
        let token = answer.json::<Login>()?.auth.client_token;
        Ok(Self { cx, api, mount: mount.unwrap_or_else(|| "secret".into()), token })
    }

    /// The fields of the latest version at a path.
    pub fn read(&self, path: &str) -> Result<BTreeMap<String, Value>> {
        let segments: Vec<_> = path.split('/').map(encode).collect();
        let answer = self.cx.send(&self.request("GET", &format!("{}/data/{}", self.mount, segments.join("/"))))?;
        let place = format!("{}/{path}", self.mount);
        if answer.status == NOT_FOUND {
            return Err(Error::retry("NotInVault", format_args!("Vault has nothing at {place}")));
        }
        let answer = answer.success().map_err(during(format!("the read of {place}")))?;
        // The parser's own message could quote a value.
        let unexpected = |_| Error::retry("HttpBody", format_args!("{place} is not in a KV engine of version 2"));
        Ok(answer.json::<Wrapped<Wrapped<_>>>().map_err(unexpected)?.data.data)
    }

    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}/{path}", self.api)).header("x-vault-token", &self.token)
    }
}

/// No call remembers the last one's token, and Vault would keep each until it expires.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        let revoked = self.cx.send(&self.request("POST", "auth/token/revoke-self"));
        if let Err(error) = revoked.and_then(|answer| answer.success()) {
            self.cx.log(Level::Warn, format_args!("the Vault token is left to expire: {error}"));
        }
    }
}

/// Names the step that Vault refused, and keeps the delay that it asked for.
fn during(step: String) -> impl FnOnce(Error) -> Error {
    move |error| {
        let named = Error::retry(error.reason(), format_args!("{step}: {}", error.message()));
        error.delay().into_iter().fold(named, Error::after)
    }
}
