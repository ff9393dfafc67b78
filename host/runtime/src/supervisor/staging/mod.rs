//! A staged rollout: shadow, hold, steps, and then promotion or rollback.
//!
//! Each change of phase or step is stored before it takes effect, so a successor goes on where this host stopped.

mod shadow;

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use pintle_cluster::pluginstatus::{LOADED, PluginStatus};
use pintle_model::{
    crd::{Schema, prepare},
    keys,
    manifest::{Hook, Role},
    object::Object,
    registration::{Registration, rollout::Staged},
    reply::Problem,
    rollout::{Cohort, Phase, Rollout},
    status::{Condition, READY},
    text,
};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    admit,
    load::{self, Asked, Digest},
    registrant::Registrant,
    setback::Setback,
};
use crate::{
    controller::{Controller, Trial},
    preview::Shadow,
    program::Program,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// After a restart or a pause a step gets at least this long, or its whole deadline if that is shorter.
const GRACE: Duration = Duration::from_secs(60);
const MAX_REJECTED: usize = 10;

pub struct Staging {
    pub asked: Asked,
    program: Arc<Program>,
    staged: Staged,
    shadow: Option<AbortOnDropHandle<Result<Vec<String>, Problem>>>,
    /// Set while parents are moving.
    trial: Option<Trial>,
    ready_since: Option<Instant>,
    no_rollback_before: Instant,
    next_look: Instant,
}

fn asked_for(rollout: &Rollout) -> Asked {
    Asked { data: rollout.registration.clone(), reload: rollout.reload.clone() }
}

/// The conditions of a PluginStatus whose registration asks for this candidate.
pub fn conditions(rollout: &Rollout) -> [Condition; 2] {
    let reason = match rollout.phase {
        Phase::Shadow | Phase::Progressing => "RollingOut",
        Phase::Held => "RolloutHeld",
        Phase::RolledBack => "RolledBack",
    };
    [LOADED, READY]
        .map(|r#type| Condition::new(r#type, false, reason, &format!("{}: {}", rollout.image, rollout.message)))
}

impl Registrant {
    pub fn trial(&self) -> Option<&Trial> {
        self.staging.as_ref()?.trial.as_ref()
    }

    /// The parents that were moved to a candidate that is not loaded at present.
    pub fn stranded_cohort(&self) -> Option<Cohort> {
        let rollout = self
            .record
            .rollout
            .as_ref()
            .filter(|rollout| rollout.phase == Phase::Progressing && self.trial().is_none())?;
        Some(rollout.cohort(&Registration::parse(&rollout.registration).ok()?.rollout?))
    }

    pub fn is_moving_parents(&self) -> bool {
        self.trial().is_some()
    }

    /// The digest of a rollout that this very registration began.
    pub fn candidate_digest(&self, asked: &Asked) -> Option<String> {
        let rollout = self.record.rollout.as_ref().filter(|rollout| asked_for(rollout).paused_like(asked) == *asked)?;
        Some(rollout.digest.clone())
    }

    /// So that a standby that takes over in mid-rollout has nothing to compile.
    pub async fn preload_candidate(&mut self) {
        let Some(rollout) = self.record.rollout.as_ref().filter(|rollout| rollout.phase != Phase::RolledBack) else {
            self.setback = None;
            return;
        };
        let asked = asked_for(rollout);
        if !Setback::holds(self.setback.as_ref(), &asked)
            && (self.setback.is_some() || !self.last_load.is_of(&rollout.digest))
        {
            let loaded =
                load::load(&self.fleet.host, &asked, Digest::Exactly(&rollout.digest), &mut self.last_load).await;
            Setback::note(&mut self.setback, &asked, loaded.map(drop));
        }
    }

    /// Begins a rollout of `program`, or takes up the one that the PluginStatus tells of.
    pub async fn stage(&mut self, asked: &Asked, program: Arc<Program>) -> Result<(), Problem> {
        let digest = program.artifact.digest.clone();
        if self
            .staging
            .as_ref()
            .is_some_and(|staging| staging.asked == *asked && staging.program.artifact == program.artifact)
        {
            return Ok(());
        }
        let known = self.record.rollout.clone().filter(|rollout| rollout.digest == digest);
        if self.record.rejected_digests.contains(&digest) {
            let cause = known.map_or("it was rolled back before".into(), |rollout| rollout.message);
            let fix = "This digest is not tried again: give another, or set rollout to immediate";
            return Err(Problem::new("RolledBack", format!("{}: {cause}. {fix}", program.registration.image)));
        }
        let api = self.plugin_api(&program.registration)?;
        self.record
            .running
            .iter()
            .try_for_each(|running| admit::check_same_plugin(&running.manifest, program.manifest()))?;
        admit::check_rights(&self.fleet.host, &api, &program, self.record.running.as_ref()).await?;
        admit::check_kinds(&self.fleet.host, &api, &program).await?;

        let was_moving = self.record.rollout.as_ref().is_some_and(|rollout| rollout.phase == Phase::Progressing);
        // An edit voids a verdict of the shadow, but moves no parent back.
        let unedited = self.candidate_digest(asked).is_some();
        let mut rollout = known.filter(|known| unedited || known.phase == Phase::Progressing).unwrap_or_default();
        if rollout.phase == Phase::Shadow {
            rollout.message = "it is being tried in shadow on every parent".into();
        }
        (rollout.image, rollout.digest) = (program.registration.image.clone(), digest);
        (rollout.registration, rollout.reload) = (asked.data.clone(), asked.reload.clone());
        rollout.finalizes |= program.manifest().has(Hook::Finalize);
        self.store_rollout(&rollout).await?;

        let staged = program.registration.rollout.clone().unwrap_or_default();
        let trial = (rollout.phase == Phase::Progressing).then(|| Trial {
            program: program.clone(),
            cohort: rollout.cohort(&staged),
            readiness: Arc::default(),
        });
        let now = Instant::now();
        let no_rollback_before = now + GRACE.min(staged.deadline);
        self.staging = Some(Staging {
            asked: asked.clone(),
            program,
            staged,
            shadow: None,
            trial,
            ready_since: None,
            no_rollback_before,
            next_look: now,
        });
        if self.active().is_some() && (was_moving || self.is_moving_parents()) { self.assign().await } else { Ok(()) }
    }

    async fn store_rollout(&mut self, rollout: &Rollout) -> Result<(), Problem> {
        let mut status = PluginStatus { rollout: Some(rollout.clone()), ..self.record.clone() };
        if rollout.phase == Phase::RolledBack {
            status.rejected_digests.insert(0, rollout.digest.clone());
            status.rejected_digests.truncate(MAX_REJECTED);
        }
        let before = self.record.rollout.as_ref().map(|before| (before.phase, before.step));
        self.store(status, conditions(rollout)).await?;
        if before != Some((rollout.phase, rollout.step)) {
            tracing::info!(digest = rollout.digest, phase = ?rollout.phase, step = rollout.step, state = rollout.message, "rollout");
        }
        Ok(())
    }

    pub async fn advance_rollout(&mut self) {
        // After an edit that failed to load, nobody knows whether the candidate is still wanted.
        let is_wanted = self
            .setback
            .as_ref()
            .is_none_or(|setback| self.staging.as_ref().is_some_and(|staging| staging.asked == setback.asked));
        let can_act = is_wanted && self.controller().is_some_and(|controller| controller.watch_state().synced);
        let (Some(staging), Some(rollout)) = (&mut self.staging, self.record.rollout.clone()) else { return };
        if !can_act || staging.program.registration.paused {
            staging.no_rollback_before = Instant::now() + GRACE.min(staging.staged.deadline);
            return;
        }
        if staging.next_look <= Instant::now() || rollout.phase == Phase::Held {
            let acted = match rollout.phase {
                Phase::Shadow | Phase::Held => self.vet(rollout).await,
                Phase::Progressing => self.watch_step(rollout).await,
                Phase::RolledBack => Ok(()),
            };
            let pause = if acted.is_ok() { LOOK_EVERY } else { RETRY_AFTER };
            self.staging.iter_mut().for_each(|staging| staging.next_look = Instant::now() + pause);
            if let (Err(problem), Some(rollout)) = (acted, &mut self.record.rollout) {
                tracing::warn!(cause = problem.message, "the rollout cannot go on yet");
                rollout.message = format!("it cannot go on yet: {problem}");
                self.wake_at(Instant::now() + pause);
            }
        }
        let waits_for_approval = self.record.rollout.as_ref().is_some_and(|rollout| rollout.phase == Phase::Held);
        if let Some(due) = self.staging.as_ref().map(|staging| staging.next_look).filter(|_| !waits_for_approval) {
            self.wake_at(due);
        }
    }

    fn controller(&self) -> Option<&Controller> {
        self.active()?.controller.as_ref()
    }

    /// Lets the candidate begin if it is approved or the shadow finds nothing, and holds it otherwise.
    async fn vet(&mut self, mut rollout: Rollout) -> Result<(), Problem> {
        let (Some(staging), Some(running)) = (&self.staging, self.active().map(|serving| serving.program.clone()))
        else {
            return Ok(());
        };
        let (asked, candidate) = (staging.asked.clone(), staging.program.clone());
        let registration = self.fleet.registrations.get(&self.name).map(|found| found.meta()).unwrap_or_default();
        let approved = registration.annotation(keys::APPROVE).is_some_and(|digest| digest.trim() == rollout.digest);
        let why = match (shadow::why_not_side_by_side(&running, &candidate), approved) {
            (Some(_), true) => return self.replace_with(&asked, candidate).await,
            (None, true) => return self.begin_steps(rollout).await,
            _ if rollout.phase == Phase::Held => return Ok(()),
            (Some(cause), false) => format!("{cause}, so it can only take all parents at once"),
            (None, false) => match self.shadow_verdict(&running, &candidate)? {
                None => return Ok(()),
                Some(objections) if objections.is_empty() => return self.begin_steps(rollout).await,
                Some(objections) => {
                    text::some_of(objections.iter().map(|objection| text::one_line(objection, 400)), "; ")
                }
            },
        };
        let (namespace, name) = (self.name.namespace(), self.name.name());
        let approve = format!(
            "kubectl -n {namespace} annotate --overwrite configmap {name} {}={}",
            keys::APPROVE,
            rollout.digest
        );
        (rollout.phase, rollout.message) = (Phase::Held, format!("held, since {why}. To go on: {approve}"));
        self.store_rollout(&rollout).await
    }

    /// Starts the shadow run, and returns its objections once it has ended.
    fn shadow_verdict(
        &mut self,
        running: &Arc<Program>,
        candidate: &Arc<Program>,
    ) -> Result<Option<Vec<String>>, Problem> {
        if let Some(task) = self.staging.as_mut().and_then(|staging| staging.shadow.as_mut()) {
            let Some(ended) = task.now_or_never() else { return Ok(None) };
            self.staging.iter_mut().for_each(|staging| staging.shadow = None);
            return ended.map_err(|panic| Problem::new("ShadowFailed", panic))?.map(Some);
        }
        let shadow = |program: &Arc<Program>| {
            let manifest = program.manifest();
            Ok::<_, Problem>(Shadow {
                api: self.plugin_api(&program.registration)?,
                program: program.clone(),
                territory: Arc::new(self.fleet.host.territory(&program.registration)),
                schema: prepare(manifest)?.and_then(|crd| Schema::of(&crd, manifest.parent.version())),
                show_secrets: false,
            })
        };
        let Some(controller) = self.controller() else { return Ok(None) };
        // Paused parents too, since they will meet the candidate one day.
        let households =
            controller.selected_parents().into_iter().map(|parent| (parent.clone(), controller.children_of(&parent)));
        let task = tokio::spawn(
            shadow::objections(shadow(running)?, shadow(candidate)?, households.collect()).in_current_span(),
        );
        if let Some(staging) = &mut self.staging {
            staging.shadow = Some(AbortOnDropHandle::new(task));
        }
        Ok(None)
    }

    async fn begin_steps(&mut self, mut rollout: Rollout) -> Result<(), Problem> {
        let Some(candidate) = self.staging.as_ref().map(|staging| staging.program.clone()) else { return Ok(()) };
        let api = self.plugin_api(&candidate.registration)?;
        let definition = admit::settle_kinds(&self.fleet.host, &api, &candidate, &mut self.converter).await?;
        self.serving.iter_mut().for_each(|serving| serving.definition = definition.clone());

        // A decorator's parents carry no condition of ours, so all are expected to get through their pass.
        let is_owner = candidate.manifest().role == Role::Owner;
        let is_unready = |parent: &&Object| {
            is_owner && Condition::find(&parent.status(), READY).is_none_or(|ready| ready.status != Some(true))
        };
        let parents = self.controller().map(Controller::parents).unwrap_or_default();
        rollout.begin(parents.iter().map(|parent| &**parent).filter(is_unready), Timestamp::now());
        self.take_step(rollout, &parents).await
    }

    /// Moves more parents over or, after the last step, makes the candidate what runs.
    async fn take_step(&mut self, mut rollout: Rollout, parents: &[Arc<Object>]) -> Result<(), Problem> {
        let Some(staging) = &self.staging else { return Ok(()) };
        let (asked, program) = (staging.asked.clone(), staging.program.clone());
        if !rollout.advance(&staging.staged, parents.iter().map(|parent| &**parent), Timestamp::now()) {
            return self.replace_with(&asked, program).await;
        }
        let cohort = rollout.cohort(&staging.staged);
        rollout.moved = parents.iter().filter(|parent| cohort.contains(parent)).count();
        rollout.message = progress(&rollout, parents.len());
        self.store_rollout(&rollout).await?;
        if let Some(staging) = &mut self.staging {
            let readiness = staging.trial.take().map(|trial| trial.readiness).unwrap_or_default();
            (staging.trial, staging.ready_since, staging.shadow) =
                (Some(Trial { program, cohort, readiness }), None, None);
        }
        self.assign().await
    }

    async fn watch_step(&mut self, mut rollout: Rollout) -> Result<(), Problem> {
        let parents = self.controller().map(Controller::parents).unwrap_or_default();
        let Some((staging, trial)) =
            self.staging.as_mut().and_then(|staging| staging.trial.clone().map(|trial| (staging, trial)))
        else {
            return Ok(());
        };
        let moved: Vec<_> = parents.iter().filter(|parent| trial.cohort.contains(parent)).collect();
        let lagging: Vec<_> = {
            let readiness = trial.readiness.lock();
            let lags =
                |parent: &Object| readiness.get(parent.uid()).is_none_or(|ready| !ready && rollout.was_ready(parent));
            moved.iter().filter(|parent| lags(parent)).collect()
        };
        (rollout.moved, staging.ready_since) =
            (moved.len(), lagging.is_empty().then(|| staging.ready_since.unwrap_or_else(Instant::now)));
        if staging.ready_since.is_some_and(|since| since.elapsed() >= staging.staged.dwell) {
            return self.take_step(rollout, &parents).await;
        }

        let taken = rollout.step_started.map(|started| Timestamp::now().duration_since(started).unsigned_abs());
        if lagging.is_empty() || taken < Some(staging.staged.deadline) || Instant::now() < staging.no_rollback_before {
            rollout.message = progress(&rollout, parents.len());
            return self.store_rollout(&rollout).await;
        }
        let deadline = humantime::format_duration(staging.staged.deadline);
        let (step, count, names) = (rollout.step, lagging.len(), text::some_of(&lagging, ", "));
        rollout.roll_back(format!(
            "it was rolled back at step {step}, where {count} parents were not ready within {deadline}: {names}"
        ));
        self.store_rollout(&rollout).await?;
        // The next step finds the digest rejected, and reports that.
        (self.staging, self.poll_at) = (None, self.poll_at.map(|_| Instant::now()));
        self.review_soon();
        self.wake_at(Instant::now());
        self.assign().await
    }
}

fn progress(rollout: &Rollout, parents: usize) -> String {
    format!("step {} of {}: it serves {} of {parents} parents", rollout.step, rollout.steps, rollout.moved)
}
