//! The checks at the end of a case: the disturbances stop, and the plugin must put everything right.

use std::{sync::Arc, time::Duration};

use pintle_engine::{Cluster, Hooks, memory::MAX_PASSES};
use pintle_model::{call::Health, object::Object};
use serde_json::json;

use super::{
    Check, Finding,
    state::{Difference, Messages, State},
    trial::{Stop, Trial},
};
use crate::{Many, Scenario, Span, Step, reference};

/// How many of its timers a plugin is given to become ready, or to let a parent go.
const TIMERS_TO_GET_READY: usize = 4;
const TIMERS_TO_LET_GO: usize = 30;
/// How far the clock moves for the pass at rest, unless a timer is due sooner.
const REST: Duration = Duration::from_secs(3600);
/// How many further direct paths may show that a difference is due to chance.
const MAX_VARIATIONS: u32 = 4;
/// The namespace of the objects that only shift the UIDs and resource versions of a variation.
const PADDING: &str = "pintle-explore-padding";

const PATHS: [&str; 2] = ["after these steps", "when the last spec is applied at once"];

impl<G: Hooks> Trial<'_, G> {
    pub async fn finish(mut self) -> Result<(), Stop> {
        if !self.refused.is_empty() {
            self.act(&Step::Allow(Many(self.refused.iter().cloned().collect()))).await?;
            self.act(&all(Step::Reconcile)).await?;
        }
        self.calm().await?;
        let parents = self.parents();
        if !parents.is_empty() && !parents.iter().any(|parent| parent.is_terminating()) {
            self.compare_with_direct_path().await?;
        }
        self.heal(self.failed_children()).await?;
        self.check_rest().await?;
        self.check_deletion().await
    }

    /// Lets every child that is under way become ready, and gives a parent that is not ready some time.
    async fn calm(&mut self) -> Result<(), Stop> {
        self.finish_rollouts().await?;
        // A claim that waits for its first consumer counts as ready, so nothing has bound it yet.
        let mut unbound = self.children();
        unbound.retain(|child| child.kind().is("v1", "PersistentVolumeClaim") && child.status()["phase"].is_null());
        if !unbound.is_empty() {
            self.act(&Step::Ready(Many(unbound.iter().map(|claim| reference(claim)).collect()))).await?;
            self.finish_rollouts().await?;
        }
        for _ in 0..TIMERS_TO_GET_READY {
            if self.parents().iter().all(|parent| self.trouble(parent).is_none()) || !self.await_timer().await? {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether there was one.
    async fn await_timer(&mut self) -> Result<bool, Stop> {
        let Some(due) = self.runner.next_due() else { return Ok(false) };
        self.act(&Step::Wait(Span(due))).await?;
        self.finish_rollouts().await?;
        Ok(true)
    }

    /// As `ready: all`, but a child that has failed stays so until the plugin changes it.
    async fn finish_rollouts(&mut self) -> Result<(), Stop> {
        for _ in 0..MAX_PASSES {
            let failed = self.failed_children();
            if failed.is_empty() {
                return self.act(&all(Step::Ready)).await;
            }
            let mut rolling = self.children();
            rolling.retain(|child| !self.is_parent(child) && failed.iter().all(|other| other.uid() != child.uid()));
            rolling.retain(|child| matches!(self.runner.cluster().health(child), Health::Progressing(_)));
            if rolling.is_empty() {
                break;
            }
            self.act(&Step::Ready(Many(rolling.iter().map(|child| reference(child)).collect()))).await?;
            if self.runner.activity().passes.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn failed_children(&self) -> Vec<Arc<Object>> {
        let has_failed = |child: &Arc<Object>| match self.runner.cluster().health(child) {
            Health::Failed(_) => true,
            Health::Progressing(_) => {
                self.failed.iter().any(|then| then.uid() == child.uid() && then.generation() == child.generation())
            }
            Health::Ready | Health::Terminating => false,
        };
        self.children().into_iter().filter(|child| !self.is_parent(child)).filter(has_failed).collect()
    }

    async fn heal(&mut self, children: Vec<Arc<Object>>) -> Result<(), Stop> {
        if children.is_empty() {
            return Ok(());
        }
        for child in children {
            // The plugin may answer the recovery of one child by deleting another.
            if self.runner.cluster().find(&child.key()).is_some() {
                self.act(&Step::Ready(reference(&child).into())).await?;
            }
        }
        self.calm().await
    }

    fn state(&self, messages: Messages) -> State {
        let mut state = State::default();
        for object in self.runner.cluster().objects().iter().filter(|object| object.name().namespace() != PADDING) {
            state.add(object, self.is_parent(object), messages);
        }
        state
    }

    /// Asks for the last spec at once, in a new cluster. Variations differ in random bytes, time and UIDs.
    /// `None` if that cannot be done, as when admission allows the spec only as an edit.
    async fn direct_path(&self, variation: u32) -> Result<Option<Self>, Stop> {
        let mut scenario =
            Scenario { seed: u64::from(u32::MAX - variation).into(), ..self.intent.direct(&self.scenario) };
        // An odd number of seconds, a little over a month, changes every part of a date.
        scenario.time = Some(self.runner.cluster().now() + Duration::from_secs(2_771_461) * variation);
        scenario.objects.extend((0..variation).map(|index| {
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": PADDING, "name": format!("p{index}")}})
        }));
        let mut trial = match Trial::replay(self.lab, &scenario).await {
            Err(Stop::Failed(_)) => return Ok(None),
            started => started?,
        };
        trial.calm().await?;
        Ok(Some(trial))
    }

    async fn compare_with_direct_path(&mut self) -> Result<(), Stop> {
        let Some(direct) = self.direct_path(0).await? else { return Ok(()) };
        // A plugin may keep what runs while it cannot meet the last spec. Which of two rivals has a name is history too.
        let is_unmet = |parent: &Arc<Object>| {
            let Some(problem) = direct.trouble(parent) else { return false };
            let mut past = self.past_reasons.get(&parent.key()).into_iter().flatten();
            past.any(|reason| reason.as_ref() != Some(&problem.reason))
        };
        if !direct.problems.is_empty() || direct.parents().iter().any(is_unmet) {
            return Ok(());
        }
        let wanted = direct.state(Messages::Ignored);
        let (mut volatile, mut variations) = (Vec::new(), 1..=MAX_VARIATIONS);
        let mut heals_left = self.failed_children().len();
        loop {
            let mut traces = self.state(Messages::Ignored).traces(&wanted, &volatile);
            traces.retain(|trace| self.stands(&trace.finding(Check::EndsTheSame, PATHS)));
            // A child that is as it should be recovers by itself. Any other has failed for its outdated spec.
            let mut sound = self.failed_children();
            sound.retain(|child| traces.iter().all(|trace| trace.key != child.key()));
            if !sound.is_empty() && heals_left > 0 {
                heals_left -= 1;
                self.heal(sound).await?;
            } else if let Some(variation) = variations.next().filter(|_| !traces.is_empty()) {
                if let Some(varied) = self.direct_path(variation).await? {
                    volatile.extend(wanted.differences(&varied.state(Messages::Ignored)));
                }
            } else {
                return self.judge_traces(&direct, &traces);
            }
        }
    }

    fn judge_traces(&self, direct: &Self, traces: &[Difference]) -> Result<(), Stop> {
        let mut stuck = Vec::new();
        for child in self.failed_children() {
            let outdated = traces.iter().filter(|trace| trace.key == child.key());
            stuck.extend(outdated.map(|trace| {
                let finding = trace.finding(Check::Recovers, PATHS);
                Finding { message: format!("a failed child is never corrected: {}", finding.message), ..finding }
            }));
        }
        let sound = direct.parents().into_iter().filter(|parent| direct.trouble(parent).is_none());
        for parent in sound.filter_map(|parent| self.runner.cluster().find(&parent.key())) {
            stuck.extend(self.trouble(&parent).map(|problem| {
                let message = format!("{parent} stays at {} ({problem}), but is fine {}", problem.reason, PATHS[1]);
                Finding::new(Check::Recovers, message).at(&parent.kind().kind, "")
            }));
        }
        // A parent that is stuck differs in many ways, which all have the one cause.
        if stuck.is_empty() || !self.scenario.checks.contains(&Check::Recovers) {
            return self.judge(traces.iter().map(|trace| trace.finding(Check::EndsTheSame, PATHS)));
        }
        self.judge(stuck)
    }

    /// A pass that nothing has asked for, later and with other random bytes, must change nothing.
    async fn check_rest(&mut self) -> Result<(), Stop> {
        if self.parents().is_empty() {
            return Ok(());
        }
        let before = self.state(Messages::Compared);
        let until_due = self.runner.next_due().map_or(REST, |due| due.saturating_sub(Duration::from_secs(1)));
        self.act(&Step::Wait(Span(until_due.min(REST)))).await?;
        self.act(&all(Step::Reconcile)).await?;
        let changes = before.differences(&self.state(Messages::Compared));
        self.judge(changes.iter().map(|change| change.finding(Check::Settles, ["at rest", "after one more pass"])))
    }

    async fn check_deletion(&mut self) -> Result<(), Stop> {
        // A parent that is another's child would be made again, and goes with that one.
        let children = self.children();
        let mut parents = self.parents();
        parents.retain(|parent| children.iter().all(|child| child.key() != parent.key()));
        for parent in parents.iter().filter(|parent| !parent.is_terminating()) {
            self.act(&Step::Delete(reference(parent).into())).await?;
        }
        self.act(&all(Step::Ready)).await?;
        for _ in 0..TIMERS_TO_LET_GO {
            if !self.parents().iter().any(|parent| parent.is_terminating()) || !self.await_timer().await? {
                break;
            }
        }
        self.judge(self.parents().iter().filter(|parent| parent.is_terminating()).map(|parent| {
            let cause = self.problems.get(&parent.key());
            let cause =
                cause.map_or("finalize is never done".into(), |problem| format!("{}: {problem}", problem.reason));
            let message = format!("{parent} was deleted and all of its children are ready, but it stays: {cause}");
            Finding::new(Check::LetsGo, message).at(&parent.kind().kind, "")
        }))
    }
}

/// The step for every object that it can apply to.
pub fn all(step: fn(Many<String>) -> Step) -> Step {
    step(String::from("all").into())
}
