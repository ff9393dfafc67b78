//! What a controller runs. It can be swapped while the controller's watches go on.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use pintle_lifecycle::serve_the_same_parents;
use pintle_model::{
    crd::Schema,
    manifest::{KindScope, Manifest, Readable},
    object::Object,
    rollout::Cohort,
};

use crate::program::Program;

pub struct Assignment {
    pub program: Arc<Program>,
    /// The schema of the parent's CRD as installed, if it has one.
    pub schema: Option<Schema>,
    /// A change of that CRD needs new watches, since a watch prunes by the schema under which it was opened.
    pub crd_revision: String,
    /// The plugin is unregistered, and only finalizes the parents that are being deleted.
    pub finalize_only: bool,
    pub candidate: Option<Candidate>,
    /// Parents of a candidate that is not loaded. They get no pass, since going back is a rollout's decision.
    pub withheld: Option<Cohort>,
}

/// A build that a rollout has given some of the parents.
#[derive(Clone)]
pub struct Candidate {
    pub program: Arc<Program>,
    pub cohort: Cohort,
    /// By UID, whether the candidate's last pass left a parent ready.
    pub readiness: Arc<Mutex<HashMap<Box<str>, bool>>>,
}

impl Assignment {
    /// The candidate, if it serves this parent.
    pub fn candidate_for(&self, parent: &Object) -> Option<&Candidate> {
        self.candidate.as_ref().filter(|candidate| candidate.cohort.contains(parent))
    }

    /// The plugin's manifest, with the kinds that only a candidate has too. Patched kinds are watched as read ones are.
    pub fn watched(&self) -> Manifest {
        let stable = self.program.manifest();
        let reads: Vec<_> = stable.reads.iter().map(Readable::whole).collect();
        let mut manifest = Manifest { crd: None, reads: reads.clone(), ..stable.clone() };
        if let Some(candidate) = &self.candidate {
            let candidate = candidate.program.manifest();
            manifest.children.extend(candidate.children.iter().filter(|kind| !stable.children.contains(kind)).cloned());
            manifest.reads.extend(candidate.reads.iter().map(Readable::whole).filter(|read| !reads.contains(read)));
            manifest.patches.extend(candidate.patches.iter().filter(|patch| !stable.patches.contains(patch)).cloned());
        }
        for patch in &manifest.patches {
            match manifest.reads.iter_mut().find(|read| read.kind.is(&patch.kind.api_version, &patch.kind.kind)) {
                Some(read) if patch.scope == KindScope::Cluster => read.scope = patch.scope,
                Some(_) => {}
                None => {
                    manifest.reads.push(Readable { kind: patch.kind.clone(), scope: patch.scope, metadata_only: false })
                }
            }
        }
        manifest
    }

    pub fn needs_the_same_watches(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.watched(), other.watched());
        serve_the_same_parents((&ours, &self.program.registration), (&theirs, &other.program.registration))
            && self.crd_revision == other.crd_revision
            && (ours.children, ours.reads) == (theirs.children, theirs.reads)
    }
}
