//! Outgoing `wasi:http`. Each request is buffered and handed to [`Imports::http`]; no socket is opened here.

use std::sync::Arc;

use bytes::Bytes;
use http_body::Body;
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use pintle_budget::Reservation;
use pintle_model::{
    call::{Fault, HttpError, HttpRequest, HttpResponse, Imports, Limits},
    credentials::Tls,
};
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView,
    p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest},
};

use crate::{
    journal::Journal,
    limits::{KIB, Limit, size},
    state::State,
};

/// The most that `blocking-write-and-flush` takes, and so the size in which most guests write.
const CHUNK: usize = 4 * KIB;
/// The longest registered method has 17 letters.
const METHOD_BYTES: usize = 64;

type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// wasmtime bounds every part of an unsent request but its method, which a guest could use to fill host memory.
pub fn cap_methods(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    // The version must be the one that wasmtime-wasi-http defines.
    linker.instance("wasi:http/types@0.2.12")?.func_wrap(
        "[method]outgoing-request.set-method",
        |mut store, (request, method): (Resource<OutgoingRequest>, Method)| match &method {
            Method::Other(name) if name.len() > METHOD_BYTES => Ok((Err(()),)),
            _ => Ok((store.data_mut().http().set_method(request, method)?,)),
        },
    )
}

#[derive(Clone)]
pub struct Outbound {
    /// `None` in `describe`.
    imports: Option<Arc<dyn Imports>>,
    limits: Limits,
    memory: Reservation,
    journal: Arc<Mutex<Journal>>,
    pub tls: Option<Arc<Tls>>,
    requests: usize,
    bodies: usize,
}

impl Outbound {
    pub fn new(state: &State) -> Self {
        let imports = state.call().map(|call| call.imports.clone());
        let (memory, journal) = (state.memory.clone(), state.journal.clone());
        Self { imports, limits: state.limits, memory, journal, tls: None, requests: 0, bodies: 0 }
    }

    async fn exchange(&self, request: http::Request<WasiBody>) -> Result<http::Response<WasiBody>, Error> {
        let imports = self.imports.as_ref().ok_or(Error::HttpRequestDenied)?;
        let request = self.buffer(request).await?;
        self.memory.charge(self.limits.http_body).await;
        let response = imports.http(request).await;
        let received = response.as_ref().map_or(0, |response| response.body.len());
        self.memory.refund(self.limits.http_body.saturating_sub(received));
        match response {
            Ok(response) if response.body.len() <= self.limits.http_body => stream(response),
            Ok(_) | Err(HttpError::TooLarge) => Err(self.too_large("a response")),
            Err(HttpError::Denied(why)) => {
                // The error code has no room for the reason.
                self.journal.lock().warn(why);
                Err(Error::HttpRequestDenied)
            }
            Err(HttpError::Timeout) => Err(Error::HttpResponseTimeout),
            Err(HttpError::Failed(cause)) => Err(Error::InternalError(Some(cause))),
        }
    }

    async fn buffer(&self, request: http::Request<WasiBody>) -> Result<HttpRequest, Error> {
        let (head, mut frames) = request.into_parts();
        let has_body = !frames.is_end_stream();
        let mut body = Vec::new();
        while let Some(frame) = frames.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            if body.len() + data.len() > self.limits.http_body {
                return Err(self.too_large("a request"));
            }
            body.extend_from_slice(&data);
        }
        if has_body {
            self.memory.refund(self.limits.http_body - body.len());
        }
        let headers = head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
        Ok(HttpRequest {
            method: head.method.to_string(),
            url: head.uri.to_string(),
            headers,
            body,
            tls: self.tls.clone(),
        })
    }

    fn too_large(&self, what: &str) -> Error {
        self.fail(Limit::HttpBody.exceeded(format!("the body of {what} is over {}", size(self.limits.http_body))))
    }

    /// A request runs in its own task and cannot trap the guest. The guest gets an error now, and the call fails later.
    fn fail(&self, fault: Fault) -> Error {
        let error = Error::InternalError(Some(fault.to_string()));
        self.journal.lock().fail(fault);
        error
    }
}

fn stream(response: HttpResponse) -> Result<http::Response<WasiBody>, Error> {
    let head = http::Response::builder().status(response.status);
    let head = response.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
    let body = Full::new(Bytes::from(response.body)).map_err(Error::from).boxed_unsync();
    head.body(body).map_err(|_| Error::HttpProtocolError)
}

impl WasiHttpHooks for Outbound {
    /// The URL alone names the host, so that the request goes to the host that `allowedHosts` was checked for.
    fn set_host_header(&mut self) -> bool {
        false
    }

    /// The guest's own timeouts are ignored: a request that it gave up on would be missing from a recording.
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(http::Response<WasiBody>, Task<()>)> {
        self.requests += 1;
        if self.requests > self.limits.http_requests {
            let detail = format!("it made more than {} HTTP requests", self.limits.http_requests);
            return Box::new(std::future::ready(Err(self.fail(Limit::HttpRequests.exceeded(detail)))));
        }
        let this = self.clone();
        Box::new(async move { Ok((this.exchange(request).await?, Box::new(async { Ok(()) }) as Task<()>)) })
    }

    /// A guest may buffer a whole body before it sends the request, but no more bodies than it may send requests.
    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        self.bodies += 1;
        // What the body does not take of this is refunded once it is complete.
        self.memory.owe(self.limits.http_body);
        if self.bodies <= self.limits.http_requests { self.limits.http_body / CHUNK + 1 } else { 1 }
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK
    }
}
