//! HTTPS for the webhooks.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_rustls::TlsAcceptor;

use super::{Webhooks, review};
use crate::{host::Host, http_server};

/// An admission review holds two objects. A conversion review may hold a whole list.
const MAX_ADMISSION_BYTES: usize = 8 << 20;
const MAX_CONVERSION_BYTES: usize = 64 << 20;
/// For the bodies of all requests together, since anyone who can reach the port can send one.
static BODY_BYTES: Semaphore = Semaphore::const_new(2 * MAX_CONVERSION_BYTES);
const MAX_CONNECTIONS: usize = 512;
/// For the handshake, and for the body. The API server itself gives up after 30 s.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn accept(host: &Arc<Host>, webhooks: &Webhooks, listener: TcpListener) {
    webhooks.certified().await;
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = connections.clone().acquire_owned().await {
        let stream = http_server::accept(&listener).await;
        let Some(tls) = webhooks.trust.borrow().as_ref().map(|trust| trust.tls.clone()) else { continue };
        let host = host.clone();
        tokio::spawn(async move {
            if let Ok(Ok(stream)) = timeout(READ_TIMEOUT, TlsAcceptor::from(tls).accept(stream)).await {
                http_server::converse(stream, |request| answer(host.clone(), request)).await;
            }
            drop(place);
        });
    }
}

async fn answer(host: Arc<Host>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (status, content_type, body) = match route(&host, request).await {
        Ok(review) => (StatusCode::OK, "application/json", review),
        Err((status, cause)) => (status, "text/plain", cause),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    Ok(response)
}

async fn route(host: &Host, request: Request<Incoming>) -> Result<String, (StatusCode, String)> {
    let unknown = || (StatusCode::NOT_FOUND, "POST a review to /admit/PLUGIN or /convert/PLUGIN\n".to_owned());
    let (head, body) = request.into_parts();
    let mut segments = head.uri.path().rsplit('/');
    let (Some(plugin), Some(hook), Some(webhooks), Method::POST) =
        (segments.next(), segments.next(), &host.webhooks, head.method)
    else {
        return Err(unknown());
    };
    let limit = match hook {
        "admit" => MAX_ADMISSION_BYTES,
        "convert" => MAX_CONVERSION_BYTES,
        _ => return Err(unknown()),
    };
    let size = body.size_hint().exact().map_or(limit, |size| usize::try_from(size).unwrap_or(limit).min(limit));
    let read = async { (BODY_BYTES.acquire_many(size as u32).await, Limited::new(body, size).collect().await) };
    let Ok((_room, Ok(body))) = timeout(READ_TIMEOUT, read).await else {
        return Err((
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a review must arrive promptly, and within {limit} bytes\n"),
        ));
    };
    let answer = match hook {
        "admit" => review::admit(host, webhooks, plugin, &body.to_bytes()).await,
        _ => review::convert(host, webhooks, plugin, &body.to_bytes()).await,
    };
    answer.map_err(|error| {
        (
            StatusCode::BAD_REQUEST,
            format!("this is not a v1 review: line {}, column {}\n", error.line(), error.column()),
        )
    })
}
