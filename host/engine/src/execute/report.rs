//! What became of each child of a plan.

use std::sync::Arc;

use pintle_model::{
    call::Health, fields::ExtraField, id::ObjectId, object::Object, outcome::Outcome, plan::Step, reply::Problem,
};

use crate::ApiError;

/// The reason of a write that the child's namespace refused because it is being deleted.
pub const NAMESPACE_TERMINATING: &str = "NamespaceTerminating";
/// The reason of a write that will pass within half a minute, once the server has taken in the parent's new CRD.
pub const KIND_NOT_READY: &str = "KindNotReady";

#[derive(Default)]
pub struct Execution {
    /// One for each of the plan's steps, in order.
    pub steps: Vec<ChildReport>,
    /// The removals and prunes that were tried.
    pub deletions: Vec<ChildReport>,
    /// The evictions that were tried. A skipped one waits for its disruption budget.
    pub evictions: Vec<ChildReport>,
    /// Why the reply was abandoned part-way, if the plugin turned out to have been shown an outdated view.
    pub outdated: Option<String>,
    /// Objects in the way of a create that are this parent's after all, and must be observed next time.
    pub found: Vec<Arc<Object>>,
    /// Whether the plan's prunes were put off, because a write failed or a child waits.
    pub pruning_waits: bool,
}

pub struct ChildReport {
    pub id: ObjectId,
    pub outcome: Outcome,
    /// The child as it now stands, as far as we know, at the version that the manifest declares.
    pub live: Option<Arc<Object>>,
    /// The server's answer to writing the step's body, at the version that the reply used.
    pub answer: Option<Arc<Object>>,
    /// What the server said, if that is why it failed.
    pub refusal: Option<ApiError>,
    /// Other people's fields that had to go.
    pub removed: Vec<ExtraField>,
}

/// Why a write did not happen.
#[derive(Clone)]
pub(super) enum Stop {
    /// The plugin was shown an outdated view, and must be called again.
    Outdated(String),
    /// An object that is this parent's to take is in the way of a create.
    Found(Arc<Object>),
    Refused(ApiError),
    Failed(Problem),
}

impl Stop {
    pub fn changed(child: &Object) -> Self {
        Self::Outdated(format!("{child} has changed"))
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Refused(error)
    }
}

impl Execution {
    pub fn reports(&self) -> impl Iterator<Item = &ChildReport> {
        self.steps.iter().chain(&self.deletions).chain(&self.evictions)
    }

    /// Completes the report on a child that was not written.
    pub(super) fn stopped(&mut self, mut report: ChildReport, stop: Stop) -> ChildReport {
        report.outcome = match stop {
            Stop::Failed(problem) => Outcome::Failed(problem),
            Stop::Refused(error) => {
                let problem = Problem::new(reason_of(&error), &error);
                report.refusal = Some(error);
                Outcome::Failed(problem)
            }
            Stop::Outdated(cause) => Outcome::Skipped(self.outdated.insert(cause).clone()),
            Stop::Found(object) => {
                let cause = self.outdated.insert(format!("{object} exists already")).clone();
                self.found.push(object);
                Outcome::Skipped(cause)
            }
        };
        report
    }
}

fn reason_of(error: &ApiError) -> &'static str {
    if error.is_namespace_terminating() {
        NAMESPACE_TERMINATING
    } else if error.is_owner_kind_unknown() {
        KIND_NOT_READY
    } else {
        error.write_reason()
    }
}

impl ChildReport {
    pub(super) fn of_step(step: &Step, outcome: Outcome) -> Self {
        let id = ObjectId {
            api_version: step.kind.api_version.clone(),
            kind: step.key.kind.clone(),
            namespace: Some(step.key.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: step.key.name.clone(),
        };
        Self::new(id, outcome, step.live.clone())
    }

    pub(super) fn new(id: ObjectId, outcome: Outcome, live: Option<Arc<Object>>) -> Self {
        Self { id, outcome, live, answer: None, refusal: None, removed: Vec::new() }
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.outcome.problem()
    }

    /// A child is ready only if it is as desired, too.
    pub fn health(&self, judge: impl FnOnce(&Arc<Object>) -> Health) -> Health {
        match (&self.outcome, &self.live) {
            (Outcome::Failed(problem), _) => Health::Failed(problem.message.clone()),
            (Outcome::Skipped(cause), _) => Health::Progressing(cause.clone()),
            (_, Some(live)) => judge(live),
            (_, None) => Health::Progressing("it does not exist".into()),
        }
    }
}
