//! Starts and stops the parts of a running host, in a fixed order.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use pintle_artifact::Store;
use pintle_budget::Budget;
use pintle_cluster::{
    Api,
    connect::Server,
    fence::Fence,
    lease::{self, Election, Leader, Replica},
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use crate::{
    admin,
    health::Health,
    host::{Host, Policy},
    http_server,
    loader::Loader,
    metrics::Metrics,
    supervisor,
    webhook::{self, Address, Webhooks},
};

/// How many calls of passes may be under way at once, over all plugins. No one plugin gets more than half.
const SANDBOX_SLOTS: u32 = 64;

/// What the admin chose on the command line.
pub struct Settings {
    pub namespace: String,
    pub shard: Option<String>,
    pub leader_elect: bool,
    pub watch_idle_timeout: Duration,
    /// In bytes. With `None`, it is what the cgroup allows.
    pub memory_budget: Option<usize>,
    pub store: Store,
    pub policy: Policy,
    pub admin_address: SocketAddr,
    /// Where the webhooks listen, and how the API server reaches them there.
    pub webhooks: Option<(SocketAddr, Address)>,
}

/// Runs the host until `shutdown` is cancelled.
pub async fn run(server: &Server, api: Api, settings: Settings, shutdown: CancellationToken) -> anyhow::Result<()> {
    raise_open_file_limit();
    let (webhook_listen_address, webhook_address) = settings.webhooks.unzip();
    let budget = memory_budget(settings.memory_budget);
    let host = Arc::new(Host {
        start_limiter: Default::default(),
        request_budgets: Default::default(),
        api,
        policy: settings.policy,
        webhooks: webhook_address.map(Webhooks::new),
        namespace: settings.namespace,
        shard: settings.shard,
        watch_idle_timeout: settings.watch_idle_timeout,
        loader: Loader::within(settings.store, SANDBOX_SLOTS, budget.clone())?,
        metrics: Metrics::with_memory(budget),
    });
    tracing::info!(version = env!("CARGO_PKG_VERSION"), server = server.url(), shard = host.shard, "starting");

    let listener = listen(settings.admin_address, "--admin-addr").await?;
    tracing::info!(address = %listener.local_addr()?, "admin server listening");
    let health = Arc::new(Health::new(settings.leader_elect));
    tokio::spawn(admin::serve(listener, host.metrics.clone(), health.clone()));

    let mut webhook_server = None;
    if let Some(address) = webhook_listen_address {
        let listener = listen(address, "--webhook-addr").await?;
        webhook_server = Some(tokio::spawn(webhook::serve(host.clone(), listener, shutdown.clone())));
    }

    let lease = lease::name(&host.namespace, host.shard.as_deref().unwrap_or_default());
    let replica = health.lease.clone().map(|lease_pulse| Replica {
        identity: identity(),
        ability: health.ability.subscribe(),
        runtime_pulse: health.runtime.clone(),
        lease_pulse,
    });
    let election = replica.map(|replica| Election::join(server, lease, replica)).transpose()?;
    let (_sole_leader, always_leading) = watch::channel(Some(Fence::default()));
    let leadership = election.as_ref().map_or(always_leading, |election| election.leadership.clone());
    let leader = election.as_ref().map_or_else(|| watch::channel(Leader::ThisReplica).1, |it| it.leader.clone());

    // The reviews under way need their plugins after the supervisor has dropped them.
    let stop_plugins = CancellationToken::new();
    let keep_hooks = async {
        shutdown.cancelled().await;
        let programs = host.webhooks.as_ref().map(Webhooks::programs);
        stop_plugins.cancel();
        programs
    };
    let supervise = supervisor::run(host.clone(), leadership, leader, &health, stop_plugins.clone());
    let (_programs, ()) = tokio::join!(keep_hooks, health.beat_during(supervise));

    if let Some(election) = election {
        election.resign().await;
    }
    if let Some(webhook_server) = webhook_server {
        webhook_server.await?;
    }
    Ok(())
}

fn memory_budget(chosen: Option<usize>) -> Budget {
    let budget = chosen.map_or_else(Budget::detect, Budget::new);
    tracing::info!(bytes = budget.total(), "memory budget");
    if let Some(limit) = pintle_budget::memory_limit().filter(|limit| *limit < budget.total()) {
        tracing::warn!(limit, "--memory-budget is more than the process may use, so plugins can have the host killed");
    }
    budget
}

async fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    http_server::listen(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
}

/// Returns a token that SIGTERM or SIGINT cancels.
pub fn on_termination() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("shutting down");
        trigger.cancel();
    });
    Ok(shutdown)
}

/// Without HTTP/2 each watch is a connection, and the usual soft limit of 1,024 would do for only a hundred plugins.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
}

/// The Pod's name, made unique so that a restarted container does not take its predecessor's Lease for its own.
fn identity() -> String {
    format!("{}_{:08x}", std::env::var("HOSTNAME").unwrap_or_else(|_| "pintle".into()), rand::random::<u32>())
}
