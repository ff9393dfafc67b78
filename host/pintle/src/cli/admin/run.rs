//! `pintle run`.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::builder::BoolishValueParser;
use pintle_artifact::Store;
use pintle_budget::Budget;
use pintle_cluster::watch::DEFAULT_IDLE_TIMEOUT;
use pintle_model::{id::Name, registration::values};
use pintle_runtime::{
    daemon::{self, Settings},
    host::Policy,
    telemetry::{self, Telemetry},
    webhook::Address,
};
use tracing::level_filters::LevelFilter;

use crate::cli::cluster::{ClusterOptions, HostNamespace, dns_label};

const ADMIN_PORT: u16 = 8080;

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// Run the host: load every registered plugin and reconcile its resources
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle run --kubeconfig dev.yaml --plugin-dir target/plugins
  pintle run --leader-elect --require-signatures --log-format json")]
pub struct Run {
    #[command(flatten)]
    host: HostNamespace,
    /// Where to keep pulled and compiled plugins [default: ~/.cache/pintle/plugins]
    #[arg(long, value_name = "DIR", env = "PINTLE_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// The folder that file://NAME.wasm images are read from
    #[arg(long, value_name = "DIR", env = "PINTLE_PLUGIN_DIR")]
    plugin_dir: Option<PathBuf>,
    /// Reconcile only while holding the Lease, so that replicas can stand by
    #[arg(long, env = "PINTLE_LEADER_ELECT", value_parser = BoolishValueParser::new())]
    leader_elect: bool,
    /// Run only registrations labelled pintle.dev/shard=NAME [default: those with no such label]
    #[arg(long, value_name = "NAME", env = "PINTLE_SHARD", value_parser = dns_label)]
    shard: Option<String>,
    /// Check a watch against a list when it has made no progress for this long [default: 75s]
    #[arg(long, value_name = "DURATION", value_parser = idle_timeout)]
    watch_idle_timeout: Option<Duration>,
    /// The memory that the host and all its plugins may use, such as 2Gi [default: the container's limit]
    #[arg(long, value_name = "SIZE", env = "PINTLE_MEMORY_BUDGET", value_parser = memory_budget)]
    memory_budget: Option<usize>,

    /// Let a registration with no serviceAccount use the host's own rights [default: only outside a cluster]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Trust")]
    allow_host_identity: Option<bool>,
    /// Refuse a registration that has no publicKey
    #[arg(long, help_heading = "Trust")]
    require_signatures: bool,
    /// Refuse images outside these registries or paths, such as registry.example.com/plugins
    #[arg(long, value_name = "PREFIX", value_delimiter = ',', help_heading = "Trust")]
    allowed_registries: Vec<String>,
    /// Also trust the certificates in this PEM file for registries
    #[arg(long, value_name = "FILE", env = "PINTLE_REGISTRY_CA", help_heading = "Trust")]
    registry_ca: Option<PathBuf>,

    /// Where to serve admission and conversion over TLS, such as :9443 [default: nowhere, and they are skipped]
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address, requires = "reached", help_heading = "Webhooks")]
    webhook_addr: Option<SocketAddr>,
    /// The Service, in the host's namespace, that leads there [default port: 443]
    #[arg(long, value_name = "NAME[:PORT]", value_parser = service_and_port, help_heading = "Webhooks")]
    #[arg(group = "reached", requires = "webhook_addr")]
    webhook_service: Option<(String, u16)>,
    /// Or the https URL that does, for a host outside the cluster
    #[arg(long, value_name = "URL", value_parser = https_url, help_heading = "Webhooks")]
    #[arg(group = "reached", requires = "webhook_addr")]
    webhook_url: Option<url::Url>,

    /// Where to serve /healthz, /readyz and /metrics [default: port 8080, on loopback outside a cluster]
    #[arg(long, value_name = "ADDRESS", env = "PINTLE_ADMIN_ADDR", value_parser = listen_address, help_heading = "Observability")]
    admin_addr: Option<SocketAddr>,
    /// How to write log lines
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        env = "PINTLE_LOG_FORMAT",
        help_heading = "Observability"
    )]
    log_format: LogFormat,
    /// error, warn, info, debug or trace
    #[arg(
        long,
        value_name = "LEVEL",
        default_value = "info",
        env = "PINTLE_LOG_LEVEL",
        help_heading = "Observability"
    )]
    log_level: LevelFilter,
    /// Send a span for each pass to this OTLP/HTTP collector
    #[arg(long, value_name = "URL", env = "PINTLE_OTLP_ENDPOINT", help_heading = "Observability")]
    otlp_endpoint: Option<url::Url>,
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Run {
    pub async fn run(self) -> anyhow::Result<()> {
        let format = match self.log_format {
            LogFormat::Text => telemetry::LogFormat::Text,
            LogFormat::Json => telemetry::LogFormat::Json,
        };
        let telemetry = Telemetry::start(format, self.log_level, self.otlp_endpoint.as_ref())?;
        let shutdown = daemon::on_termination()?;
        let (server, api) = self.cluster.connect().await?;
        let cache_dir = self.cache_dir.clone().unwrap_or_else(pintle_artifact::default_cache_dir);
        let default_ip: IpAddr =
            if server.is_in_cluster() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::LOCALHOST.into() };
        let settings = Settings {
            store: Store::open(&cache_dir, self.plugin_dir.as_deref())?,
            policy: self.policy(server.is_in_cluster())?,
            webhooks: self.webhook_addr.zip(self.webhook_address()),
            admin_address: self.admin_addr.unwrap_or((default_ip, ADMIN_PORT).into()),
            namespace: self.host.namespace,
            shard: self.shard,
            memory_budget: self.memory_budget,
            leader_elect: self.leader_elect,
            watch_idle_timeout: self.watch_idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT),
        };
        daemon::run(&server, api, settings, shutdown).await?;
        telemetry.flush().await;
        tracing::info!("stopped");
        Ok(())
    }

    fn webhook_address(&self) -> Option<Address> {
        let service = self.webhook_service.as_ref();
        let service = service
            .map(|(name, port)| Address::Service { service: Name::new(&self.host.namespace, name), port: *port });
        service.or(self.webhook_url.clone().map(Address::Url))
    }

    fn policy(&self, in_cluster: bool) -> anyhow::Result<Policy> {
        let read = |path: &PathBuf| crate::cli::files::read_pem("--registry-ca", path).map(String::into_bytes);
        Ok(Policy {
            allow_host_identity: self.allow_host_identity.unwrap_or(!in_cluster),
            require_signatures: self.require_signatures,
            allowed_registries: self.allowed_registries.iter().map(|prefix| prefix.trim().to_owned()).collect(),
            registry_ca: self.registry_ca.as_ref().map(read).transpose()?,
        })
    }
}

fn idle_timeout(text: &str) -> Result<Duration, String> {
    values::duration(text, Duration::from_secs(1)..=Duration::from_secs(3600))
}

fn memory_budget(text: &str) -> Result<usize, String> {
    const MOST: usize = 1 << 40;
    values::bytes(text, Budget::MIN..=MOST)
}

/// As in Go programs, `localhost:8080` is taken too, and `:8080` means every address of both families.
fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = match text.rsplit_once(':') {
        Some(("", port)) => format!("[::]:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    text.parse().map_err(|_| "give an IP address and a port, such as 127.0.0.1:8080")
}

fn service_and_port(text: &str) -> Result<(String, u16), &'static str> {
    let (name, port) = text.split_once(':').unwrap_or((text, "443"));
    Ok((dns_label(name)?, port.parse().map_err(|_| "the port must be a number up to 65535")?))
}

fn https_url(text: &str) -> Result<url::Url, &'static str> {
    let is_plain = |url: &url::Url| url.scheme() == "https" && url.username().is_empty() && url.query().is_none();
    url::Url::parse(text)
        .ok()
        .filter(is_plain)
        .ok_or("give an https URL with no user or query, such as https://127.0.0.1:9443")
}
