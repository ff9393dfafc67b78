//! Puts many watches on one connection, by HTTP/2.
//!
//! hyper's own pool keeps a single HTTP/2 connection to a server, so a watch beyond the server's limit on streams
//! would wait for ever. Other requests stay on HTTP/1.1, where one that times out takes its connection with it.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, Uri, uri::Scheme};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use tokio::{sync::Mutex, time::timeout};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tower::{BoxError, Service, ServiceExt};

const HTTP_2: &[u8] = b"h2";
/// The API server's default limit on the streams of one connection.
const MAX_STREAMS: usize = 100;
/// A connection that has been silent for so long is pinged, and closed if no answer comes. Its watches then resume.
const PING_AFTER: Duration = Duration::from_secs(20);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How much the server may send ahead of what has been read.
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 4 << 20;

pub(crate) type AnswerBody = UnsyncBoxBody<Bytes, hyper::Error>;

/// As an extension, this marks a watch, or a list that is part of one.
#[derive(Clone)]
pub(crate) struct Multiplexed;

pub(crate) struct Multiplexer<C> {
    connector: C,
    tls: TlsConnector,
    server_name: Option<String>,
    /// It stays locked while a connection is made, so that a burst of watches makes no more than it needs.
    connections: Mutex<Vec<Stream>>,
    max_streams: Arc<AtomicUsize>,
    is_refused: AtomicBool,
}

/// A place on a connection. Clones are further places.
#[derive(Clone)]
pub(crate) struct Stream {
    sender: SendRequest<Body>,
    /// Its reference count is one more than the connection's open streams.
    count: Arc<()>,
}

impl Stream {
    pub async fn send(mut self, request: Request<Body>) -> Result<Response<AnswerBody>, BoxError> {
        let response = self.sender.send_request(request).await?;
        let keep_place = move |frame| {
            let _until_the_body_is_dropped = &self.count;
            frame
        };
        Ok(response.map(|body| body.map_frame(keep_place).boxed_unsync()))
    }
}

impl<C> Multiplexer<C>
where
    C: Service<Uri> + Clone,
    C::Response: hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Error: Into<BoxError>,
{
    pub fn new(connector: C, config: &Config) -> kube::Result<Self> {
        let mut tls = config.rustls_client_config()?;
        tls.alpn_protocols = vec![HTTP_2.into(), b"http/1.1".into()];
        Ok(Self {
            connector,
            tls: Arc::new(tls).into(),
            server_name: config.tls_server_name.clone(),
            connections: Mutex::default(),
            max_streams: Arc::new(MAX_STREAMS.into()),
            is_refused: (config.cluster_url.scheme() != Some(&Scheme::HTTPS)).into(),
        })
    }

    /// `None` if the server does not speak HTTP/2.
    pub async fn open_stream(&self, server: Uri) -> Result<Option<Stream>, BoxError> {
        let mut connections = self.connections.lock().await;
        if self.is_refused.load(Ordering::Relaxed) {
            return Ok(None);
        }
        connections.retain(|connection| !connection.sender.is_closed());
        let max_streams = self.max_streams.load(Ordering::Relaxed);
        if let Some(free) = connections.iter().find(|connection| Arc::strong_count(&connection.count) <= max_streams) {
            return Ok(Some(free.clone()));
        }
        let made = timeout(CONNECT_TIMEOUT, self.connect(server)).await??;
        self.is_refused.store(made.is_none(), Ordering::Relaxed);
        connections.extend(made.clone());
        Ok(made)
    }

    async fn connect(&self, server: Uri) -> Result<Option<Stream>, BoxError> {
        let name = self.server_name.as_deref().or(server.host()).unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(name.to_owned())?;
        let tcp = self.connector.clone().oneshot(server).await.map_err(Into::into)?;
        let tls = self.tls.connect(name, TokioIo::new(tcp)).await?;
        if tls.get_ref().1.alpn_protocol() != Some(HTTP_2) {
            tracing::debug!("the API server does not offer HTTP/2, so each watch takes a connection");
            return Ok(None);
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true)
            .initial_max_send_streams(self.max_streams.load(Ordering::Relaxed))
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let (sender, mut connection) = builder.handshake(TokioIo::new(tls)).await?;
        let max_streams = self.max_streams.clone();
        // The server may name a lower limit. Watches that already wait beyond it time out, and open again elsewhere.
        tokio::spawn(poll_fn(move |context| {
            max_streams.fetch_min(connection.current_max_send_streams().max(1), Ordering::Relaxed);
            Pin::new(&mut connection).poll(context)
        }));
        Ok(Some(Stream { sender, count: Arc::default() }))
    }
}
