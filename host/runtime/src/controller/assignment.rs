//! What a controller runs. It can be swapped while the controller's watches go on.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use pintle_model::{crd::Schema, manifest::Manifest, object::Object, rollout::Cohort};

use crate::program::Program;

pub struct Assignment {
    pub program: Arc<Program>,
    /// Of the parent's CRD as installed, if it has one.
    pub schema: Option<Schema>,
    /// Changes with that CRD. A watch goes on pruning by the schema under which it was opened.
    pub crd_revision: String,
    /// The plugin is unregistered, and only finishes with parents that are being deleted.
    pub retiring: bool,
    pub trial: Option<Trial>,
    /// Parents of a candidate that is not loaded. They get no pass, since going back is a rollout's decision.
    pub stranded: Option<Cohort>,
}

/// A candidate that serves some of the parents.
#[derive(Clone)]
pub struct Trial {
    pub program: Arc<Program>,
    pub cohort: Cohort,
    /// By UID, whether the candidate's last pass left a parent ready.
    pub readiness: Arc<Mutex<HashMap<Box<str>, bool>>>,
}

impl Assignment {
    /// The trial that a parent takes part in, if any.
    pub fn trial_of(&self, parent: &Object) -> Option<&Trial> {
        self.trial.as_ref().filter(|trial| trial.cohort.contains(parent))
    }

    /// The plugin's manifest, with the kinds that only a candidate has too.
    pub fn watched(&self) -> Manifest {
        let mut manifest = Manifest { crd: None, ..self.program.manifest().clone() };
        for candidate in self.trial.iter().map(|trial| trial.program.manifest()) {
            let children = candidate.children.iter().filter(|kind| !self.program.manifest().children.contains(kind));
            manifest.children.extend(children.cloned());
            manifest
                .reads
                .extend(candidate.reads.iter().filter(|read| !self.program.manifest().reads.contains(read)).cloned());
        }
        manifest
    }

    pub fn needs_the_same_watches(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.watched(), other.watched());
        self.program.serves_the_same_parents(&other.program)
            && self.crd_revision == other.crd_revision
            && (ours.children, ours.reads) == (theirs.children, theirs.reads)
    }
}
