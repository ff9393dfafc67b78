//! Admission and conversion, which every replica serves.

mod authority;
mod body;
mod certificate;
mod review;
mod server;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use pintle_model::{id::Name, manifest::Hook};
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::{host::Host, program::Program};

/// How long a request waits for a plugin that this replica is still loading.
const LOAD_TIMEOUT: Duration = Duration::from_secs(8);

/// Where the API server reaches the webhooks.
#[derive(Clone)]
pub enum Address {
    Service { service: Name, port: u16 },
    Url(url::Url),
}

impl Address {
    /// The name that the API server expects in the certificate.
    fn host(&self) -> String {
        match self {
            Self::Service { service, .. } => format!("{}.{}.svc", service.name(), service.namespace()),
            Self::Url(url) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
        }
    }
}

/// This replica's certificate, and the authorities that the API server is to trust.
struct Certificates {
    tls: Arc<ServerConfig>,
    /// In base64, as a `caBundle` field takes it.
    ca_bundle: String,
}

#[derive(Default)]
struct Handlers {
    /// By hook and plugin name. A handler ends when the caller of `offer` drops the program.
    programs: HashMap<(Hook, String), Weak<Program>>,
    /// The plugins that some PluginStatus says have an admit hook. `None` until those have been read.
    admitting: Option<HashSet<String>>,
}

pub struct Webhooks {
    address: Address,
    certificates: watch::Sender<Option<Certificates>>,
    handlers: watch::Sender<Handlers>,
}

enum Handler {
    Program(Arc<Program>),
    /// The configuration outlived its plugin, and must not go on refusing objects.
    Gone,
    Loading,
}

impl Webhooks {
    pub fn new(address: Address) -> Self {
        Self { address, certificates: watch::Sender::new(None), handlers: watch::Sender::default() }
    }

    /// Waits until this replica has a certificate.
    pub async fn certified(&self) {
        self.certificates.subscribe().wait_for(Option::is_some).await.ok();
    }

    fn tls_config(&self) -> Option<Arc<ServerConfig>> {
        self.certificates.borrow().as_ref().map(|certificates| certificates.tls.clone())
    }

    /// What the API server is to trust at present. It changes about once a year.
    fn ca_bundle(&self) -> String {
        self.certificates.borrow().as_ref().map(|certificates| certificates.ca_bundle.clone()).unwrap_or_default()
    }

    /// A `WebhookClientConfig` for one hook of a plugin.
    pub fn client_config(&self, hook: Hook, plugin: &str) -> Value {
        let path = format!("/{}/{plugin}", if hook == Hook::Convert { "convert" } else { "admit" });
        let mut config = match &self.address {
            Address::Service { service, port } => {
                json!({"service": {"namespace": service.namespace(), "name": service.name(), "port": port, "path": path}})
            }
            Address::Url(url) => json!({"url": format!("{}{path}", url.as_str().trim_end_matches('/'))}),
        };
        config["caBundle"] = self.ca_bundle().into();
        config
    }

    /// A CRD's `spec.conversion` that leads to a plugin.
    pub fn conversion(&self, plugin: &str) -> Value {
        let webhook =
            json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client_config(Hook::Convert, plugin)});
        json!({"strategy": "Webhook", "webhook": webhook})
    }

    /// Serves a hook with `program` for as long as the caller keeps it.
    pub fn offer(&self, hook: Hook, program: &Arc<Program>) {
        self.handlers.send_modify(|handlers| {
            handlers.programs.retain(|_, program| program.strong_count() > 0);
            handlers.programs.insert((hook, program.manifest().name.clone()), Arc::downgrade(program));
        });
    }

    pub fn expect_admitting(&self, plugins: HashSet<String>) {
        self.handlers.send_modify(|handlers| handlers.admitting = Some(plugins));
    }

    /// The programs that serve hooks now. They go on doing so for as long as the caller keeps them.
    pub fn programs(&self) -> Vec<Arc<Program>> {
        self.handlers.borrow().programs.values().filter_map(Weak::upgrade).collect()
    }

    async fn handler(&self, hook: Hook, plugin: &str) -> Handler {
        let find = |handlers: &Handlers| {
            let program = handlers.programs.get(&(hook, plugin.to_owned())).and_then(Weak::upgrade);
            let expected = handlers.admitting.as_ref().is_none_or(|admitting| admitting.contains(plugin));
            match program.filter(|program| program.manifest().has(hook)) {
                Some(program) => Handler::Program(program),
                None if hook == Hook::Admit && !expected => Handler::Gone,
                None => Handler::Loading,
            }
        };
        let mut handlers = self.handlers.subscribe();
        let loaded = async { drop(handlers.wait_for(|handlers| !matches!(find(handlers), Handler::Loading)).await) };
        tokio::time::timeout(LOAD_TIMEOUT, loaded).await.ok();
        find(&self.handlers.borrow())
    }
}

/// Serves until `shutdown` is cancelled and the reviews under way are answered.
pub async fn serve(host: Arc<Host>, listener: TcpListener, shutdown: CancellationToken) {
    if let Some(webhooks) = &host.webhooks {
        tokio::select! {
            () = certificate::maintain(&host, webhooks) => {}
            () = server::serve(&host, webhooks, listener, &shutdown) => {}
        }
    }
}
