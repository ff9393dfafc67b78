//! Finds the API server and keeps a client for it.

use std::{path::Path, time::Duration};

use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use tower::{BoxError, ServiceBuilder};

use crate::ApiError;

/// A burst of many plugins opens hundreds, and each holds its buffers for as long as it is kept.
const IDLE_CONNECTIONS: usize = 32;
/// A buffer that grew for a list stays with its connection, which a watch may then hold for minutes. An answer's
/// headers must fit, and the API server cuts its warnings off at 4,096 characters in all.
const CONNECTION_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("cannot use the cluster's configuration: {0}; pass --kubeconfig, or set KUBECONFIG")]
pub struct ConnectError(String);

/// Where the API server is, and how to prove who we are.
#[derive(Clone)]
pub struct Server {
    config: Config,
    in_cluster: bool,
}

impl Server {
    /// By kubectl's rules: the given file, `KUBECONFIG`, `~/.kube/config`, then the Pod's own account.
    pub async fn find(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, ConnectError> {
        let failed = |error: &dyn std::fmt::Display| ConnectError(error.to_string());
        let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let in_cluster = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let chosen = kubeconfig.is_some() || context.is_some() || std::env::var_os("KUBECONFIG").is_some();
        let mut config = match kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => Config::from_custom_kubeconfig(file, &options).await.map_err(|error| failed(&error))?,
            // A file that was asked for and is broken must not send us to some other cluster.
            Err(_) if in_cluster && !chosen => Config::incluster().map_err(|error| failed(&error))?,
            Err(error) => return Err(failed(&error)),
        };
        // The client's own retries could outlast a Lease.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(Self { config, in_cluster })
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
    config: Config,
    client: Mutex<Client>,
}

impl Connection {
    pub fn open(server: &Server) -> Result<Self, ConnectError> {
        let client = new_client(&server.config).map_err(|error| ConnectError(error.to_string()))?;
        Ok(Self { config: server.config.clone(), client: Mutex::new(client) })
    }

    /// A client certificate from an exec plugin is read only when a client is made, so an expired one needs a new client.
    pub fn client(&self) -> Result<Client, ApiError> {
        let mut client = self.client.lock();
        if client.valid_until().is_some_and(|expiry| expiry <= jiff::Timestamp::now()) {
            *client = new_client(&self.config).map_err(|error| ApiError::transport(&error))?;
        }
        Ok(client.clone())
    }
}

/// kube's own client cannot limit its pool, but only that one knows of proxies and of an exec plugin's expiry.
fn new_client(config: &Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() || config.auth_info.exec.is_some() {
        return Client::try_from(config.clone());
    }
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(config.connect_timeout);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(IDLE_CONNECTIONS)
        .http1_max_buf_size(CONNECTION_BUFFER_BYTES)
        .build::<_, Body>(config.rustls_https_connector_with_connector(connector)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}

impl From<std::io::Error> for ConnectError {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}
