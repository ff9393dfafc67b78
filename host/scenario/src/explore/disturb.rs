//! Takes a parent along a route, with random disturbances on the way.

use std::{sync::Arc, time::Duration};

use pintle_engine::{Cluster, Hooks};
use pintle_model::{call::Health, object::Object, owner::Removal};
use rand::{RngExt, seq::IndexedRandom};

use super::{
    ending::all,
    generate::Random,
    intent::patch_between,
    routes::Route,
    target::Target,
    trial::{Stop, Trial},
};
use crate::{Cause, Span, Step, reference, world::workloads};

/// The longest wait. Shrinking may leave it with a timer that is due every second.
const MAX_WAIT: Duration = Duration::from_secs(600);
const MAX_WRITES_BEFORE_CRASH: usize = 8;

impl<G: Hooks> Trial<'_, G> {
    pub async fn travel(&mut self, target: &Target, route: &Route, random: &mut Random) -> Result<(), Stop> {
        let mut stored = None;
        for version in &route.versions {
            let step = match stored {
                Some(stored) => Step::Patch(patch_between(stored, version).into()),
                None => target.creation(&route.base, version),
            };
            if self.attempt(step, random).await? {
                stored = Some(version);
                for _ in 0..random.random_range(0..=3) {
                    let step = self.disturbance(random).unwrap_or(all(Step::Ready));
                    self.attempt(step, random).await?;
                }
            }
        }
        // The checks delete every parent too, but only once all is calm.
        let is_ours = |parent: &&Arc<Object>| {
            stored.is_some_and(|it| it["kind"] == *parent.kind().kind && it["metadata"]["name"] == parent.name().name())
        };
        if let Some(parent) = self.parents().iter().find(is_ours).filter(|_| random.random_bool(0.15)) {
            self.attempt(Step::Delete(reference(parent).into()), random).await?;
        }
        Ok(())
    }

    /// Takes a step, at times with a crash or a stale view. Returns whether it was admitted.
    async fn attempt(&mut self, step: Step, random: &mut Random) -> Result<bool, Stop> {
        let taken = self.scenario.steps.len();
        match random.random_range(0..8) {
            0 | 1 => self.step(Step::Crash { after_writes: random.random_range(1..=MAX_WRITES_BEFORE_CRASH) }).await?,
            2 => self.step(Step::Stale {}).await?,
            _ => {}
        }
        match self.step(step).await {
            Err(Stop::Failed(failure)) if failure.cause == Cause::Denied => {
                // The case goes on from a run that never tried, so that its scenario gives the very same run.
                self.scenario.steps.truncate(taken);
                *self = Trial::replay(self.lab, &self.scenario).await?;
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    /// `None` if there is nothing for the chosen disturbance to act on, or the children are to become ready.
    fn disturbance(&self, random: &mut Random) -> Option<Step> {
        let mut children = self.children();
        children.retain(|child| !self.is_parent(child) && !child.is_terminating());
        match random.random_range(0..10) {
            0 | 1 => {
                children.retain(|child| self.can_fail(child));
                Some(Step::Fail(reference(children.choose(random)?).into()))
            }
            2 => {
                // What a plugin protects from pruning holds data, whose loss it need not be able to make good.
                children.retain(|child| Removal::stored(&child.meta()) == Some(Removal::Prune));
                Some(Step::Delete(reference(children.choose(random)?).into()))
            }
            3 => Some(Step::Refuse(reference(children.choose(random)?).into())),
            4 => Some(Step::Restart {}),
            5 => {
                let due = self.runner.next_due().unwrap_or(MAX_WAIT);
                Some(Step::Wait(Span(Duration::from_secs(due.min(MAX_WAIT).as_secs() + 1))))
            }
            _ => None,
        }
    }

    /// A Job that has completed cannot fail any more. A claim that fails has lost its data, which no plugin can mend.
    fn can_fail(&self, child: &Object) -> bool {
        let cluster = self.runner.cluster();
        match child.kind().kind.as_str() {
            "PersistentVolumeClaim" => false,
            "Job" => matches!(cluster.health(child), Health::Progressing(_)),
            _ => workloads::failed(child, cluster.now()).is_some(),
        }
    }
}
