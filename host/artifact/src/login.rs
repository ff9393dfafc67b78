//! Finds the login for an image in a Docker configuration.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Access, Reference,
    failure::{Failure, Reason, excerpt},
    source::{DOCKER_HUB, split_location},
};

#[derive(Clone, PartialEq)]
pub enum Login {
    Password {
        username: String,
        password: String,
    },
    /// An OAuth refresh token, which only a token server takes.
    IdentityToken(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
}

impl Login {
    pub async fn find(access: &Access, image: &Reference) -> Result<Option<Self>, Failure> {
        let Some(bytes) = &access.docker_config else { return Ok(None) };
        let config = Config::parse(bytes)?;
        if access.credential_helpers
            && let Some(helper) = config.helper(image)
            && let Some(login) = ask_helper(helper, image).await?
        {
            return Ok(Some(login));
        }
        config.entry(image).map_or(Ok(None), Entry::login)
    }

    pub fn secret(&self) -> &str {
        match self {
            Self::Password { password: secret, .. } | Self::IdentityToken(secret) => secret,
        }
    }
}

impl Config {
    fn parse(bytes: &[u8]) -> Result<Self, Failure> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        // The parser's own message may quote a password, so only the position is kept.
        let mut config: Self = serde_json::from_str(&text).map_err(|error| {
            invalid(format_args!("is not the JSON that `docker login` writes (line {})", error.line()))
        })?;
        // The older `.dockercfg` is the map of logins alone.
        config.auths = config.auths.or_else(|| serde_json::from_str(&text).ok());
        Ok(config)
    }

    fn helper(&self, image: &Reference) -> Option<&str> {
        let named = self.cred_helpers.iter().find(|(key, _)| split_location(key).0 == image.registry);
        Some(named.map_or(&self.creds_store, |(_, helper)| helper).as_str()).filter(|helper| !helper.is_empty())
    }

    /// The most specific entry. As for the kubelet, a key may have a path, and `*` for a label of its host.
    fn entry(&self, image: &Reference) -> Option<&Entry> {
        let matching = self.auths.iter().flatten().filter_map(|(key, entry)| {
            let (host, path) = split_location(key);
            let path = if matches!(path, "v1" | "v2") { "" } else { path };
            let fits = host.split('.').count() == image.registry.split('.').count()
                && host.split('.').zip(image.registry.split('.')).all(|(key, label)| key == "*" || key == label);
            (fits && image.is_under(path)).then_some(((path.len(), host == image.registry), entry))
        });
        matching.max_by_key(|(specificity, _)| *specificity).map(|(_, entry)| entry)
    }
}

impl Entry {
    fn login(&self) -> Result<Option<Login>, Failure> {
        let given = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        if let Some(token) = given(&self.identitytoken) {
            return Ok(Some(Login::IdentityToken(token)));
        }
        let Some(auth) = given(&self.auth) else {
            let pair = given(&self.username).zip(given(&self.password));
            return Ok(pair.map(|(username, password)| Login::Password { username, password }));
        };
        let digits: String = auth.chars().filter(|c| !c.is_whitespace() && *c != '=').collect();
        let decoded = STANDARD_NO_PAD.decode(digits).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        // `echo user:password | base64` leaves a line end.
        match decoded.as_deref().and_then(|text| text.trim_end_matches(['\r', '\n']).split_once(':')) {
            Some((username, password)) => {
                Ok(Some(Login::Password { username: username.into(), password: password.into() }))
            }
            None => Err(invalid("has an `auth` that is not the base64 of user:password")),
        }
    }
}

async fn ask_helper(helper: &str, image: &Reference) -> Result<Option<Login>, Failure> {
    let server = if image.registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { &image.registry }.to_owned();
    let config: Value = json!({"credsStore": helper});
    let ask = move || docker_credential::get_credential_from_reader(config.to_string().as_bytes(), &server);
    match tokio::task::spawn_blocking(ask).await {
        Ok(Ok(DockerCredential::IdentityToken(token))) => Ok(Some(Login::IdentityToken(token))),
        Ok(Ok(DockerCredential::UsernamePassword(username, password))) => {
            Ok((!password.is_empty()).then_some(Login::Password { username, password }))
        }
        Ok(Err(CredentialRetrievalError::HelperFailure { stdout, .. })) if stdout.contains("credentials not found") => {
            Ok(None)
        }
        // Its output is left out, since it may hold the secret.
        _ => Err(Reason::Unauthorized.because(format_args!(
            "the credential helper is missing or failed; `echo {} | docker-credential-{} get` shows why",
            image.registry,
            excerpt(helper)
        ))),
    }
}

fn invalid(why: impl std::fmt::Display) -> Failure {
    Reason::InvalidPullSecret.because(format_args!(
        "the Docker configuration {why}; make it anew with `kubectl create secret docker-registry` or `docker login`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    async fn password(config: &str, image: &str) -> Result<Option<String>, Failure> {
        let Ok(Source::Registry(image)) = Source::parse(image) else { panic!("{image} is no reference") };
        let access = Access { docker_config: Some(config.into()), ..Access::default() };
        Ok(Login::find(&access, &image).await?.map(|login| login.secret().to_owned()))
    }

    #[tokio::test]
    async fn the_most_specific_entry_gives_the_login() {
        let entry = |password: &str| json!({"username": "me", "password": password});
        let config = json!({"auths": {
            "https://index.docker.io/v1/": entry("hub"),
            "*.example.com": entry("any"),
            "https://a.example.com": entry("host"),
            "a.example.com/team": entry("team"),
        }});
        let cases = [
            ("crontab", Some("hub")),
            ("b.example.com/x", Some("any")),
            ("a.example.com/team-b/x", Some("host")),
            ("a.example.com/team/x", Some("team")),
            ("a.example.com:5000/x", None),
            ("a.example.com.other.org/x", None),
        ];
        for (image, expected) in cases {
            assert_eq!(password(&config.to_string(), image).await.unwrap().as_deref(), expected, "{image}");
        }
    }

    #[tokio::test]
    async fn configurations_are_read_as_people_save_them() {
        for config in [
            "\u{feff}{\"auths\": {\"example.com\": {\"auth\": \"bWU6YTpi\"}}}\r\n",
            r#"{"auths": {"example.com": {"auth": "bWU6YTpiCg==\n", "email": null}}}"#,
            r#"{"example.com": {"auth": "bWU6YTpi"}}"#,
        ] {
            assert_eq!(password(config, "example.com/x").await.unwrap().as_deref(), Some("a:b"), "{config}");
        }
    }

    #[tokio::test]
    async fn a_secret_cannot_name_a_program_to_run() {
        let config = r#"{"credsStore": "absent", "credHelpers": {"example.com": "absent"}}"#;
        assert_eq!(password(config, "example.com/x").await, Ok(None));
    }

    #[tokio::test]
    async fn a_broken_configuration_is_never_quoted() {
        for config in [r#"{"auths": "hunter2"}"#, "hunter2", r#"{"auths": {"example.com": {"auth": "hunter2"}}}"#] {
            let failure = password(config, "example.com/x").await.unwrap_err();
            assert_eq!(failure.reason, Reason::InvalidPullSecret);
            assert!(!failure.message.contains("hunter2"), "{failure:?}");
        }
    }
}
