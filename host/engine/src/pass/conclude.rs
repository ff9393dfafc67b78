//! Ends a pass: its verdict, its Events, and when to come back.

use std::{hash::BuildHasher, time::Duration};

use pintle_model::{call::EventType, manifest::Role, reply::Problem, status::Verdict, text};

use super::{Conclusion, Exit, Next, Report, Run, throttle::PASSES};

/// How many passes in a row may meet an outdated view before that counts as a failure, and backs off.
const MAX_OUTDATED_PASSES: u32 = 5;
const MIN_REQUEUE: Duration = Duration::from_millis(100);
const MAX_REQUEUE: Duration = Duration::from_secs(366 * 24 * 3600);
/// How often to look at a parent that has left the watch and is still being finalized.
const DESELECTED_POLL: Duration = Duration::from_secs(30);

impl Run<'_> {
    pub(super) async fn end(mut self, ending: Result<Conclusion, Exit>) -> Report {
        let was_seen_before = self.parent().is_observed() || self.manifest.role == Role::Decorator;
        let outdated_passes = std::mem::take(&mut self.state.outdated_passes);
        self.report.next = match ending {
            Ok(conclusion) | Err(Exit::Conclude(conclusion)) => self.conclude(conclusion, outdated_passes).await,
            Err(Exit::Skip(next)) => next,
            Err(Exit::Outdated(cause)) => self.abandon(cause, outdated_passes).await,
        };
        if self.report.next == Next::Never && self.pass.options.deselected {
            self.report.next = Next::After(DESELECTED_POLL);
        }
        self.announce_releases();
        if self.report.outdated.is_none() {
            self.add_plugins_events(was_seen_before);
        }
        if self.wrote || !self.report.events.is_empty() {
            self.state.throttle.charge((), PASSES);
        }
        self.report.cooldown = self.state.throttle.wait((), PASSES);
        // Without a status subresource our own write raises the generation, which must not lift the throttle.
        self.state.generation = self.parent().generation();
        self.report
    }

    /// Ends a pass that was shown an outdated view.
    async fn abandon(&mut self, cause: String, outdated_passes: u32) -> Next {
        let status = self.report.plugins_status.clone();
        let next = if outdated_passes < MAX_OUTDATED_PASSES {
            if let Some(status) = &status {
                self.save_plugins_status(status).await;
            }
            self.report.outdated = Some(cause);
            Next::AtOnce
        } else {
            let conclusion = Conclusion { status, ..Conclusion::of(Verdict::Failed(endless_conflict(&cause))) };
            self.conclude(conclusion, outdated_passes).await
        };
        self.state.outdated_passes = outdated_passes + 1;
        next
    }

    async fn conclude(&mut self, mut conclusion: Conclusion, outdated_passes: u32) -> Next {
        self.state.concluded = true;
        conclusion.verdict.texts_mut().for_each(|text| self.report.redactor.text(text));

        let mut again_at_once = false;
        let version_before = self.parent().version().to_owned();
        let failure = match self.write_status(&conclusion).await {
            Ok(()) | Err(Exit::Skip(_)) => None,
            Err(Exit::Conclude(refused)) => {
                // The plugin's own fields may be what the server refuses, and the conditions alone may still pass.
                let is_refused = refused.verdict.problem().is_some_and(|problem| problem.reason == "WriteRefused");
                if is_refused && conclusion.status.is_some() {
                    let _reported_below = self.write_status(&refused).await;
                }
                Some(refused.verdict)
            }
            Err(Exit::Outdated(cause)) => {
                self.state.outdated_passes = outdated_passes + 1;
                again_at_once = outdated_passes < MAX_OUTDATED_PASSES;
                (!again_at_once).then(|| Verdict::Failed(endless_conflict(&cause)))
            }
        };
        if let Some(failure) = failure {
            conclusion.backs_off = true;
            if !matches!(conclusion.verdict, Verdict::Failed(_)) {
                conclusion.verdict = failure;
            }
        }

        if conclusion.requeue_on_status_change && self.parent().version() != version_before {
            conclusion.again_in = Some(Duration::ZERO);
            self.report.requeued_for_status = true;
        }

        if conclusion.verdict != Verdict::Paused {
            self.announce_transition(conclusion.verdict.problem());
        }
        self.report.verdict = Some(conclusion.verdict);
        self.state.failures = if conclusion.backs_off { self.state.failures + 1 } else { 0 };
        let delay = conclusion.again_in.map(|delay| delay.clamp(MIN_REQUEUE, MAX_REQUEUE));
        if again_at_once {
            Next::AtOnce
        } else if conclusion.backs_off {
            Next::Backoff { failures: self.state.failures, at_most: delay }
        } else {
            delay.map_or(Next::Never, Next::After)
        }
    }

    /// An Event marks a new reason to fail, and recovery. Other attempts are only logged.
    fn announce_transition(&mut self, problem: Option<&Problem>) {
        let reason = problem.map(|problem| text::reason(&problem.reason).into_boxed_str());
        if self.state.failing == reason {
            return;
        }
        self.state.failing = reason;
        match problem {
            Some(problem) => self.add_event(EventType::Warning, &problem.reason, problem.message.clone()),
            None => self.add_event(EventType::Normal, "Recovered", "reconciled again".into()),
        }
    }

    /// The plugin's Events are news only if its last call did not emit them too.
    fn add_plugins_events(&mut self, was_seen_before: bool) {
        let Some(call) = &self.report.call else { return };
        let hash = |event: &_| foldhash::quality::FixedState::default().hash_one(event);
        let before = self.state.events.replace(call.effects.events.iter().map(hash).collect());
        // After a restart, what a settled parent's first call emits was recorded by the host before us.
        if before.is_none() && was_seen_before && !self.wrote {
            return;
        }
        let before = before.unwrap_or_default();
        self.report.events.extend(call.effects.events.iter().filter(|event| !before.contains(&hash(event))).cloned());
    }
}

fn endless_conflict(cause: &str) -> Problem {
    Problem::new("WriteConflict", format!("{cause}, each time that a write was tried"))
}
