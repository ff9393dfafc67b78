//! What one pass would do to the targets of its patches.

use pintle_model::{
    outcome::Outcome,
    patch::{Patch, Target},
    plan::{Action, Plan},
    reply::Problem,
};
use serde_json::{Value, json};

use super::{
    FieldChange, NOT_ALLOWED, changes,
    forecast::{restarts_pods, without_noise},
};
use crate::{
    pass::Report,
    patch::{PatchAction, PatchReport, TARGET_NOT_FOUND},
};

pub struct PatchForecast {
    pub target: Target,
    pub action: PatchAction,
    /// `Configured`, `Unchanged` or `Failed`.
    pub outcome: Outcome,
    pub changes: Vec<FieldChange>,
    /// Whether the target is a workload whose Pods would be started afresh.
    pub restarts: bool,
}

impl PatchForecast {
    pub(super) fn of(tried: &PatchReport, plan: &Plan, report: &Report) -> Self {
        let target = &tried.target;
        let patch = plan.patches().iter().find(|patch| patch.target == *target);
        let mut forecast = Self {
            target: target.clone(),
            action: tried.action,
            outcome: Outcome::Unchanged,
            changes: Vec::new(),
            restarts: false,
        };
        let (before, after) = match (&tried.outcome, patch) {
            (Outcome::Failed(problem), Some(patch)) if problem.reason == TARGET_NOT_FOUND && is_made(target, plan) => {
                (target.object_with(json!({})), patch.object())
            }
            (Outcome::Failed(problem), _) => {
                let is_ours = tried.refusal.as_ref().is_some_and(|error| error.is_missing_right());
                forecast.outcome =
                    Outcome::Failed(if is_ours { Problem::new(NOT_ALLOWED, problem) } else { problem.clone() });
                return forecast;
            }
            _ => versions(tried, patch).unwrap_or_default(),
        };
        forecast.restarts = tried.before.is_some() && restarts_pods(&target.kind, &before, &after);
        forecast.changes = changes(&report.redactor, before, after);
        if !forecast.changes.is_empty() {
            forecast.outcome = Outcome::Configured;
        }
        forecast
    }
}

/// A dry run stores nothing, so a child of the same reply is not there, and nor is what a new Namespace comes with.
fn is_made(target: &Target, plan: &Plan) -> bool {
    let mut created = plan.steps().iter().filter(|step| step.action == Action::Create);
    created
        .any(|step| step.key == target.key || step.kind.is("v1", "Namespace") && step.key.name == target.key.namespace)
}

/// The part of the target that the write is about, before and after it. `None` if there was no write.
fn versions(tried: &PatchReport, patch: Option<&Patch>) -> Option<(Value, Value)> {
    let (before, after) = (tried.before.as_ref()?, tried.after.as_ref()?);
    Some(match patch {
        Some(patch) if patch.target.is_scale() => {
            let count = before.value().pointer("/spec/replicas").cloned();
            (json!({"spec": {"replicas": count}}), patch.fields.clone())
        }
        _ if tried.target.subresource.is_some() => {
            (json!({"status": before.status()}), json!({"status": after.status()}))
        }
        _ => (without_noise(before.value()), without_noise(after.value())),
    })
}
