//! A plugin's HTTP requests.

use std::{sync::OnceLock, time::Duration};

use pintle_model::{
    call::{HttpError, HttpRequest, HttpResponse},
    registration::Registration,
};
use reqwest::{Client, Method, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A plugin may not set these, since the host frames the message and the URL alone says where it goes.
const RESERVED_HEADERS: [&str; 8] =
    ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te", "keep-alive", "proxy-authorization"];

/// Sends a request if the registration allows it. A redirect is handed to the plugin, whose next request is checked anew.
pub async fn send(registration: &Registration, preview: bool, request: HttpRequest) -> Result<HttpResponse, HttpError> {
    let url = registration.allowed_hosts.check(&request.url).map_err(HttpError::Denied)?;
    let method = Method::from_bytes(request.method.as_bytes()).map_err(|error| HttpError::Failed(error.to_string()))?;
    if method == Method::CONNECT {
        return Err(HttpError::Denied("CONNECT would reach hosts that are not allowed".into()));
    }
    if preview && ![Method::GET, Method::HEAD].contains(&method) {
        return Err(HttpError::Denied(format!("a preview may send only GET and HEAD, not {method}")));
    }
    let mut builder = client()?.request(method, url).timeout(registration.limits.timeout).body(request.body);
    for (name, value) in request.headers {
        if !RESERVED_HEADERS.iter().any(|reserved| name.eq_ignore_ascii_case(reserved)) {
            builder = builder.header(name, value);
        }
    }

    let mut response = builder.send().await.map_err(failed)?;
    let headers =
        response.headers().iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > registration.limits.http_body {
            return Err(HttpError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(HttpResponse { status: response.status().as_u16(), headers, body })
}

/// The client is made on first use, since loading the system's certificates costs memory that most hosts never need.
fn client() -> Result<&'static Client, HttpError> {
    static CLIENT: OnceLock<Result<Client, HttpError>> = OnceLock::new();
    let builder = || Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    // The first fails on a machine with no certificates, where plain HTTP must still work.
    let build = || builder().build().or_else(|_| builder().tls_certs_only([]).build()).map_err(failed);
    CLIENT.get_or_init(build).as_ref().map_err(Clone::clone)
}

/// Leaves out the URL, whose query may hold a token.
fn failed(error: reqwest::Error) -> HttpError {
    if error.is_timeout() {
        return HttpError::Timeout;
    }
    HttpError::Failed(format!("{:#}", anyhow::Error::from(error.without_url())))
}
