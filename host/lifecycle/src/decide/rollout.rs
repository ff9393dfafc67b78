//! A staged rollout: shadow, hold, steps, and then promotion or rollback.

use std::time::Duration;

use pintle_model::{
    keys,
    manifest::{Manifest, Role},
    object::Object,
    pluginstatus::{Build, Running},
    registration::rollout::Staged,
    reply::Problem,
    rollout::{Phase, Rollout},
    status::{Condition, READY, RECONCILED},
    text,
};

use super::{Blocked, Decision, edit::Edit, is_paused, side_by_side::why_not_side_by_side};
use crate::{Assigned, Job, Loaded, Mode, Output, Parent, Spec};

/// After a restart, a pause or a new secret, a step gets at least this long, or its whole deadline if that is shorter.
const GRACE: Duration = Duration::from_secs(60);
const MAX_REJECTED: usize = 10;
/// So that several causes fit one condition.
const MAX_CAUSE_BYTES: usize = 400;

impl Decision<'_> {
    pub(super) fn roll_out(
        &mut self,
        spec: &Spec,
        running: &Running,
        build: &Build,
        staged: &Staged,
    ) -> Result<Edit, Blocked> {
        let known = self.stored.rollout.as_ref().filter(|rollout| rollout.digest == build.digest);
        if self.stored.rejected_digests.contains(&build.digest) {
            let cause = known.map_or("it was rolled back before", |rollout| &rollout.message);
            let fix = "This digest is not tried again: give another, or set rollout to immediate";
            return Err(Problem::new("RolledBack", format!("{}: {cause}. {fix}", build.settings.image())).into());
        }
        let candidate = self.load(build)?;
        let Some(rollout) = known.filter(|rollout| rollout.candidate() == *build) else {
            self.check(running, build, &candidate)?;
            self.stage(build, known);
            return Ok(Edit::Staged);
        };

        // A rollout is judged only by a controller that reconciles and sees every parent.
        let controller = self.observed.serving.controller.as_ref();
        let is_reconciling = controller.is_some_and(|controller| controller.mode == Mode::Reconcile)
            && self.observed.watches.synced_since.is_some()
            && !is_paused(spec, running);
        let result = match rollout.phase {
            Phase::Progressing if is_reconciling && controller.and_then(Assigned::candidate) == Some(build) => {
                self.watch_step(spec, rollout.clone(), &candidate, staged)
            }
            Phase::Shadow | Phase::Held if is_reconciling => {
                self.vet(spec, running, rollout.clone(), &candidate, staged)
            }
            _ => {
                self.next.rollout.insert(rollout.clone()).ready_since = None;
                Ok(Edit::Staged)
            }
        };
        match result {
            Err(Blocked::Pending) => Ok(Edit::Staged),
            result => result,
        }
    }

    /// An edit that keeps the digest voids the shadow's verdict, but moves no parent back.
    fn stage(&mut self, build: &Build, known: Option<&Rollout>) {
        let mut rollout = match known {
            Some(known) if known.phase == Phase::Progressing => known.clone(),
            _ => Rollout::default(),
        };
        if rollout.phase == Phase::Shadow {
            rollout.message = "it is being tried in shadow on every parent".into();
        }
        rollout.image = build.settings.image().into();
        rollout.digest.clone_from(&build.digest);
        rollout.registration.clone_from(&build.settings.registration);
        rollout.reload.clone_from(&build.settings.reload);
        self.next.rollout = Some(rollout);
    }

    /// Lets the candidate begin if it is approved or the shadow finds nothing, and holds it otherwise.
    fn vet(
        &mut self,
        spec: &Spec,
        running: &Running,
        mut rollout: Rollout,
        candidate: &Loaded,
        staged: &Staged,
    ) -> Result<Edit, Blocked> {
        let (stable, build) = (self.stable_build(running), rollout.candidate());
        let is_approved = spec.approved.as_ref() == Some(&build.digest);
        let why = match why_not_side_by_side(&*self.load(&stable)?, candidate) {
            Some(_) if is_approved => return self.activate(spec, &build),
            None if is_approved => return self.begin_steps(running, rollout, candidate, staged),
            _ if rollout.phase == Phase::Held => return Ok(Edit::Staged),
            Some(cause) => format!("{cause}, so it can only take all parents at once"),
            None => match self.need(&Job::Shadow { stable, candidate: build })? {
                Output::Objections(objections) if objections.is_empty() => {
                    return self.begin_steps(running, rollout, candidate, staged);
                }
                Output::Objections(objections) => {
                    text::some_of(objections.iter().map(|objection| text::one_line(objection, MAX_CAUSE_BYTES)), "; ")
                }
                other => unreachable!("a shadow run gave {other:?}"),
            },
        };
        let (namespace, name) = (self.observed.name.namespace(), self.observed.name.name());
        let annotation = format!("{}={}", keys::APPROVE, rollout.digest);
        rollout.phase = Phase::Held;
        rollout.message = format!(
            "held, since {why}. To go on: kubectl -n {namespace} annotate --overwrite configmap {name} {annotation}"
        );
        self.next.rollout = Some(rollout);
        Ok(Edit::Staged)
    }

    fn begin_steps(
        &mut self,
        running: &Running,
        mut rollout: Rollout,
        candidate: &Loaded,
        staged: &Staged,
    ) -> Result<Edit, Blocked> {
        // It may have been held for days.
        self.check(running, &rollout.candidate(), candidate)?;
        self.claim_added_kinds(running, &candidate.manifest)?;
        // A decorator's parents carry no condition of ours, so all are expected to get through their pass.
        let is_owned = |parent: &Object| role_for(&candidate.manifest, parent) == Role::Owner;
        let parents = || self.observed.watches.parents.iter().map(|parent| &*parent.object);
        let is_unready = |parent: &&Object| is_owned(parent) && parent.outline().condition(READY) != Some("True");
        rollout.begin(parents().filter(is_unready), self.now);
        rollout.advance(staged, parents(), self.now);
        let controllers = candidate.manifest.without_crds().controllers().into_iter();
        let (shared, added): (Vec<_>, Vec<_>) = controllers.partition(|it| running.manifest.serves(&it.parent));
        rollout.finalizes = shared.iter().any(Manifest::uses_finalizer);
        rollout.added_controllers = added;
        let _stored_with_the_step = self.convert_with(&rollout.candidate(), candidate);
        self.store_progress(rollout, staged);
        Ok(Edit::Staged)
    }

    fn watch_step(
        &mut self,
        spec: &Spec,
        mut rollout: Rollout,
        candidate: &Loaded,
        staged: &Staged,
    ) -> Result<Edit, Blocked> {
        // An edit in the middle of the rollout has given the candidate other settings.
        self.convert_with(&rollout.candidate(), candidate)?;
        let (watches, cohort) = (&self.observed.watches, rollout.cohort(staged));
        let mut awaited: Vec<&Parent> = watches.parents.iter().filter(|parent| parent.is_ready != Some(true)).collect();
        awaited.retain(|parent| cohort.contains(&parent.object) && !rollout.is_new(&parent.object));
        awaited.retain(|parent| parent.is_ready.is_none() || !rollout.is_exempt(&parent.object));

        if awaited.is_empty() {
            let ready_since = *rollout.ready_since.get_or_insert(self.now);
            let parents = watches.parents.iter().map(|parent| &*parent.object);
            if self.has_come(ready_since + staged.dwell) && !rollout.advance(staged, parents, self.now) {
                self.store_progress(rollout.clone(), staged);
                return self.activate(spec, &rollout.candidate());
            }
            self.store_progress(rollout, staged);
            return Ok(Edit::Staged);
        }
        rollout.ready_since = None;

        // A parent that still waits for its first pass says nothing against the candidate.
        awaited.retain(|parent| parent.is_ready == Some(false));
        let deadline = rollout.step_started.unwrap_or(self.now) + staged.deadline;
        let grace = watches.synced_since.unwrap_or(self.now) + GRACE.min(staged.deadline);
        if awaited.is_empty() || !self.has_come(deadline.max(grace)) {
            self.store_progress(rollout, staged);
            return Ok(Edit::Staged);
        }
        let causes =
            awaited.iter().map(|parent| why_unready(&parent.object, role_for(&candidate.manifest, &parent.object)));
        rollout.roll_back(format!(
            "it was rolled back at step {}, where {} parents were not ready within {}: {}",
            rollout.step,
            awaited.len(),
            humantime::format_duration(staged.deadline),
            text::some_of(causes, "; ")
        ));
        self.next.rejected_digests.insert(0, rollout.digest.clone());
        self.next.rejected_digests.truncate(MAX_REJECTED);
        self.next.rollout = Some(rollout);
        Ok(Edit::Staged)
    }

    fn store_progress(&mut self, mut rollout: Rollout, staged: &Staged) {
        let (parents, cohort) = (&self.observed.watches.parents, rollout.cohort(staged));
        rollout.moved = parents.iter().filter(|parent| cohort.contains(&parent.object)).count();
        let Rollout { step, steps, moved, .. } = rollout;
        rollout.message = format!("step {step} of {steps}: it serves {moved} of {} parents", parents.len());
        self.next.rollout = Some(rollout);
    }
}

/// The parent's conditions will soon be the stable build's again, so this is the only record of what went wrong.
fn why_unready(parent: &Object, role: Role) -> String {
    let status = parent.status();
    let conditions = [RECONCILED, READY].into_iter().filter_map(|r#type| Condition::find(&status, r#type));
    match conditions.into_iter().find(|condition| condition.status != Some(true)) {
        Some(Condition { reason, message, .. }) if role == Role::Owner => {
            let cause = if message.is_empty() { reason } else { format!("{reason}: {message}") };
            format!("{parent} ({})", text::one_line(&cause, MAX_CAUSE_BYTES))
        }
        _ => format!("{parent} (its pass failed; see its Events)"),
    }
}

fn role_for(manifest: &Manifest, parent: &Object) -> Role {
    let found = manifest.parents().find(|(kind, _)| *kind == &**parent.kind());
    found.map_or(manifest.role, |(_, role)| role)
}
