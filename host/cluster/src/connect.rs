//! Finds the API server and keeps a client for it.

use std::{env, fmt::Display, path::Path, sync::Arc, time::Duration};

use http::{Request, Uri};
use http_body_util::BodyExt;
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                self, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::Intercept,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
    config::KubeConfigOptions,
};
use parking_lot::Mutex;
use tower::{BoxError, Service, ServiceBuilder};

use crate::{
    ApiError, kubeconfig,
    multiplex::{Multiplexed, Multiplexer},
    proxy,
};

/// A burst of work by many plugins opens hundreds of connections, and each holds its buffers for as long as it is kept.
const IDLE_CONNECTIONS: usize = 32;
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// A buffer that grew for a list stays with its connection. An answer's headers must fit,
/// and the API server cuts its warnings off at 4,096 characters in all.
const CONNECTION_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("cannot use the cluster's configuration: {0}; pass --kubeconfig, or set KUBECONFIG")]
pub struct ConnectError(String);

impl ConnectError {
    fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

/// Where the API server is, and how to prove who we are.
#[derive(Clone)]
pub struct Server {
    config: Config,
    proxy: Option<Intercept>,
    in_cluster: bool,
}

impl Server {
    /// By kubectl's rules: the given file, `KUBECONFIG`, `~/.kube/config`, then the Pod's own account.
    pub async fn find(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, ConnectError> {
        let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let in_cluster = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let is_chosen = kubeconfig.is_some() || context.is_some() || !kubeconfig::listed_files().is_empty();
        let (mut config, proxy) = match kubeconfig::read(kubeconfig) {
            Ok(file) => {
                let proxy_url = kubeconfig::proxy_url(&file, context);
                let config = Config::from_custom_kubeconfig(file, &options).await.map_err(ConnectError::new)?;
                let proxy = proxy::choose(&config.cluster_url, proxy_url.as_deref(), |name| env::var(name).ok());
                (config, proxy.map_err(ConnectError)?)
            }
            // A file that was asked for and is broken must not send us to some other cluster.
            Err(error) if is_chosen || !in_cluster => return Err(ConnectError::new(error)),
            // A proxy in a Pod's environment is there for registries. The Pod's own API server is reached directly.
            Err(_) => (Config::incluster().map_err(ConnectError::new)?, None),
        };
        config.proxy_url = None;
        // The client's own retries could outlast a Lease.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(Self { config, proxy, in_cluster })
    }

    /// Whether this process runs in a Pod.
    pub fn is_in_cluster(&self) -> bool {
        self.in_cluster
    }

    pub fn url(&self) -> String {
        self.config.cluster_url.to_string()
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }
}

/// A pool of connections, driven by the runtime on which it was opened.
pub(crate) struct Connection {
    server: Server,
    client: Mutex<Client>,
}

impl Connection {
    pub fn open(server: &Server) -> Result<Self, ConnectError> {
        let client = new_client(server).map_err(ConnectError::new)?;
        Ok(Self { server: server.clone(), client: Mutex::new(client) })
    }

    /// A client certificate from an exec plugin is read only when a client is made, so an expired one needs a new client.
    pub fn client(&self) -> Result<Client, ApiError> {
        let mut client = self.client.lock();
        if client.valid_until().is_some_and(|expiry| expiry <= jiff::Timestamp::now()) {
            *client = new_client(&self.server).map_err(|error| ApiError::transport(&error))?;
        }
        Ok(client.clone())
    }
}

fn new_client(server: &Server) -> kube::Result<Client> {
    let config = &server.config;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let Some(proxy) = &server.proxy else { return client_over(tcp, config) };
    match proxy.uri().scheme_str() {
        Some("http") => client_over(tunnel(proxy, tcp), config),
        // kubectl too checks an https proxy against the cluster's certificate authority.
        Some("https") => client_over(tunnel(proxy, config.rustls_https_connector_with_connector(tcp)?), config),
        _ => {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            client_over(socks, config)
        }
    }
}

fn tunnel<C>(proxy: &Intercept, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    match proxy.basic_auth() {
        Some(login) => tunnel.with_auth(login.clone()),
        None => tunnel,
    }
}

/// kube's own client is not used, because it cannot limit its pool.
fn client_over<C>(connector: C, config: &Config) -> kube::Result<Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: connect::Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Future: Send,
    C::Error: Into<BoxError>,
{
    // An exec plugin that gives no token gives a certificate, and only kube's own client tells when that expires.
    let auth = config.auth_layer()?;
    let mut valid_until = None;
    if config.auth_info.exec.is_some() && auth.is_none() {
        valid_until = *Client::try_from(config.clone())?.valid_until();
    }
    let multiplexer = Arc::new(Multiplexer::new(connector.clone(), config)?);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(IDLE_CONNECTIONS)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .http1_max_buf_size(CONNECTION_BUFFER_BYTES)
        .build::<_, Body>(config.rustls_https_connector_with_connector(connector)?);
    let send = move |request: Request<Body>| {
        let (multiplexer, pool) = (multiplexer.clone(), pool.clone());
        async move {
            // The future is boxed, so that the many other requests do not carry room for a handshake.
            if request.extensions().get::<Multiplexed>().is_some()
                && let Some(stream) = Box::pin(multiplexer.open_stream(request.uri().clone())).await?
            {
                return stream.send(request).await;
            }
            Ok(pool.request(request).await?.map(BodyExt::boxed_unsync))
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(auth)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(Client::new(service, &config.default_namespace).with_valid_until(valid_until))
}

impl From<std::io::Error> for ConnectError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}
