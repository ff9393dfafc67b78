//! Runs the host's own pass on the simulated cluster.

use std::{cell::RefCell, marker::PhantomData, sync::Arc};

use pintle_engine::{
    Cluster, Reply,
    memory::{MAX_PASSES, without_marks},
    pass::{Next, Options, Report},
};
use pintle_model::{
    call::{self, Call, EventType},
    object::Object,
    outcome::Outcome,
    owner::Removal,
};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    native::{Native, finish},
    results::{Event, Write},
    simulation::Simulation,
    translate::{self, sdk_id},
};
use crate::{
    error::{Error, Result},
    operator::Operator,
};

/// What one pass did.
#[derive(Default)]
pub(super) struct Passed {
    pub writes: Vec<Write>,
    /// Whether the host would run another at once: a child has changed, or the reply asked for one.
    pub brings_another: bool,
    /// The first write that failed. The others were still made.
    pub refusal: Option<Error>,
}

/// Running the plugin.
impl<O: Operator> Simulation<O> {
    /// Runs one pass: calls the plugin and applies its reply. The error is the plugin's own, `InvalidReply`, or that
    /// of the first write that failed, in which case the others were still made.
    pub fn reconcile(&mut self) -> Result<Vec<Write>> {
        let passed = self.pass()?;
        passed.refusal.map_or(Ok(passed.writes), Err)
    }

    /// Runs passes as the host does, and returns all that they wrote. It ends with one that writes no child, and that
    /// asks for no other by [`Desired::requeue_on_status_change`](crate::Desired::requeue_on_status_change).
    ///
    /// It does so for further parents too. If only one of those is left failing, the error is that one's, and names it.
    #[track_caller]
    pub fn settle(&mut self) -> Result<Vec<Write>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PASSES {
            let version = self.parent.version().to_owned();
            let own = self.pass().unwrap_or_else(|error| Passed { refusal: Some(error), ..Passed::default() });
            let further = self.pass_further_parents();
            all.extend(own.writes);
            all.extend(further.writes);
            // Further parents may have read this one, or changed it.
            let may_wake_others = !self.further.controllers.is_empty() && self.parent.version() != version;
            if !own.brings_another && !further.brings_another && !may_wake_others {
                return own.refusal.or(further.refusal).map_or(Ok(all), Err);
            }
        }
        panic!("the plugin never comes to rest; its last writes were {:?}", &all[all.len().saturating_sub(3)..]);
    }

    /// Like [`Simulation::settle`], in a cluster where every child that is progressing soon becomes ready.
    #[track_caller]
    pub fn settle_ready(&mut self) -> Result<Vec<Write>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PASSES {
            all.extend(self.settle()?);
            let mut progressing = self.children();
            let further = self.cluster.objects().into_iter().filter_map(|object| self.of_further_parent(&object));
            progressing.extend(further.flat_map(|other| other.children()));
            progressing.retain(|child| self.further.controller_of(child.kind()).is_none());
            progressing.retain(|child| matches!(self.cluster.health(child), call::Health::Progressing(_)));
            if progressing.is_empty() {
                return Ok(all);
            }
            progressing.iter().for_each(|child| self.cluster.set_health(&child.key(), call::Health::Ready));
        }
        panic!("the plugin never comes to rest; it changes a child whenever all are ready");
    }

    pub(super) fn with_guest<T>(&self, run: impl FnOnce(&Native<O>, Call) -> T) -> T {
        let block = || Sha256::digest(self.advance_random(1).to_le_bytes());
        let guest = Native {
            manifest: &self.manifest,
            random: &|count| std::iter::repeat_with(block).flatten().take(count).collect(),
            #[cfg(feature = "http")]
            server: self.server.as_deref(),
            tls: RefCell::default(),
            operator: PhantomData,
        };
        let result = run(&guest, self.cluster.call(&self.parent.key(), &self.surroundings, Default::default()));
        self.tls.replace(guest.tls.take());
        result
    }

    /// A pass that finds an object to adopt is run again with it, as in the host.
    pub(super) fn pass(&mut self) -> Result<Passed> {
        let mut passed = Passed::default();
        self.requeue = None;
        loop {
            let (children, metadata) = (self.children(), self.parent()["metadata"].take());
            let (key, mut state) = (self.parent.key(), self.state.clone());
            let report = self
                .with_guest(|guest, call| finish(self.cluster.pass(guest, &key, call, &mut state, Options::default())));
            let Some(report) = report else { return Ok(passed) };
            self.state = state;
            self.parent = report.parent.clone();
            self.note_effects(&report);
            if let Some(problem) = report.failure() {
                return Err(match report.call.as_ref().map(|call| &call.reply) {
                    Some(Reply::Failure(failure)) => translate::error(failure),
                    _ => translate::retried(problem),
                });
            }

            passed.brings_another |= report.brings_another();
            passed.writes.extend(self.child_writes(&report, &children));
            let has_changed = |field: &str| self.parent()["metadata"][field] != metadata[field];
            if has_changed("labels") || has_changed("annotations") {
                passed.writes.push(Write::Metadata);
            }
            if let Some((plan, execution)) = &report.executed {
                self.requeue = plan.requeue_after();
                let of_children = execution.reports().map(|child| (child.id.to_string(), child.problem()));
                let of_patches = report.patches.iter().map(|patch| (patch.target.to_string(), patch.outcome.problem()));
                passed.refusal = of_children.chain(of_patches).find_map(|(object, problem)| {
                    let problem = problem?;
                    Some(Error::retry(&problem.reason, format_args!("{object}: {problem}")))
                });
                if let Some(status) =
                    report.plugins_status.clone().map(Value::from).filter(|status| *status != self.status)
                {
                    self.status = status;
                    passed.writes.push(Write::Status);
                }
            }
            if report.outdated.is_none() {
                return Ok(passed);
            }
        }
    }

    fn note_effects(&mut self, report: &Report) {
        if let Some(call) = &report.call {
            self.gauges.extend(call.effects.gauges.iter().cloned());
            self.events.extend(call.effects.events.iter().map(|event| Event {
                warning: event.r#type == EventType::Warning,
                reason: event.reason.clone(),
                message: event.message.clone(),
            }));
        }
        if report.next == Next::Forget {
            self.gauges.clear();
        }
    }

    /// The pass's own writes that a test can see, and then what the garbage collector deleted.
    fn child_writes(&self, report: &Report, before: &[Arc<Object>]) -> Vec<Write> {
        let as_seen = |child: &Object| {
            let mut body = without_marks(child, self.parent.uid());
            body["metadata"]["resourceVersion"].take();
            (body, Removal::stored(&child.meta()))
        };
        let mut writes = Vec::new();
        for (id, outcome) in &report.changes {
            let old = before.iter().find(|child| child.key() == id.key()).map(|child| as_seen(child));
            let is_patched = report.patches.iter().any(|patch| patch.target.id() == *id);
            match outcome {
                _ if is_patched => writes.push(Write::Patched(sdk_id(id.clone()))),
                Outcome::Created => {
                    self.advance_random(2);
                    writes.push(Write::Created(sdk_id(id.clone())));
                }
                Outcome::Configured if old == self.cluster.find(&id.key()).map(|child| as_seen(&child)) => {}
                Outcome::Configured => {
                    self.advance_random(1);
                    writes.push(Write::Configured(sdk_id(id.clone())));
                }
                Outcome::Evicted => writes.push(Write::Evicted(sdk_id(id.clone()))),
                _ => writes.push(Write::Deleted(sdk_id(id.clone()))),
            }
        }
        for gone in before.iter().filter(|child| self.cluster.find(&child.key()).is_none()) {
            if report.changes.iter().all(|(id, _)| id.key() != gone.key()) {
                writes.push(Write::Deleted(sdk_id(gone.id())));
            }
        }
        writes
    }
}
