//! The task of one registration: observe, decide, act.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use pintle_cluster::{ApiError, api::Request, fence::Fence, lease::Leadership, pluginstatus};
use pintle_lifecycle::{Action, Observed, Peers, Spec, Wait, decide};
use pintle_model::{id::Name, object::Object, pluginstatus::PluginStatus, reply::Problem, status::READY};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    fleet::{Fleet, peers_changed, shard_of},
    jobs::{Context, Tasks},
    serving::Server,
};

/// How soon the PluginStatus is read or written again after a failure.
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct PluginReconciler {
    fleet: Arc<Fleet>,
    name: Name,
    leadership: Leadership,
    /// `None` on a standby.
    fence: Option<Fence>,
    /// Told when the ConfigMap, the PluginStatus or a `configSecret` changes.
    changed: Arc<Notify>,
    peers: watch::Receiver<Arc<Peers>>,
    /// The PluginStatus that `stored` was read from, unless it has been deleted since.
    status_object: Option<Arc<Object>>,
    stored: PluginStatus,
    observed: Observed,
    tasks: Tasks,
    server: Server,
    logged_problem: Option<Problem>,
}

impl PluginReconciler {
    pub fn new(fleet: Arc<Fleet>, name: Name, leadership: Leadership, changed: Arc<Notify>) -> Self {
        fleet.edit_peer(&name, |peer| peer.is_loading = true);
        Self {
            observed: Observed::new(name.clone(), fleet.shard(), fleet.host.webhooks.is_some(), Timestamp::now()),
            server: Server::new(fleet.host.clone(), name.clone(), changed.clone()),
            peers: fleet.peers.subscribe(),
            fleet,
            name,
            leadership,
            fence: None,
            changed,
            status_object: None,
            stored: PluginStatus::default(),
            tasks: Tasks::default(),
            logged_problem: None,
        }
    }

    /// Ends when nothing of the registration is left for this host, or at shutdown.
    pub async fn run(mut self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(self.reconcile()).await;
        self.tasks = Tasks::default();
        self.server.stop_controllers().await;
    }

    async fn reconcile(&mut self) {
        loop {
            if let Err(error) = self.follow_leadership().await {
                tracing::warn!(%error, "the PluginStatus cannot be read");
                sleep(RETRY_AFTER).await;
                continue;
            }
            if self.server.follow_secrets() {
                self.server.assign(self.observed.serving.controller.as_ref(), self.fence.as_ref()).await;
            }
            let spec = self.spec();
            self.observe();
            let action = decide(&self.stored, spec.as_ref(), &self.observed, Timestamp::now());
            // Without this, each waiting task would keep its own outdated copy of all peers in memory.
            self.observed.peers = Arc::default();
            match action {
                Action::Serve(serving) => {
                    self.server.serve(&self.observed.serving, &serving, self.fence.as_ref()).await;
                    self.observed.serving = *serving;
                    self.fleet.keep_artifacts(&self.name, self.server.artifacts());
                }
                Action::Bid(bid) => self.fleet.edit_peer(&self.name, |peer| peer.bid = bid),
                Action::Store { status, shard } => {
                    // A write that hangs must not hold up a pause. If it lands after all, the watch brings it.
                    let written = tokio::select! {
                        written = Box::pin(self.store(&status, &shard)) => written,
                        () = self.interrupted(spec.as_ref()) => continue,
                    };
                    self.note_write(written);
                }
                Action::Remember(status) => self.stored = *status,
                Action::Delete => match Box::pin(self.delete_status()).await {
                    Ok(()) => break,
                    failed => self.note_write(failed),
                },
                Action::Exit => break,
                Action::Wait(wait) => self.wait(wait).await,
            }
        }
        self.fleet.keep_artifacts(&self.name, Vec::new());
        tracing::info!("{}", if self.spec().is_some() { "moved to another shard" } else { "unregistered" });
    }

    fn spec(&self) -> Option<Spec> {
        self.fleet.registrations.get(&self.name).map(|config_map| Spec::of(&config_map))
    }

    /// It is closed on a standby.
    fn fence(&self) -> Fence {
        self.fence.clone().unwrap_or_else(Fence::closed)
    }

    fn observe(&mut self) {
        self.observed.peers = self.peers.borrow_and_update().clone();
        let object = self.fleet.statuses.get(&self.name);
        if object.as_ref().map(Arc::as_ptr) != self.status_object.as_ref().map(Arc::as_ptr) {
            // The leader remembers a PluginStatus that someone deletes, and can write it again.
            if object.is_some() || !self.observed.leads {
                self.stored = object.as_deref().map(PluginStatus::of).unwrap_or_default();
            }
            self.observed.status_shard = object.as_deref().map(shard_of);
            self.status_object = object;
        }
        self.observed.watches = self.server.observe(self.stored.rollout.as_ref());
    }

    async fn follow_leadership(&mut self) -> Result<(), ApiError> {
        let fence = self.leadership.borrow_and_update().clone();
        if fence == self.fence {
            return Ok(());
        }
        self.change_term(None);
        if fence.is_some() {
            // A term begins from a live read, since the watch may not yet have brought the last leader's writes.
            Box::pin(self.read_status()).await?;
            self.change_term(fence);
        }
        Ok(())
    }

    fn change_term(&mut self, fence: Option<Fence>) {
        self.server.drop_controllers();
        self.observed.change_term(fence.is_some(), Timestamp::now());
        self.tasks.retain(&self.observed.jobs);
        self.fence = fence;
    }

    /// Waits until the ConfigMap differs from `spec`, or the leader changes.
    async fn interrupted(&self, spec: Option<&Spec>) {
        let mut leadership = self.leadership.clone();
        while self.spec().as_ref() == spec {
            tokio::select! {
                () = self.changed.notified() => {}
                Ok(()) = leadership.changed() => return,
            }
        }
    }

    async fn wait(&mut self, wait: Wait) {
        self.observed.jobs.follow(&wait);
        self.tasks.retain(&self.observed.jobs);
        self.server.retain(&self.observed.jobs);
        let fence = self.fence();
        let context =
            Context { fleet: self.fleet.clone(), name: self.name.clone(), fence, running: self.stored.running.clone() };
        for job in wait.start {
            self.tasks.start(job, context.clone(), &self.server);
        }
        // A registration of the same plugin may have taken the webhooks over and then ended.
        self.server.offer_hooks(&self.observed.serving);
        let ready = self.stored.condition(READY).map(|ready| ready.status == Some(true));
        *self.server.metrics.ready.lock() = if self.observed.leads { ready } else { None };
        self.fleet.note_missing_builds(&self.name, &self.stored, &self.observed.jobs, &self.server);
        if !wait.loading {
            self.fleet.edit_peer(&self.name, |peer| peer.is_loading = false);
        }
        if let Some(problem) = wait.problem.as_ref().filter(|problem| self.logged_problem.as_ref() != Some(problem)) {
            tracing::warn!(reason = problem.reason, cause = problem.message, "plugin not loaded");
        }
        self.logged_problem = wait.problem;

        let timeout = wait.until.map(|until| until.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        let mut leadership = self.leadership.clone();
        tokio::select! {
            finished = self.tasks.next() => finished.record(&mut self.observed.jobs, &mut self.server),
            () = self.server.changed() => {}
            () = self.changed.notified() => {}
            Ok(()) = peers_changed(&mut self.peers) => {}
            Ok(()) = leadership.changed() => {}
            () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => {}
        }
    }

    async fn read_status(&self) -> Result<(), ApiError> {
        let statuses = &self.fleet.statuses;
        let cached = statuses.get(&self.name);
        match (cached, self.fleet.host.api.get(statuses.kind(), &self.name).await?) {
            (Some(cached), live) => statuses.refresh(&cached, live.as_ref()),
            (None, Some(live)) => statuses.record(&live),
            (None, None) => {}
        }
        Ok(())
    }

    async fn store(&self, status: &PluginStatus, shard: &str) -> anyhow::Result<()> {
        let api = self.fleet.host.api.fenced(self.fence());
        let written = pluginstatus::write(&api, &self.name, self.status_object.as_deref(), shard, status).await;
        if written.as_ref().is_err_and(ApiError::is_conflict) {
            self.read_status().await?;
        }
        let written = written?;
        self.fleet.statuses.record(&written);
        // A write that does not take must count as failed, or it would be repeated without a delay.
        let has_taken = PluginStatus::of(&written) == *status && shard_of(&written) == shard;
        anyhow::ensure!(has_taken, "the API server has changed what was written");
        let before = self.stored.rollout.as_ref().map(|before| (before.phase, before.step));
        if let Some(rollout) = &status.rollout
            && before != Some((rollout.phase, rollout.step))
        {
            tracing::info!(digest = rollout.digest, phase = ?rollout.phase, step = rollout.step, state = rollout.message, "rollout");
        }
        Ok(())
    }

    async fn delete_status(&self) -> anyhow::Result<()> {
        let Some(object) = &self.status_object else { return Ok(()) };
        let api = self.fleet.host.api.fenced(self.fence());
        match api.send(&Request::delete(object.kind(), object)).await {
            Err(error) if !error.is_absent() => return Err(error.into()),
            _ => self.fleet.statuses.refresh(object, None),
        }
        Ok(())
    }

    fn note_write(&mut self, written: anyhow::Result<()>) {
        if let Err(error) = written {
            tracing::warn!(%error, "the PluginStatus cannot be written");
            self.observed.store_after = Some(Timestamp::now() + RETRY_AFTER);
        }
    }
}

impl Drop for PluginReconciler {
    fn drop(&mut self) {
        self.server.drop_controllers();
        self.fleet.set_missing_builds(&self.name, Default::default());
        self.fleet.edit_peer(&self.name, |peer| {
            peer.bid = None;
            peer.is_loading = false;
        });
    }
}
