//! What became of one patch.

use std::sync::Arc;

use pintle_model::{object::Object, outcome::Outcome, patch::Target, reply::Problem, text};
use serde::Serialize;

use super::Verified;
use crate::ApiError;

/// The reason of a patch whose target is absent.
pub const TARGET_NOT_FOUND: &str = "TargetNotFound";
/// The reason of a patch that would change a field which another manager holds.
pub const FIELD_CONFLICT: &str = "FieldConflict";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PatchAction {
    /// The reply has the patch.
    Apply,
    /// The parent no longer wants its fields on the target.
    Release,
}

pub struct PatchReport {
    pub target: Target,
    pub action: PatchAction,
    pub outcome: Outcome,
    /// The target as it was found.
    pub before: Option<Arc<Object>>,
    /// The target after the write, if there was one.
    pub after: Option<Arc<Object>>,
    /// What the server said, if that is why it failed.
    pub refusal: Option<ApiError>,
    /// Why the plugin must be called again: the target is no longer what it was shown.
    pub(crate) outdated: Option<String>,
    pub(crate) verified: Option<Verified>,
}

/// Why a write did not happen.
pub(crate) enum Stop {
    Outdated(String),
    Skipped(String),
    Refused(ApiError),
    Failed(Problem),
}

impl Stop {
    pub fn changed(target: &Target) -> Self {
        Self::Outdated(format!("{target} has changed"))
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Refused(error)
    }
}

impl PatchReport {
    pub(super) fn new(target: &Target, action: PatchAction) -> Self {
        Self {
            target: target.clone(),
            action,
            outcome: Outcome::Unchanged,
            before: None,
            after: None,
            refusal: None,
            outdated: None,
            verified: None,
        }
    }

    pub(super) fn stop(&mut self, stop: Stop) {
        self.outcome = match stop {
            Stop::Outdated(cause) => Outcome::Skipped(self.outdated.insert(cause).clone()),
            Stop::Skipped(cause) => Outcome::Skipped(cause),
            Stop::Failed(problem) => Outcome::Failed(problem),
            Stop::Refused(error) => {
                let problem = self.explain(&error);
                self.refusal = Some(error);
                Outcome::Failed(problem)
            }
        };
    }

    fn explain(&self, error: &ApiError) -> Problem {
        let conflicts = error.field_conflicts();
        if !conflicts.is_empty() {
            let held = conflicts.iter().map(|(field, manager)| format!("the manager {manager} holds {field}"));
            let held = text::some_of(held, ", and ");
            let message = format!("{held}; remove the field there, or have the plugin force its patch");
            return Problem::new(FIELD_CONFLICT, message);
        }
        let attempt = match self.action {
            PatchAction::Apply => "it cannot be patched",
            PatchAction::Release => "the parent's fields cannot be removed from it",
        };
        Problem::new(error.write_reason(), format!("{attempt}: {error}"))
    }
}
