//! A client for one repository, by the OCI distribution specification.
//!
//! It is written on plain HTTP requests because the ready-made clients read manifests, tokens and errors into memory
//! with no bound, and the host is shared by every plugin.

mod auth;
pub(crate) mod tls;
mod transport;

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::{
    Body, Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER},
};
use serde_json::Value;
use url::Url;

pub use self::transport::within_transfer_limit;
use self::transport::{Authorizations, Transport};
use crate::{
    Access, Reference,
    digest::Digest,
    failure::{Failure, Reason, excerpt},
    layout::{self, Descriptor},
    login::Login,
    source::DOCKER_HUB,
};

/// How long to wait after a 429 that names no time.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(2 * 60);
/// One request may be challenged by the registry, and by a host that it redirects to.
const MAX_CHALLENGES: usize = 2;

/// It lasts for one pull or push, and so do its login and its tokens.
pub struct Repository<'a> {
    image: &'a Reference,
    access: &'a Access,
    /// What a token must allow: `pull` or `pull,push`.
    actions: &'static str,
    transport: Transport,
    /// `None` until the first answer shows whether the registry speaks TLS.
    scheme: Option<&'static str>,
    login: Option<Login>,
    authorizations: Authorizations,
}

impl<'a> Repository<'a> {
    pub fn for_pull(image: &'a Reference, access: &'a Access) -> Result<Self, Failure> {
        let scheme = (!access.plain_http && !image.is_loopback()).then_some("https");
        let transport = Transport::new(image, access)?;
        Ok(Self {
            image,
            access,
            actions: "pull",
            transport,
            scheme,
            login: None,
            authorizations: Authorizations::new(),
        })
    }

    pub fn for_push(image: &'a Reference, access: &'a Access) -> Result<Self, Failure> {
        Ok(Self { actions: "pull,push", ..Self::for_pull(image, access)? })
    }

    /// The digest behind a tag. A HEAD request does not count against the pull limits of registries that have them.
    pub async fn digest_of(&mut self, tag: &str) -> Result<Digest, Failure> {
        let response = self.read(Method::HEAD, &format!("manifests/{tag}")).await?;
        // After other refusals the GET below brings the registry's message. After these it would only do harm.
        let asks_to_wait = !response.status().is_success() && response.headers().contains_key(RETRY_AFTER);
        if response.status() == StatusCode::UNAUTHORIZED || asks_to_wait {
            return Err(self.refusal(response).await);
        }
        let claimed = response.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        match claimed.map(Digest::parse) {
            Some(Ok(digest)) if response.status().is_success() => Ok(digest),
            _ => Ok(Digest::of(&self.document(&format!("manifests/{tag}")).await?.ok_or_else(|| not_found("tag"))?)),
        }
    }

    pub async fn manifest(&mut self, digest: &Digest) -> Result<Vec<u8>, Failure> {
        self.checked_document("manifests", digest).await?.ok_or_else(|| not_found(&format!("manifest {digest}")))
    }

    /// A small manifest or blob that matches its digest, or `None` if there is none.
    pub async fn checked_document(&mut self, section: &str, digest: &Digest) -> Result<Option<Vec<u8>>, Failure> {
        let document = self.document(&format!("{section}/{digest}")).await?;
        if let Some(bytes) = &document {
            digest.confirm(&Digest::of(bytes))?;
        }
        Ok(document)
    }

    /// The small document at a path under the repository, or `None` if there is none.
    pub async fn document(&mut self, path: &str) -> Result<Option<Vec<u8>>, Failure> {
        let response = self.read(Method::GET, path).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let response = self.accepted(response).await?;
        self.transport.collect(response).await.map(Some)
    }

    /// Hands a blob to `sink` piece by piece, never more than its declared size. The caller checks the digest.
    pub async fn download(
        &mut self,
        blob: &Descriptor,
        mut sink: impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let digest = blob.digest()?;
        let response = self.read(Method::GET, &format!("blobs/{digest}")).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Err(not_found(&format!("layer {digest}")));
        }
        let mut response = self.accepted(response).await?;
        let mut received = 0;
        while let Some(chunk) = self.transport.chunk(&mut response).await? {
            received += chunk.len() as u64;
            if received > blob.size {
                return Err(Reason::TooLarge.because(format_args!(
                    "the registry sent more than the {} bytes that the manifest declares; push the plugin again",
                    blob.size
                )));
            }
            sink(&chunk)?;
            self.access.report(received, blob.size);
        }
        Ok(())
    }

    /// Uploads a blob unless the repository has it. `body` is called again if the registry asks for a login first.
    pub async fn upload(&mut self, blob: &Descriptor, body: impl Fn() -> Body) -> Result<(), Failure> {
        if self.read(Method::HEAD, &format!("blobs/{}", blob.digest)).await?.status().is_success() {
            return Ok(());
        }
        let url = self.url("blobs/uploads/").await?;
        let opened = self.send(Method::POST, url, |request| request.header(CONTENT_LENGTH, 0)).await?;
        let opened = self.accepted(opened).await?;
        let location = opened.headers().get(LOCATION).and_then(|value| opened.url().join(value.to_str().ok()?).ok());
        let mut url =
            location.ok_or_else(|| Reason::RegistryError.because("the registry gave no address to upload to"))?;
        url.query_pairs_mut().append_pair("digest", &blob.digest);
        let fill = |request: RequestBuilder| {
            request.header(CONTENT_TYPE, "application/octet-stream").header(CONTENT_LENGTH, blob.size).body(body())
        };
        let response = self.send(Method::PUT, url, fill).await?;
        self.accepted(response).await.map(drop)
    }

    pub async fn put_manifest(&mut self, tag: &str, manifest: Bytes) -> Result<(), Failure> {
        let url = self.url(&format!("manifests/{tag}")).await?;
        let fill = |request: RequestBuilder| request.header(CONTENT_TYPE, layout::IMAGE).body(manifest.clone());
        let response = self.send(Method::PUT, url, fill).await?;
        self.accepted(response).await.map(drop)
    }

    async fn read(&mut self, method: Method, path: &str) -> Result<Response, Failure> {
        let url = self.url(path).await?;
        self.send(method, url, |request| request.header(ACCEPT, layout::ACCEPTED)).await
    }

    /// Sends a request, and again after answering a challenge.
    async fn send(
        &mut self,
        method: Method,
        url: Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Failure> {
        let registry = self.url("").await?.origin();
        let mut answered = Vec::new();
        loop {
            let request = fill(self.transport.request(method.clone(), url.clone()));
            let response = self.transport.send(request, &self.authorizations).await?;
            let origin = response.url().origin();
            if response.status() != StatusCode::UNAUTHORIZED
                || answered.contains(&origin)
                || answered.len() == MAX_CHALLENGES
            {
                return Ok(response);
            }
            let authorization = if origin == registry {
                self.answer_registry(&response).await?
            } else {
                self.answer_other_host(&response).await?
            };
            self.authorizations.insert(origin.clone(), authorization);
            answered.push(origin);
        }
    }

    async fn url(&mut self, path: &str) -> Result<Url, Failure> {
        let image = self.image;
        let host = if image.registry == DOCKER_HUB { "registry-1.docker.io" } else { &image.registry };
        let parse = |url: String| Url::parse(&url).map_err(|error| Reason::InvalidImage.because(error));
        let scheme = match self.scheme {
            Some(scheme) => scheme,
            None => *self.scheme.insert(self.transport.scheme_at(parse(format!("http://{host}/v2/"))?).await?),
        };
        parse(format!("{scheme}://{host}/v2/{}/{path}", image.repository))
    }

    /// Turns any answer but success into a failure.
    async fn accepted(&self, response: Response) -> Result<Response, Failure> {
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(response).await) }
    }

    async fn refusal(&self, response: Response) -> Failure {
        let (status, retry_after) = (response.status(), retry_after(&response));
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return self.unauthorized();
        }
        let body = self.transport.collect(response).await.unwrap_or_default();
        let errors: Value = serde_json::from_slice(&body).unwrap_or_default();
        let detail = errors["errors"][0]["message"].as_str().map(|text| format!(" ({})", excerpt(&self.redact(text))));
        let answer = format!("the registry answered {status}{}", detail.unwrap_or_default());
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            Failure { retry_after, ..Reason::RegistryUnreachable.because(format_args!("{answer}; try again later")) }
        } else {
            Reason::RegistryError.because(answer)
        }
    }
}

/// How long a registry that limits our rate, or is overloaded, asks us to wait. It may give seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    let asked = header.and_then(|text| match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    });
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => Some(asked.unwrap_or(DEFAULT_RETRY_AFTER)),
        StatusCode::SERVICE_UNAVAILABLE => asked,
        _ => None,
    }
}

fn not_found(what: &str) -> Failure {
    Reason::ImageNotFound.because(format_args!("the registry has no such {what}; check the name, or push the plugin"))
}
