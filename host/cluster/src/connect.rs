//! Finds the API server and keeps a client for it.

use std::{path::Path, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;

use crate::ApiError;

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
        let client = Client::try_from(server.config.clone()).map_err(|error| ConnectError(error.to_string()))?;
        Ok(Self { config: server.config.clone(), client: Mutex::new(client) })
    }

    /// A client certificate from an exec plugin is read only when a client is made, so an expired one needs a new client.
    pub fn client(&self) -> Result<Client, ApiError> {
        let mut client = self.client.lock();
        if client.valid_until().is_some_and(|expiry| expiry <= jiff::Timestamp::now()) {
            *client = Client::try_from(self.config.clone()).map_err(|error| ApiError::transport(&error))?;
        }
        Ok(client.clone())
    }
}

impl From<std::io::Error> for ConnectError {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}
