//! Carries out a [`Plan`]: writes children in the order that it gives, and then deletes and evicts.

mod blocking;
mod delete;
mod evict;
mod replace;
mod report;
mod update;
mod write;

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, lock::Mutex, stream};
use pintle_model::{
    call::Health,
    id::Kind,
    keys,
    object::Object,
    outcome::Outcome,
    owner::Owner,
    plan::{Action, Plan, Step},
    reply::Problem,
};

pub(crate) use self::replace::successor_adopts_pods;
use self::report::Stop;
pub use self::report::{ChildReport, Execution, KIND_NOT_READY, NAMESPACE_TERMINATING};
use crate::{
    ApiError, Cluster,
    cluster::{Cache, Response},
    reads::{READS_CHANGED, unconfirmed_reads},
};

/// How many requests may be in flight for one parent.
const PARALLEL_WRITES: usize = 8;
/// How often a write is tried when its object's status keeps changing under it.
const CONFLICT_ATTEMPTS: usize = 4;

#[derive(Default)]
pub(crate) struct Options {
    /// The steps that are not to be written this time, by position, and why.
    pub throttled: HashMap<usize, Problem>,
    /// Optional kinds that the cluster does not serve. Their children wait.
    pub absent_kinds: Vec<Kind>,
    /// Read before each create, so that a known collision costs no write.
    pub look_first: bool,
    /// Read the parent before a create. A child that is missing later on may have gone with it.
    pub confirm_creates: bool,
    /// The cluster stores nothing, and no child waits for another.
    pub preview: bool,
}

struct Executor<'a> {
    cluster: &'a dyn Cluster,
    owner: &'a Owner<'a>,
    options: Options,
    manager: String,
    /// The result of reading the parent live, which is done once at most.
    parent_confirmed: Mutex<Option<Result<(), Stop>>>,
    /// The same for what the plugin read.
    reads_confirmed: Mutex<Option<Result<(), Stop>>>,
}

pub(crate) async fn execute(cluster: &dyn Cluster, owner: &Owner<'_>, plan: &Plan, options: Options) -> Execution {
    let manager = keys::manager(&owner.manifest.name);
    let (parent_confirmed, reads_confirmed) = Default::default();
    let executor = Executor { cluster, owner, options, manager, parent_confirmed, reads_confirmed };
    let mut execution = Execution::default();
    executor.write_steps(plan.steps(), &mut execution).await;
    executor.delete_all(plan.removals(), &mut execution).await;
    executor.evict_all(plan.evictions(), &mut execution).await;

    // A child that is left out may be what still serves while its successor is not there.
    let is_incomplete = execution
        .reports()
        .any(|report| matches!(report.outcome, Outcome::Failed(_) | Outcome::Skipped(_) | Outcome::Replaced));
    execution.pruning_waits = is_incomplete && !executor.options.preview;
    if !execution.pruning_waits {
        executor.delete_all(plan.prunes(), &mut execution).await;
    }
    execution
}

impl Executor<'_> {
    /// Goes in waves: each holds the steps whose predecessors have all had their turn.
    async fn write_steps(&self, steps: &[Step], execution: &mut Execution) {
        let mut reports: Vec<Option<ChildReport>> = steps.iter().map(|_| None).collect();
        loop {
            let is_due = |&index: &usize| {
                reports[index].is_none() && steps[index].after.iter().all(|&earlier| reports[earlier].is_some())
            };
            let wave: Vec<usize> = (0..steps.len()).filter(is_due).collect();
            if wave.is_empty() {
                break;
            }
            self.write_wave(steps, wave, &mut reports, execution).await;
        }
        execution.steps = reports.into_iter().flatten().collect();
        if self.owner.parent.is_terminating() {
            self.notice_terminating_namespace(steps, &mut execution.steps).await;
        }
    }

    async fn write_wave(
        &self,
        steps: &[Step],
        mut wave: Vec<usize>,
        reports: &mut [Option<ChildReport>],
        execution: &mut Execution,
    ) {
        for &index in &wave {
            let outcome = self.outcome_without_writing(index, &steps[index], reports, execution);
            reports[index] = outcome.map(|outcome| ChildReport::of_step(&steps[index], outcome));
        }
        wave.retain(|&index| reports[index].is_none());

        for (index, stop) in self.look_before_creating(steps, &wave).await {
            reports[index] = Some(execution.stopped(ChildReport::of_step(&steps[index], Outcome::Unchanged), stop));
        }
        wave.retain(|&index| reports[index].is_none());

        if let Some(cause) = &execution.outdated {
            for index in wave {
                reports[index] = Some(ChildReport::of_step(&steps[index], Outcome::Skipped(cause.clone())));
            }
            return;
        }
        let writes = stream::iter(wave).map(|index| async move { (index, self.write(&steps[index]).await) });
        let mut writes = writes.buffer_unordered(PARALLEL_WRITES);
        while let Some((index, written)) = writes.next().await {
            let untouched = || ChildReport::of_step(&steps[index], Outcome::Unchanged);
            reports[index] = Some(written.unwrap_or_else(|stop| execution.stopped(untouched(), stop)));
        }
    }

    /// `None` if the step is to be written now.
    fn outcome_without_writing(
        &self,
        index: usize,
        step: &Step,
        reports: &[Option<ChildReport>],
        execution: &Execution,
    ) -> Option<Outcome> {
        if step.action == Action::AwaitDeletion {
            return Some(Outcome::Skipped("it is being deleted, and will be made again".into()));
        }
        if !step.writes() {
            return Some(Outcome::Unchanged);
        }
        if self.options.absent_kinds.contains(&step.kind) {
            return Some(Outcome::Skipped(crate::reads::not_served(&step.kind)));
        }
        let mut earlier = step.after.iter().filter_map(|&earlier| reports[earlier].as_ref());
        if !self.options.preview
            && let Some(unready) =
                earlier.find(|earlier| earlier.health(|live| self.cluster.health(live)) != Health::Ready)
        {
            return Some(Outcome::Skipped(format!("it waits for {}", unready.id)));
        }
        match &execution.outdated {
            Some(cause) => Some(Outcome::Skipped(cause.clone())),
            None => self.options.throttled.get(&index).cloned().map(Outcome::Failed),
        }
    }

    /// Looks for objects in the way of the creates in a wave, and returns why those must not be sent.
    ///
    /// If one is ours after all, the plugin replied without seeing it, perhaps with a new password for its siblings.
    /// Children that are only being created can be corrected by the next reply, and do without the reads.
    async fn look_before_creating(&self, steps: &[Step], wave: &[usize]) -> Vec<(usize, Stop)> {
        let is_hard_to_undo = |&index: &usize| steps[index].action != Action::Create || steps[index].create_only;
        let always = self.options.look_first || wave.len() > 1 && wave.iter().any(is_hard_to_undo);
        let creates: Vec<_> = wave.iter().copied().filter(|&index| steps[index].action == Action::Create).collect();
        let looks = stream::iter(creates)
            .map(|index| async move { (index, self.check_before_create(&steps[index], always).await) });
        let looks: Vec<_> = looks.buffer_unordered(PARALLEL_WRITES).collect().await;
        looks.into_iter().filter_map(|(index, looked)| Some((index, looked.err()?))).collect()
    }

    /// A child that `finalize` wants may wait for one that went with the namespace. It would then never be tried, and
    /// so never be refused, and the namespace would wait for ever.
    async fn notice_terminating_namespace(&self, steps: &[Step], reports: &mut [ChildReport]) {
        let mut waiting = steps
            .iter()
            .zip(reports)
            .filter(|(step, report)| step.action == Action::Create && matches!(report.outcome, Outcome::Skipped(_)));
        if let Some((step @ Step { body: Some(body), .. }, report)) = waiting.next()
            && let Err(error) = self.dry_run_create(step, body).await
            && error.is_namespace_terminating()
        {
            report.outcome = Outcome::Failed(Problem::new(NAMESPACE_TERMINATING, error));
        }
    }

    /// Reads the parent live, before anything that would lose data if the plugin was shown an outdated one.
    async fn confirm_parent(&self) -> Result<(), Stop> {
        let mut confirmed = self.parent_confirmed.lock().await;
        if let Some(result) = &*confirmed {
            return result.clone();
        }
        let seen = self.owner.parent;
        let result = match self.cluster.get(seen.kind(), seen.name()).await {
            Ok(Some(live)) if live.differs_only_in_status(seen) => Ok(()),
            Ok(live) => {
                self.cluster.update_cache(Cache::Parents, Some(seen), live.as_ref());
                Err(Stop::Outdated("the parent has changed".into()))
            }
            Err(error) => Err(error.into()),
        };
        confirmed.insert(result).clone()
    }

    /// Confirms the parent and all that the plugin read, before a deletion or an eviction.
    async fn confirm_view(&self) -> Result<(), Stop> {
        self.confirm_parent().await?;
        let mut confirmed = self.reads_confirmed.lock().await;
        if let Some(result) = &*confirmed {
            return result.clone();
        }
        let result = match self.cluster.confirm_reads().await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Stop::Outdated(READS_CHANGED.into())),
            Err(error) => Err(Stop::Failed(unconfirmed_reads(&error))),
        };
        confirmed.insert(result).clone()
    }

    /// Decides what follows when a write that was conditional on `tried` fails. The plan was made for `seen`. Where
    /// nothing but the child's status has moved on since, it still holds, and this returns the child to try again on.
    async fn after_failed_write(&self, seen: &Object, tried: &Object, error: ApiError) -> Result<Arc<Object>, Stop> {
        if !error.is_failed_precondition() {
            return Err(error.into());
        }
        let live = self.cluster.get(seen.kind(), seen.name()).await?;
        self.cluster.update_cache(Cache::Children, Some(seen), live.as_ref());
        match live.filter(|live| live.differs_only_in_status(seen)) {
            Some(live) if live.version() == tried.version() => Err(error.into()),
            Some(live) => Ok(live),
            None => Err(Stop::changed(seen)),
        }
    }

    /// Sends a request that is conditional on the child's UID and resource version, so that it lands only on what the
    /// plan was made for.
    async fn send_conditional<'r, T>(
        &self,
        seen: &Arc<Object>,
        send: impl Fn(Arc<Object>) -> Response<'r, T>,
    ) -> Result<T, Stop> {
        let mut current = seen.clone();
        for _ in 0..CONFLICT_ATTEMPTS {
            match send(current.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => current = self.after_failed_write(seen, &current, error).await?,
            }
        }
        Err(Stop::changed(seen))
    }
}
