//! Answers a registry's challenge: with the login itself, or with a token got for it.

use base64::{Engine, engine::general_purpose::STANDARD};
use http_auth::ChallengeRef;
use pintle_model::reply::Problem;
use reqwest::{
    Method, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Repository;
use crate::{login::Login, reason::Reason};

impl Repository<'_> {
    pub(super) async fn authorize(&mut self, refusal: &Response) -> Result<(), Problem> {
        if self.login.is_none() {
            self.login = Login::find(self.access, self.image).await?;
        }
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let challenges: Vec<_> = headers.filter_map(|text| http_auth::parse_challenges(text).ok()).flatten().collect();
        let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let value = match (bearer, &self.login) {
            (Some(challenge), _) => format!("Bearer {}", self.token(challenge, refusal.url()).await?),
            (None, Some(Login::Password { username, password })) => format!("Basic {}", basic(username, password)),
            (None, _) => return Err(self.unauthorized()),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| broken_token_server("sent a malformed token"))?;
        value.set_sensitive(true);
        self.authorization = Some(value);
        Ok(())
    }

    async fn token(&self, challenge: &ChallengeRef<'_>, registry: &Url) -> Result<String, Problem> {
        let parameter = |wanted: &str| {
            let found = challenge.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm.ok_or_else(|| broken_token_server("has no valid address"))?;
        if registry.scheme() == "https" && realm.scheme() != "https" {
            return Err(broken_token_server("does not use TLS, so no login is sent to it"));
        }
        let mut fields = vec![("scope", format!("repository:{}:{}", self.image.repository, self.actions))];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let request = if let Some(Login::IdentityToken(token)) = &self.login {
            let grant = [("grant_type", "refresh_token"), ("client_id", "pintle"), ("refresh_token", token)];
            let form =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).extend_pairs(grant).finish();
            self.transport
                .request(Method::POST, realm)
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form)
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            let request = self.transport.request(Method::GET, realm);
            match &self.login {
                Some(Login::Password { username, password }) => request.basic_auth(username, Some(password)),
                _ => request,
            }
        };
        let response = self.transport.send(request).await?;
        // OAuth refuses a spent refresh token with 400.
        if response.status() == StatusCode::BAD_REQUEST {
            return Err(self.unauthorized());
        }
        let body = self.transport.collect(self.accepted(response).await?).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = ["token", "access_token"].iter().filter_map(|key| answer[key].as_str()).find(|it| !it.is_empty());
        token.map(str::to_owned).ok_or_else(|| broken_token_server("sent no token"))
    }

    pub(super) fn unauthorized(&self) -> Problem {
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

    /// Removes our own secrets from a server's words, in case it repeats them.
    pub(super) fn redact(&self, text: &str) -> String {
        let sent = self.authorization.as_ref().and_then(|value| Some(value.to_str().ok()?.split_once(' ')?.1));
        let encoded = match &self.login {
            Some(Login::Password { username, password }) => Some(basic(username, password)),
            _ => None,
        };
        let secrets = [sent, encoded.as_deref(), self.login.as_ref().map(Login::secret)];
        let secrets = secrets.into_iter().flatten().filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

fn basic(username: &str, password: &str) -> String {
    STANDARD.encode(format!("{username}:{password}"))
}

fn broken_token_server(why: &str) -> Problem {
    Reason::RegistryError.because(format_args!("the registry's token server {why}"))
}
