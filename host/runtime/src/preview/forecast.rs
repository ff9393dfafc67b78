//! What one pass would do to one parent.

use std::sync::Arc;

use pintle_model::{id::ObjectKey, object::Object, outcome::Outcome, reply::Problem, status};

use super::FieldChange;

/// The reason of a dry run that the previewer, rather than the plugin, has no right to make.
pub const NOT_ALLOWED: &str = "PreviewNotAllowed";

/// It holds no value of a Secret unless that was asked for.
pub struct Forecast {
    pub parent: Arc<Object>,
    /// Why there is no plan: the plugin's own failure, a fault, or an invalid reply.
    pub failure: Option<Problem>,
    /// The reply's children, then those that it deletes, then those that it leaves out and that stay.
    pub children: Vec<ChildForecast>,
    /// To the parent's own labels and annotations.
    pub metadata: Vec<FieldChange>,
    /// Each read and request of the call, in words.
    pub reads: Vec<String>,
}

pub struct ChildForecast {
    pub key: ObjectKey,
    pub live: Option<Arc<Object>>,
    /// What happens once nothing is waited for. `Skipped` is a child that the reply leaves out and that stays.
    pub outcome: Outcome,
    pub changes: Vec<FieldChange>,
    /// Whether it is a workload whose Pods would be started afresh.
    pub restarts: bool,
    /// The children that must be ready before it is written, and are not now.
    pub waits_for: Vec<ObjectKey>,
}

impl ChildForecast {
    pub fn new(key: ObjectKey, live: Option<Arc<Object>>, outcome: Outcome) -> Self {
        Self { key, live, outcome, changes: Vec::new(), restarts: false, waits_for: Vec::new() }
    }

    pub fn problem(&self) -> Option<&Problem> {
        if let Outcome::Failed(problem) = &self.outcome { Some(problem) } else { None }
    }
}

impl Forecast {
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.failure.iter().chain(self.children.iter().filter_map(ChildForecast::problem))
    }

    /// What kept the preview itself from an answer, which says nothing about the plugin.
    pub fn obstacle(&self) -> Option<&Problem> {
        self.problems().find(|problem| matches!(problem.reason.as_str(), "ReadFailed" | "WriteFailed" | NOT_ALLOWED))
    }

    /// Whether the parent reports this failure already, under what runs now.
    pub fn is_known(&self, problem: &Problem) -> bool {
        let reconciled = status::Condition::find(&self.parent.status(), status::RECONCILED);
        reconciled
            .is_some_and(|now| now.status == Some(false) && now.reason == pintle_model::text::reason(&problem.reason))
    }
}
