//! Spares a pass the work on children that need nothing, where a parent has thousands and one changes its status.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::HashMap;

use super::{Action, Step};
use crate::{keys, object::Object, reply::Child};

/// The children that a plan found to be as the plugin asks. One needs nothing for as long as the plugin returns the
/// same text for it, and only its status changes.
///
/// This holds for one parent that is not being deleted, under one build and registration.
#[derive(Clone, Debug, Default)]
pub struct Settled(HashMap<u64, Fingerprints>);

#[derive(Clone, Copy, Debug)]
struct Fingerprints {
    live: u64,
    returned: u64,
}

/// Stands for all that the plugin said of a child, but for its place in the order of writes.
pub(super) fn fingerprint(settled: &Settled, child: &Child) -> u64 {
    let Child { object, update, removal, after: _, yielded_fields, extensions } = child;
    settled.0.hasher().hash_one((object, *update as u8, *removal as u8, yielded_fields, extensions))
}

impl Settled {
    /// Notes a step's child, if it needs nothing and there is nothing to say about it.
    pub fn insert(&mut self, step: &Step) {
        let (Some(live), Some(returned)) = (&step.live, step.returned) else { return };
        let needs_nothing = step.action == Action::None && step.claim.is_none();
        if needs_nothing && step.kind == **live.kind() && live.annotation(keys::EDITED_BY).is_none() {
            self.0.insert(self.key(live), Fingerprints { live: self.state_of(live), returned });
        }
    }

    /// Forgets each child that is gone or has changed, and takes the rest out of `children`.
    pub fn extract(&mut self, children: &mut Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let settled: Vec<_> = children.extract_if(.., |child| self.find(child).is_some()).collect();
        if settled.len() < self.0.len() {
            let mut kept = HashMap::with_capacity_and_hasher(settled.len(), self.0.hasher().clone());
            kept.extend(settled.iter().map(|child| self.key(child)).map(|key| (key, self.0[&key])));
            self.0 = kept;
        }
        settled
    }

    /// The settled ones among `children`, by the [`fingerprint`] of what the plugin returned for them.
    pub(super) fn among<'a>(&self, children: &'a [Arc<Object>]) -> HashMap<u64, &'a Arc<Object>> {
        children.iter().filter_map(|child| Some((self.find(child)?.returned, child))).collect()
    }

    fn find(&self, child: &Object) -> Option<&Fingerprints> {
        self.0.get(&self.key(child)).filter(|known| known.live == self.state_of(child))
    }

    fn key(&self, child: &Object) -> u64 {
        self.0.hasher().hash_one(child.uid())
    }

    fn state_of(&self, child: &Object) -> u64 {
        self.0.hasher().hash_one((child.hash_without_status(), child.managers()))
    }
}
