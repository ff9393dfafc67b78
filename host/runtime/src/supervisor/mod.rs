//! Follows the registrations, and keeps one [`PluginReconciler`] task for each.
//!
//! What to do about a registration is decided in `pintle_lifecycle`. This module observes and acts.

mod controllers;
mod crds;
mod fleet;
mod further_crds;
mod install;
mod jobs;
mod load;
mod reconciler;
mod release;
mod serving;
mod shadow;

use std::{collections::HashMap, sync::Arc, time::Duration};

use pintle_cluster::{
    lease::{Leader, Leadership},
    pluginstatus,
};
use pintle_model::id::Name;
use tokio::{
    sync::{Notify, mpsc, watch},
    task::{self, JoinSet},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::{fleet::Fleet, reconciler::PluginReconciler};
use crate::{backoff, health::Health, host::Host};

/// A plugin that takes longer than this to load or sync keeps the host unready only if the leader runs it.
const READY_DEADLINE: Duration = Duration::from_secs(60);
const RESPAWN_DELAY: Duration = Duration::from_secs(1);
const MAX_CRD_BACKOFF: Duration = Duration::from_secs(10);

/// Returns once `shutdown` is cancelled and every plugin has stopped.
pub async fn run(
    host: Arc<Host>,
    leadership: Leadership,
    mut leader: watch::Receiver<Leader>,
    health: &Health,
    shutdown: CancellationToken,
) {
    let (changes, mut changed) = mpsc::unbounded_channel();
    let start = async {
        ensure_status_crd(&host).await;
        if let Some(webhooks) = &host.webhooks {
            webhooks.certified().await;
        }
        let fleet = Arc::new(Fleet::watch(host.clone(), changes));
        fleet.watch_states().synced().await;
        fleet
    };
    let Some(fleet) = shutdown.run_until_cancelled(start).await else { return };
    tracing::info!(namespace = host.namespace, "watching registrations");

    let mut supervisor =
        Supervisor { fleet: fleet.clone(), leadership, shutdown, tasks: JoinSet::new(), running: HashMap::new() };
    fleet.names().into_iter().for_each(|name| supervisor.wake(name));
    let mut peers = fleet.peers.subscribe();
    let mut watch_states = fleet.watch_states();
    let ready_by = Instant::now() + READY_DEADLINE;
    let mut missing = fleet.missing_builds.subscribe();
    let mut has_started = false;
    loop {
        host.metrics.leader.set(supervisor.leadership.borrow_and_update().is_some().into());
        let current = peers.borrow_and_update().clone();
        has_started |= !current.is_any_loading() || Instant::now() >= ready_by;
        let missing_builds =
            missing.borrow_and_update().values().flatten().map(|(name, it)| (name.clone(), *it)).collect();
        let current_leader = leader.borrow_and_update().clone();
        health.update(has_started, &missing_builds, &current_leader);
        if let Some(webhooks) = &host.webhooks {
            webhooks.expect_admitting(current.admitting().map(String::from).collect());
        }
        tokio::select! {
            () = supervisor.shutdown.cancelled() => break,
            Some(name) = changed.recv() => supervisor.wake(name),
            Some(ended) = supervisor.tasks.join_next_with_id() => supervisor.respawn(ended.map_or_else(|panic| panic.id(), |(id, ())| id)),
            Ok(()) = peers.changed() => {}
            Ok(()) = missing.changed() => {}
            Ok(()) = leader.changed() => {}
            Ok(()) = supervisor.leadership.changed() => {}
            () = sleep_until(ready_by), if !has_started => {}
            () = watch_states.changed() => {
                if watch_states.current().error.is_some_and(|error| error.code == 404) {
                    supervisor.shutdown.run_until_cancelled(ensure_status_crd(&host)).await;
                }
            }
        }
    }
    while supervisor.tasks.join_next().await.is_some() {}
}

async fn ensure_status_crd(host: &Host) {
    for failures in 1.. {
        let Err(problem) = pluginstatus::ensure_crd(&host.api).await else { return };
        tracing::warn!(cause = %problem, "waiting for the PluginStatus CRD");
        sleep(backoff::after(failures, MAX_CRD_BACKOFF)).await;
    }
}

struct Supervisor {
    fleet: Arc<Fleet>,
    leadership: Leadership,
    shutdown: CancellationToken,
    tasks: JoinSet<()>,
    running: HashMap<Name, (task::Id, Arc<Notify>)>,
}

impl Supervisor {
    fn wake(&mut self, name: Name) {
        match self.running.get(&name) {
            Some((_, changed)) => changed.notify_one(),
            None => self.spawn(name, Duration::ZERO),
        }
    }

    /// A registration may have come back just as its task ended, or the task may have panicked.
    fn respawn(&mut self, ended: task::Id) {
        let names: Vec<_> = self.running.extract_if(|_, (id, _)| *id == ended).map(|(name, _)| name).collect();
        names.into_iter().for_each(|name| self.spawn(name, RESPAWN_DELAY));
    }

    fn spawn(&mut self, name: Name, delay: Duration) {
        if !self.fleet.concerns(&name) {
            return;
        }
        let (changed, shutdown) = (Arc::new(Notify::new()), self.shutdown.clone());
        let reconciler =
            PluginReconciler::new(self.fleet.clone(), name.clone(), self.leadership.clone(), changed.clone());
        let span =
            tracing::info_span!("registration", plugin = name.name(), object = %format_args!("ConfigMap {name}"));
        let task = async move {
            sleep(delay).await;
            reconciler.run(shutdown).await;
        };
        self.running.insert(name, (self.tasks.spawn(task.instrument(span)).id(), changed));
    }
}
