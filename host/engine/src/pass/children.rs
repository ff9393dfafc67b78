//! Carries out a plan within the throttle, and sums up how that went.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use pintle_model::{
    call::{EventType, Health},
    id::ObjectKey,
    keys,
    manifest::Role,
    object::Object,
    outcome::Outcome,
    owner::{Owner, Ownership},
    plan::{Action, ParentMetadata, Plan, Step},
    reply::Problem,
    status::Verdict,
    text,
};

use super::{
    Conclusion, Exit, Run,
    evictions::{self, EVICTION_POLL},
    notes::{CLAIMS_STAY, describe},
    throttle::{Allowance, REPAIRS, UPDATES},
};
use crate::{
    execute::{self, Execution, KIND_NOT_READY},
    parent,
    patch::{FIELD_CONFLICT, TARGET_NOT_FOUND},
};

/// How often to look at a child that no watch can see, because it is not labelled yet.
const UNWATCHED_POLL: Duration = Duration::from_secs(5);
const NEW_KIND_POLL: Duration = Duration::from_secs(2);
/// Past this many deletions in one pass, they share one Event.
const MAX_DELETION_EVENTS: usize = 10;
pub(super) const THROTTLED: &str = "Throttled";
/// Stands for the parent's labels and annotations in the throttle.
const PARENT_METADATA: &str = "";

impl Run<'_> {
    pub(super) async fn carry_out(&mut self, plan: Plan) -> Result<Conclusion, Exit> {
        let (throttled, throttled_for) = self.throttled_steps(plan.steps());
        let options = execute::Options {
            throttled,
            absent_kinds: self.absent_kinds.clone(),
            look_first: self.state.is_failing() || self.pass.options.preview,
            // A write to the parent earlier in this pass has confirmed it already.
            confirm_creates: !self.wrote && self.may_have_made_children(),
            preview: self.pass.options.preview,
        };
        if let Some(status) = plan.status() {
            self.report.plugins_status = Some(status.clone());
        }
        let began = Instant::now();
        let owner = Owner::new(self.manifest, self.parent());
        let mut execution = execute::execute(self.pass.cluster, &owner, &plan, options).await;
        self.report.execution_time += began.elapsed();

        self.redact_failures(&mut execution);
        self.remember_writes(&plan, &execution);
        self.remember_settled(&plan);
        self.report_changes(&execution);
        self.report_evictions(&execution);
        self.state.unwatched = self.unwatched_children(&plan, &execution);
        let conclusion = match execution.outdated.clone() {
            Some(cause) => Err(Exit::Outdated(cause)),
            None => self.sum_up(&plan, &execution, throttled_for).await,
        };
        self.report.executed = Some((plan, execution));
        conclusion
    }

    /// This is false only in the very first pass over a parent, under this host or any before it.
    fn may_have_made_children(&self) -> bool {
        let ours = keys::manager(&self.manifest.name);
        self.state.concluded
            || self.manifest.role == Role::Decorator
            || self.parent().managers().iter().any(|manager| *manager.name == ours)
    }

    /// The steps that the throttle holds back, and how soon the first of them is let go.
    fn throttled_steps(&self, steps: &[Step]) -> (HashMap<usize, Problem>, Option<Duration>) {
        let mut throttled = HashMap::new();
        let mut waits = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let Some(wait) = allowance(step).and_then(|allowance| self.state.throttle.wait(&step.key, allowance))
            else {
                continue;
            };
            let cause = match &step.action {
                Action::Repair { field, rival: Some(rival) } => format!("the manager {rival} keeps changing {field}"),
                Action::Repair { field, rival: None } => format!("something keeps removing {field}"),
                Action::CheckRollback => "it keeps being rolled back".into(),
                Action::Create => "it keeps being deleted".into(),
                _ => "the plugin keeps changing it, although the parent is the same".into(),
            };
            throttled.insert(index, Problem::new(THROTTLED, format!("{cause}, so writes to it are slowed")));
            waits.push(wait);
        }
        (throttled, waits.into_iter().min())
    }

    fn redact_failures(&self, execution: &mut Execution) {
        for report in execution.steps.iter_mut().chain(&mut execution.deletions).chain(&mut execution.evictions) {
            let Outcome::Failed(problem) = &mut report.outcome else { continue };
            match &report.refusal {
                Some(error) if error.may_quote_values() => self.report.redactor.refusal(&mut problem.message),
                _ => self.report.redactor.text(&mut problem.message),
            }
        }
    }

    fn remember_writes(&mut self, plan: &Plan, execution: &Execution) {
        let manager = keys::manager(&self.manifest.name);
        for (step, report) in plan.steps().iter().zip(&execution.steps) {
            let needed_nothing =
                step.action == Action::None && step.body.is_some() && report.outcome == Outcome::Unchanged;
            if let Some(live) = &report.live
                && (report.answer.is_some() || needed_nothing)
            {
                self.state.verified.insert(step, live, &manager);
            }
            if let Some(allowance) = allowance(step)
                && report.outcome.is_write()
            {
                self.state.throttle.charge(&step.key, allowance);
            }
        }
    }

    fn report_changes(&mut self, execution: &Execution) {
        let mut deleted = Vec::new();
        for report in execution.reports().filter(|report| report.outcome.is_write()) {
            self.wrote = true;
            self.report.changes.push((report.id.clone(), report.outcome.clone()));
            if !report.removed.is_empty() {
                let message =
                    format!("{}: removed {}, to make it as the plugin asks", report.id, describe(&report.removed));
                self.add_event(EventType::Normal, "FieldsRemoved", message);
            }
            match report.outcome {
                Outcome::Deleted => deleted.push(&report.id),
                Outcome::Replaced => {
                    let mut message = format!("{} replaced, since an immutable field had to change", report.id);
                    if report.id.kind == "StatefulSet" && self.leaves_claims_alone() {
                        message = format!("{message}; {CLAIMS_STAY}");
                    }
                    self.add_event(EventType::Normal, "Replaced", message);
                }
                _ => {}
            }
        }
        let per_event = if deleted.len() > MAX_DELETION_EVENTS { deleted.len() } else { 1 };
        for ids in deleted.chunks(per_event) {
            self.add_event(EventType::Normal, "Deleted", format!("{} deleted", text::some_of(ids, ", ")));
        }
    }

    /// Writes the patches and the parent's labels and annotations, and concludes on the whole plan.
    async fn sum_up(
        &mut self,
        plan: &Plan,
        execution: &Execution,
        throttled_for: Option<Duration>,
    ) -> Result<Conclusion, Exit> {
        let failed = execution.reports().filter_map(|report| Some((report.id.clone(), report.problem()?.clone())));
        self.state.write_failures = failed.collect();
        let failures = self.state.write_failures.iter();
        let mut problems: Vec<_> =
            failures.map(|(id, problem)| Problem::new(&problem.reason, format!("{id}: {problem}"))).collect();
        let mut delays: Vec<_> = plan.requeue_after().into_iter().chain(throttled_for).collect();
        problems.extend(self.write_patches(plan.patches(), &mut delays).await?);
        if let Some(metadata) = plan.metadata() {
            problems.extend(self.write_metadata(metadata, &mut delays).await?);
        }
        if problems.iter().any(|problem| problem.reason == KIND_NOT_READY) {
            delays.push(NEW_KIND_POLL);
        }
        if !self.state.unwatched.is_empty() {
            delays.push(UNWATCHED_POLL);
        }
        if self.state.eviction_waits {
            delays.push(EVICTION_POLL);
        }

        let undeleted = self.undeleted(plan, execution, &mut problems).await;
        // A throttled write says when it may be tried again, and any other failure is the more urgent news.
        let failure = problems.iter().find(|problem| problem.reason != THROTTLED);
        let verdict = match failure.or(problems.first()) {
            Some(first) => {
                let parts: Vec<_> = [text::some_of(&problems, "; ")].into_iter().chain(undeleted).collect();
                Verdict::Failed(Problem::new(&first.reason, parts.join("; ")))
            }
            None => {
                let notes = self.notes(plan, execution).into_iter().chain(undeleted);
                Verdict::Succeeded { note: text::some_of(notes, "; "), unready: self.unready(plan, execution) }
            }
        };
        Ok(Conclusion {
            verdict,
            status: plan.status().cloned(),
            again_in: delays.into_iter().min(),
            backs_off: problems.iter().any(needs_retry),
            requeue_on_status_change: plan.extensions().requeue_on_status_change,
        })
    }

    /// The children that the reply names and that are still to be claimed, or to be removed.
    fn unwatched_children(&self, plan: &Plan, execution: &Execution) -> Vec<Arc<Object>> {
        let is_unclaimed = |live: &&Arc<Object>| {
            // The search of the text spares nearly every child the parsing of its metadata.
            !live.json().contains(keys::PARENT_UID)
                && Owner::new(self.manifest, self.parent()).ownership(live, &live.meta()) == Ownership::Unclaimed
        };
        let named = execution.steps.iter().filter_map(|report| report.live.as_ref());
        let is_deleted = |child: &Object| {
            execution.deletions.iter().any(|report| report.outcome == Outcome::Deleted && report.id == child.id())
        };
        let to_remove = plan.removals().iter().filter(is_unclaimed).filter(|child| !is_deleted(child));
        named.filter(is_unclaimed).chain(to_remove).chain(&execution.found).cloned().collect()
    }

    async fn write_metadata(
        &mut self,
        metadata: &ParentMetadata,
        delays: &mut Vec<Duration>,
    ) -> Result<Option<Problem>, Exit> {
        if parent::held_metadata(self.parent(), &self.manifest.name) == *metadata {
            return Ok(None);
        }
        if let Some(wait) = self.state.throttle.wait(PARENT_METADATA, UPDATES) {
            delays.push(wait);
            let message = "the parent's labels or annotations keep changing, so writes to them are slowed";
            return Ok(Some(Problem::new(THROTTLED, message)));
        }
        self.state.throttle.charge(PARENT_METADATA, UPDATES);
        let written = parent::write_metadata(self.pass.cluster, self.parent(), &self.manifest.name, metadata).await;
        match self.after_parent_write(written, "labels and annotations").await {
            Ok(()) => Ok(None),
            Err(Exit::Conclude(Conclusion { verdict: Verdict::Failed(problem), .. })) => Ok(Some(problem)),
            Err(exit) => Err(exit),
        }
    }

    /// The children that are not ready.
    fn unready(&self, plan: &Plan, execution: &Execution) -> Vec<(ObjectKey, Health)> {
        let reports = plan.steps().iter().zip(&execution.steps);
        // A kept child that does not exist is nothing to wait for.
        let expected = reports.filter(|(step, _)| step.body.is_some() || step.live.is_some());
        let healths = expected.map(|(step, report)| (step, report.health(|live| self.health(live))));
        healths
            .filter(|(_, health)| *health != Health::Ready)
            .map(|(step, health)| (step.key.clone(), health))
            .chain(evictions::unready(execution))
            .collect()
    }
}

/// The throttle names its own delay, and a watch notices when a target comes or a manager lets go.
fn needs_retry(problem: &Problem) -> bool {
    ![THROTTLED, TARGET_NOT_FOUND, FIELD_CONFLICT].contains(&problem.reason.as_str())
}

fn allowance(step: &Step) -> Option<Allowance> {
    match step.action {
        Action::Create | Action::Repair { .. } | Action::CheckRollback => Some(REPAIRS),
        _ => step.writes().then_some(UPDATES),
    }
}
