//! The admin port: probes and metrics. It is open to anyone who can reach it, so it shows no object's contents.

use std::{convert::Infallible, time::Duration};

use http::{Request, Response, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::watch};

use crate::metrics::Metrics;

const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub async fn serve(listener: TcpListener, metrics: Metrics, ready: watch::Receiver<bool>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let (metrics, ready) = (metrics.clone(), ready.clone());
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(&request, &metrics, *ready.borrow())))
        });
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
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
