//! Runs one plugin: its watches, its queue and its workers.

mod allowance;
mod assignment;
mod census;
mod pass;
mod queue;

use std::{
    collections::{BTreeSet, HashSet},
    panic::AssertUnwindSafe,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use pintle_cluster::{
    Api,
    cache::{Cache, Change},
    children::Children,
    fence::Fence,
    parent,
    readiness::Readiness,
    reads::ReadWatches,
    watch::{WatchState, WatchStates, Watched},
};
use pintle_model::{
    id::Name,
    manifest::{Manifest, Role},
    object::Object,
    registration::Registration,
    scope::NamespaceScope,
    selection::ParentSelection,
    selector::Selector,
};
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument;

pub use self::assignment::{Assignment, Candidate};
pub use self::census::Census;
use self::{
    census::LastPasses,
    pass::Memory,
    queue::{Next, Priority, Queue},
};
use crate::{
    backoff, host::Host, metrics::ControllerMetrics, recording::Recorder, request_budget::RequestBudget,
    start_limiter::Permit,
};

/// How long passes under way may take to end when a controller stops. Any pass may be cut short without harm.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// After this long with no pass, the plugin's code need not stay in memory.
const IDLE_AFTER: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = pintle_engine::pass::Next::MAX_BACKOFF;

/// Dropping it ends its passes and watches at once.
pub struct Controller {
    shared: Arc<Shared>,
    watch_states: WatchStates,
    stop: CancellationToken,
    dispatcher: AbortOnDropHandle<()>,
}

struct Shared {
    host: Arc<Host>,
    /// As the plugin, behind the fence.
    api: Api,
    fence: Fence,
    /// The name of the registration.
    registration: Name,
    assignment: Mutex<Arc<Assignment>>,
    /// Counts the swaps.
    revision: AtomicU64,
    scope: Arc<NamespaceScope>,
    parents: Cache,
    selection: ParentSelection,
    children: Children,
    /// It is set before the first pass.
    readiness: OnceLock<Readiness>,
    reads: Arc<ReadWatches>,
    recorder: Recorder,
    queue: Arc<Queue<Memory>>,
    budget: Arc<RequestBudget>,
    /// UIDs of parents seen with the `orphan` finalizer, which may be gone again before their pass.
    orphaning: Arc<Mutex<HashSet<Box<str>>>>,
    /// Status fields that the CRD cannot hold.
    unfit_status: Mutex<BTreeSet<String>>,
    last_passes: Mutex<LastPasses>,
    metrics: Arc<ControllerMetrics>,
    /// Told after each pass.
    activity: Notify,
}

/// The parents that a plugin serves under a registration.
pub fn watched_parents(host: &Host, manifest: &Manifest, registration: &Registration) -> Watched {
    let ParentSelection { kind, scope, labels, .. } = ParentSelection::new(manifest, registration, &host.namespace);
    Watched {
        namespaces: if manifest.admit_only { Vec::new() } else { scope.scopes(&kind) },
        fields: scope.field_selector(&kind),
        kind: Arc::new(kind),
        labels,
        idle_timeout: host.watch_idle_timeout,
    }
}

impl Controller {
    /// `api` acts as the plugin.
    pub fn start(host: &Arc<Host>, registration: &Name, api: &Api, fence: &Fence, assignment: Assignment) -> Self {
        let program = assignment.program.clone();
        let (manifest, idle_timeout) = (&assignment.watched(), host.watch_idle_timeout);
        let _span = tracing::info_span!(parent: None, "controller", plugin = manifest.name).entered();
        let metrics = host.metrics.controller(&manifest.name, &manifest.parent);
        metrics.plugin.declared_gauges.lock().clone_from(&manifest.gauges);
        let writes = metrics.plugin.clone();
        let api = api.fenced(fence.clone()).counting(Arc::new(move |verb| writes.writes.count(verb)));
        let scope = host.scope(&program.registration);

        let queue = Arc::new(Queue::new(metrics.queue_depth.clone()));
        let orphaning = Arc::default();
        // The queue holds what each parent read, and that must not hold the queue in turn.
        let for_reads = Arc::downgrade(&queue);
        let on_read = Arc::new(move |parent: &Name| {
            if let Some(queue) = for_reads.upgrade() {
                queue.push(parent, Priority::Change);
            }
        });
        let memory = host.loader.budget.cache_account(&manifest.name);
        let reads = Arc::new(ReadWatches::start(&api, manifest, &scope, idle_timeout, &memory, on_read));
        let on_parent = {
            let (queue, reads, orphaning) = (queue.clone(), reads.clone(), Arc::clone(&orphaning));
            Arc::new(move |change| parent_changed(&queue, &reads, &orphaning, change))
        };
        let on_child = {
            let (queue, reads) = (queue.clone(), reads.clone());
            Arc::new(move |change| child_changed(&queue, &reads, &change))
        };

        let shared = Arc::new(Shared {
            parents: Cache::start(&api, watched_parents(host, manifest, &program.registration), None, on_parent),
            selection: ParentSelection::new(manifest, &program.registration, &host.namespace),
            children: Children::watch(&api, manifest, &scope, idle_timeout, on_child),
            reads,
            recorder: Recorder::new(host.api.fenced(fence.clone()), &host.namespace, manifest),
            readiness: OnceLock::new(),
            host: host.clone(),
            api,
            fence: fence.clone(),
            registration: registration.clone(),
            assignment: Mutex::new(Arc::new(assignment)),
            revision: AtomicU64::new(0),
            scope: Arc::new(scope),
            queue,
            budget: host.request_budgets.of(&manifest.name),
            orphaning,
            unfit_status: Mutex::default(),
            last_passes: Mutex::default(),
            metrics,
            activity: Notify::new(),
        });
        let stop = CancellationToken::new();
        let dispatcher = tokio::spawn(dispatch(shared.clone(), stop.clone()).in_current_span());
        Self { watch_states: shared.watch_states(), shared, stop, dispatcher: AbortOnDropHandle::new(dispatcher) }
    }

    /// Whether `assignment` needs just the watches that this controller has.
    pub fn can_run(&self, assignment: &Assignment) -> bool {
        self.shared.assignment().needs_the_same_watches(assignment)
    }

    /// The selected parents that are not paused.
    pub fn parents(&self) -> Vec<Arc<Object>> {
        self.selected_parents().into_iter().filter(|parent| !parent.is_paused()).collect()
    }

    /// In order, and without those that are being deleted.
    pub fn selected_parents(&self) -> Vec<Arc<Object>> {
        let mut parents = self.shared.parents.all();
        parents.retain(|parent| self.shared.selection.includes(parent) && !parent.is_terminating());
        parents.sort_by(|a, b| a.name().cmp(b.name()));
        parents
    }

    pub fn children_of(&self, parent: &Object) -> Vec<Arc<Object>> {
        self.shared.children.naming(parent.name())
    }

    /// Passes that begin from now on use the new assignment, and every parent gets one.
    pub fn swap(&self, assignment: Assignment) {
        self.shared.metrics.plugin.declared_gauges.lock().clone_from(&assignment.program.manifest().gauges);
        *self.shared.assignment.lock() = Arc::new(assignment);
        self.shared.revision.fetch_add(1, Ordering::Relaxed);
        self.shared.unfit_status.lock().clear();
        self.shared.parents.all().iter().for_each(|parent| self.shared.queue.push(parent.name(), Priority::Resync));
    }

    /// Lets passes under way end, and begins no more.
    pub async fn stop(mut self) {
        self.stop.cancel();
        if tokio::time::timeout(DRAIN_TIMEOUT, &mut self.dispatcher).await.is_err() {
            self.dispatcher.abort();
            let _cancelled = (&mut self.dispatcher).await;
        }
    }

    pub fn watch_state(&self) -> WatchState {
        self.watch_states.current()
    }

    /// Whether every parent has had the pass that it was due.
    pub fn is_idle(&self) -> bool {
        self.shared.queue.is_idle()
    }

    /// Waits for a change to [`Controller::watch_state`] (false), or for a pass to end if `passes` is set (true).
    pub async fn changed(&mut self, passes: bool) -> bool {
        tokio::select! {
            () = self.watch_states.changed() => false,
            () = self.shared.activity.notified(), if passes => true,
        }
    }

    pub fn unfit_status(&self) -> BTreeSet<String> {
        self.shared.unfit_status.lock().clone()
    }

    /// It also sets the gauges.
    pub fn count(&self) -> Census {
        let Shared { parents, children, metrics, .. } = &*self.shared;
        let role = self.shared.assignment().program.manifest().role;
        let mut selected = parents.all();
        selected.retain(|parent| self.shared.selection.includes(parent));
        let census = self.shared.last_passes.lock().census(&selected, role, children.count_with_parent());
        metrics.cached_parents.set(parents.count() as i64);
        metrics.cached_children.set(children.count() as i64);
        metrics.failing_parents.set(census.counts.failing as i64);
        census
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.shared.metrics.clear_gauges();
    }
}

impl Shared {
    fn assignment(&self) -> Arc<Assignment> {
        self.assignment.lock().clone()
    }

    fn watch_states(&self) -> WatchStates {
        self.parents.watch_states().and(self.children.watch_states()).and(self.reads.watch_states())
    }

    /// Whether an object that leaves the label selector, and so the watch, can have anything of ours to clean up.
    fn tracks_departures(&self, manifest: &Manifest) -> bool {
        !self.parents.watched().labels.is_empty() && (manifest.role == Role::Decorator || manifest.uses_finalizer())
    }

    async fn learn_readiness(&self) {
        let manifest = self.assignment().watched();
        for failures in 1.. {
            match Readiness::of_children(&self.host.api, &manifest).await {
                Ok(readiness) => return drop(self.readiness.set(readiness)),
                // A role that dates from before the host read CRDs must not stop every plugin.
                Err(error) if error.is_missing_right() => {
                    return tracing::warn!(%error, "a child with no Ready condition counts as ready; update the host's role");
                }
                Err(error) => tracing::warn!(%error, "cannot read the CRDs of the child kinds"),
            }
            tokio::time::sleep(backoff::after(failures, MAX_BACKOFF)).await;
        }
    }

    /// Finds those that left while no host was watching.
    async fn queue_departures(&self) {
        let assignment = self.assignment();
        let manifest = assignment.program.manifest();
        let everything = Watched { labels: Selector::default(), ..self.parents.watched().clone() };
        let leaves_marks = manifest.uses_finalizer() || manifest.writes_metadata;
        for failures in (1..).take_while(|_| leaves_marks && self.tracks_departures(manifest)) {
            match parent::marked_by(&self.api, &everything, &manifest.name).await {
                Ok(marked) => return marked.iter().for_each(|parent| self.queue.push(parent.name(), Priority::Resync)),
                Err(error) => tracing::warn!(%error, "cannot list the objects that left the selection"),
            }
            tokio::time::sleep(backoff::after(failures, MAX_BACKOFF)).await;
        }
    }
}

fn child_changed(queue: &Queue<Memory>, reads: &ReadWatches, change: &Change) {
    let priority = if change.routine { Priority::Resync } else { Priority::Change };
    for parent in change.parents.iter().flatten() {
        reads.note_change(parent, change.new.as_deref());
        queue.push(parent, priority);
    }
}

fn parent_changed(queue: &Queue<Memory>, reads: &ReadWatches, orphaning: &Mutex<HashSet<Box<str>>>, change: Change) {
    match (&change.old, &change.new) {
        (_, Some(parent)) => {
            if parent.is_terminating() && parent.has_finalizer("orphan") {
                orphaning.lock().insert(parent.uid().into());
            }
            let seen = || parent.is_observed() && !parent.is_terminating();
            let priority = if change.routine && seen() { Priority::Resync } else { Priority::Change };
            reads.note_change(parent.name(), Some(parent));
            queue.push_version(parent.name(), priority, parent.version().parse().ok().filter(|_| !change.routine));
        }
        (Some(gone), None) => {
            orphaning.lock().remove(gone.uid());
            queue.push(gone.name(), Priority::Change);
        }
        (None, None) => {}
    }
}

async fn dispatch(shared: Arc<Shared>, stop: CancellationToken) {
    let mut passes = JoinSet::new();
    let work = async {
        let mut watches = shared.watch_states();
        watches.synced().await;
        shared.learn_readiness().await;
        let sweeper = shared.clone();
        let sweep = async move {
            sweeper.recorder.resume().await.iter().for_each(|parent| sweeper.queue.push(parent, Priority::Resync));
            sweeper.queue_departures().await;
        };
        let _sweep = AbortOnDropHandle::new(tokio::spawn(sweep.in_current_span()));
        let mut resident = true;
        loop {
            let workers = shared.assignment().program.registration.concurrency;
            tokio::select! {
                biased;
                turn = shared.queue.next(workers) => {
                    while passes.try_join_next().is_some() {}
                    // After a restore of etcd, some caches hold the lost history until they have listed again.
                    watches.synced().await;
                    let permit = shared.host.start_limiter.enter(passes.len()).await;
                    shared.metrics.plugin.queue_wait_seconds.observe(turn.wanted_since.elapsed().as_secs_f64());
                    passes.spawn(pintle_sandbox::with_replies(take_turn(shared.clone(), turn, permit)));
                    resident = true;
                }
                () = async { tokio::time::sleep(IDLE_AFTER).await }, if resident => {
                    while passes.try_join_next().is_some() {}
                    resident = !shared.queue.is_idle();
                    if !resident {
                        shared.assignment().program.plugin.release_memory();
                    }
                }
            }
        }
    };
    stop.run_until_cancelled(work).await;
    while passes.join_next().await.is_some() {}
}

async fn take_turn(shared: Arc<Shared>, mut turn: queue::Turn<Memory>, permit: Permit) {
    // A bug in one pass must not strand its parent, nor take a worker with it.
    let pass = AssertUnwindSafe(Box::pin(pass::run(&shared, &turn.name, &mut turn.memory))).catch_unwind();
    let (next, version) = permit.hold_during(pass).await.unwrap_or((Next::After(MAX_BACKOFF), None));
    if next == Next::Forget {
        shared.metrics.set_gauges(&turn.name, Vec::new());
        shared.last_passes.lock().forget(&turn.name);
        shared.reads.forget(&turn.name);
    }
    shared.queue.finish(turn, next, version);
    shared.activity.notify_one();
}
