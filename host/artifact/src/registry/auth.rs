//! Answers a registry's challenge: with the login itself, or with a token got for it.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{
    Method, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{Repository, transport::Authorizations};
use crate::{
    failure::{Failure, Reason, excerpt},
    login::Login,
};

/// What a `WWW-Authenticate: Bearer` header says about where to get a token, and for what.
struct BearerChallenge {
    realm: Url,
    service: Option<String>,
    scopes: Vec<String>,
}

impl BearerChallenge {
    fn find(refusal: &Response) -> Result<Option<Self>, Failure> {
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = headers.filter_map(|text| http_auth::parse_challenges(text).ok()).flatten();
        let Some(challenge) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(None);
        };
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.ok_or_else(|| broken_token_server("has no valid address"))?;
        if refusal.url().scheme() == "https" && realm.scheme() != "https" {
            return Err(broken_token_server("does not use TLS, so no login is sent to it"));
        }
        let scopes = parameter("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect();
        Ok(Some(Self { realm, service: parameter("service"), scopes }))
    }
}

impl Repository<'_> {
    /// The `Authorization` header that answers the registry's own challenge.
    pub(super) async fn answer_registry(&mut self, refusal: &Response) -> Result<HeaderValue, Failure> {
        if self.login.is_none() {
            self.login = Login::find(self.access, self.image).await?;
        }
        match (BearerChallenge::find(refusal)?, &self.login) {
            (Some(mut challenge), _) => {
                // A mirror may name another repository than ours. A push starts with a read, which names too little.
                if !challenge.scopes.contains(&self.scope()) {
                    challenge.scopes.push(self.scope());
                }
                self.token(challenge).await
            }
            (None, Some(Login::Password { username, password })) => header("Basic", &basic(username, password)),
            (None, _) => Err(self.unauthorized()),
        }
    }

    /// The header for a host that the registry redirected to. That host never gets the login, nor names a token server
    /// that would. So only an anonymous pull can go on, with an anonymous token.
    pub(super) async fn answer_other_host(&self, refusal: &Response) -> Result<HeaderValue, Failure> {
        let (None, Some(mut challenge)) = (&self.login, BearerChallenge::find(refusal)?) else {
            return Err(Reason::Unauthorized.because(format_args!(
                "the registry redirects to {}, which wants a login of its own; name the image at that host",
                excerpt(refusal.url().host_str().unwrap_or_default())
            )));
        };
        if challenge.scopes.is_empty() {
            challenge.scopes.push(self.scope());
        }
        self.token(challenge).await
    }

    fn scope(&self) -> String {
        format!("repository:{}:{}", self.image.repository, self.actions)
    }

    /// Asks the token server for a token, with the login if there is one.
    async fn token(&self, challenge: BearerChallenge) -> Result<HeaderValue, Failure> {
        let BearerChallenge { mut realm, service, scopes } = challenge;
        let service = service.map(|service| ("service", service));
        let mut authorizations = Authorizations::new();
        if let Some(Login::Password { username, password }) = &self.login {
            authorizations.insert(realm.origin(), header("Basic", &basic(username, password))?);
        }
        let request = if let Some(Login::IdentityToken(token)) = &self.login {
            let form = form_urlencoded::Serializer::new(String::new())
                .append_pair("scope", &scopes.join(" "))
                .extend_pairs(service)
                .extend_pairs([("grant_type", "refresh_token"), ("client_id", "pintle"), ("refresh_token", token)])
                .finish();
            self.transport
                .request(Method::POST, realm)
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form)
        } else {
            realm.query_pairs_mut().extend_pairs(scopes.iter().map(|scope| ("scope", scope))).extend_pairs(service);
            self.transport.request(Method::GET, realm)
        };
        let response = self.transport.send(request, &authorizations).await?;
        // OAuth refuses a spent refresh token with 400.
        if response.status() == StatusCode::BAD_REQUEST {
            return Err(self.unauthorized());
        }
        let body = self.transport.collect(self.accepted(response).await?).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = ["token", "access_token"].iter().filter_map(|key| answer[key].as_str()).find(|it| !it.is_empty());
        header("Bearer", token.ok_or_else(|| broken_token_server("sent no token"))?)
    }

    pub(super) fn unauthorized(&self) -> Failure {
        let registry = &self.image.registry;
        let (cause, fix) = match (&self.login, &self.access.docker_config) {
            (Some(_), _) => ("the registry refused the login, or has no such repository", "check the login for"),
            (None, Some(_)) => {
                ("the registry wants a login, and the Docker configuration has none for it", "add one for")
            }
            (None, None) => ("the registry wants a login, or has no such repository", "give one for"),
        };
        Reason::Unauthorized.because(format_args!(
            "{cause}; {fix} {registry} in the registration's pullSecret or, at the command line, with `docker login`"
        ))
    }

    /// Removes our own secrets from a server's message, in case it repeats them.
    pub(super) fn redact(&self, text: &str) -> String {
        let sent = self.authorizations.values().filter_map(|value| Some(value.to_str().ok()?.split_once(' ')?.1));
        let encoded = match &self.login {
            Some(Login::Password { username, password }) => Some(basic(username, password)),
            _ => None,
        };
        let secrets = sent.chain(encoded.as_deref()).chain(self.login.as_ref().map(Login::secret));
        let secrets = secrets.filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

fn header(scheme: &str, credentials: &str) -> Result<HeaderValue, Failure> {
    let value = HeaderValue::try_from(format!("{scheme} {credentials}"));
    let mut value = value.map_err(|_| broken_token_server("sent a malformed token"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn basic(username: &str, password: &str) -> String {
    STANDARD.encode(format!("{username}:{password}"))
}

fn broken_token_server(why: &str) -> Failure {
    Reason::RegistryError.because(format_args!("the registry's token server {why}"))
}
