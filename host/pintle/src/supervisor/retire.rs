//! Ends a registration. It deletes nothing but the PluginStatus, and leaves no parent that cannot be deleted.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_cluster::{
    Api, ApiError,
    api::Request,
    parent,
    pluginstatus::{LOADED, PluginStatus, Running},
    watch::Watched,
};
use pintle_model::{
    manifest::Hook,
    registration::Registration,
    reply::Problem,
    selector::Selector,
    status::{Condition, READY},
};
use tokio::time::Instant;

use super::registrant::Registrant;
use crate::controller::watched_parents;

const RETRY: Duration = Duration::from_secs(2);
const PARALLEL_RELEASES: usize = 8;

impl Registrant {
    /// Returns true once nothing is left.
    pub(super) async fn unregister(&mut self) -> bool {
        (self.loading, self.setback) = (None, None);
        match self.try_unregister().await {
            Ok(true) => {
                self.fleet.keep_artifact(&self.name, None);
                return true;
            }
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "cannot unregister yet"),
        }
        self.wake_at(Instant::now() + RETRY);
        false
    }

    async fn try_unregister(&mut self) -> Result<bool, ApiError> {
        let (fleet, api) = (self.fleet.clone(), self.fleet.host.api.fenced(self.term.clone().unwrap_or_default()));
        // Only a live read may end a plugin: a watch can be wrong.
        let live = api.get(fleet.registrations.kind(), &self.name).await?;
        if let Some(live) = live.filter(|live| fleet.registrations.watched().labels.matches(&live.meta().labels)) {
            // Unless our view is behind, it has moved to another shard, which takes everything over as it is.
            return Ok(!fleet.is_in_our_shard(&live));
        }
        if let Some(running) = self.record.running.clone()
            && let Err(problem) = self.hand_back(&running).await
        {
            self.report_retiring(&problem).await;
            return Ok(false);
        }
        self.stop().await;
        if let Some(status) =
            api.get(fleet.statuses.kind(), &self.name).await?.filter(|status| fleet.is_in_our_shard(status))
        {
            api.send(&Request::delete(status.kind(), &status)).await?;
        }
        fleet
            .statuses
            .get(&self.name)
            .filter(|status| fleet.is_in_our_shard(status))
            .inspect(|status| fleet.statuses.bury(status));
        tracing::info!("unregistered");
        Ok(true)
    }

    /// Gives way to an older registration of the same plugin or kind.
    pub(super) async fn step_aside(&mut self) {
        let (Some(running), Some(setback)) = (self.record.running.clone(), &self.setback) else { return };
        let conflict = [LOADED, READY]
            .map(|r#type| Condition::new(r#type, false, &setback.problem.reason, &setback.problem.message));
        if self.hand_back(&running).await.is_ok() {
            self.stop().await;
            self.fleet.claims.withdraw(&self.name);
            let _retried = self.store(PluginStatus::default(), conflict).await;
        }
    }

    /// Succeeds once no parent depends on this registration to be deleted.
    async fn hand_back(&mut self, running: &Running) -> Result<(), Problem> {
        let plugin = &running.manifest.name;
        // No pass may add a finalizer behind the sweep.
        if self.serving.as_ref().is_some_and(|serving| !serving.retiring) {
            self.stop().await;
        }
        if !running.manifest.has(Hook::Finalize) || self.fleet.claims.has_heir(&self.name, plugin) {
            return Ok(());
        }
        if *self.fleet.loading().borrow() > 0 {
            return Err(Problem::new(
                "Unregistering",
                "another registration is loading, and may be of the same plugin",
            ));
        }
        let fix = format!("`pintle release {plugin}` frees them at once");
        let registration = Registration::parse(&running.registration)?;
        let host = &self.fleet.host;
        let api = host.api_for(&registration)?.fenced(self.term.clone().unwrap_or_default());
        let parents =
            Watched { labels: Selector::default(), ..watched_parents(host, &running.manifest, &registration) };
        let dying = release_the_living(&api, &parents, plugin).await;
        let dying = dying.map_err(|error| {
            Problem::new("ReleaseFailed", format!("its finalizers cannot be released: {error}; {fix}"))
        })?;
        if dying == 0 {
            return Ok(());
        }
        self.resume(None, true).await;
        let hindrance = self.resume_setback.as_ref().map(|setback| format!(", which cannot run: {}", setback.problem));
        let message =
            format!("{dying} parents that are being deleted wait for finalize{}; {fix}", hindrance.unwrap_or_default());
        Err(Problem::new("Unregistering", message))
    }
}

/// Releases the parents that are not being deleted, and counts those that are.
pub(super) async fn release_the_living(api: &Api, parents: &Watched, plugin: &str) -> Result<usize, ApiError> {
    let marked = parent::marked_by(api, parents, plugin).await?;
    let releases: Vec<_> =
        marked.into_iter().map(|marked| parent::release(api, marked, plugin, |live| !live.is_terminating())).collect();
    let released: Vec<bool> = stream::iter(releases).buffer_unordered(PARALLEL_RELEASES).try_collect().await?;
    Ok(released.into_iter().filter(|released| !released).count())
}
