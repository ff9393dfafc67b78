//! What the admin port and the webhooks share.

use std::{convert::Infallible, time::Duration};

use http::{Request, Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

/// It also ends idle connections. The API server drops its own after 90 s, and so never reuses one as we close it.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// The next connection. An error, such as having no descriptor left, passes with time.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            let _only_slower_without = stream.set_nodelay(true);
            return stream;
        }
        tokio::time::sleep(ACCEPT_RETRY).await;
    }
}

/// Answers requests until the peer hangs up.
pub async fn converse<F: Future<Output = Result<Response<String>, Infallible>>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let _peer_is_gone = server.serve_connection(TokioIo::new(stream), service_fn(answer)).await;
}
