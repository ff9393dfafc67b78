//! HTTPS for the webhooks, and the format of their requests and responses. `review` decides what the answer is.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::{Method, StatusCode};
use kube::core::{Status, admission::AdmissionResponse};
use pintle_budget::{Account, Purpose};
use pintle_model::{input::parsed_size, manifest::Hook, text};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Handler, Webhooks,
    body::{BodyBudget, FREE_BYTES},
    review::{self, AdmissionRequest, Allowed, MAX_MESSAGE_BYTES},
};
use crate::{host::Host, http_server, program::Program};

/// An admission review holds two objects. A conversion review may hold a whole list.
const MAX_ADMISSION_BYTES: usize = 8 << 20;
const MAX_CONVERSION_BYTES: usize = 64 << 20;
/// How many parsed copies of an object there are while a hook's answer is checked against it.
const PARSED_COPIES: usize = 3;
/// A review that takes no more than this once parsed is not charged. The limit on connections bounds the total.
const FREE_PARSED_BYTES: usize = 256 << 10;
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a shutdown waits for the reviews under way. The API server itself gives up on one after this long.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

struct Server {
    host: Arc<Host>,
    bodies: BodyBudget,
    /// For the requests themselves. A hook's call is charged to its plugin.
    memory: Account,
}

/// Serves until `shutdown` is cancelled and the reviews under way are answered.
pub async fn serve(host: &Arc<Host>, webhooks: &Webhooks, listener: TcpListener, shutdown: &CancellationToken) {
    let memory = host.loader.budget.account("", Purpose::Hooks);
    let server = Server { host: host.clone(), bodies: BodyBudget::new(MAX_CONVERSION_BYTES), memory };
    // The hook and the plugin are the last two segments of a path that `--webhook-url` may begin, so no route fits.
    let router = Router::new().fallback(answer).with_state(Arc::new(server));
    let connections = TaskTracker::new();
    let accept = async {
        webhooks.certified().await;
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(permit) = permits.clone().acquire_owned().await {
            let stream = http_server::accept(&listener).await;
            let Some(tls) = webhooks.tls_config() else { continue };
            let (router, shutdown) = (router.clone(), shutdown.clone());
            connections.spawn(async move {
                let handshake = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(stream));
                if let Some(Ok(Ok(stream))) = shutdown.run_until_cancelled(handshake).await {
                    http_server::serve_connection(stream, router, shutdown).await;
                }
                drop(permit);
            });
        }
    };
    shutdown.run_until_cancelled(accept).await;

    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with webhook requests unanswered");
    }
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Result<Response, (StatusCode, String)> {
    let (head, body) = request.into_parts();
    let segments: Vec<_> = head.uri.path().split('/').collect();
    let (hook, plugin, limit) = match (head.method, &segments[..]) {
        (Method::POST, [.., "admit", plugin]) => (Hook::Admit, plugin.to_string(), MAX_ADMISSION_BYTES),
        (Method::POST, [.., "convert", plugin]) => (Hook::Convert, plugin.to_string(), MAX_CONVERSION_BYTES),
        _ => return Err((StatusCode::NOT_FOUND, "POST a review to /admit/PLUGIN or /convert/PLUGIN\n".into())),
    };
    let no_room =
        |shortage| (StatusCode::INTERNAL_SERVER_ERROR, format!("the review cannot be answered: {shortage}\n"));
    let memory = server.memory.reserve_nothing();
    let Some(body) = memory.during(server.bodies.read(body, limit)).await.map_err(no_room)? else {
        let message = format!("a review must arrive promptly, and within {limit} bytes\n");
        return Err((StatusCode::PAYLOAD_TOO_LARGE, message));
    };

    let is_large = body.bytes().len() > FREE_BYTES;
    let host = server.host.clone();
    let review = pintle_sandbox::with_replies(async move {
        let webhooks = host.webhooks.as_ref().expect("only a host with webhooks serves them");
        match hook {
            Hook::Admit => memory.during(admit(&host, webhooks, &plugin, body.bytes())).await,
            _ => memory.during(convert(&host, webhooks, &plugin, body.bytes())).await,
        }
    });
    let response = if is_large { server.host.loader.sandbox.run_beside(review).await } else { review.await };
    let response = response.map_err(no_room)?;
    // The parser's own message may quote the object.
    response.map_err(|error| {
        let message = format!("this is not a v1 review: line {}, column {}\n", error.line(), error.column());
        (StatusCode::BAD_REQUEST, message)
    })
}

/// kube's request types parse the objects in a review, and drop the metadata that they do not know. A plugin is handed
/// the bytes that the API server sent, so only the admission response is kube's.
#[derive(Deserialize)]
struct Review<T> {
    request: T,
}

#[derive(Deserialize)]
struct ConversionRequest<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

/// kube's type holds the objects parsed, which takes many times their length.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConversionReview {
    api_version: &'static str,
    kind: &'static str,
    response: ConversionResponse,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConversionResponse {
    uid: String,
    result: Status,
    converted_objects: Vec<Box<RawValue>>,
}

async fn admit(host: &Host, webhooks: &Webhooks, plugin: &str, body: &[u8]) -> serde_json::Result<Response> {
    charge_parsed(str::from_utf8(body).map_or(0, parsed_size)).await;
    let Review::<AdmissionRequest> { request } = serde_json::from_slice(body)?;
    let verdict = match webhooks.handler(Hook::Admit, plugin).await {
        Handler::Program(program) => review::admit(host, &program, &request).await,
        Handler::Gone => Ok(Allowed::default()),
        // This is no verdict, so the API server applies the webhook's failure policy. It quotes the body of a 500.
        Handler::Loading => return Ok((StatusCode::INTERNAL_SERVER_ERROR, not_loaded(plugin)).into_response()),
    };

    // This is the only constructor that does not take kube's request type.
    let mut response = AdmissionResponse::invalid("");
    response.uid = request.uid;
    response.allowed = verdict.is_ok();
    response.result = Status::default();
    match verdict {
        Ok(Allowed { warnings, patch }) => {
            response.warnings = Some(warnings);
            if !patch.is_empty() {
                let patch = serde_json::from_value(patch.into())?;
                response = response.with_patch(patch).map_err(serde::ser::Error::custom)?;
            }
        }
        Err(cause) => {
            response.result.code = StatusCode::FORBIDDEN.as_u16();
            response.result.message = text::printable(&cause, MAX_MESSAGE_BYTES);
        }
    }
    Ok(Json(response.into_review()).into_response())
}

async fn convert(host: &Host, webhooks: &Webhooks, plugin: &str, body: &[u8]) -> serde_json::Result<Response> {
    let Review::<ConversionRequest> { request } = serde_json::from_slice(body)?;
    let converted = match webhooks.handler(Hook::Convert, plugin).await {
        Handler::Program(program) => convert_all(host, &program, &request).await,
        Handler::Gone | Handler::Loading => Err(not_loaded(plugin)),
    };
    let (result, converted_objects) = match converted {
        Ok(objects) => (Status::success(), objects),
        Err(cause) => (Status::failure(&text::printable(&cause, MAX_MESSAGE_BYTES), ""), Vec::new()),
    };
    let response = ConversionResponse { uid: request.uid, result, converted_objects };
    let review = ConversionReview { api_version: "apiextensions.k8s.io/v1", kind: "ConversionReview", response };
    Ok(Json(review).into_response())
}

/// Converts all of the objects, or none. Only one is ever parsed at a time.
async fn convert_all(
    host: &Host,
    program: &Arc<Program>,
    request: &ConversionRequest<'_>,
) -> Result<Vec<Box<RawValue>>, String> {
    let largest = request.objects.iter().map(|object| parsed_size(object.get())).max();
    charge_parsed(largest.unwrap_or_default()).await;
    let mut converted = Vec::with_capacity(request.objects.len());
    for object in &request.objects {
        let value = review::convert(host, program, &[object], &request.desired_api_version).await?.remove(0);
        let text = to_raw_value(&value).map_err(|error| error.to_string())?;
        // It is copied once more, into a response that doubles as it grows.
        pintle_budget::charge(3 * text.get().len()).await;
        converted.push(text);
    }
    Ok(converted)
}

async fn charge_parsed(bytes: usize) {
    if PARSED_COPIES * bytes > FREE_PARSED_BYTES {
        pintle_budget::charge(PARSED_COPIES * bytes).await;
    }
}

fn not_loaded(plugin: &str) -> String {
    format!("the plugin {plugin} is not loaded on this Pintle host; `kubectl get plugins -A` says why")
}
