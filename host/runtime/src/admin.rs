//! The admin port: probes and metrics. It is open to anyone who can reach it, so it shows no object's contents.

use std::sync::Arc;

use axum::{Router, routing::any};
use http::{StatusCode, header};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    health::{Health, Probe},
    http_server,
    metrics::Metrics,
};

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Serves until the process ends, so that the liveness probe also passes while the host shuts down.
pub async fn serve(listener: TcpListener, metrics: Metrics, health: Arc<Health>) {
    let probe = |check: fn(&Health) -> Probe| {
        let health = health.clone();
        any(async move || match check(&health) {
            Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
            Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause + "\n"),
        })
    };
    let router = Router::new()
        .route("/healthz", probe(Health::liveness))
        .route("/readyz", probe(Health::readiness))
        .route("/metrics", any(async move || ([(header::CONTENT_TYPE, PROMETHEUS_TEXT)], metrics.render())))
        .fallback((StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"));
    loop {
        let stream = http_server::accept(&listener).await;
        tokio::spawn(http_server::serve_connection(stream, router.clone(), CancellationToken::new()));
    }
}
