//! Keeps one registration running: load, check, then swap. On any failure, what ran keeps running.

use std::{sync::Arc, time::Duration};

use pintle_cluster::{
    cache::Cache,
    fence::Fence,
    lease::Leadership,
    pluginstatus::{PluginStatus, Running},
    watch::Watched,
};
use pintle_model::{id::Name, manifest::Manifest, reply::Problem, selector::Selector};
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    admit::{self, Definition},
    claims::{CONFLICT, Claim},
    fleet::{Fleet, Loading},
    load::{self, Asked, Digest, LastLoad},
    report::Tally,
};
use crate::{
    backoff,
    controller::{Assignment, Controller},
    metrics::RegistrationMetrics,
    program::{Program, Secrets},
};

/// So that a right, a CRD or an image that arrives is picked up soon.
pub(super) const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// How often a running plugin with a complaint has its rights and its CRD looked at again.
const REVIEW_EVERY: Duration = Duration::from_secs(5);

pub struct Registrant {
    pub(super) fleet: Arc<Fleet>,
    pub(super) name: Name,
    leadership: Leadership,
    nudge: Arc<Notify>,
    /// `None` on a standby.
    pub(super) term: Option<Fence>,
    /// The PluginStatus as the leader last wrote it.
    pub(super) record: PluginStatus,
    pub(super) serving: Option<Serving>,
    /// Why what the registration asks for is not what runs.
    pub(super) setback: Option<Setback>,
    /// Why what ran before cannot run either.
    pub(super) resume_setback: Option<Setback>,
    pub(super) last_load: LastLoad,
    /// When a step is due even if nothing changes.
    alarm: Option<Instant>,
    pub(super) loading: Option<Loading>,
    pub(super) tally: Tally,
    pub(super) metrics: Arc<RegistrationMetrics>,
}

pub(super) struct Serving {
    pub asked: Asked,
    pub program: Arc<Program>,
    pub definition: Definition,
    /// `None` on a standby.
    pub controller: Option<Controller>,
    pub retiring: bool,
    /// Why its watches fail, as far as the last review could tell.
    pub diagnosis: Option<Problem>,
    config_secret: Option<Cache>,
    poll_at: Option<Instant>,
    review_at: Instant,
}

pub(super) struct Setback {
    asked: Asked,
    pub problem: Problem,
    failures: u32,
    retry_at: Instant,
}

impl Setback {
    /// Whether `asked` is still to be left alone.
    fn holds(this: Option<&Self>, asked: &Asked) -> bool {
        this.is_some_and(|setback| setback.asked == *asked && Instant::now() < setback.retry_at)
    }

    fn note(slot: &mut Option<Self>, asked: &Asked, outcome: Result<(), Problem>) {
        let before = slot.take().filter(|before| before.asked == *asked);
        let Err(problem) = outcome else { return };
        if before.as_ref().is_none_or(|before| before.problem != problem) {
            tracing::warn!(reason = problem.reason, cause = problem.message, "plugin not loaded");
        }
        let failures = before.map_or(1, |before| before.failures.saturating_add(1));
        *slot = Some(Self {
            asked: asked.clone(),
            problem,
            failures,
            retry_at: Instant::now() + backoff::after(failures, MAX_BACKOFF),
        });
    }
}

impl Registrant {
    pub fn new(fleet: Arc<Fleet>, name: Name, leadership: Leadership, nudge: Arc<Notify>) -> Self {
        Self {
            loading: Some(fleet.begin_loading()),
            metrics: fleet.host.metrics.registration(name.name()),
            fleet,
            name,
            leadership,
            nudge,
            term: None,
            record: PluginStatus::default(),
            serving: None,
            setback: None,
            resume_setback: None,
            last_load: LastLoad::default(),
            alarm: None,
            tally: Tally::default(),
        }
    }

    /// Ends when nothing of the registration is left for this host, or at shutdown.
    pub async fn run(mut self, shutdown: CancellationToken) {
        let (fleet, name, nudge) = (self.fleet.clone(), self.name.clone(), self.nudge.clone());
        let mut leadership = self.leadership.clone();
        let asked = || {
            fleet.registrations.get(&name).filter(|found| fleet.is_in_our_shard(found)).map(|found| Asked::of(&found))
        };
        let work = async {
            loop {
                leadership.mark_unchanged();
                let (current, mut nudged) = (asked(), false);
                // A slow pull must not hold up the edit that mends it. A step can be dropped at any await.
                let edited = async {
                    while asked() == current {
                        nudge.notified().await;
                        nudged = true;
                    }
                };
                tokio::select! {
                    done = self.step(current.as_ref()) => if done { return },
                    () = edited => continue,
                    Ok(()) = leadership.changed() => continue,
                }
                if !nudged {
                    self.wait(&mut leadership).await;
                }
            }
        };
        shutdown.run_until_cancelled(work).await;
        self.stop().await;
    }

    async fn wait(&mut self, leadership: &mut Leadership) {
        let controller = self.serving.as_mut().and_then(|serving| serving.controller.as_mut());
        let (alarm, wants_passes) = (self.alarm, !self.tally.is_due_later());
        tokio::select! {
            () = self.nudge.notified() => {}
            Ok(()) = leadership.changed() => {}
            Some(()) = async { tokio::time::sleep_until(alarm?).await; Some(()) } => {}
            Some(after_pass) = async { Some(controller?.changed(wants_passes).await) } => if after_pass {
                self.tally.schedule();
            }
        }
    }

    pub(super) fn wake_at(&mut self, when: Instant) {
        self.alarm = Some(self.alarm.map_or(when, |alarm| alarm.min(when)));
    }

    /// Returns true when there will be nothing more to do.
    async fn step(&mut self, asked: Option<&Asked>) -> bool {
        self.alarm = None;
        self.follow_leadership();
        self.follow_config_secret();
        match (asked, self.term.is_some()) {
            (Some(asked), true) => self.lead(asked).await,
            (Some(_), false) => {
                self.resume(None, false).await;
                self.loading = None;
            }
            (None, true) => {
                if self.unregister().await {
                    return true;
                }
            }
            (None, false) => {
                (self.serving, self.loading, self.resume_setback) = (None, None, None);
                return !self.fleet.concerns(&self.name);
            }
        }
        for retry_at in
            [&self.setback, &self.resume_setback].map(|setback| setback.as_ref().map(|setback| setback.retry_at))
        {
            retry_at.into_iter().for_each(|when| self.wake_at(when));
        }
        false
    }

    fn follow_leadership(&mut self) {
        let term = self.leadership.borrow().clone();
        if term.is_none() || term != self.term {
            self.record =
                self.fleet.statuses.get(&self.name).map(|status| PluginStatus::of(&status)).unwrap_or_default();
        }
        if std::mem::replace(&mut self.term, term) != self.term {
            self.serving.iter_mut().for_each(|serving| serving.controller = None);
            (self.setback, self.resume_setback, self.tally) = (None, None, Tally::default());
            *self.metrics.ready.lock() = None;
            self.fleet.claims.withdraw(&self.name);
        }
    }

    async fn lead(&mut self, asked: &Asked) {
        let running = self.record.running.as_ref();
        if let Some(Err(conflict)) =
            running.map(|running| self.fleet.claims.check(&self.name, &Claim::of(&running.manifest)))
        {
            Setback::note(&mut self.setback, asked, Err(conflict));
            self.step_aside().await;
        }
        let active = self.serving.as_ref().filter(|serving| serving.controller.is_some() && !serving.retiring);
        let poll_due = active.and_then(|serving| serving.poll_at).is_some_and(|due| due <= Instant::now());
        let outstanding = active.is_none_or(|serving| serving.asked != *asked) || poll_due;
        // A conflict ends with another registration's change, not with time, so it is looked at on each step.
        let conflicted = self.setback.as_ref().is_some_and(|setback| setback.problem.reason == CONFLICT);
        if !outstanding {
            self.setback = None;
        } else if !Setback::holds(self.setback.as_ref(), asked) || conflicted && self.conflict_has_ended() {
            let outcome = self.try_asked(asked, poll_due).await;
            Setback::note(&mut self.setback, asked, outcome);
        }
        if self.setback.is_some() {
            self.resume(Some(asked), false).await;
        } else {
            self.resume_setback = None;
        }
        self.review().await;
        if let Some(due) = self.serving.as_ref().and_then(|serving| serving.poll_at).filter(|_| self.setback.is_none())
        {
            self.wake_at(due);
        }
        self.report().await;
    }

    fn conflict_has_ended(&self) -> bool {
        self.last_load.manifest().is_some_and(|manifest| self.fleet.claims.is_free(&self.name, &Claim::of(manifest)))
    }

    async fn try_asked(&mut self, asked: &Asked, poll_due: bool) -> Result<(), Problem> {
        // A tag is looked up again only for an edit or a poll, so neither a restart nor a failover moves it.
        let unedited =
            self.record.running.as_ref().is_some_and(|running| Asked::remembered(running).paused_like(asked) == *asked);
        if !unedited && self.setback.as_ref().is_none_or(|setback| setback.asked != *asked) {
            self.report_loading(asked).await;
        }
        let digest = if unedited && !poll_due { Digest::Settled(&self.record.digest) } else { Digest::Latest };
        let program = load::load(&self.fleet.host, asked, digest, &mut self.last_load).await?;
        match self.serving.as_mut().filter(|serving| serving.controller.is_some() && !serving.retiring) {
            Some(serving) if serving.asked == *asked && serving.program.artifact == program.artifact => {
                serving.poll_at = next_poll(&program);
                Ok(())
            }
            _ => self.activate(asked, program).await,
        }
    }

    /// Runs what the PluginStatus remembers, unless that runs already. A standby only loads it.
    pub(super) async fn resume(&mut self, paused_like: Option<&Asked>, retiring: bool) {
        let Some(remembered) = self.record.running.as_ref().map(Asked::remembered) else {
            (self.serving, self.resume_setback) = (None, None);
            return;
        };
        let asked = paused_like.map_or_else(|| remembered.clone(), |other| remembered.paused_like(other));
        let is_served = self.serving.as_ref().is_some_and(|serving| {
            (&serving.asked, &serving.program.artifact.digest, serving.retiring)
                == (&asked, &self.record.digest, retiring)
                && serving.controller.is_some() == self.term.is_some()
        });
        if is_served {
            self.resume_setback = None;
        } else if !Setback::holds(self.resume_setback.as_ref(), &asked) {
            let outcome = self.try_remembered(&asked, retiring).await;
            Setback::note(&mut self.resume_setback, &asked, outcome);
        }
    }

    async fn try_remembered(&mut self, asked: &Asked, retiring: bool) -> Result<(), Problem> {
        // Apart from `last_load`, which holds the candidate that is waiting.
        let mut last = self.serving.as_ref().map(|serving| LastLoad::of(&serving.program)).unwrap_or_default();
        let program = load::load(&self.fleet.host, asked, Digest::Exactly(&self.record.digest), &mut last).await?;
        if self.term.is_none() {
            self.last_load = last;
            return self.serve(asked, program, Definition::default(), false).await;
        }
        if !retiring {
            return self.activate(asked, program).await;
        }
        let definition =
            admit::look_up_definition(&self.fleet.host.api_for(&program.registration)?, program.manifest()).await?;
        self.serve(asked, program, definition, true).await
    }

    /// The leader's checks, then the record, then the swap.
    async fn activate(&mut self, asked: &Asked, program: Program) -> Result<(), Problem> {
        let api = self.fleet.host.api_for(&program.registration)?.fenced(self.term.clone().unwrap_or_default());
        let (claim, before) = (Claim::of(program.manifest()), self.record.running.as_ref());
        before.map(|before| admit::check_same_plugin(&before.manifest, program.manifest())).transpose()?;
        self.fleet.claims.want_unless_beaten(&self.name, &claim)?;
        // What ran before needs no asking: if a right has gone since, a watch fails and the review says which.
        if program.artifact.digest != self.record.digest
            || before.is_none_or(|before| Asked::remembered(before).paused_like(asked) != *asked)
        {
            admit::check_rights(&api, &program).await?;
        }
        let definition = admit::settle_kinds(&api, &program).await?;
        self.fleet.claims.take(&self.name, &claim)?;

        let running = remember(asked, program.manifest(), before);
        self.report_activation(&program, running).await?;
        self.serve(asked, program, definition, false).await
    }

    async fn serve(
        &mut self,
        asked: &Asked,
        program: Program,
        definition: Definition,
        retiring: bool,
    ) -> Result<(), Problem> {
        let (host, program) = (self.fleet.host.clone(), Arc::new(program));
        let api = host.api_for(&program.registration)?;
        let assignment = Assignment { program: program.clone(), schema: definition.schema.clone(), retiring };
        let controller = match (self.serving.as_mut().and_then(|serving| serving.controller.take()), &self.term) {
            (Some(controller), _) if controller.can_run(&program) => {
                controller.swap(assignment);
                Some(controller)
            }
            (old, term) => {
                // The old one ends first, so that the new one's lists hold its last writes.
                if let Some(old) = old {
                    old.stop().await;
                }
                term.as_ref().map(|fence| Controller::start(&host, &self.name, &api, fence, assignment))
            }
        };
        let Manifest { name, version, .. } = program.manifest();
        let state = if controller.is_some() { "running" } else { "loaded" };
        tracing::info!(version, image = program.registration.image, digest = program.artifact.digest, "plugin {state}");
        *self.metrics.loaded.lock() = Some([name.clone(), version.clone(), program.artifact.digest.clone()]);
        self.fleet.keep_artifact(&self.name, Some(&program.artifact));
        self.serving = Some(Serving {
            asked: asked.clone(),
            config_secret: program.registration.config_secret.as_ref().map(|secret| self.watch_secret(secret)),
            poll_at: next_poll(&program),
            review_at: Instant::now(),
            diagnosis: None,
            program,
            definition,
            controller,
            retiring,
        });
        Ok(())
    }

    fn watch_secret(&self, name: &str) -> Cache {
        let (host, nudge) = (&self.fleet.host, self.nudge.clone());
        let watched = Watched {
            kind: load::secret_kind(),
            namespaces: vec![host.namespace.clone()],
            labels: Selector::default(),
            fields: format!("metadata.name={name}"),
            idle_timeout: host.watch_idle_timeout,
        };
        Cache::start(&host.api, watched, None, Arc::new(move |_| nudge.notify_one()))
    }

    /// If the Secret is deleted, its last values stand.
    fn follow_config_secret(&mut self) {
        let Some(serving) = &mut self.serving else { return };
        let secrets =
            serving.config_secret.as_ref().and_then(|cache| cache.all().pop()).map(|secret| Secrets::of(&secret));
        if let Some(secrets) = secrets.filter(|secrets| *secrets != serving.program.secrets) {
            serving.program = Arc::new(Program { secrets, ..Program::clone(&serving.program) });
            serving.reassign();
        }
    }

    /// Finds out why watches fail, and notices a CRD that was mended or deleted.
    async fn review(&mut self) {
        let Some(serving) = &mut self.serving else { return };
        let Some(controller) = &serving.controller else { return };
        let refused = controller.link().trouble.is_some_and(|trouble| !trouble.is_outage());
        if !refused && controller.unfit_status().is_empty() {
            serving.diagnosis = None;
            return;
        }
        if serving.review_at <= Instant::now() {
            let findings = async {
                let api = self
                    .fleet
                    .host
                    .api_for(&serving.program.registration)?
                    .fenced(self.term.clone().unwrap_or_default());
                if refused {
                    admit::check_rights(&api, &serving.program).await?;
                }
                admit::settle_kinds(&api, &serving.program).await
            };
            let findings = findings.await;
            serving.diagnosis = findings.clone().err().filter(|_| refused);
            if let Some(definition) =
                findings.ok().filter(|definition| definition.revision != serving.definition.revision)
            {
                serving.definition = definition;
                serving.reassign();
            }
            serving.review_at = Instant::now() + REVIEW_EVERY;
        }
        let due = serving.review_at;
        self.wake_at(due);
    }

    pub(super) async fn stop(&mut self) {
        if let Some(controller) = self.serving.take().and_then(|serving| serving.controller) {
            controller.stop().await;
            tracing::info!("plugin stopped");
        }
        *self.metrics.loaded.lock() = None;
    }
}

impl Drop for Registrant {
    fn drop(&mut self) {
        self.fleet.claims.withdraw(&self.name);
    }
}

impl Serving {
    fn reassign(&self) {
        if let Some(controller) = &self.controller {
            let schema = self.definition.schema.clone();
            controller.swap(Assignment { program: self.program.clone(), schema, retiring: self.retiring });
        }
    }
}

fn next_poll(program: &Program) -> Option<Instant> {
    program.registration.poll_interval.map(|interval| Instant::now() + interval)
}

fn remember(asked: &Asked, manifest: &Manifest, before: Option<&Running>) -> Running {
    let earlier_kinds =
        before.into_iter().flat_map(|before| before.dropped_kinds.iter().chain(&before.manifest.children));
    Running {
        registration: asked.data.clone(),
        reload: asked.reload.clone(),
        dropped_kinds: earlier_kinds
            .filter(|kind| manifest.child_kind(&kind.api_version, &kind.kind).is_none())
            .cloned()
            .collect(),
        manifest: Manifest { crd: None, ..manifest.clone() },
    }
}
