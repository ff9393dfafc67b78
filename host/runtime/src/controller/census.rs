//! Counts a plugin's parents, and those that fail.
//!
//! A failure counts whether a pass has seen it or the stored status says so. Only the pass knows of a decorator's
//! failure, or of a status that cannot be written. Only the status knows of one from before a restart.

use std::{collections::HashMap, sync::Arc};

use pintle_cluster::pluginstatus::Counts;
use pintle_model::{
    id::Name,
    manifest::Role,
    object::Object,
    reply::Problem,
    status::{READY, RECONCILED},
    text,
};

/// The parent's own condition or Event has the whole message.
const MAX_CAUSE_BYTES: usize = 512;

#[derive(Clone, Default)]
pub struct Census {
    pub counts: Counts,
    /// The first parent by name whose last pass failed, with the cause.
    pub first_failure: Option<String>,
    /// Whether every parent has had a pass since the controller started.
    pub is_complete: bool,
}

#[derive(Default)]
pub(super) struct LastPasses {
    /// Each parent that has had a pass, with the cause if the last one failed.
    causes: HashMap<Name, Option<Box<str>>>,
    /// It stays set, so that parents which are created later do not hold back the counts.
    is_complete: bool,
}

impl LastPasses {
    pub fn record(&mut self, parent: &Name, problem: Option<&Problem>) {
        let cause = problem.map(|problem| format!("{}: {problem}", text::reason(&problem.reason)));
        self.causes.insert(parent.clone(), cause.map(|cause| text::one_line(&cause, MAX_CAUSE_BYTES).into()));
    }

    pub fn forget(&mut self, parent: &Name) {
        self.causes.remove(parent);
    }

    pub fn census(&mut self, parents: &[Arc<Object>], role: Role, children: usize) -> Census {
        let cause_of = |parent: &Object| self.causes.get(parent.name()).and_then(|cause| cause.as_deref());
        let mut counts = Counts { parents: parents.len(), children, ..Counts::default() };
        for parent in parents {
            let status = if role == Role::Owner { parent.outline() } else { Default::default() };
            if cause_of(parent).is_some() || status.condition(RECONCILED) == Some("False") {
                counts.failing += 1;
            } else if status.condition(READY) == Some("True") {
                counts.ready += 1;
            }
        }
        let failures = parents.iter().filter_map(|parent| Some((parent, cause_of(parent)?)));
        let first = failures.min_by(|(a, _), (b, _)| a.name().cmp(b.name()));
        let first_failure = first.map(|(parent, cause)| format!("{parent}, with {cause}"));
        self.is_complete = self.is_complete || parents.iter().all(|parent| self.causes.contains_key(parent.name()));
        Census { counts, first_failure, is_complete: self.is_complete }
    }
}
