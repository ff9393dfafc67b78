//! Which passes over a parent are charged to its plugin's request budget, and wait when that is overdrawn.
//!
//! The passes that settle a parent are free, so that neither a restart nor thousands of new parents are slowed.
//! What a plugin goes on doing after them is not.

use std::{
    hash::BuildHasher,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use pintle_cluster::{Api, meter::Meter};
use pintle_engine::pass::Report;
use pintle_model::object::Object;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{Next, Priority, Shared};
use crate::request_budget::cost;

/// So many passes are free after an edit of the parent, a reload, or a change that finds the parent at rest.
const FREE_PASSES: u8 = 10;
/// A parent is at rest when its passes have sent no request for this long.
const REST: Duration = Duration::from_secs(30);

/// What is remembered of one parent between its passes.
#[derive(Default)]
pub struct Allowance {
    /// A hash of all that an edit or a reload changes, as the last pass left it.
    edition: u64,
    free_passes: u8,
    /// How many of the last pass's requests count. The next is expected to send as many.
    last_requests: u32,
    /// Whether the last pass wrote a child, which brings the next one.
    wrote_child: bool,
    last_request_at: Option<Instant>,
    /// When the last pass wanted to be followed by another.
    requeue_at: Option<Instant>,
    waiting: Option<Box<Waiting>>,
}

/// A parent's place in the line for the budget. Dropping it gives the place up.
struct Waiting {
    /// Gives the estimate that was charged, once the parent's turn has come.
    charged: oneshot::Receiver<Duration>,
    _task: AbortOnDropHandle<()>,
}

/// A pass that may begin.
pub struct MeteredPass {
    /// The pass sends all its requests through this.
    pub api: Api,
    meter: Arc<Meter>,
    revision: u64,
    /// What has been charged in advance. It is `None` for a free pass.
    charged: Option<Duration>,
    /// Whether the plugin brought this pass on itself, by a requeue, a failure or a write.
    is_self_caused: bool,
}

impl Allowance {
    /// Returns `None` if the pass must wait. The parent is then queued again when its turn comes.
    pub(super) fn begin_pass(&mut self, shared: &Shared, parent: &Object) -> Option<MeteredPass> {
        let revision = shared.revision.load(Ordering::Relaxed);
        let is_self_caused = self.wrote_child || self.requeue_at.is_some_and(|due| due <= Instant::now());
        let is_at_rest = self.waiting.is_none() && self.last_request_at.is_none_or(|last| last.elapsed() > REST);
        if self.edition != edition(parent, revision) || (is_at_rest && !is_self_caused) {
            self.free_passes = FREE_PASSES;
            self.waiting = None;
        }
        let charged = if self.free_passes > 0 {
            self.free_passes -= 1;
            None
        } else {
            Some(self.take_turn(shared, parent)?)
        };
        let (api, meter) = shared.api.metered();
        Some(MeteredPass { api, meter, revision, charged, is_self_caused })
    }

    pub(super) fn end_pass(&mut self, shared: &Shared, pass: &MeteredPass, report: &Report, next: Next) {
        let MeteredPass { meter, revision, charged, is_self_caused, .. } = pass;
        // One change to a Secret may rightly change a thousand copies of it.
        self.last_requests = if *is_self_caused { meter.total() } else { meter.total() - meter.writes() };
        if let Some(charged) = charged {
            let cost = cost(self.last_requests, &shared.assignment().program.registration);
            shared.budget.settle(*charged, cost);
        }
        let now = Instant::now();
        if meter.total() > 0 {
            self.last_request_at = Some(now);
        }
        self.edition = edition(&report.parent, *revision);
        self.wrote_child = !report.changes.is_empty();
        self.requeue_at = match next {
            Next::AtOnce => Some(now),
            Next::After(delay) | Next::Throttled { then: Some(delay), .. } => Some(now + delay),
            Next::Never | Next::Forget | Next::Throttled { then: None, .. } => None,
        };
    }

    /// Returns what has been charged for the pass, or `None` while the parent is in line.
    fn take_turn(&mut self, shared: &Shared, parent: &Object) -> Option<Duration> {
        if let Some(waiting) = &mut self.waiting {
            let charged = waiting.charged.try_recv().ok()?;
            self.waiting = None;
            return Some(charged);
        }
        let estimate = cost(self.last_requests, &shared.assignment().program.registration);
        if estimate.is_zero() || shared.budget.try_take(estimate) {
            return Some(estimate);
        }

        tracing::debug!("the pass waits for the request budget");
        let (budget, throttled) = (shared.budget.clone(), shared.metrics.plugin.throttled_seconds.clone());
        // The queue owns this allowance, and so the task.
        let (queue, name) = (Arc::downgrade(&shared.queue), parent.name().clone());
        let (grant, charged) = oneshot::channel();
        let task = tokio::spawn(async move {
            budget.take(estimate, &throttled).await;
            if let (Ok(()), Some(queue)) = (grant.send(estimate), queue.upgrade()) {
                queue.push(&name, Priority::Resync);
            }
        });
        self.waiting = Some(Box::new(Waiting { charged, _task: AbortOnDropHandle::new(task) }));
        None
    }
}

fn edition(parent: &Object, revision: u64) -> u64 {
    let edition = (parent.uid(), parent.generation(), parent.is_terminating(), revision);
    foldhash::quality::FixedState::default().hash_one(edition)
}
