//! Brings an existing child to its body, by an apply where that is enough.
//!
//! Where it is not, one merge patch writes the body and removes what is in the way, so that the child never passes
//! through a state that nobody asked for. An apply then makes the fields ours again.

use std::sync::Arc;

use pintle_model::{
    fields::{ExtraField, Overlay},
    object::Object,
    outcome::Outcome,
    plan::{Action, Step},
};
use serde_json::Value;

use super::{ChildReport, Executor, Stop};
use crate::{
    ApiError,
    cluster::{Verb, Write},
};

/// How many dry runs the search for blocking fields may take.
const MAX_DRY_RUNS: usize = 48;

impl Executor<'_> {
    pub(super) async fn update(&self, step: &Step, live: &Arc<Object>) -> Result<ChildReport, Stop> {
        let child = &self.at_replys_version(step, live).await?;
        let body = &step.body_for(child, &self.manager);
        let overlay = step.overlay(child, body, &self.manager);
        let mut removed = overlay.leftovers();

        let error = match self.write_without(step, child, &overlay, body, &removed).await {
            Err(Stop::Refused(error)) => error,
            written => return written,
        };
        if error.is_conflict() && step.if_version.is_some() {
            return Err(Stop::changed(child));
        }
        if !error.is_invalid() && !error.is_denied_by_admission() {
            return Err(error.into());
        }

        // An injector may have changed an immutable field, which the body would change back.
        if let Some(patch) = step.relabelling(child, &self.manager, &overlay.patch(&removed)) {
            match self.send(step, child, Verb::Merge, &patch).await {
                Err(Stop::Refused(error)) if !error.is_outage() => {}
                relabelled => return self.report_update(step, relabelled?, &[]).await,
            }
        }
        if let Some(blocking) = self.find_blocking_fields(child, &overlay, &removed, &error).await? {
            removed.extend(blocking);
            return self.rewrite(step, child, &overlay, body, &removed).await;
        }
        if step.replaceable { self.replace(step, body, live, error).await } else { Err(error.into()) }
    }

    async fn at_replys_version(&self, step: &Step, live: &Arc<Object>) -> Result<Arc<Object>, Stop> {
        if step.kind.api_version == live.kind().api_version {
            return Ok(live.clone());
        }
        match self.cluster.get(&step.kind, live.name()).await? {
            Some(converted) if converted.version() == live.version() => Ok(converted),
            _ => Err(Stop::changed(live)),
        }
    }

    /// Writes the body so that the leftovers go, in the cheapest way that does so.
    async fn write_without(
        &self,
        step: &Step,
        child: &Arc<Object>,
        overlay: &Overlay<'_>,
        body: &Value,
        leftovers: &[ExtraField],
    ) -> Result<ChildReport, Stop> {
        if step.action == Action::CheckRollback && self.would_change_nothing(child, &overlay.patch(leftovers)).await? {
            return self.report(step, Outcome::Unchanged, child.clone()).await;
        }
        if leftovers.iter().any(ExtraField::needs_a_patch) {
            return self.rewrite(step, child, overlay, body, leftovers).await;
        }
        let answer = self.send(step, child, Verb::Apply, body).await?;
        self.report_update(step, answer, &[]).await
    }

    async fn rewrite(
        &self,
        step: &Step,
        child: &Arc<Object>,
        overlay: &Overlay<'_>,
        body: &Value,
        removed: &[ExtraField],
    ) -> Result<ChildReport, Stop> {
        let patched = self.send(step, child, Verb::Merge, &overlay.patch(removed)).await?;
        // A dry run stores nothing, so the apply would only meet the old child again.
        if self.options.preview {
            return self.report_update(step, patched, removed).await;
        }
        match self.send(step, &patched, Verb::Apply, body).await {
            // The child's controller has answered the patch already. That brings another pass, which applies if need be.
            Err(Stop::Outdated(_)) => {
                Ok(ChildReport { answer: None, ..self.report_update(step, patched, removed).await? })
            }
            applied => self.report_update(step, applied?, removed).await,
        }
    }

    async fn send(&self, step: &Step, child: &Arc<Object>, verb: Verb, body: &Value) -> Result<Arc<Object>, Stop> {
        self.send_conditional(child, |current| {
            // A write that the plugin made conditional is never moved on to a later version.
            let expected = if step.if_version.is_some() { child.clone() } else { current };
            Box::pin(async move { self.cluster.write(Write::to(&expected, verb, &self.manager, body.clone())).await })
        })
        .await
    }

    async fn dry_run(&self, child: &Arc<Object>, patch: &Value) -> Result<Arc<Object>, Stop> {
        self.send_conditional(child, |current| {
            let patch = patch.clone();
            Box::pin(
                async move { self.cluster.write(Write::to(&current, Verb::DryRunMerge, &self.manager, patch)).await },
            )
        })
        .await
    }

    /// What a rollback holds may be defaults, which come back as soon as they are removed.
    async fn would_change_nothing(&self, child: &Arc<Object>, patch: &Value) -> Result<bool, Stop> {
        Ok(self.dry_run(child, patch).await?.value()["spec"] == child.value()["spec"])
    }

    /// The fewest fields without which the server accepts the body, found by dry runs. `None` if there are no such.
    async fn find_blocking_fields(
        &self,
        child: &Arc<Object>,
        overlay: &Overlay<'_>,
        leftovers: &[ExtraField],
        error: &ApiError,
    ) -> Result<Option<Vec<ExtraField>>, Stop> {
        let accepts = async |blocking: &[ExtraField]| match self
            .dry_run(child, &overlay.patch(&[leftovers, blocking].concat()))
            .await
        {
            Ok(_) => Ok(true),
            Err(Stop::Refused(error)) if !error.is_outage() => Ok(false),
            Err(stop) => Err(stop),
        };
        // An apply turns a map or list that loses its last member into null, and a patch does not.
        if error.is_about_null() && accepts(&[]).await? {
            return Ok(Some(Vec::new()));
        }

        let mut removable = overlay.removable();
        removable.retain(|field| !leftovers.contains(field));
        let mut blocking = suspects(&removable, error, is_named_by);
        if blocking.is_empty() || !accepts(&blocking).await? {
            let nearby =
                suspects(&removable, error, |field, cause| is_named_by(field, cause) || is_beside(field, cause));
            if nearby == blocking || !accepts(&nearby).await? {
                return Ok(None);
            }
            blocking = nearby;
        }

        // Fields are put back in ever smaller groups, for as long as the server still accepts the result.
        let mut dry_runs = 0;
        let mut group = blocking.len();
        while group > 1 {
            group = group.div_ceil(2);
            let mut start = 0;
            while start < blocking.len() {
                dry_runs += 1;
                if dry_runs > MAX_DRY_RUNS {
                    return Ok(None);
                }
                let fewer = [&blocking[..start], &blocking[blocking.len().min(start + group)..]].concat();
                if accepts(&fewer).await? {
                    blocking = fewer;
                } else {
                    start += group;
                }
            }
        }
        Ok(Some(blocking))
    }

    async fn report_update(
        &self,
        step: &Step,
        answer: Arc<Object>,
        removed: &[ExtraField],
    ) -> Result<ChildReport, Stop> {
        let is_same = step.live.as_ref().is_some_and(|seen| seen.version() == answer.version());
        let report = self.report(step, if is_same { Outcome::Unchanged } else { Outcome::Configured }, answer).await?;
        let removed = removed.iter().filter(|field| !field.managers.is_empty()).cloned().collect();
        Ok(ChildReport { removed, ..report })
    }
}

/// The fields that `is_suspect` relates to any field that the server complained of.
fn suspects(
    fields: &[ExtraField],
    error: &ApiError,
    is_suspect: impl Fn(&ExtraField, &[&str]) -> bool,
) -> Vec<ExtraField> {
    let causes = error.invalid_fields();
    fields.iter().filter(|field| causes.iter().any(|cause| is_suspect(field, cause))).cloned().collect()
}

/// Whether the cause is the field, or lies inside it.
fn is_named_by(field: &ExtraField, cause: &[&str]) -> bool {
    cause.starts_with(&field.keys())
}

/// Whether the field shares a map or list with the cause, or lies directly inside the cause.
fn is_beside(field: &ExtraField, cause: &[&str]) -> bool {
    let container = field.container_keys();
    container == cause || cause.split_last().is_some_and(|(_, outer)| container == outer)
}
