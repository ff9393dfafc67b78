//! What one pass over a parent leaves for the next. None of it is progress: a restart loses it, and no harm is done.

use std::{sync::Arc, time::Instant};

use pintle_model::{
    id::{ObjectId, ObjectKey},
    manifest::Role,
    object::Object,
    plan::Verified,
    reply::Problem,
    status::{Condition, RECONCILED},
};

use super::{large::Remembered, patches::PatchState, throttle::Throttle};

#[derive(Clone, Default)]
pub struct ParentState {
    /// The parent that this is about. A namesake starts afresh.
    pub(super) uid: Box<str>,
    /// A change of either of these lifts the throttle and the backoff.
    pub(super) generation: i64,
    pub(super) revision: u64,
    /// Whether any pass has come to its end.
    pub(super) concluded: bool,
    /// How many passes in a row have failed.
    pub(super) failures: u32,
    /// How many passes in a row have met an outdated view.
    pub(super) outdated_passes: u32,
    /// The reason last announced in an Event, until recovery.
    pub(super) failing: Option<Box<str>>,
    /// Hashes of the plugin's Events in the last call, which are not recorded again. `None` before the first call.
    pub(super) events: Option<Box<[u64]>>,
    /// Whether a disruption budget refused an eviction in the last pass.
    pub(super) eviction_waits: bool,
    pub(super) verified: Verified,
    /// `None` for a parent with few children.
    pub(super) remembered: Option<Box<Remembered>>,
    pub(super) throttle: Throttle,
    /// `None` for a parent with no patches.
    pub(super) patches: Option<Box<PatchState>>,
    /// The next call is told of these.
    pub write_failures: Vec<(ObjectId, Problem)>,
    /// Children that the watches cannot see yet, for lack of our label. Each pass reads them anew.
    pub(super) unwatched: Vec<Arc<Object>>,
    /// What the last reply's `remove` named, and was found not to exist. It is not looked for again.
    pub(super) absent: Vec<ObjectKey>,
}

impl ParentState {
    /// The state in which to repeat a call that was shown these children and told of these failures.
    pub(crate) fn restored(
        parent: &Object,
        children: Vec<Arc<Object>>,
        write_failures: Vec<(ObjectId, Problem)>,
    ) -> Self {
        Self { uid: parent.uid().into(), unwatched: children, write_failures, ..Self::default() }
    }

    /// Whether the last pass that came to its end failed.
    pub fn is_failing(&self) -> bool {
        self.failing.is_some()
    }

    /// For a caller whose passes follow one another with no time between them.
    pub fn lift_throttle(&mut self) {
        self.throttle = Throttle::default();
    }

    pub(super) fn begin_pass(&mut self, parent: &Object, role: Role, revision: u64) {
        if *self.uid != *parent.uid() {
            *self = Self { uid: parent.uid().into(), ..Self::default() };
            // A failure that the status reports already is no news after a restart.
            if role == Role::Owner
                && let Some(stored) = Condition::find(&parent.status(), RECONCILED)
                && stored.status == Some(false)
            {
                self.failing = Some(stored.reason.into());
            }
        }
        if self.revision != revision {
            self.remembered = None;
        }
        if self.generation != parent.generation() || self.revision != revision {
            self.generation = parent.generation();
            self.revision = revision;
            self.failures = 0;
            self.outdated_passes = 0;
            self.lift_throttle();
        }
        self.throttle.advance_to(Instant::now());
    }
}
