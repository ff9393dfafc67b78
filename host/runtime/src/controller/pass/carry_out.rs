//! Applies a plan within the throttle, and sums up how that went.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use pintle_cluster::{
    apply::{Applied, Applier, KIND_NOT_READY},
    parent,
};
use pintle_model::{
    call::{EventType, Health},
    family::{Family, Removal, Standing},
    keys,
    manifest::Role,
    outcome::Outcome,
    plan::{Action, ParentMetadata, Plan, Step},
    reply::Problem,
    status::Verdict,
    text,
};

use super::{Conclusion, Exit, Pass};
use crate::controller::throttle::{Allowance, REPAIRS, UPDATES};

/// How often to look at a child that no watch can see, because it is not labelled yet.
const UNWATCHED_POLL: Duration = Duration::from_secs(5);
const NEW_KIND_POLL: Duration = Duration::from_secs(2);
/// Past this many deletions in one pass, they share one Event.
const MAX_DELETION_EVENTS: usize = 10;
const THROTTLED: &str = "Throttled";
/// Stands for the parent's labels and annotations in the throttle.
const PARENT_METADATA: &str = "";

impl Pass<'_> {
    pub(super) async fn carry_out(&mut self, plan: &Plan) -> Result<Conclusion, Exit> {
        let began = Instant::now();
        let (held, mut release_in) = self.hold_back(plan.steps());
        let parent = self.parent.clone();
        let family = Family::new(self.manifest, &parent);
        let applier = Applier {
            api: &self.shared.api,
            family: &family,
            parents: &self.shared.parents,
            children: &self.shared.children,
            held: &held,
            look_first: self.memory.failing.is_some(),
            // A write to the parent earlier in this pass has confirmed it already.
            confirm_creates: !self.wrote && self.may_have_made_children(),
        };
        let mut applied = applier.apply(plan).await;
        self.shared.metrics.apply_seconds.observe(began.elapsed().as_secs_f64());
        self.remember(plan, &applied);
        self.announce_changes(&applied);
        if let Some(cause) = applied.stale.take() {
            self.memory.found = applied.found;
            return Err(Exit::Stale(cause));
        }

        let failed = applied.reports().filter_map(|report| match &report.outcome {
            Outcome::Failed(problem) => Some((report.id.clone(), problem.clone())),
            _ => None,
        });
        self.memory.write_failures = failed.collect();
        let failures = self.memory.write_failures.iter();
        let mut problems: Vec<_> =
            failures.map(|(id, problem)| Problem::new(&problem.reason, format!("{id}: {problem}"))).collect();
        if let Some(metadata) = plan.metadata() {
            problems.extend(self.hold_metadata(metadata, &mut release_in).await?);
        }

        let unwatched = applied.steps.iter().filter_map(|report| report.live.as_ref()).any(|live| {
            !live.json().contains(keys::PARENT_UID) && family.standing(live, &live.meta()) == Standing::Unclaimed
        });
        let soon = problems.iter().any(|problem| problem.reason == KIND_NOT_READY).then_some(NEW_KIND_POLL);
        let cause = problems.iter().find(|problem| problem.reason != THROTTLED);
        Ok(Conclusion {
            verdict: match cause.or(problems.first()) {
                Some(first) => Verdict::Failed(Problem::new(&first.reason, text::some_of(&problems, "; "))),
                None => success(plan, &applied),
            },
            status: plan.status().cloned(),
            again_in: [plan.requeue_after(), release_in, soon, unwatched.then_some(UNWATCHED_POLL)]
                .into_iter()
                .flatten()
                .min(),
            backs_off: cause.is_some(),
        })
    }

    /// False only in the very first pass over a parent, under this host or any before it.
    fn may_have_made_children(&self) -> bool {
        let ours = keys::manager(&self.manifest.name);
        self.memory.concluded
            || self.manifest.role == Role::Decorator
            || self.parent.managers().iter().any(|manager| *manager.name == ours)
    }

    /// The steps that the throttle holds back, and how soon the first is let go.
    fn hold_back(&self, steps: &[Step]) -> (HashMap<usize, Problem>, Option<Duration>) {
        let waits = steps
            .iter()
            .enumerate()
            .filter_map(|(index, step)| Some((index, self.memory.throttle.wait(&step.key, allowance(step)?)?)));
        let waits: Vec<_> = waits.collect();
        let held = waits.iter().map(|&(index, _)| {
            let cause = match &steps[index].action {
                Action::Repair { field, rival: Some(rival) } => format!("the manager {rival} keeps changing {field}"),
                Action::Repair { field, rival: None } => format!("something keeps removing {field}"),
                Action::Create => "it keeps being deleted".into(),
                _ => "the plugin keeps changing it, although the parent is the same".into(),
            };
            (index, Problem::new(THROTTLED, format!("{cause}, so writes to it are slowed")))
        });
        (held.collect(), waits.iter().map(|&(_, wait)| wait).min())
    }

    fn remember(&mut self, plan: &Plan, applied: &Applied) {
        let manager = keys::manager(&self.manifest.name);
        for (step, report) in plan.steps().iter().zip(&applied.steps) {
            let as_desired = report.applied
                || step.action == Action::None && step.body.is_some() && report.outcome == Outcome::Unchanged;
            if let Some(live) = report.live.as_ref().filter(|_| as_desired) {
                self.memory.verified.insert(step, live, &manager);
            }
            if let Some(allowance) = allowance(step).filter(|_| report.outcome.is_write()) {
                self.memory.throttle.charge(&step.key, allowance);
            }
        }
    }

    fn announce_changes(&mut self, applied: &Applied) {
        let mut deleted = Vec::new();
        for report in applied.reports().filter(|report| report.outcome.is_write()) {
            self.wrote = true;
            tracing::info!(child = %report.id, outcome = %report.outcome, "child changed");
            match report.outcome {
                Outcome::Deleted => deleted.push(&report.id),
                Outcome::Replaced => {
                    let message = format!("{} replaced, since an immutable field had to change", report.id);
                    self.announce(EventType::Normal, "Replaced", message);
                }
                _ => {}
            }
        }
        let together = if deleted.len() > MAX_DELETION_EVENTS { deleted.len() } else { 1 };
        for ids in deleted.chunks(together) {
            self.announce(EventType::Normal, "Deleted", format!("{} deleted", text::some_of(ids, ", ")));
        }
    }

    async fn hold_metadata(
        &mut self,
        metadata: &ParentMetadata,
        release_in: &mut Option<Duration>,
    ) -> Result<Option<Problem>, Exit> {
        if parent::held_metadata(&self.parent, &self.manifest.name) == *metadata {
            return Ok(None);
        }
        if let Some(wait) = self.memory.throttle.wait(PARENT_METADATA, UPDATES) {
            *release_in = Some(release_in.map_or(wait, |other| other.min(wait)));
            let message = "the parent's labels or annotations keep changing, so writes to them are slowed";
            return Ok(Some(Problem::new(THROTTLED, message)));
        }
        self.memory.throttle.charge(PARENT_METADATA, UPDATES);
        let written = parent::write_metadata(&self.shared.api, &self.parent, &self.manifest.name, metadata).await;
        match self.take_in(written, "labels and annotations").await {
            Err(Exit::With(Conclusion { verdict: Verdict::Failed(problem), .. })) => Ok(Some(problem)),
            other => other.map(|()| None),
        }
    }
}

fn allowance(step: &Step) -> Option<Allowance> {
    match step.action {
        Action::Create | Action::Repair { .. } => Some(REPAIRS),
        _ => step.writes().then_some(UPDATES),
    }
}

fn success(plan: &Plan, applied: &Applied) -> Verdict {
    let waiting = applied.steps.iter().filter_map(|report| match &report.outcome {
        Outcome::Skipped(cause) => Some(format!("{} skipped: {cause}", report.id)),
        _ => None,
    });
    let spared = plan.spared().iter().map(|child| {
        let meta = child.meta();
        let why = match Removal::stored(&meta).filter(|removal| *removal != Removal::Prune) {
            Some(removal) => format!("its removal policy is {}", removal.as_str()),
            None => "this parent never claimed it".into(),
        };
        format!("{child} is no longer returned but stays, since {why}")
    });
    // A kept child that does not exist is nothing to wait for.
    let expected =
        plan.steps().iter().zip(&applied.steps).filter(|(step, _)| step.body.is_some() || step.live.is_some());
    let unready = expected.map(|(step, report)| (step, report.health())).filter(|(_, health)| *health != Health::Ready);
    Verdict::Succeeded {
        note: text::some_of(waiting.chain(spared), "; "),
        unready: unready.map(|(step, health)| (step.key.clone(), health)).collect(),
    }
}
