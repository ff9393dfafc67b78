//! HTTPS for the webhooks, and the format of their requests and responses. `review` decides what the answer is.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::{Method, StatusCode};
use kube::core::{Status, admission::AdmissionResponse, conversion::ConversionResponse};
use pintle_model::{manifest::Hook, text};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Handler, Webhooks,
    body::BodyBudget,
    review::{self, Allowed, MAX_MESSAGE_BYTES},
};
use crate::{host::Host, http_server};

/// An admission review holds two objects. A conversion review may hold a whole list.
const MAX_ADMISSION_BYTES: usize = 8 << 20;
const MAX_CONVERSION_BYTES: usize = 64 << 20;
const MAX_CONNECTIONS: usize = 512;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a shutdown waits for the reviews under way. The API server itself gives up on one after this long.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves until `shutdown` is cancelled and the reviews under way are answered.
pub async fn serve(host: &Arc<Host>, webhooks: &Webhooks, listener: TcpListener, shutdown: &CancellationToken) {
    let budget = Arc::new(BodyBudget::new(MAX_CONVERSION_BYTES));
    // The hook and the plugin are the last two segments of a path that `--webhook-url` may begin, so no route fits.
    let router = Router::new().fallback(answer).with_state((host.clone(), budget));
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

async fn answer(
    State((host, budget)): State<(Arc<Host>, Arc<BodyBudget>)>,
    request: Request,
) -> Result<Response, (StatusCode, String)> {
    let (head, body) = request.into_parts();
    let segments: Vec<_> = head.uri.path().split('/').collect();
    let (webhooks, hook, plugin, limit) = match (&host.webhooks, head.method, &segments[..]) {
        (Some(webhooks), Method::POST, [.., "admit", plugin]) => (webhooks, Hook::Admit, plugin, MAX_ADMISSION_BYTES),
        (Some(webhooks), Method::POST, [.., "convert", plugin]) => {
            (webhooks, Hook::Convert, plugin, MAX_CONVERSION_BYTES)
        }
        _ => return Err((StatusCode::NOT_FOUND, "POST a review to /admit/PLUGIN or /convert/PLUGIN\n".into())),
    };
    let Some(body) = budget.read(body, limit).await else {
        let message = format!("a review must arrive promptly, and within {limit} bytes\n");
        return Err((StatusCode::PAYLOAD_TOO_LARGE, message));
    };
    let response = match hook {
        Hook::Admit => admit(&host, webhooks, plugin, &body.bytes).await,
        _ => convert(&host, webhooks, plugin, &body.bytes).await,
    };
    // The parser's own message may quote the object.
    response.map_err(|error| {
        let message = format!("this is not a v1 review: line {}, column {}\n", error.line(), error.column());
        (StatusCode::BAD_REQUEST, message)
    })
}

/// kube's request types parse the objects in a review, and drop the metadata that they do not know. A plugin is handed
/// the bytes that the API server sent, so only the responses are kube's.
#[derive(Deserialize)]
struct Review<T> {
    request: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest<'a> {
    uid: String,
    #[serde(borrow)]
    object: &'a RawValue,
    #[serde(borrow, default)]
    old_object: Option<&'a RawValue>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct ConversionRequest<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

async fn admit(host: &Host, webhooks: &Webhooks, plugin: &str, body: &[u8]) -> serde_json::Result<Response> {
    let Review::<AdmissionRequest> { request } = serde_json::from_slice(body)?;
    let verdict = match webhooks.handler(Hook::Admit, plugin).await {
        Handler::Program(program) => {
            let old = request.old_object.map(RawValue::get);
            review::admit(host, &program, request.object.get(), old, request.dry_run).await
        }
        Handler::Gone => Ok(Allowed::default()),
        Handler::Loading => Err(not_loaded(plugin)),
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
        Handler::Program(program) => {
            review::convert(host, &program, &request.objects, &request.desired_api_version).await
        }
        Handler::Gone | Handler::Loading => Err(not_loaded(plugin)),
    };
    let (result, converted_objects) = match converted {
        Ok(objects) => (Status::success(), objects),
        Err(cause) => (Status::failure(&text::printable(&cause, MAX_MESSAGE_BYTES), ""), Vec::new()),
    };
    let response = ConversionResponse { types: None, uid: request.uid, result, converted_objects };
    Ok(Json(response.into_review()).into_response())
}

fn not_loaded(plugin: &str) -> String {
    format!("the plugin {plugin} is not loaded on this Pintle host; `kubectl get plugins -A` says why")
}
