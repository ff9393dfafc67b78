//! Carries out a reply's patches, and releases those that it leaves out.
//!
//! A target enters the parent's record before its first write, and leaves it after its last. So a host that is killed
//! at any point leaves the next one a record of every target that has fields to remove.

use std::time::Duration;

use foldhash::HashMap;
use futures::{StreamExt, stream};
use pintle_model::{
    call::EventType,
    keys,
    outcome::Outcome,
    patch::{self, Bounds, OnRelease, Patch, Record, Target},
    reply::Problem,
    status::Verdict,
    text,
};
use serde_json::json;

use super::{
    Conclusion, Exit, Run,
    children::THROTTLED,
    throttle::{Allowance, REPAIRS, UPDATES},
};
use crate::{
    cluster::Cache,
    parent::{self, Finalizer},
    patch::{PatchAction, PatchReport, Patcher, Verified},
    reads::{READS_CHANGED, unconfirmed_reads},
};

/// How many targets of one parent may have a request in flight.
const PARALLEL_TARGETS: usize = 8;

/// What a parent's patches leave for its next pass.
#[derive(Clone, Default)]
pub(super) struct PatchState {
    /// The record as last stored, since `kubectl replace` drops the annotation.
    record: Record,
    verified: HashMap<Target, Verified>,
}

/// What is to be done about one target.
enum Task<'a> {
    Apply { patch: &'a Patch, verified: Option<Verified>, throttled: Option<Problem> },
    Release(&'a Target),
}

impl Run<'_> {
    /// The targets from which the parent's fields must one day be removed.
    pub(super) fn patch_record(&self) -> Record {
        let (mut record, _) = Record::of(&self.bounds());
        if let Some(state) = &self.state.patches {
            record.restore(&self.bounds(), &state.record);
        }
        record
    }

    /// Whether there is anything to release or to tidy, should the parent want no patch.
    pub(super) fn has_patched(&self) -> bool {
        self.state.patches.is_some() || parent::has_patch_record(self.parent(), &self.manifest.name)
    }

    /// Returns what went wrong, and adds to `delays` when to come back.
    pub(super) async fn write_patches(
        &mut self,
        patches: &[Patch],
        delays: &mut Vec<Duration>,
    ) -> Result<Vec<Problem>, Exit> {
        if patches.is_empty() && !self.has_patched() {
            return Ok(Vec::new());
        }
        let (first, mut problems) = (self.report.patches.len(), Vec::new());
        // The future is boxed, so that the many passes with no patch do not carry room for it.
        match Box::pin(self.apply_and_release(patches, delays)).await {
            Ok(()) => {}
            Err(Exit::Conclude(Conclusion { verdict: Verdict::Failed(problem), .. })) => problems.push(problem),
            Err(exit) => return Err(exit),
        }
        for report in &self.report.patches[first..] {
            let Some(problem) = report.outcome.problem() else { continue };
            self.state.write_failures.push((report.target.id(), problem.clone()));
            problems.push(Problem::new(&problem.reason, format!("{}: {problem}", report.target)));
        }
        Ok(problems)
    }

    /// Succeeds once none of the parent's fields is left to remove.
    pub(super) async fn release_all_patches(&mut self) -> Result<(), Exit> {
        let problems = self.write_patches(&[], &mut Vec::new()).await?;
        let Some(first) = problems.first() else { return Ok(()) };
        Err(Problem::new(&first.reason, text::some_of(&problems, "; ")).into())
    }

    async fn apply_and_release(&mut self, patches: &[Patch], delays: &mut Vec<Duration>) -> Result<(), Exit> {
        let mut record = self.patch_record();
        let left_out: Vec<Target> =
            record.targets().filter(|target| patches.iter().all(|patch| patch.target != **target)).cloned().collect();

        // Releases come first where the record has no room for both, as when earlier ones keep failing.
        let releases_first = with_patches(record.clone(), patches).is_overfull();
        if releases_first {
            self.release(&left_out, &mut record).await?;
        }
        record = with_patches(record, patches);
        if record.is_overfull() {
            return Err(Problem::new("WriteRefused", "too many earlier patches are yet to be released").into());
        }
        self.store_record(&record).await?;
        self.apply(patches, delays).await?;
        if !releases_first {
            self.release(&left_out, &mut record).await?;
        }
        if patches.is_empty() && record.is_empty() {
            self.state.patches = None;
        }
        Ok(())
    }

    async fn apply(&mut self, patches: &[Patch], delays: &mut Vec<Duration>) -> Result<(), Exit> {
        let known = &mut self.state.patches.get_or_insert_default().verified;
        known.retain(|target, _| patches.iter().any(|patch| patch.target == *target));
        let (mut tasks, mut waits) = (Vec::new(), HashMap::default());
        for patch in patches {
            let verified = known.get(&patch.target).copied();
            let (allowance, cause) = allowance(patch, verified);
            let wait = self.state.throttle.wait(&patch.target, allowance);
            let throttled = wait.map(|_| Problem::new(THROTTLED, format!("{cause}, so writes to it are slowed")));
            tasks.push(Task::Apply { patch, verified, throttled });
            waits.insert(&patch.target, (allowance, wait));
        }

        let first = self.report.patches.len();
        let performed = self.perform(tasks).await;
        let known = &mut self.state.patches.get_or_insert_default().verified;
        for report in &self.report.patches[first..] {
            let (allowance, wait) = waits[&report.target];
            known.extend(report.verified.map(|verified| (report.target.clone(), verified)));
            if report.outcome.is_write() {
                self.state.throttle.charge(&report.target, allowance);
            }
            if report.outcome.problem().is_some_and(|problem| problem.reason == THROTTLED) {
                delays.extend(wait);
            }
            // No watch brings a pass after the host's own write to the parent, and the plugin has yet to see this one.
            if report.outcome.is_write() && report.target.key == self.report.parent.key() {
                delays.push(Duration::ZERO);
            }
        }
        performed
    }

    async fn release(&mut self, targets: &[Target], record: &mut Record) -> Result<(), Exit> {
        if targets.is_empty() {
            return Ok(());
        }
        if self.in_context(|context| context.is_orphaning()) {
            targets.iter().for_each(|target| record.remove(target));
            return self.store_record(record).await;
        }
        self.confirm_parent().await?;
        if !self.pass.cluster.confirm_reads().await.map_err(|error| unconfirmed_reads(&error))? {
            return Err(Exit::Outdated(READS_CHANGED.into()));
        }
        let first = self.report.patches.len();
        self.perform(targets.iter().map(Task::Release).collect()).await?;
        for report in self.report.patches[first..].iter().filter(|report| report.outcome.problem().is_none()) {
            record.remove(&report.target);
        }
        self.store_record(record).await
    }

    /// Removing a field loses its value, so it is not done for a parent that has changed since the plugin saw it.
    async fn confirm_parent(&self) -> Result<(), Exit> {
        let (cluster, seen) = (self.pass.cluster, self.parent());
        if self.pass.options.preview {
            return Ok(());
        }
        match cluster.get(seen.kind(), seen.name()).await {
            Ok(Some(live)) if live.differs_only_in_status(seen) => Ok(()),
            Ok(live) => {
                cluster.update_cache(Cache::Parents, Some(seen), live.as_ref());
                Err(Exit::Outdated("the parent has changed".into()))
            }
            Err(error) => Err(Problem::new("ReadFailed", format!("the parent cannot be read: {error}")).into()),
        }
    }

    async fn perform(&mut self, tasks: Vec<Task<'_>>) -> Result<(), Exit> {
        let manager = patch::manager(&self.manifest.name, self.parent());
        let (cluster, preview) = (self.pass.cluster, self.pass.options.preview);
        let mut patcher = Patcher { cluster, parent: self.parent().clone(), manager: &manager, preview };
        let (own, others): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|task| patcher.is_parent(task.target()));
        let others: Vec<_> = others.into_iter().map(|task| task.run(&patcher)).collect();
        let mut reports: Vec<_> = stream::iter(others).buffered(PARALLEL_TARGETS).collect().await;

        // Each write to the parent is conditional on the answer to the one before.
        for task in own {
            let report = task.run(&patcher).await;
            if let Some(parent) = report.after.clone().filter(|_| !preview) {
                cluster.update_cache(Cache::Parents, None, Some(&parent));
                self.report.parent = parent.clone();
                patcher.parent = parent;
            }
            if report.outdated.is_some() {
                self.refresh_parent().await;
            }
            reports.push(report);
        }

        let outdated = reports.iter().find_map(|report| report.outdated.clone());
        reports.into_iter().for_each(|report| self.add_patch_report(report));
        outdated.map_or(Ok(()), |cause| Err(Exit::Outdated(cause)))
    }

    fn add_patch_report(&mut self, mut report: PatchReport) {
        report.before.iter().for_each(|target| self.report.redactor.learn_object(target));
        if let Outcome::Failed(problem) = &mut report.outcome {
            // A conflict quotes no value but a list's keys, and its field and manager must stay legible.
            match &report.refusal {
                Some(error) if error.may_quote_values() && !error.is_conflict() => {
                    self.report.redactor.refusal(&mut problem.message);
                }
                _ => self.report.redactor.text(&mut problem.message),
            }
        }
        if report.outcome.is_write() {
            self.wrote = true;
            self.report.changes.push((report.target.id(), report.outcome.clone()));
        }
        self.report.patches.push(report);
    }

    /// Stores the record together with the finalizer that it calls for, unless both are there.
    async fn store_record(&mut self, record: &Record) -> Result<(), Exit> {
        let plugin = &self.manifest.name;
        let (key, wanted) = (keys::patched(plugin), record.to_annotation());
        let (_, refused) = Record::of(&self.bounds());
        if self.parent().annotation(&key) != wanted {
            let is_leaving = self.pass.options.deselected || self.parent().is_terminating();
            let needs_finalizer = self.needs_finalizer(record);
            let mut change = json!({});
            if !is_leaving && needs_finalizer != parent::has_finalizer(self.parent(), plugin) {
                let finalizer = if needs_finalizer { Finalizer::Add } else { Finalizer::Remove };
                change = parent::finalizer_patch(self.parent(), plugin, finalizer);
            }
            change["metadata"]["annotations"][key] = wanted.into();
            self.patch_parent(change, "record of its patches").await?;
        }
        if !refused.is_empty() {
            let message = format!("any fields that it set there stay: {}", text::some_of(refused, "; "));
            self.add_event(EventType::Warning, "PatchAbandoned", format!("a target is out of reach, and {message}"));
        }
        self.state.patches.get_or_insert_default().record = record.clone();
        Ok(())
    }

    fn bounds(&self) -> Bounds<'_> {
        Bounds { manifest: self.manifest, parent: self.parent(), scope: self.pass.scope }
    }

    /// One Event names the targets that have lost the parent's fields in this pass.
    pub(super) fn announce_releases(&mut self) {
        let is_release = |report: &&PatchReport| report.action == PatchAction::Release && report.outcome.is_write();
        let released: Vec<_> = self.report.patches.iter().filter(is_release).map(|report| &report.target).collect();
        if !released.is_empty() {
            let message = format!("removed the parent's fields from {}", text::some_of(released, ", "));
            self.add_event(EventType::Normal, "PatchReleased", message);
        }
    }
}

impl Task<'_> {
    fn target(&self) -> &Target {
        match self {
            Self::Apply { patch, .. } => &patch.target,
            Self::Release(target) => target,
        }
    }

    async fn run(self, patcher: &Patcher<'_>) -> PatchReport {
        match self {
            Self::Apply { patch, verified, throttled } => patcher.apply(patch, verified, throttled).await,
            Self::Release(target) => patcher.release(target).await,
        }
    }
}

fn with_patches(mut record: Record, patches: &[Patch]) -> Record {
    for patch in patches {
        match patch.on_release {
            OnRelease::Remove => record.insert(&patch.target),
            OnRelease::Leave => record.remove(&patch.target),
        }
    }
    record
}

/// The allowance that a write would use, and what it means if that is used up.
fn allowance(patch: &Patch, verified: Option<Verified>) -> (Allowance, &'static str) {
    if verified.is_some_and(|verified| verified.is_of(patch)) {
        (REPAIRS, "something keeps changing the patched fields")
    } else {
        (UPDATES, "the plugin keeps changing its patch, although the parent is the same")
    }
}
