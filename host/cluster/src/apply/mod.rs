//! Carries out a [`Plan`].

mod delete;
mod write;

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, stream};
use pintle_model::{
    call::Health,
    family::Family,
    health,
    id::{Kind, ObjectId},
    object::Object,
    outcome::Outcome,
    plan::{Action, Plan, Step},
    reply::Problem,
};
use tokio::sync::OnceCell;

use crate::{Api, ApiError, api::Request, cache::Cache, children::Children};

/// Writes in flight for one parent.
const PARALLEL_WRITES: usize = 8;
/// Tries of a write whose object's status keeps changing under it.
const CONFLICT_ATTEMPTS: usize = 4;
/// The reason of a write that the child's namespace refused because it is being deleted.
pub const NAMESPACE_TERMINATING: &str = "NamespaceTerminating";
/// The reason of a write that will pass within half a minute, once the server has taken in the parent's new CRD.
pub const KIND_NOT_READY: &str = "KindNotReady";

/// What became of one child.
pub struct Report {
    pub id: ObjectId,
    pub outcome: Outcome,
    /// The child as it now stands, as far as we know.
    pub live: Option<Arc<Object>>,
    /// Whether `live` is the server's answer to applying the step's body.
    pub applied: bool,
}

#[derive(Default)]
pub struct Applied {
    /// One for each of the plan's steps, in order.
    pub steps: Vec<Report>,
    /// The removals and prunes that were tried.
    pub deletions: Vec<Report>,
    /// Why the reply was abandoned part-way, if the plugin turned out to have been shown an outdated view.
    pub stale: Option<String>,
    /// Objects in the way of a create that are this parent's after all, and must be observed next time.
    pub found: Vec<Arc<Object>>,
}

pub struct Applier<'a> {
    pub api: &'a Api,
    pub family: &'a Family<'a>,
    pub parents: &'a Cache,
    pub children: &'a Children,
    /// Steps that are not to be written this time, by position, and why.
    pub held: &'a HashMap<usize, Problem>,
    /// Read before each create, so that a known collision costs no write.
    pub look_first: bool,
    /// Read the parent before a create. A child that is missing later on may have gone with it.
    pub confirm_creates: bool,
}

/// Why a write did not happen.
#[derive(Clone)]
enum Stop {
    Stale(String),
    Found(Arc<Object>),
    Failed(Problem),
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        let reason = match () {
            _ if error.is_namespace_terminating() => NAMESPACE_TERMINATING,
            _ if error.is_owner_kind_unknown() => KIND_NOT_READY,
            _ if error.is_outage() => "WriteFailed",
            _ => "WriteRefused",
        };
        Self::Failed(Problem::new(reason, error))
    }
}

/// One run of an [`Applier`].
struct Run<'a> {
    with: &'a Applier<'a>,
    manager: String,
    parent_confirmed: OnceCell<Result<(), Stop>>,
}

impl Applier<'_> {
    pub async fn apply(&self, plan: &Plan) -> Applied {
        let manager = pintle_model::keys::manager(&self.family.manifest.name);
        let run = Run { with: self, manager, parent_confirmed: OnceCell::new() };
        let mut applied = Applied::default();
        run.write_steps(plan.steps(), &mut applied).await;

        let blocked = applied
            .steps
            .iter()
            .any(|report| matches!(report.outcome, Outcome::Failed(_) | Outcome::Skipped(_) | Outcome::Replaced));
        run.delete_all(plan.removals(), &mut applied).await;
        if !blocked && !applied.deletions.iter().any(|report| matches!(report.outcome, Outcome::Failed(_))) {
            run.delete_all(plan.prunes(), &mut applied).await;
        }
        applied
    }
}

impl Applied {
    fn note(&mut self, stop: Stop) -> Outcome {
        let cause = match stop {
            Stop::Failed(problem) => return Outcome::Failed(problem),
            Stop::Stale(cause) => cause,
            Stop::Found(object) => {
                let cause = format!("{object} exists already");
                self.found.push(object);
                cause
            }
        };
        self.stale = Some(cause.clone());
        Outcome::Skipped(cause)
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.steps.iter().chain(&self.deletions)
    }
}

impl Report {
    fn untouched(step: &Step, outcome: Outcome) -> Self {
        let id = ObjectId {
            api_version: step.kind.api_version.clone(),
            kind: step.key.kind.clone(),
            namespace: Some(step.key.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: step.key.name.clone(),
        };
        Self { id, outcome, live: step.live.clone(), applied: false }
    }

    /// Ready only if it is as desired, too.
    pub fn health(&self) -> Health {
        match (&self.outcome, &self.live) {
            (Outcome::Failed(problem), _) => Health::Failed(problem.message.clone()),
            (Outcome::Skipped(cause), _) => Health::Progressing(cause.clone()),
            (_, Some(live)) => health::of(live),
            (_, None) => Health::Progressing("it does not exist".into()),
        }
    }
}

impl Run<'_> {
    /// Goes in waves: each holds the steps whose predecessors have all had their turn.
    async fn write_steps(&self, steps: &[Step], applied: &mut Applied) {
        let mut reports: Vec<Option<Report>> = steps.iter().map(|_| None).collect();
        let mut pending: Vec<_> = (0..steps.len()).collect();
        while !pending.is_empty() {
            let wave;
            (wave, pending) = pending
                .iter()
                .partition(|&&index| steps[index].after.iter().all(|&earlier| reports[earlier].is_some()));
            let mut writes = Vec::new();
            for index in wave as Vec<usize> {
                match self.settled_without_writing(index, &steps[index], &reports, applied) {
                    Some(outcome) => reports[index] = Some(Report::untouched(&steps[index], outcome)),
                    None => writes.push(index),
                }
            }
            let stopped = self.look_before(steps, &writes).await;
            for (index, stop) in stopped {
                reports[index] = Some(Report::untouched(&steps[index], applied.note(stop)));
            }
            if let Some(cause) = &applied.stale {
                for &index in &writes {
                    let skipped = || Report::untouched(&steps[index], Outcome::Skipped(cause.clone()));
                    reports[index].get_or_insert_with(skipped);
                }
            }
            writes.retain(|&index| reports[index].is_none());
            let writes = stream::iter(writes).map(|index| async move { (index, self.write(&steps[index]).await) });
            let mut writes = writes.buffer_unordered(PARALLEL_WRITES);
            while let Some((index, written)) = writes.next().await {
                reports[index] =
                    Some(written.unwrap_or_else(|stop| Report::untouched(&steps[index], applied.note(stop))));
            }
        }
        applied.steps = reports.into_iter().flatten().collect();
        if self.with.family.parent.is_terminating() {
            self.notice_terminating_namespace(steps, &mut applied.steps).await;
        }
    }

    /// Looks for objects in the way of the creates among `writes`, and returns why those must not be sent.
    ///
    /// If one is ours after all, the plugin replied without seeing it, perhaps with a new password for its siblings.
    /// Children that are only being created can be corrected by the next reply, and do without the reads.
    async fn look_before(&self, steps: &[Step], writes: &[usize]) -> Vec<(usize, Stop)> {
        let is_lasting = |&index: &usize| steps[index].action != Action::Create || steps[index].create_only;
        let wary = self.with.look_first || writes.len() > 1 && writes.iter().any(is_lasting);
        let creates: Vec<_> = writes.iter().copied().filter(|&index| steps[index].action == Action::Create).collect();
        let looks = stream::iter(creates).map(|index| async move { (index, self.look(&steps[index], wary).await) });
        let looks: Vec<_> = looks.buffer_unordered(PARALLEL_WRITES).collect().await;
        looks.into_iter().filter_map(|(index, looked)| Some((index, looked.err()?))).collect()
    }

    /// What `finalize` waits to create may wait for a child that went with the namespace, and so never be refused.
    async fn notice_terminating_namespace(&self, steps: &[Step], reports: &mut [Report]) {
        let mut waiting = steps
            .iter()
            .zip(reports)
            .filter(|(step, report)| step.action == Action::Create && matches!(report.outcome, Outcome::Skipped(_)));
        if let Some((Step { kind, key, body: Some(body), .. }, report)) = waiting.next()
            && let Err(error) = self.with.api.send(&Request::create(kind, &key.namespace, body).dry_run()).await
            && error.is_namespace_terminating()
        {
            report.outcome = Outcome::Failed(Problem::new(NAMESPACE_TERMINATING, error));
        }
    }

    fn settled_without_writing(
        &self,
        index: usize,
        step: &Step,
        reports: &[Option<Report>],
        applied: &Applied,
    ) -> Option<Outcome> {
        if step.action == Action::AwaitDeletion {
            return Some(Outcome::Skipped("it is being deleted, and will be made again".into()));
        }
        if !step.writes() {
            return Some(Outcome::Unchanged);
        }
        let mut earlier = step.after.iter().filter_map(|&earlier| reports[earlier].as_ref());
        match earlier.find(|earlier| earlier.health() != Health::Ready) {
            Some(unready) => Some(Outcome::Skipped(format!("it waits for {}", unready.id))),
            None if applied.stale.is_some() => applied.stale.clone().map(Outcome::Skipped),
            None => self.with.held.get(&index).cloned().map(Outcome::Failed),
        }
    }

    /// Reads the parent live, before anything that would lose data if the plugin was shown an outdated one.
    async fn confirm_parent(&self) -> Result<(), Stop> {
        let confirm = async || {
            let seen = self.with.family.parent;
            match self.with.api.get(seen.kind(), seen.name()).await? {
                Some(live) if live.uid() == seen.uid() && live.intent() == seen.intent() => Ok(()),
                live => {
                    self.with.parents.refresh(seen, live.as_ref());
                    Err(Stop::Stale("the parent has changed".into()))
                }
            }
        };
        self.parent_confirmed.get_or_init(confirm).await.clone()
    }

    fn cache(&self, kind: &Kind) -> &Cache {
        self.with.children.cache(kind).expect("a plan holds only kinds that the manifest declares")
    }

    /// Sends a write that is conditional on the child's UID and resource version, so that it lands only on what
    /// the plan was made for. Where nothing but the child's status has moved on, the plan holds and it is sent again.
    async fn send_conditional<'r>(
        &self,
        seen: &Arc<Object>,
        request: impl Fn(&Object) -> Request<'r>,
    ) -> Result<Result<String, ApiError>, Stop> {
        let mut current = seen.clone();
        for _ in 0..CONFLICT_ATTEMPTS {
            let error = match self.with.api.send(&request(&current)).await {
                // A namesake shows as an attempt to change the immutable UID.
                Err(error) if error.is_conflict() || error.is_absent() || error.is_about("metadata.uid") => error,
                answer => return Ok(answer),
            };
            let live = self.with.api.get(seen.kind(), seen.name()).await?;
            self.cache(seen.kind()).refresh(seen, live.as_ref());
            match live.filter(|live| live.uid() == seen.uid() && live.intent() == seen.intent()) {
                Some(live) if live.version() == current.version() => return Ok(Err(error)),
                Some(live) => current = live,
                None => break,
            }
        }
        Err(Stop::Stale(format!("{seen} has changed")))
    }
}
