//! Keeps one registration running: load, check, then swap. On any failure, what ran keeps running.
//!
//! This is the loop. Its steps are in `activate`, `serving`, `staging`, `report` and `retire`.

use std::{sync::Arc, time::Duration};

use pintle_cluster::{Api, ApiError, fence::Fence, lease::Leadership, pluginstatus::PluginStatus};
use pintle_model::{id::Name, registration::Registration, reply::Problem};
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    claims::{CONFLICT, Claim},
    fleet::{Fleet, Loading},
    load::{Asked, LastLoad},
    report::Tally,
    serving::Serving,
    setback::Setback,
    staging::Staging,
};
use crate::{metrics::RegistrationMetrics, program::Program};

/// How long an edit may take to load before what ran last is resumed, or paused, in the meantime.
const HEAD_START: Duration = Duration::from_secs(1);

pub struct Registrant {
    pub fleet: Arc<Fleet>,
    pub name: Name,
    leadership: Leadership,
    pub nudge: Arc<Notify>,
    /// `None` on a standby.
    pub term: Option<Fence>,
    /// The PluginStatus as the leader last wrote it.
    pub record: PluginStatus,
    pub serving: Option<Serving>,
    /// A candidate on its way to replacing what is served.
    pub staging: Option<Staging>,
    /// Answers conversions, which may begin before a plugin is served and go on after.
    pub converter: Option<Arc<Program>>,
    /// Why what the registration asks for is not what runs.
    pub setback: Option<Setback>,
    /// Why what ran before cannot run either.
    pub resume_setback: Option<Setback>,
    pub last_load: LastLoad,
    pub poll_at: Option<Instant>,
    pub unregistered_at: Option<Instant>,
    /// When a step is due even if nothing changes.
    alarm: Option<Instant>,
    pub loading: Option<Loading>,
    pub tally: Tally,
    pub metrics: Arc<RegistrationMetrics>,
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
            staging: None,
            converter: None,
            setback: None,
            resume_setback: None,
            last_load: LastLoad::default(),
            poll_at: None,
            unregistered_at: None,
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
                // Boxed, since a step is large and a registration spends its life between them.
                tokio::select! {
                    done = Box::pin(self.step(current.as_ref())) => if done { return },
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

    pub fn wake_at(&mut self, when: Instant) {
        self.alarm = Some(self.alarm.map_or(when, |alarm| alarm.min(when)));
    }

    /// The host's own API, which writes only within this term.
    pub fn host_api(&self) -> Api {
        self.fleet.host.api.fenced(self.term.clone().unwrap_or_else(Fence::closed))
    }

    /// The plugin's, likewise.
    pub fn plugin_api(&self, registration: &Registration) -> Result<Api, Problem> {
        Ok(self.fleet.host.api_for(registration)?.fenced(self.term.clone().unwrap_or_else(Fence::closed)))
    }

    /// Returns true when there will be nothing more to do.
    async fn step(&mut self, asked: Option<&Asked>) -> bool {
        let began = Instant::now();
        self.alarm = None;
        if let Err(error) = self.follow_leadership().await {
            tracing::warn!(%error, "the PluginStatus cannot be read");
            self.wake_at(began + HEAD_START);
            return false;
        }
        self.follow_config_secret().await;
        let done = match (asked, self.term.is_some()) {
            (Some(asked), true) => {
                self.lead(asked).await;
                false
            }
            (None, true) => self.unregister().await,
            (_, false) if self.fleet.concerns(&self.name) => {
                self.resume(None, false).await;
                self.loading = None;
                self.preload_candidate().await;
                false
            }
            (_, false) => true,
        };
        let retries =
            [&self.setback, &self.resume_setback].map(|setback| setback.as_ref().map(|setback| setback.retry_at));
        // One that was due and was not made is no longer wanted.
        retries.into_iter().flatten().filter(|when| *when > began).for_each(|when| self.wake_at(when));
        done
    }

    async fn follow_leadership(&mut self) -> Result<(), ApiError> {
        let term = self.leadership.borrow().clone();
        if term != self.term {
            self.serving.iter_mut().for_each(|serving| serving.controller = None);
            (self.term, self.setback, self.resume_setback, self.staging, self.poll_at) = (None, None, None, None, None);
            self.tally = Tally::default();
            *self.metrics.ready.lock() = None;
            self.fleet.claims.withdraw(&self.name);
        }
        if self.term.is_none() {
            // A term begins from a live read, since its first write replaces all that the leader before it stored.
            let statuses = &self.fleet.statuses;
            let status = if term.is_some() {
                self.fleet.host.api.get(statuses.kind(), &self.name).await?
            } else {
                statuses.get(&self.name)
            };
            (self.record, self.term) = (status.map(|status| PluginStatus::of(&status)).unwrap_or_default(), term);
        }
        Ok(())
    }

    async fn lead(&mut self, asked: &Asked) {
        let claim = self.record.running.as_ref().map(|running| Claim::of(&running.manifest));
        if let Some(Err(conflict)) = claim.map(|claim| self.fleet.claims.check(&self.name, &claim)) {
            Setback::note(&mut self.setback, asked, Err(conflict));
            self.step_aside().await;
        }
        self.unregistered_at = None;
        let poll_due = self.next_poll().is_some_and(|due| due <= Instant::now());
        let in_hand =
            self.staging.as_ref().map(|staging| &staging.asked).or(self.active().map(|serving| &serving.asked));
        let is_retry = self.setback.as_ref().is_some_and(|setback| setback.asked == *asked);
        if in_hand == Some(asked) && !poll_due && !is_retry {
            self.setback = None;
        } else if !Setback::holds(self.setback.as_ref(), asked) || self.conflict_has_ended() {
            let outcome = self.try_without_delaying_the_rest(asked, poll_due).await;
            Setback::note(&mut self.setback, asked, outcome);
        }
        if self.setback.is_some() || self.staging.is_some() {
            self.resume(Some(asked), false).await;
        } else {
            self.resume_setback = None;
        }
        self.advance_rollout().await;
        self.review().await;
        if let Some(due) = self.next_poll().filter(|_| self.setback.is_none()) {
            self.wake_at(due);
        }
        self.report().await;
    }

    async fn try_without_delaying_the_rest(&mut self, asked: &Asked, poll_due: bool) -> Result<(), Problem> {
        let remembered = self.record.running.as_ref().map(|running| Asked::remembered(running).paused_like(asked));
        let is_edit =
            remembered.as_ref().is_some_and(|remembered| remembered != asked) || self.candidate_digest(asked).is_some();
        if is_edit && self.active().map(|serving| &serving.asked) != remembered.as_ref() {
            if let Ok(outcome) = tokio::time::timeout(HEAD_START, self.try_asked(asked, poll_due)).await {
                return outcome;
            }
            self.resume(Some(asked), false).await;
        }
        self.try_asked(asked, poll_due).await
    }

    fn next_poll(&self) -> Option<Instant> {
        let paused = self.serving.as_ref().is_some_and(|serving| serving.program.registration.paused);
        self.poll_at.filter(|_| !paused && !self.is_moving_parents())
    }

    /// What is served, if it reconciles.
    pub fn active(&self) -> Option<&Serving> {
        self.serving.as_ref().filter(|serving| serving.controller.is_some() && !serving.retiring)
    }

    /// A conflict ends with another registration's change, so it need not wait for its backoff.
    fn conflict_has_ended(&self) -> bool {
        self.setback.as_ref().is_some_and(|setback| setback.problem.reason == CONFLICT)
            && self
                .last_load
                .manifest()
                .is_some_and(|manifest| self.fleet.claims.is_free(&self.name, &Claim::of(manifest)))
    }
}

impl Drop for Registrant {
    fn drop(&mut self) {
        self.fleet.claims.withdraw(&self.name);
    }
}
