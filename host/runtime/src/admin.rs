//! The admin port: probes and metrics. It is open to anyone who can reach it, so it shows no object's contents.

use std::future;

use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;
use tokio::{net::TcpListener, sync::watch};

use crate::{http_server, metrics::Metrics};

pub async fn serve(listener: TcpListener, metrics: Metrics, ready: watch::Receiver<bool>) {
    loop {
        let (stream, metrics, ready) = (http_server::accept(&listener).await, metrics.clone(), ready.clone());
        tokio::spawn(http_server::converse(stream, move |request| {
            future::ready(Ok(answer(&request, &metrics, *ready.borrow())))
        }));
    }
}

fn answer(request: &Request<Incoming>, metrics: &Metrics, ready: bool) -> Response<String> {
    let (status, body) = match request.uri().path() {
        "/metrics" => (StatusCode::OK, metrics.render()),
        "/readyz" if !ready => (StatusCode::SERVICE_UNAVAILABLE, "not synced\n".into()),
        "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let plain = header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, plain);
    response
}
