//! What a pass did. The caller decides what of it to log, count, record or show.

use std::{sync::Arc, time::Duration};

use pintle_model::{
    call::{Circumstances, Effects, Event, Observed},
    id::ObjectId,
    object::Object,
    outcome::Outcome,
    plan::Plan,
    reply::Problem,
    status::Verdict,
};
use serde_json::{Map, Value};

use crate::{Function, Reply, execute::Execution, patch::PatchReport, recording::Answer, redact::Redactor};

/// Messages, logs and Events in it are redacted. Objects and the reply are not.
pub struct Report {
    /// With this pass's own writes.
    pub parent: Arc<Object>,
    pub next: Next,
    /// How long the parent must rest, whatever changes, because it has written in too many passes.
    pub cooldown: Option<Duration>,
    /// `None` if the pass had nothing to do, let the parent go, or must be run again.
    pub verdict: Option<Verdict>,
    /// Why the pass must be run again at once: what it was shown turned out to be outdated.
    pub outdated: Option<String>,
    pub call: Option<CallReport>,
    /// The last plan that was carried out, and how that went.
    pub executed: Option<(Plan, Execution)>,
    pub execution_time: Duration,
    /// What became of each patch, and of each that was released.
    pub patches: Vec<PatchReport>,
    /// The writes to children, and to the targets of patches.
    pub changes: Vec<(ObjectId, Outcome)>,
    /// The status as the plugin returned it.
    pub plugins_status: Option<Map<String, Value>>,
    /// The status that the parent should have, if this pass came as far as to say.
    pub status: Option<Value>,
    /// Whether the next pass comes because the reply asked for one, and has changed the status.
    pub requeued_for_status: bool,
    /// The fields of the plugin's status that the CRD cannot hold.
    pub unfit_status: Vec<String>,
    /// To be recorded on the parent.
    pub events: Vec<Event>,
    /// Says that the parent was let go before `finalize` was done. Its namespace takes no Event any more.
    pub finalize_skipped: Option<String>,
    /// Knows every secret that the call saw or returned.
    pub redactor: Redactor,
}

/// One call of the plugin, with all that it takes to repeat it.
pub struct CallReport {
    pub function: Function,
    pub circumstances: Circumstances,
    pub parent: Arc<str>,
    pub children: Vec<Observed>,
    pub answers: Vec<Answer>,
    /// Whether [`super::Options::keep_answers`] was set. If not, `answers` has only those that held secrets.
    pub has_all_answers: bool,
    pub reply: Reply,
    pub effects: Effects,
    pub time: Duration,
}

/// When the parent wants its next pass, apart from any change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Never,
    AtOnce,
    After(Duration),
    /// After the backoff for so many failures in a row, or after `at_most` if that is sooner.
    Backoff {
        failures: u32,
        at_most: Option<Duration>,
    },
    /// The parent is gone or no longer ours, and all that is remembered of it can go too.
    Forget,
}

impl Next {
    pub const MAX_BACKOFF: Duration = Duration::from_secs(60);

    /// The pause after that many failures in a row, which doubles up to `most`.
    pub fn backoff(failures: u32, most: Duration) -> Duration {
        Duration::from_millis(250).saturating_mul(1 << failures.saturating_sub(1).min(20)).min(most)
    }

    /// The time until the next pass, without the jitter by which a running host shortens a backoff.
    pub fn delay(self) -> Option<Duration> {
        match self {
            Self::Never | Self::Forget => None,
            Self::AtOnce => Some(Duration::ZERO),
            Self::After(delay) => Some(delay),
            Self::Backoff { failures, at_most } => {
                Some(Self::backoff(failures, Self::MAX_BACKOFF).min(at_most.unwrap_or(Duration::MAX)))
            }
        }
    }
}

impl Report {
    pub(super) fn new(parent: Arc<Object>, redactor: Redactor) -> Self {
        Self {
            parent,
            next: Next::Never,
            cooldown: None,
            verdict: None,
            outdated: None,
            call: None,
            executed: None,
            execution_time: Duration::ZERO,
            patches: Vec::new(),
            changes: Vec::new(),
            plugins_status: None,
            status: None,
            requeued_for_status: false,
            unfit_status: Vec::new(),
            events: Vec::new(),
            finalize_skipped: None,
            redactor,
        }
    }

    /// Whether the host would run another pass with no timer: a child has changed, or the reply asked for one.
    pub fn brings_another(&self) -> bool {
        !self.changes.is_empty() || self.requeued_for_status
    }

    /// Why the pass failed, if it did.
    pub fn problem(&self) -> Option<&Problem> {
        self.verdict.as_ref().and_then(Verdict::problem)
    }

    /// Why there was no plan: the plugin's own failure, a fault, or an invalid reply.
    pub fn failure(&self) -> Option<&Problem> {
        self.problem().filter(|_| self.executed.is_none())
    }
}
