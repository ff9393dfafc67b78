//! Decides which parent gets a pass, as the host's watches and timers would.
//!
//! A pass that the host would not run could hide a missing requeue. So a parent is woken only by a change to itself, to
//! a child or to an object of a kind that it may read or patch, by new settings, or by its own timer.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use jiff::Timestamp;
use pintle_engine::{
    Hooks, Reply,
    memory::{MAX_PASSES, MemoryCluster},
    pass::{Next, Options, ParentState, Pass, Report},
};
use pintle_model::{call::Fault, object::Object, owner::Owner, scope::NamespaceScope, selection::ParentSelection};

use super::{
    Runner, reference,
    settings::{CallFor, HOST_NAMESPACE},
};
use crate::{Cause, Controller, Failure, world::HostView};

/// What the host remembers of a parent.
#[derive(Default)]
pub struct Slot {
    state: ParentState,
    /// The parent's resource version after its last pass, and a hash of all else that the pass could depend on.
    /// `None` asks for a pass in any case.
    seen: Option<(String, u64)>,
    pub due: Option<Timestamp>,
    pub gauges: Vec<(String, f64)>,
}

impl<'a, G: Hooks> Runner<'a, G> {
    /// The time until the earliest timer of any parent.
    pub fn next_due(&self) -> Option<Duration> {
        let due = self.slots.values().filter_map(|slot| slot.due).min()?;
        Some(due.duration_since(self.cluster().now()).try_into().unwrap_or_default())
    }

    /// The objects that the host's watches of parents would deliver.
    pub(super) fn parents(&self) -> Vec<Arc<Object>> {
        self.parents_in(self.cluster())
    }

    fn parents_in(&self, cache: &MemoryCluster) -> Vec<Arc<Object>> {
        let scope = NamespaceScope::of(&self.registration, HOST_NAMESPACE);
        let mut objects = cache.objects();
        objects.retain(|object| {
            let (kind, name) = (object.kind(), object.name());
            self.subject.controller_of(kind).is_some_and(|controller| !controller.manifest.admit_only)
                && scope.excludes(kind, name.namespace(), name.name()).is_none()
                && !self.registration.paused
        });
        objects
    }

    fn controller(&self, parent: &Object) -> &'a Controller<G> {
        self.subject.controller_of(parent.kind()).expect("only parents are queued")
    }

    /// Runs passes until none is called for.
    pub(super) async fn settle(&mut self) -> Result<(), Failure> {
        if !self.settles {
            return Ok(());
        }
        if let Some(view) = self.stale_view.take() {
            self.pass_on_stale_view(self.parents_in(&view), &view).await?;
            self.run_until_at_rest().await?;
            // This view lacks the host's own writes, as that of a replica which has just taken over may.
            self.pass_on_stale_view(self.parents(), &view).await?;
        }
        self.run_until_at_rest().await
    }

    async fn run_until_at_rest(&mut self) -> Result<(), Failure> {
        for _ in 0..MAX_PASSES {
            let parents = self.parents();
            self.slots.retain(|key, _| parents.iter().any(|parent| parent.key() == *key));
            let mut is_at_rest = true;
            for key in parents.iter().map(|parent| parent.key()) {
                if let Some(parent) = self.cluster().find(&key).filter(|parent| self.is_woken(parent)) {
                    is_at_rest = false;
                    self.pass(parent, None).await?;
                }
            }
            if is_at_rest {
                return Ok(());
            }
        }
        let writes = self.writes();
        let last = writes[writes.len().saturating_sub(3)..].join(", ");
        let cause = if last.is_empty() { "its status keeps changing".into() } else { format!("it last {last}") };
        Err(Failure::new(
            Cause::Restless,
            format!("the plugin has not come to rest after {MAX_PASSES} passes; {cause}"),
        ))
    }

    async fn pass_on_stale_view(&mut self, parents: Vec<Arc<Object>>, view: &MemoryCluster) -> Result<(), Failure> {
        for parent in parents {
            self.pass(parent.clone(), Some(view)).await?;
            if self.cluster().find(&parent.key()).is_none_or(|live| live.uid() != parent.uid()) {
                self.world.collect_garbage(&parent).await?;
            }
        }
        Ok(())
    }

    /// Runs one pass over each of these, whether or not anything has changed.
    pub(super) async fn resync(&mut self, wanted: Vec<Arc<Object>>) -> Result<(), Failure> {
        let watched = self.parents();
        for key in wanted.iter().map(|parent| parent.key()) {
            if let Some(parent) = self.cluster().find(&key).filter(|_| watched.iter().any(|it| it.key() == key)) {
                self.pass(parent, None).await?;
            }
        }
        Ok(())
    }

    /// Moves the clock from timer to timer. After very many it jumps to the end, as that of a suspended host would.
    pub(super) async fn wait(&mut self, duration: Duration) -> Result<(), Failure> {
        let end = self.cluster().now().checked_add(duration).map_err(|error| Failure::new(Cause::Malformed, error))?;
        for _ in 0..MAX_PASSES {
            let Some(due) = self.slots.values().filter_map(|slot| slot.due).min().filter(|due| *due < end) else {
                break;
            };
            self.cluster().set_time(due.max(self.cluster().now()));
            self.settle().await?;
        }
        self.cluster().set_time(end);
        Ok(())
    }

    fn is_woken(&self, parent: &Object) -> bool {
        let Some(Slot { seen: Some((version, surroundings)), due, .. }) = self.slots.get(&parent.key()) else {
            return true;
        };
        version != parent.version()
            || due.is_some_and(|due| due <= self.cluster().now())
            || *surroundings != self.hash_surroundings(parent)
    }

    fn hash_surroundings(&self, parent: &Object) -> u64 {
        let manifest = &self.controller(parent).manifest;
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        self.revision.hash(&mut hasher);
        for object in self.cluster().objects().iter().filter(|object| object.uid() != parent.uid()) {
            let (api_version, kind) = (&object.kind().api_version, &object.kind().kind);
            let is_child = || {
                manifest.child_kind(api_version, kind).is_some()
                    && Owner::parent_named_by(object, &manifest.parent).as_ref() == Some(parent.name())
            };
            if manifest.readable(api_version, kind).is_some()
                || manifest.patchable(api_version, kind).is_some()
                || is_child()
            {
                (object.uid(), object.version()).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    async fn pass(&mut self, parent: Arc<Object>, stale_view: Option<&MemoryCluster>) -> Result<(), Failure> {
        let (controller, key) = (self.controller(&parent), parent.key());
        let surroundings = self.hash_surroundings(&parent);
        let mut slot = self.slots.remove(&key).unwrap_or_default();
        let call = self.new_call(controller, &key, CallFor::Pass);
        let memory = self.cluster().seen_by(controller.manifest.clone());
        let cache = stale_view.map(|view| view.seen_by(controller.manifest.clone()));
        let view = HostView {
            memory: &memory,
            server: self.world.server,
            cache: cache.as_ref().unwrap_or(&memory),
            writes_left: self.writes_left,
            writes: AtomicUsize::new(0),
        };
        let selection = ParentSelection::new(&controller.manifest, &self.registration, HOST_NAMESPACE);
        let pass = Pass {
            cluster: &view,
            call,
            scope: &selection.scope,
            schema: controller.validator.as_ref().map(|validator| &validator.schema),
            options: Options {
                deselected: !selection.includes(&parent),
                revision: self.revision,
                ..Options::default()
            },
        };
        slot.state.lift_throttle();
        let mut report = pass.run(&controller.guest, parent, &mut slot.state).await;

        if view.has_crashed() {
            self.activity.host_writes += self.writes_left.take().unwrap_or_default();
            self.slots.clear();
            // A dead host reports nothing.
            report.events.clear();
            report.verdict = None;
        } else {
            let writes = view.writes.into_inner();
            self.activity.host_writes += writes;
            self.writes_left = self.writes_left.map(|left| left - writes);
            let is_settled = stale_view.is_none() && !report.brings_another() && report.next != Next::AtOnce;
            slot.seen = is_settled.then(|| (report.parent.version().to_owned(), surroundings));
            slot.due = report.next.delay().and_then(|delay| self.cluster().now().checked_add(delay).ok());
            if let Some(call) = &report.call {
                slot.gauges.clone_from(&call.effects.gauges);
            }
            self.slots.insert(key, slot);
        }
        let judged = self.judge(&report);
        self.activity.logs.extend(report.call.iter().flat_map(|call| call.effects.logs.iter().cloned()));
        self.activity.passes.push(report);
        judged
    }

    /// Some things are wrong whatever the scenario expects.
    fn judge(&self, report: &Report) -> Result<(), Failure> {
        if let Some(Reply::Fault(fault)) = report.call.as_ref().map(|call| &call.reply) {
            self.tolerate(&reference(&report.parent), fault)?;
        }
        // The memory refuses nothing as invalid, so this is the private API server's finding.
        let is_unprovoked = self.world.server.is_some() && self.cluster().refused.is_empty();
        match report.problem() {
            Some(problem) if is_unprovoked && problem.reason == "WriteRefused" => {
                Err(Failure::new(Cause::Unmet, format!("the API server refuses what the plugin wants: {problem}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn tolerate(&self, object: &str, fault: &Fault) -> Result<(), Failure> {
        if self.allows_traps || matches!(fault, Fault::Unavailable(_)) {
            return Ok(());
        }
        Err(Failure::new(Cause::Trapped, format!("{object}: {fault}")))
    }
}
