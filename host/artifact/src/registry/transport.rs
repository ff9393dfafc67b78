//! HTTP with bounds on time and size, and with its failures named.

use std::{error::Error, io, iter, time::Duration};

use bytes::Bytes;
use pintle_model::reply::Problem;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use tokio::time::timeout;
use url::Url;

use crate::{
    Access, Reference, limits,
    reason::{Reason, excerpt},
};

pub struct Transport {
    client: Client,
    stall: Duration,
}

impl Transport {
    pub fn new(image: &Reference, access: &Access) -> Result<Self, Problem> {
        let builder = Client::builder()
            .user_agent(concat!("pintle/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(super::tls::config(access.ca_pem.as_deref())?)
            .connect_timeout(limits::CONNECT)
            .referer(false)
            .redirect(redirect::Policy::custom(follow));
        let client = if image.is_loopback() { builder.no_proxy() } else { builder }.build().map_err(explain)?;
        Ok(Self { client, stall: access.stall_timeout.unwrap_or(limits::STALL) })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// The scheme of a registry that is allowed to speak plain HTTP. One that speaks TLS answers 400, redirects or
    /// hangs up.
    pub async fn scheme_at(&self, plain: Url) -> Result<&'static str, Problem> {
        match timeout(self.stall, self.client.get(plain).send()).await.map_err(|_| self.stalled())? {
            Ok(answer) if answer.status() != StatusCode::BAD_REQUEST && answer.url().scheme() == "http" => Ok("http"),
            Err(error) if error.is_connect() => Err(explain(error)),
            _ => Ok("https"),
        }
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Problem> {
        let request = request.build().map_err(explain)?;
        // An upload is answered only when it has all been sent.
        let patience = if request.method() == Method::PUT { limits::TRANSFER } else { self.stall };
        timeout(patience, self.client.execute(request)).await.map_err(|_| self.stalled())?.map_err(explain)
    }

    pub async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Problem> {
        timeout(self.stall, response.chunk()).await.map_err(|_| self.stalled())?.map_err(explain)
    }

    /// The whole body of an answer that should be small.
    pub async fn collect(&self, mut response: Response) -> Result<Vec<u8>, Problem> {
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

    fn stalled(&self) -> Problem {
        Reason::PullStalled
            .because(format_args!("the registry sent nothing for {:?}; check it and the network to it", self.stall))
    }
}

/// Ends a pull or a push that trickles for ever.
pub async fn within_transfer_limit<T>(work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    timeout(limits::TRANSFER, work).await.unwrap_or_else(|_| {
        Err(Reason::PullStalled.because(format_args!(
            "the transfer took more than {:?}; check the registry and the network to it",
            limits::TRANSFER
        )))
    })
}

fn follow(attempt: redirect::Attempt) -> redirect::Action {
    if attempt.previous().len() > limits::REDIRECTS {
        attempt.error("too many redirects")
    } else if attempt.url().scheme() != "https" && attempt.previous().iter().any(|url| url.scheme() == "https") {
        attempt.error("it redirects from HTTPS to plain HTTP")
    } else {
        attempt.follow()
    }
}

fn explain(error: reqwest::Error) -> Problem {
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
