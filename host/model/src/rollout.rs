//! The state of a staged rollout, and which parents its steps take.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    id::Kind,
    manifest::{Manifest, Role},
    object::Object,
    pluginstatus::{Build, Settings},
    registration::rollout::{Staged, Step},
    selector::Selector,
};

/// So that the PluginStatus stays small. Any further unready parents must become ready like the others.
const MAX_EXEMPT: usize = 10_000;

/// A stored format, in the PluginStatus: all that a restart needs in order to go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    pub image: String,
    pub digest: String,
    pub phase: Phase,
    pub message: String,
    /// From 1, and 0 until parents move.
    pub step: usize,
    pub steps: usize,
    /// Parents that the candidate serves.
    pub moved: usize,
    /// The ConfigMap's `data`, and its `pintle.dev/reload` annotation.
    pub registration: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reload: String,
    /// Whether the candidate puts a finalizer on parents of a kind that the stable build serves too.
    pub finalizes: bool,
    /// The candidate's controllers for kinds that the stable build lacks. They have all their parents from the first step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added_controllers: Vec<Manifest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_started: Option<Timestamp>,
    /// Since when all of the step's parents have been ready. The dwell counts from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<Timestamp>,
    /// Parents up to this rank have moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<u32>,
    /// The ranks of those that were not ready at the start.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    exempt: BTreeSet<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The candidate is tried on every parent, and writes nothing.
    #[default]
    Shadow,
    Held,
    Progressing,
    RolledBack,
}

/// The parents that the candidate serves.
#[derive(Clone, Debug, PartialEq)]
pub struct Cohort {
    selectors: Vec<Selector>,
    cut: Option<u32>,
    added_kinds: Vec<Kind>,
}

impl Cohort {
    pub fn contains(&self, parent: &Object) -> bool {
        if self.cut.is_some_and(|cut| rank(parent) <= cut) {
            return true;
        }
        if self.added_kinds.contains(parent.kind()) {
            return true;
        }
        if self.selectors.is_empty() {
            return false;
        }
        let labels = parent.meta().labels;
        self.selectors.iter().any(|selector| selector.matches(&labels))
    }
}

/// An order that every host agrees on, and that no name or age biases.
fn rank(parent: &Object) -> u32 {
    let digest = Sha256::digest(parent.uid());
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}

impl Rollout {
    pub fn candidate(&self) -> Build {
        Build { digest: self.digest.clone(), settings: Settings::new(&self.registration, &self.reload) }
    }

    /// Prepares for the first step. `unready` are the parents whose state says nothing of the candidate.
    pub fn begin<'a>(&mut self, unready: impl Iterator<Item = &'a Object>, now: Timestamp) {
        self.exempt = unready.map(rank).take(MAX_EXEMPT).collect();
        self.phase = Phase::Progressing;
        self.step = 0;
        self.cut = None;
        self.started = Some(now);
    }

    /// Takes the next step, or returns false after the last.
    pub fn advance<'a>(&mut self, staged: &Staged, parents: impl Iterator<Item = &'a Object>, now: Timestamp) -> bool {
        if self.cut == Some(u32::MAX) {
            return false;
        }
        let cut = match staged.steps.get(self.step) {
            Some(Step::Selector(_)) => None,
            Some(Step::Percent(percent @ ..100)) => {
                let mut ranks: Vec<_> = parents.filter(|parent| self.added_for(parent).is_none()).map(rank).collect();
                ranks.sort_unstable();
                let count = (ranks.len() * usize::from(*percent)).div_ceil(100);
                ranks[..count].last().copied()
            }
            // Also where an edit has left fewer steps than were taken.
            _ => Some(u32::MAX),
        };
        self.cut = self.cut.max(cut);
        self.step += 1;
        self.step_started = Some(now);
        self.ready_since = None;
        self.steps = staged.steps.len().max(self.step);
        true
    }

    pub fn roll_back(&mut self, message: String) {
        self.phase = Phase::RolledBack;
        self.message = message;
        self.moved = 0;
        self.finalizes = false;
        self.added_controllers.clear();
        self.cut = None;
        self.exempt.clear();
    }

    pub fn cohort(&self, staged: &Staged) -> Cohort {
        let selectors = staged.steps.iter().take(self.step).filter_map(|step| match step {
            Step::Selector(selector) => Some(selector.clone()),
            Step::Percent(_) => None,
        });
        let added_kinds = self.added_controllers.iter().map(|added| added.parent.clone()).collect();
        Cohort { selectors: selectors.collect(), cut: self.cut, added_kinds }
    }

    fn added_for(&self, parent: &Object) -> Option<&Manifest> {
        self.added_controllers.iter().find(|added| added.parent == **parent.kind())
    }

    /// Whether a parent was created after the first step began.
    pub fn is_new(&self, parent: &Object) -> bool {
        parent.meta().creation_timestamp.parse::<Timestamp>().ok() > self.started
    }

    /// Whether a parent was not ready when the first step began. None of a kind that had no owner until then was.
    pub fn is_exempt(&self, parent: &Object) -> bool {
        self.exempt.contains(&rank(parent)) || self.added_for(parent).is_some_and(|added| added.role == Role::Owner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn parents(count: usize) -> Vec<Object> {
        let kind = Arc::new(Kind::new("a.dev/v1", "A", "as", false));
        let parent = |index: usize| json!({"metadata": {"name": "a", "uid": index.to_string(), "labels": {"index": index.to_string()}}});
        (0..count).map(|index| Object::parse(&kind, &parent(index).to_string()).unwrap()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_step_takes_its_share_and_keeps_those_before_even_across_a_restart(
            count in 0..150usize,
            percents in prop::collection::btree_set(1..100u8, 0..4),
        ) {
            let (parents, now) = (parents(count), Timestamp::UNIX_EPOCH);
            let percents: Vec<_> = percents.into_iter().chain([100]).collect();
            let staged = Staged { steps: percents.iter().copied().map(Step::Percent).collect(), ..Staged::default() };
            let (mut rollout, mut before) = (Rollout::default(), BTreeSet::new());
            for percent in percents {
                prop_assert!(rollout.advance(&staged, parents.iter(), now));
                rollout = serde_json::from_value(json!(rollout)).unwrap();
                let cohort = rollout.cohort(&staged);
                let moved: BTreeSet<_> = parents.iter().filter(|parent| cohort.contains(parent)).map(Object::uid).collect();
                prop_assert_eq!(moved.len(), (count * usize::from(percent)).div_ceil(100));
                prop_assert!(moved.is_superset(&before));
                before = moved;
            }
            prop_assert!(!rollout.advance(&staged, parents.iter(), now));
        }
    }

    #[test]
    fn a_selector_step_takes_only_what_matches() {
        let staged = Staged { steps: vec![Step::Selector(Selector::parse("index=3").unwrap())], ..Staged::default() };
        let (parents, mut rollout) = (parents(9), Rollout::default());
        rollout.advance(&staged, parents.iter(), Timestamp::UNIX_EPOCH);
        let cohort = rollout.cohort(&staged);
        assert_eq!(parents.iter().filter(|parent| cohort.contains(parent)).map(Object::uid).collect::<Vec<_>>(), ["3"]);
    }
}
