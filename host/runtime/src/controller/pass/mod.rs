//! One pass over one parent: call the plugin, carry out its reply, report.

mod call;
mod carry_out;
mod conclude;
mod part;
mod record;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use pintle_cluster::{ApiError, parent};
use pintle_model::{
    call::{Event, EventType},
    family::{Family, Standing},
    id::Name,
    manifest::{Hook, Manifest, Role},
    object::{Object, is_later},
    plan::{Plan, Situation},
    reply::{Desired, Problem},
    status::{Condition, READY, RECONCILED, Verdict},
};
use serde_json::{Map, Value};
use tracing::Instrument;

use super::{Assignment, MAX_BACKOFF, Memory, Next, Shared, holds_finalizer, is_paused};
use crate::backoff;

struct Pass<'a> {
    shared: &'a Shared,
    assignment: &'a Assignment,
    manifest: &'a Manifest,
    memory: &'a mut Memory,
    /// With this pass's own writes.
    parent: Arc<Object>,
    children: Vec<Arc<Object>>,
    /// To record when the pass ends.
    events: Vec<Event>,
    /// The plugin's, which are news only if its last call did not emit them too.
    emitted: Option<Vec<Event>>,
    /// Whether the pass has changed anything.
    wrote: bool,
}

/// What a pass has to report on its parent.
struct Conclusion {
    verdict: Verdict,
    /// The plugin's status, if it returned one.
    status: Option<Map<String, Value>>,
    /// When the plugin, a throttle or a wait wants the next pass.
    again_in: Option<Duration>,
    /// Whether a failure is retried with backoff, sooner than `again_in` if need be.
    backs_off: bool,
}

/// Why a pass ends early.
enum Exit {
    /// There is nothing to report.
    Quietly(Next),
    /// The view was outdated, and has been corrected.
    Stale(String),
    With(Conclusion),
}

impl Conclusion {
    fn of(verdict: Verdict) -> Self {
        Self { backs_off: matches!(verdict, Verdict::Failed(_)), verdict, status: None, again_in: None }
    }
}

impl From<Problem> for Exit {
    fn from(problem: Problem) -> Self {
        Self::With(Conclusion::of(Verdict::Failed(problem)))
    }
}

/// Returns when to come back, and the parent's resource version if all that led up to it has been seen.
pub(super) async fn run(shared: &Shared, name: &Name, memory: &mut Memory) -> (Next, Option<u64>) {
    let assignment = shared.assignment();
    let manifest = assignment.program.manifest();
    let kind = &manifest.parent.kind;
    let span =
        tracing::info_span!(parent: None, "pass", plugin = manifest.name, object = %format_args!("{kind} {name}"));
    let pass = async {
        if assignment.program.registration.paused || !shared.fence.is_open() {
            return (Next::Never, None);
        }
        let found = find(shared, manifest, name).await;
        if let Ok(found) = &found {
            shared.recorder.tidy(name, found.as_ref().map(|(parent, _)| &**parent)).await;
        }
        let (parent, selected) = match found {
            Ok(Some(found)) => found,
            Ok(None) => return (Next::Forget, None),
            Err(error) => {
                tracing::warn!(%error, "cannot read the parent");
                memory.failures += 1;
                return (Next::After(backoff::after(memory.failures, MAX_BACKOFF)), None);
            }
        };
        if assignment.stranded.as_ref().is_some_and(|cohort| cohort.contains(&parent)) {
            return (Next::Never, None);
        }
        let trial = assignment.trial_of(&parent);
        let candidate = trial.map(|trial| assignment.under(trial));
        let mut pass = Pass::begin(shared, candidate.as_ref().unwrap_or(&assignment), memory, parent);
        let ending = if selected && !pass.parent.is_terminating() { pass.reconcile().await } else { pass.part().await };
        let next = pass.end(ending, selected).await;
        if let Some(trial) = trial.filter(|_| next != Next::AtOnce) {
            trial.readiness.lock().insert(pass.parent.uid().into(), pass.left_it_ready());
        }
        (next, pass.parent.version().parse().ok().filter(|_| next != Next::Forget))
    };
    let logged = async {
        let ended = pass.await;
        tracing::debug!("pass finished");
        ended
    };
    logged.instrument(span).await
}

/// The parent, and whether it is selected.
async fn find(shared: &Shared, manifest: &Manifest, name: &Name) -> Result<Option<(Arc<Object>, bool)>, ApiError> {
    if let Some(parent) = shared.parents.get(name) {
        return Ok(Some((parent.clone(), shared.selects(&parent))));
    }
    if !shared.tracks_departures(manifest)
        || shared.territory.excludes(&manifest.parent, name.namespace(), name.name()).is_some()
    {
        return Ok(None);
    }
    // To a watch, an object that leaves its label selector looks deleted. One that matches will be delivered.
    let live = shared.api.get(shared.parents.kind(), name).await?;
    Ok(live.filter(|live| !shared.parents.watched().labels.matches(&live.meta().labels)).map(|live| (live, false)))
}

impl<'a> Pass<'a> {
    fn begin(shared: &'a Shared, assignment: &'a Assignment, memory: &'a mut Memory, parent: Arc<Object>) -> Self {
        let manifest = assignment.program.manifest();
        if *memory.uid != *parent.uid() {
            let stored = Condition::find(&parent.status(), RECONCILED).filter(|_| manifest.role == Role::Owner);
            let failing = stored.filter(|stored| stored.status == Some(false)).map(|stored| stored.reason.into());
            *memory = Memory { uid: parent.uid().into(), failing, ..Memory::default() };
        }
        let occasion = (parent.generation(), shared.edition.load(Ordering::Relaxed));
        if std::mem::replace(&mut memory.occasion, occasion) != occasion {
            (memory.throttle, memory.failures) = Default::default();
        }
        memory.throttle.forget_the_past();
        Self {
            shared,
            assignment,
            manifest,
            memory,
            parent,
            children: Vec::new(),
            events: Vec::new(),
            emitted: None,
            wrote: false,
        }
    }

    async fn reconcile(&mut self) -> Result<Conclusion, Exit> {
        if self.assignment.retiring {
            return Err(Exit::Quietly(Next::Never));
        }
        self.check_not_paused()?;
        // Stored before anything is made that `finalize` would have to undo.
        self.set_finalizer(self.manifest.has(Hook::Finalize)).await?;
        self.observe();
        let desired = self.call_reconcile().await?;
        let plan = self.plan(&desired)?;
        self.carry_out(&plan).await
    }

    fn left_it_ready(&self) -> bool {
        let ready = self.parent.outline().condition(READY).filter(|_| self.manifest.role == Role::Owner);
        self.memory.failing.is_none() && ready.is_none_or(|ready| ready == "True")
    }

    fn check_not_paused(&self) -> Result<(), Exit> {
        if is_paused(&self.parent) { Err(Exit::With(Conclusion::of(Verdict::Paused))) } else { Ok(()) }
    }

    /// Gathers the children, in an order that depends on nothing but their names.
    fn observe(&mut self) {
        let mut children = self.shared.children.naming(self.parent.name());
        for found in std::mem::take(&mut self.memory.found) {
            match children.iter_mut().find(|cached| cached.kind() == found.kind() && cached.name() == found.name()) {
                Some(cached) if is_later(found.version(), cached.version()) => *cached = found,
                Some(_) => {}
                None => children.push(found),
            }
        }
        let family = Family::new(self.manifest, &self.parent);
        // In a rollout the watches cover the kinds of two versions.
        children.retain(|child| self.manifest.children.contains(child.kind()));
        children.retain(|child| !matches!(family.standing(child, &child.meta()), Standing::Foreign(_)));
        children.sort_by(|a, b| {
            (&a.kind().kind, a.kind().group(), a.name()).cmp(&(&b.kind().kind, b.kind().group(), b.name()))
        });
        self.memory.verified.retain(children.iter());
        self.children = children;
    }

    fn plan(&self, desired: &Desired) -> Result<Plan, Problem> {
        self.in_situation(|situation| Plan::new(situation, desired))
    }

    fn in_situation<T>(&self, decide: impl FnOnce(&Situation) -> T) -> T {
        let family = Family::new(self.manifest, &self.parent);
        let (territory, verified) = (&self.shared.territory, &self.memory.verified);
        decide(&Situation { family: &family, children: &self.children, territory, verified })
    }

    async fn set_finalizer(&mut self, held: bool) -> Result<(), Exit> {
        // An object may come back into the selection between its `finalize` and its release.
        if holds_finalizer(&self.parent, self.manifest) == held
            && !parent::is_finalized(&self.parent, &self.manifest.name)
        {
            return Ok(());
        }
        let written = parent::set_finalizer(&self.shared.api, &self.parent, &self.manifest.name, held).await;
        self.take_in(written, "finalizer").await
    }

    /// Goes on with the parent that a write to it answered with.
    async fn take_in(&mut self, written: Result<Arc<Object>, ApiError>, what: &str) -> Result<(), Exit> {
        match written {
            Ok(parent) => {
                self.shared.parents.record(&parent);
                (self.parent, self.wrote) = (parent, true);
                Ok(())
            }
            Err(error) if error.is_conflict() || error.is_absent() || error.is_about("metadata.uid") => {
                if let Ok(live) = self.shared.api.get(self.parent.kind(), self.parent.name()).await {
                    self.shared.parents.refresh(&self.parent, live.as_ref());
                }
                Err(Exit::Stale("the parent has changed".into()))
            }
            Err(error) => {
                let reason = if error.is_outage() { "WriteFailed" } else { "WriteRefused" };
                Err(Problem::new(reason, format!("the parent's {what} cannot be written: {error}")).into())
            }
        }
    }

    fn announce(&mut self, r#type: EventType, reason: &str, message: String) {
        self.events.push(Event { r#type, reason: reason.into(), message });
    }
}
