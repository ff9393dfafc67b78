//! Brings an existing child to its body, by an apply where that is enough.
//!
//! Where it is not, one merge patch writes the body and removes what is in the way, so that the child never passes
//! through a state that nobody asked for. An apply then makes the fields ours again.

use std::sync::Arc;

use pintle_model::{
    fields::{ExtraField, Overlay},
    keys,
    object::Object,
    outcome::Outcome,
    plan::{Action, Step},
};
use serde_json::{Value, json};

use super::{ChildReport, Executor, Stop};
use crate::cluster::{Verb, Write};

impl Executor<'_> {
    pub(super) async fn update(&self, step: &Step, live: &Arc<Object>) -> Result<ChildReport, Stop> {
        let child = self.at_replys_version(step, live).await?;
        let child = &self.with_managed_fields(step, child).await?;
        let body = &step.body_for(child, &self.manager);
        let overlay = step.overlay(child, body, &self.manager);
        let mut removed = overlay.leftovers();

        let mut error = match self.write_without(step, child, &overlay, body, &removed).await {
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
        // An apply turns a map or list that loses its last member into null, and a patch does not.
        if error.is_about_null() {
            match self.refusal_of(child, &overlay.patch(&removed)).await? {
                Some(true_cause) => error = true_cause,
                None => return self.rewrite(step, child, &overlay, body, &removed).await,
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

    /// Only `managedFields` says which lists merge, and by which keys. Where they were cleared, an apply of nothing
    /// has the server write them anew.
    async fn with_managed_fields(&self, step: &Step, child: Arc<Object>) -> Result<Arc<Object>, Stop> {
        if !child.managers().is_empty() || child.annotation(keys::FIELDS).is_none() || step.if_version.is_some() {
            return Ok(child);
        }
        let kind = child.kind();
        let nothing =
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": child.name().name()}});
        // Under our own name, an apply of nothing would remove whatever we have come to hold meanwhile.
        let manager = format!("{}/nothing", self.manager);
        let applied = self.send_conditional(&child, |current| {
            let (manager, nothing) = (&manager, nothing.clone());
            Box::pin(async move { self.cluster.write(Write::to(&current, Verb::Apply, manager, nothing)).await })
        });
        match applied.await {
            // Admission may object to the child as it stands, and the body may be the cure.
            Err(Stop::Refused(error)) if !error.is_outage() => Ok(child),
            applied => applied,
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

    pub(super) async fn dry_run(&self, child: &Arc<Object>, patch: &Value) -> Result<Arc<Object>, Stop> {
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
