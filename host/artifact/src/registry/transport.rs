//! HTTP with bounds on time and size, and with its failures named.

use std::{collections::HashMap, error::Error, io, iter, time::Duration};

use bytes::Bytes;
use reqwest::{
    Client, Method, Request, RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, HeaderValue, LOCATION},
    redirect,
};
use tokio::time::timeout;
use url::{Origin, Url};

use crate::{
    Access, Reference,
    failure::{Failure, Reason, excerpt},
    limits,
};

/// The `Authorization` header for each origin. No other origin gets it, wherever a redirect leads.
pub type Authorizations = HashMap<Origin, HeaderValue>;

pub struct Transport {
    client: Client,
    stall: Duration,
}

impl Transport {
    pub fn new(image: &Reference, access: &Access) -> Result<Self, Failure> {
        let builder = Client::builder()
            .user_agent(concat!("pintle/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(super::tls::config(access.ca_pem.as_deref())?)
            .connect_timeout(limits::CONNECT)
            .referer(false)
            // reqwest would send the login again after a second redirect, if that stays on the new host.
            .redirect(redirect::Policy::none());
        let client = if image.is_loopback() { builder.no_proxy() } else { builder }.build().map_err(explain)?;
        Ok(Self { client, stall: access.stall_timeout.unwrap_or(limits::STALL) })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// The scheme of a registry that is allowed to speak plain HTTP. One that speaks TLS answers 400, redirects or
    /// hangs up.
    pub async fn scheme_at(&self, plain: Url) -> Result<&'static str, Failure> {
        match timeout(self.stall, self.client.get(plain).send()).await.map_err(|_| self.stalled())? {
            Ok(answer) if answer.status() == StatusCode::BAD_REQUEST => Ok("https"),
            Ok(answer) if redirect_target(&answer).is_some_and(|url| url.scheme() == "https") => Ok("https"),
            Ok(_) => Ok("http"),
            Err(error) if error.is_connect() => Err(explain(error)),
            Err(_) => Ok("https"),
        }
    }

    /// Sends a request and follows its redirects.
    pub async fn send(&self, request: RequestBuilder, authorizations: &Authorizations) -> Result<Response, Failure> {
        let mut request = request.build().map_err(explain)?;
        for _ in 0..=limits::REDIRECTS {
            // A streamed upload has no copy, so its redirect is the answer.
            let copy = request.try_clone();
            if let Some(authorization) = authorizations.get(&request.url().origin()) {
                request.headers_mut().insert(AUTHORIZATION, authorization.clone());
            }
            // An upload is answered only when it has all been sent.
            let limit = if request.method() == Method::PUT { limits::TRANSFER } else { self.stall };
            let sent = timeout(limit, self.client.execute(request)).await.map_err(|_| self.stalled())?;
            let response = sent.map_err(explain)?;
            match (copy, redirect_target(&response)) {
                (Some(copy), Some(target)) => request = redirected(copy, target)?,
                _ => return Ok(response),
            }
        }
        Err(Reason::RegistryUnreachable.because("the registry sent too many redirects; check it and any proxy to it"))
    }

    pub async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Failure> {
        timeout(self.stall, response.chunk()).await.map_err(|_| self.stalled())?.map_err(explain)
    }

    /// The whole body of an answer that should be small.
    pub async fn collect(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(&mut response).await? {
            if (body.len() + chunk.len()) as u64 > limits::DOCUMENT_BYTES {
                return Err(Reason::TooLarge.because(format_args!(
                    "the registry sent a manifest, signature or token of more than {} MiB",
                    limits::DOCUMENT_BYTES >> 20
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn stalled(&self) -> Failure {
        Reason::PullStalled
            .because(format_args!("the registry sent nothing for {:?}; check it and the network to it", self.stall))
    }
}

/// Ends a pull or a push that makes progress too slowly ever to finish.
pub async fn within_transfer_limit<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(limits::TRANSFER, work).await.unwrap_or_else(|_| {
        Err(Reason::PullStalled.because(format_args!(
            "the transfer took more than {:?}; check the registry and the network to it",
            limits::TRANSFER
        )))
    })
}

fn redirect_target(response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

fn redirected(mut request: Request, target: Url) -> Result<Request, Failure> {
    if request.url().scheme() == "https" && target.scheme() != "https" {
        return Err(Reason::RegistryUnreachable
            .because("the registry redirects from HTTPS to plain HTTP; check the address that it gives for itself"));
    }
    // The only POST with a body is the one that carries a refresh token.
    if request.method() == Method::POST && request.body().is_some() && target.origin() != request.url().origin() {
        return Err(Reason::RegistryError
            .because("the registry's token server redirects to another host, so no login is sent to it"));
    }
    *request.url_mut() = target;
    Ok(request)
}

fn explain(error: reqwest::Error) -> Failure {
    let host = error.url().and_then(Url::host_str).unwrap_or("the registry").to_owned();
    // The address of a blob may be signed, which makes it a credential.
    let error = error.without_url();
    let root =
        iter::successors(Some(&error as &(dyn Error + 'static)), |error| cause_of(*error)).last().unwrap_or(&error);
    let cause = excerpt(&root.to_string());
    match root.downcast_ref::<rustls::Error>() {
        Some(rustls::Error::InvalidCertificate(_)) => Reason::BadCertificate.because(format_args!(
            "the certificate of {host} is not trusted ({cause}); if it is private, give it or its CA with --registry-ca"
        )),
        Some(rustls::Error::InvalidMessage(_)) => Reason::RegistryUnreachable.because(format_args!(
            "{host} does not speak TLS; if that is intended, set plainHTTP: \"true\" or pass --plain-http"
        )),
        _ => Reason::RegistryUnreachable
            .because(format_args!("cannot reach {host}: {cause}; check the address and that the registry is up")),
    }
}

/// `io::Error::source` skips the error that it wraps, and that is where rustls puts its own.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(inner) => Some(inner),
        None if error.is::<rustls::Error>() => None,
        None => error.source(),
    }
}
