//! The proxy's HTTP server.

use std::{io, sync::Arc};

use bytes::Bytes;
use http::{Response, header, request::Parts};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use super::{
    Fault, Request,
    state::{Shared, Verdict},
    watch::{self, Open},
};

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub async fn accept(listener: std::net::TcpListener, shared: Arc<Shared>) {
    let listener = TcpListener::from_std(listener).expect("this runs on the runtime");
    // Owned here, so that the connections end with the proxy.
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| answer(shared.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

/// An error makes hyper close the connection with no answer.
async fn answer(shared: Arc<Shared>, request: http::Request<Incoming>) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let request = Request::new(&head, &body);
    let mut changed = shared.changed.subscribe();
    let (id, verdict) = shared.state.lock().admit(&request);
    let open = request.is_watch().then(|| Open { shared: shared.clone(), id });
    // In a task of its own: a request that has left a client still lands when that client dies.
    let forward = tokio::spawn({
        let shared = shared.clone();
        async move {
            match verdict {
                Verdict::Forward => {}
                Verdict::Fault(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
                Verdict::Fault(Fault::Status(code)) => {
                    record(&shared, id, code);
                    return Ok(Outcome::Refused(code));
                }
                Verdict::Fault(Fault::Cut | Fault::Stall) => return Err(cut()),
                Verdict::Fault(Fault::LoseAnswer) => return send(&shared, id, head, body).await.and(Err(cut())),
                Verdict::WaitFor(rule) => {
                    while shared.state.lock().rules.contains_key(&rule) {
                        let _ = changed.changed().await;
                    }
                }
                Verdict::Last(fire) => {
                    let _ = send(&shared, id, head, body).await;
                    fire();
                    return Err(cut());
                }
            }
            send(&shared, id, head, body).await.map(Outcome::Answered)
        }
    });
    match forward.await?? {
        Outcome::Refused(code) => Ok(refusal(code)),
        Outcome::Answered(upstream) => relay(upstream, open).await,
    }
}

enum Outcome {
    Refused(u16),
    Answered(reqwest::Response),
}

pub fn cut() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

fn record(shared: &Shared, id: u64, status: u16) {
    shared.state.lock().log.entry(id).and_modify(|request| request.status = Some(status));
}

async fn send(shared: &Shared, id: u64, mut head: Parts, body: Bytes) -> io::Result<reqwest::Response> {
    // Watches are split into events here, so they must not be compressed.
    for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING] {
        head.headers.remove(name);
    }
    let request = shared.api.client().request(head.method, format!("{}{}", shared.api.url(), head.uri));
    let response = request.headers(head.headers).body(body).send().await.map_err(io::Error::other)?;
    record(shared, id, response.status().as_u16());
    Ok(response)
}

async fn relay(upstream: reqwest::Response, watch: Option<Open>) -> io::Result<Response<Body>> {
    let (status, mut headers) = (upstream.status(), upstream.headers().clone());
    headers.remove(header::TRANSFER_ENCODING);
    headers.remove(header::CONTENT_LENGTH);
    let mut response = Response::new(match watch.filter(|_| status.is_success()) {
        Some(open) => watch::relay(open, upstream),
        None => whole(upstream.bytes().await.map_err(io::Error::other)?),
    });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

fn refusal(code: u16) -> Response<Body> {
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if code == 429 {
        response = response.header(header::RETRY_AFTER, 1);
    }
    response.body(whole(status(code).to_string().into())).expect("the code is an HTTP status")
}

/// A `Status` as the API server would send it.
pub fn status(code: u16) -> Value {
    let reason = match code {
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code, "reason": reason,
           "message": format!("{reason}, staged by the test")})
}
