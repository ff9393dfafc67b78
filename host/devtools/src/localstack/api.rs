//! A blocking JSON client for the private API server.

use std::{
    error::Error as _,
    sync::{Arc, LazyLock, mpsc},
    time::Duration,
};

use reqwest::{Method, header::CONTENT_TYPE};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{Error, Result};

/// Longer than the API server's own limit for a request, so that its answer is what gets reported.
const TIMEOUT: Duration = Duration::from_secs(70);

/// The background runtime behind the blocking calls.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("threads can be started")
    });
    &RUNTIME
}

/// Runs a future on [`runtime`]. Unlike tokio's own, it may be called from inside another runtime.
pub fn block_on<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    runtime().spawn(async move { sender.send(future.await).ok() });
    receiver.recv().expect("the background task does not panic")
}

/// An answer of any status. A body that is not JSON is a JSON string.
#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub body: Value,
}

impl Response {
    /// The body of a success, or else the server's message.
    pub fn success(self) -> Result<Value> {
        match self.status {
            200..300 => Ok(self.body),
            status => Err(Error::Request(format!("{status} {}", self.body.get("message").unwrap_or(&self.body)))),
        }
    }
}

/// Calls the API server as its administrator.
#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl Api {
    pub(super) fn new(url: String, ca_pem: &str, token: String) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca_pem.as_bytes()).flatten());
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Request(error.to_string()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build().map_err(failed)?;
        Ok(Self { client, url, token })
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A client that trusts this server and sends no credentials, for use on [`runtime`].
    pub fn client(&self) -> &reqwest::Client {
        &self.client
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        self.send(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Response> {
        self.send(self.request(Method::POST, path).json(body))
    }

    pub fn put(&self, path: &str, body: &Value) -> Result<Response> {
        self.send(self.request(Method::PUT, path).json(body))
    }

    /// A JSON merge patch, or a JSON patch if `patch` is an array.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Response> {
        let format = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.send(self.request(Method::PATCH, path).header(CONTENT_TYPE, format).json(patch))
    }

    /// A forced server-side apply.
    pub fn apply(&self, path: &str, manager: &str, object: &Value) -> Result<Response> {
        let request = self.request(Method::PATCH, &format!("{path}?force=true&fieldManager={manager}"));
        self.send(request.header(CONTENT_TYPE, "application/apply-patch+yaml").json(object))
    }

    /// `options` is a `DeleteOptions`.
    pub fn delete(&self, path: &str, options: &Value) -> Result<Response> {
        self.send(self.request(Method::DELETE, path).json(options))
    }

    /// The start of a request that the methods above cannot make; finish it with [`Api::send`].
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        request.bearer_auth(&self.token).header("user-agent", "localstack").timeout(TIMEOUT)
    }

    pub fn send(&self, request: reqwest::RequestBuilder) -> Result<Response> {
        block_on(async move {
            let response = request.send().await.map_err(failed)?;
            let status = response.status().as_u16();
            let bytes = response.bytes().await.map_err(failed)?;
            let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
            Ok(Response { status, body })
        })
    }
}

fn failed(error: reqwest::Error) -> Error {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    Error::Request(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
}
