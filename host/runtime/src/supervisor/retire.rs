//! Ends a registration. It deletes nothing but the PluginStatus, and leaves no parent that cannot be deleted.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_cluster::{
    Api, ApiError,
    api::Request,
    crd, parent,
    pluginstatus::{LOADED, PluginStatus, Running},
    watch::Watched,
};
use pintle_model::{
    keys,
    manifest::Hook,
    object::Object,
    registration::Registration,
    reply::Problem,
    selector::Selector,
    status::{Condition, READY},
};
use tokio::time::Instant;

use super::{admit, load::Asked, registrant::Registrant};
use crate::controller::watched_parents;

const RETRY: Duration = Duration::from_secs(2);
/// How long finalizers stay for another registration of the same plugin to take them over.
const HANDOVER: Duration = Duration::from_secs(10);
const PARALLEL_RELEASES: usize = 8;

impl Registrant {
    /// Returns true once nothing is left.
    pub async fn unregister(&mut self) -> bool {
        (self.loading, self.setback, self.staging) = (None, None, None);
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
        let (fleet, api) = (self.fleet.clone(), self.host_api());
        // Only a live read may end a plugin: a watch can be wrong.
        let live = api.get(fleet.registrations.kind(), &self.name).await?;
        if let Some(live) = live.filter(|live| fleet.registrations.watched().labels.matches(&live.meta().labels)) {
            // Unless our view is behind, it has moved to another shard, which takes everything over as it is.
            return Ok(!fleet.is_in_our_shard(&live));
        }
        // Deleting the PluginStatus by hand gives up on whatever is left to do.
        let mut status = api.get(fleet.statuses.kind(), &self.name).await?;
        if let Some(running) = self.record.running.clone() {
            let (handed_back, converting) = (self.hand_back(&running).await, self.keep_converting(&running).await);
            if let Some(problem) = handed_back.err().or(converting).filter(|_| status.is_some()) {
                self.report_retiring(&problem).await;
                return Ok(false);
            }
            status = api.get(fleet.statuses.kind(), &self.name).await?;
        }
        self.stop().await;
        if let Some(status) = status.filter(|status| fleet.is_in_our_shard(status)) {
            api.send(&Request::delete(status.kind(), &status)).await?;
        }
        fleet
            .statuses
            .get(&self.name)
            .filter(|status| fleet.is_in_our_shard(status))
            .inspect(|status| fleet.statuses.tombstone(status));
        tracing::info!("unregistered");
        Ok(true)
    }

    /// A dead converter would stall garbage collection everywhere, so it stays while the CRD has versions to convert.
    async fn keep_converting(&mut self, running: &Running) -> Option<Problem> {
        let (manifest, fleet) = (&running.manifest, self.fleet.clone());
        let converts = manifest.has(Hook::Convert) && !fleet.claims.has_heir(&self.name, &manifest.name);
        let webhooks = fleet.host.webhooks.as_ref().filter(|_| converts)?;
        let is_needed = async {
            let api = self.plugin_api(&Registration::parse(&running.registration)?)?;
            let Some(live) = crd::get(&api, &manifest.parent).await? else { return Ok(false) };
            let has_versions = live["spec"]["versions"].as_array().is_some_and(|versions| versions.len() > 1);
            if !has_versions || !admit::converts_through(&live, &manifest.name) {
                return Ok(false);
            }
            let (manager, conversion) = (keys::manager(&manifest.name), webhooks.conversion(&manifest.name));
            crd::set_conversion(&api, &manifest.parent, &manager, &live, &conversion).await.map(|_| true)
        };
        // Without the right to look, the safe answer is that it is needed.
        if is_needed.await == Ok(false) {
            return None;
        }
        let resource = manifest.parent.resource();
        let mut message =
            format!("it is unregistered, and only converts {resource} until that CRD is deleted or has one version");
        if self.converter.is_none() {
            match self.load_remembered(&Asked::remembered(running)).await {
                Ok(program) => webhooks.offer(Hook::Convert, self.converter.insert(program)),
                Err(problem) => message = format!("{resource} needs it to convert, but it cannot be loaded: {problem}"),
            }
        }
        Some(Problem::new("Converting", message))
    }

    /// Releases the parents that an edit of `namespaces` has put out of reach.
    pub async fn leave_namespaces(&self, before: &Running, now: &Registration) -> Result<(), Problem> {
        let (host, manifest, then) = (&self.fleet.host, &before.manifest, Registration::parse(&before.registration)?);
        if !manifest.has(Hook::Finalize) || now.namespaces.is_empty() || now.namespaces == then.namespaces {
            return Ok(());
        }
        let parents = Watched { labels: Selector::default(), ..watched_parents(host, manifest, &then) };
        let territory = host.territory(now);
        let is_left = |parent: &Object| {
            territory.excludes(parent.kind(), parent.name().namespace(), parent.name().name()).is_some()
        };
        let cause = match release_the_living(&self.plugin_api(&then)?, &parents, &manifest.name, is_left).await {
            Ok(0) => return Ok(()),
            Ok(dying) => format!("{dying} parents there were being deleted, and got no finalize"),
            Err(error) => error.message,
        };
        Err(Problem::new("ReleaseFailed", format!("{cause}; `pintle release {} --all` frees them", manifest.name)))
    }

    /// Gives way to an older registration of the same plugin or kind.
    pub async fn step_aside(&mut self) {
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
        if self.fleet.claims.has_heir(&self.name, plugin) {
            return Ok(());
        }
        let registration = Registration::parse(&running.registration)?;
        let api = self.plugin_api(&registration)?;
        if running.admission {
            admit::withdraw_admission(&api, plugin).await?;
            self.record.running.iter_mut().for_each(|running| running.admission = false);
        }
        if !running.manifest.has(Hook::Finalize)
            && !self.record.rollout.as_ref().is_some_and(|rollout| rollout.finalizes)
        {
            return Ok(());
        }
        let is_early = self.unregistered_at.get_or_insert_with(Instant::now).elapsed() < HANDOVER;
        if is_early && (*self.fleet.loading().borrow() > 0 || self.fleet.claims.has_pretender(&self.name, plugin)) {
            return Err(Problem::new(
                "Unregistering",
                "another registration is loading, and may be of the same plugin",
            ));
        }
        let fix = format!("`pintle release {plugin} --all` frees them at once");
        let host = &self.fleet.host;
        let parents =
            Watched { labels: Selector::default(), ..watched_parents(host, &running.manifest, &registration) };
        let dying = release_the_living(&api, &parents, plugin, |_| true).await;
        let dying = dying.map_err(|error| {
            Problem::new(
                "ReleaseFailed",
                format!("its finalizers cannot be released: {error}; {fix}, and then delete this PluginStatus"),
            )
        })?;
        if dying == 0 {
            // Noted, since a converter may outlive the rights that it took to find this out.
            self.record
                .running
                .iter_mut()
                .for_each(|running| running.manifest.hooks.retain(|hook| *hook != Hook::Finalize));
            self.record.rollout = None;
            self.stop().await;
            return Ok(());
        }
        // Never paused, since no ConfigMap is left to lift that.
        self.resume(Some(&Asked::default()), true).await;
        let hindrance = self.resume_setback.as_ref().map(|setback| format!(", which cannot run: {}", setback.problem));
        let message =
            format!("{dying} parents that are being deleted wait for finalize{}; {fix}", hindrance.unwrap_or_default());
        Err(Problem::new("Unregistering", message))
    }
}

/// Releases the parents that are not being deleted, and counts those that are.
async fn release_the_living(
    api: &Api,
    parents: &Watched,
    plugin: &str,
    among: impl Fn(&Object) -> bool,
) -> Result<usize, ApiError> {
    let mut marked = parent::marked_by(api, parents, plugin).await?;
    marked.retain(|parent| among(parent));
    let releases: Vec<_> =
        marked.into_iter().map(|marked| parent::release(api, marked, plugin, |live| !live.is_terminating())).collect();
    let released: Vec<bool> = stream::iter(releases).buffer_unordered(PARALLEL_RELEASES).try_collect().await?;
    Ok(released.into_iter().filter(|released| !released).count())
}
