//! Sockets and connections for the admin port and the webhooks.
//!
//! `axum::serve` is not used, because it sets no timeout on a request's headers and no limit on connections.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    time::Duration,
};

use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// This also ends idle connections. The API server drops its own after 90 s, so it never reuses one as we close it.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const BACKLOG: u32 = 1024;

/// The address `[::]` stands for every address of both families, or of IPv4 alone on a machine with no IPv6.
pub async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip() == Ipv6Addr::UNSPECIFIED {
        listen_on_every_address(TcpSocket::new_v6(), address.port()).await
    } else {
        TcpListener::bind(address).await
    }
}

async fn listen_on_every_address(ipv6_socket: io::Result<TcpSocket>, port: u16) -> io::Result<TcpListener> {
    let Ok(socket) = ipv6_socket else {
        return TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await;
    };
    // Whether an IPv6 socket also takes IPv4 connections would otherwise depend on a setting of the machine.
    rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
    socket.listen(BACKLOG)
}

/// Waits for the next connection. An error, such as having no file descriptor left, passes with time.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).ok();
            return stream;
        }
        tokio::time::sleep(ACCEPT_RETRY).await;
    }
}

/// Answers requests until the client hangs up. After `shutdown` it answers only the request that is under way.
pub async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    shutdown: CancellationToken,
) {
    let service = service_fn(move |request| router.clone().oneshot(request));
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let mut connection = pin!(server.serve_connection(TokioIo::new(stream), service));
    // An error here means that the client has gone, so there is nobody to tell.
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_machine_with_no_ipv6_is_served_over_ipv4() {
        let unsupported = Err(rustix::io::Errno::AFNOSUPPORT.into());
        let address = listen_on_every_address(unsupported, 0).await.unwrap().local_addr().unwrap();
        assert_eq!(address.ip(), Ipv4Addr::UNSPECIFIED);
    }
}
