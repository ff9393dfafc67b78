//! Ends a pass: the status, the Events, and when to come back.

use std::{hash::BuildHasher, time::Duration};

use pintle_cluster::{events, parent};
use pintle_model::{
    call::EventType,
    keys,
    manifest::Role,
    redact::Redactor,
    reply::Problem,
    status::{self, Verdict},
    text,
};
use serde_json::Value;

use super::{Conclusion, Exit, MAX_BACKOFF, Next, Pass};
use crate::{backoff, controller::throttle::PASSES};

/// Passes in a row that may be abandoned over an outdated view before it counts as a failure.
const MAX_STALE_PASSES: u32 = 5;
const MIN_REQUEUE: Duration = Duration::from_millis(100);
const MAX_REQUEUE: Duration = Duration::from_secs(366 * 24 * 3600);
/// How often to look at a parent that has left the watch and is still being finalized.
const DEPARTED_POLL: Duration = Duration::from_secs(30);

impl Pass<'_> {
    pub(super) async fn end(&mut self, ending: Result<Conclusion, Exit>, selected: bool) -> Next {
        let was_seen = self.parent.is_observed() || self.manifest.role == Role::Decorator;
        let stale_passes = std::mem::take(&mut self.memory.stale_passes);
        let next = match ending {
            Err(Exit::Quietly(next)) => next,
            Err(Exit::Stale(cause)) if stale_passes < MAX_STALE_PASSES => {
                tracing::debug!(cause, "view outdated");
                (self.memory.stale_passes, self.emitted) = (stale_passes + 1, None);
                Next::AtOnce
            }
            Err(Exit::Stale(cause)) => {
                let problem = Problem::new("WriteConflict", format!("{cause}, each time that a write was tried"));
                self.conclude(Conclusion::of(Verdict::Failed(problem))).await
            }
            Ok(conclusion) | Err(Exit::With(conclusion)) => self.conclude(conclusion).await,
        };
        self.record_events(was_seen).await;
        // Without a status subresource our own write raises the generation, which must not lift the throttle.
        self.memory.occasion.0 = self.parent.generation();
        self.pace(if next == Next::Never && !selected { Next::After(DEPARTED_POLL) } else { next })
    }

    /// Makes a parent rest if it has written in too many passes.
    fn pace(&mut self, next: Next) -> Next {
        if self.wrote {
            self.memory.throttle.charge((), PASSES);
        }
        let Some(pause) = self.memory.throttle.wait((), PASSES) else { return next };
        tracing::warn!("the passes keep writing although the parent is the same, so they are slowed");
        match next {
            Next::Forget => next,
            Next::After(delay) => Next::Rest { pause, then: Some(delay) },
            Next::AtOnce => Next::Rest { pause, then: Some(Duration::ZERO) },
            _ => Next::Rest { pause, then: None },
        }
    }

    async fn conclude(&mut self, mut conclusion: Conclusion) -> Next {
        let mut stale = false;
        self.memory.concluded = true;
        if let Verdict::Failed(problem) = &mut conclusion.verdict {
            self.redact(&mut problem.message);
        }
        match self.write_status(&conclusion).await {
            Ok(()) => {}
            Err(Exit::With(refused)) => {
                // The plugin's own fields may be what the schema refuses, and the conditions alone may still pass.
                if conclusion.status.is_some()
                    && matches!(&refused.verdict, Verdict::Failed(problem) if problem.reason == "WriteRefused")
                {
                    let _reported_below = self.write_status(&refused).await;
                }
                if !matches!(conclusion.verdict, Verdict::Failed(_)) {
                    conclusion.verdict = refused.verdict;
                }
                conclusion.backs_off = true;
            }
            Err(_) => stale = true,
        }

        let (outcome, problem) = match &conclusion.verdict {
            Verdict::Succeeded { .. } => ("succeeded", None),
            Verdict::Failed(problem) => ("failed", Some(problem)),
            Verdict::Stalled(problem) => ("stalled", Some(problem)),
            Verdict::Paused => return if stale { Next::AtOnce } else { Next::Never },
        };
        self.shared.metrics.reconciles.count(outcome);
        self.announce_transition(problem);
        self.memory.failures = if conclusion.backs_off { self.memory.failures + 1 } else { 0 };
        let retry = conclusion.backs_off.then(|| backoff::after(self.memory.failures, MAX_BACKOFF));
        match conclusion.again_in.into_iter().chain(retry).min() {
            _ if stale => Next::AtOnce,
            Some(delay) => Next::After(delay.clamp(MIN_REQUEUE, MAX_REQUEUE)),
            None => Next::Never,
        }
    }

    /// The server and the reply check quote what they refuse, and a plugin may have put a password anywhere.
    fn redact(&self, text: &mut String) {
        let mut redactor = Redactor::default();
        self.assignment.program.secrets.0.values().for_each(|value| redactor.add_value(value));
        let secrets = self.children.iter().filter(|child| child.kind().is("v1", "Secret"));
        secrets.for_each(|secret| redactor.add_secret(secret.json()));
        redactor.redact(text);
    }

    async fn write_status(&mut self, conclusion: &Conclusion) -> Result<(), Exit> {
        if self.manifest.role == Role::Decorator {
            return Ok(());
        }
        let held = status::held(&self.parent, &keys::manager(&self.manifest.name));
        let mut wanted = status::compose(
            &self.parent,
            &held,
            conclusion.status.as_ref(),
            &conclusion.verdict,
            jiff::Timestamp::now(),
        );
        let subresource = self.fit(&mut wanted);
        let is_empty = |status: &Value| status.as_object().is_none_or(|fields| fields.is_empty());
        let schema = self.assignment.schema.as_ref();
        if is_empty(&wanted) && is_empty(&held) || status::is_current(&wanted, &held, &self.parent.status(), schema) {
            return Ok(());
        }
        let seen = self.parent.clone();
        let written = parent::write_status(&self.shared.api, &seen, &self.manifest.name, &wanted, subresource).await;
        // The status may hold what the plugin cannot learn again, such as an outside ID, so an edit does not void it.
        if written.as_ref().is_err_and(|error| error.is_conflict())
            && let Ok(Some(live)) = self.shared.api.get(seen.kind(), seen.name()).await
            && live.uid() == seen.uid()
        {
            let rewritten =
                parent::write_status(&self.shared.api, &live, &self.manifest.name, &wanted, subresource).await;
            self.shared.parents.record(&rewritten.unwrap_or(live));
            return Err(Exit::Stale("the parent has changed".into()));
        }
        // A CRD that has lost its status subresource answers as if the parent were gone.
        if let Some(error) = written.as_ref().err().filter(|error| error.is_absent())
            && self
                .shared
                .api
                .get(seen.kind(), seen.name())
                .await
                .is_ok_and(|live| live.is_some_and(|live| live.uid() == seen.uid()))
        {
            let message = format!("the parent's status cannot be written; has its CRD lost the subresource? {error}");
            return Err(Problem::new("WriteRefused", message).into());
        }
        self.take_in(written, "status").await
    }

    /// Cuts a status down to what the CRD can hold, and tells whether that has a status subresource.
    fn fit(&self, status: &mut Value) -> bool {
        let Some(schema) = &self.assignment.schema else { return true };
        let mut unfit = schema.fit_status(status);
        if !schema.has_status_subresource() {
            // Each status write then raises the generation, which could never be caught up with.
            let conditions = status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
            conditions
                .filter_map(Value::as_object_mut)
                .for_each(|condition| drop(condition.remove("observedGeneration")));
            if status.as_object_mut().and_then(|fields| fields.remove("observedGeneration")).is_some() {
                unfit.push("status.observedGeneration (it has no status subresource)".into());
            }
        }
        if !unfit.is_empty() {
            const MOST: usize = 20;
            let mut known = self.shared.unfit_status.lock();
            let room = MOST.saturating_sub(known.len());
            known.extend(unfit.into_iter().take(room));
        }
        schema.has_status_subresource()
    }

    /// An Event marks a new reason to fail, and recovery. Other attempts are only logged.
    fn announce_transition(&mut self, problem: Option<&Problem>) {
        let reason = problem.map(|problem| text::reason(&problem.reason).into_boxed_str());
        if let (Some(problem), Some(reason)) = (problem, &reason) {
            tracing::warn!(%reason, cause = text::one_line(&problem.message, 4096), "pass failed");
        }
        if std::mem::replace(&mut self.memory.failing, reason) == self.memory.failing {
            return;
        }
        match problem {
            Some(problem) => self.announce(EventType::Warning, &problem.reason, problem.message.clone()),
            None => self.announce(EventType::Normal, "Recovered", "reconciled again".into()),
        }
    }

    async fn record_events(&mut self, was_seen: bool) {
        if let Some(emitted) = self.emitted.take() {
            let hash = |event: &_| foldhash::quality::FixedState::default().hash_one(event);
            let before = self.memory.events.replace(emitted.iter().map(hash).collect());
            // After a restart, what a settled parent's first call emits was recorded by the host before us.
            if before.is_some() || self.wrote || !was_seen {
                let before = before.unwrap_or_default();
                self.events.extend(emitted.into_iter().filter(|event| !before.contains(&hash(event))));
            }
        }
        for event in std::mem::take(&mut self.events) {
            events::record(&self.shared.api, &self.parent, &self.manifest.name, &event).await;
        }
    }
}
