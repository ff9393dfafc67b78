//! From a reply to the writes that it calls for.
//!
//! Only the reply check makes a [`Plan`], and only a `Plan` can be carried out.

mod body;
mod check;
mod digest;
mod eviction;
mod extensions;
mod settled;
mod step;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::HashSet;
use serde_json::{Map, Value};

pub(crate) use self::check::{id_of, normalise};
pub use self::{
    check::ParentMetadata,
    eviction::Eviction,
    extensions::Extensions,
    settled::Settled,
    step::{Action, Step, Verified},
};
use crate::{
    id::ObjectKey,
    keys,
    object::{Meta, Object},
    owner::{Owner, Ownership, Removal},
    patch::Patch,
    reply::{Desired, Problem},
    scope::NamespaceScope,
};

/// What the plugin was called on.
pub struct PlanContext<'a> {
    pub owner: &'a Owner<'a>,
    /// The observed children. Any that is not this parent's is ignored.
    pub children: &'a [Arc<Object>],
    pub scope: &'a NamespaceScope,
    /// Empty where there was no earlier pass.
    pub verified: &'a Verified,
    /// The step for one of these children has no body, as if the child were kept.
    pub settled: Option<&'a Settled>,
}

struct Member<'a> {
    object: &'a Arc<Object>,
    meta: Meta,
    ownership: Ownership,
}

impl Member<'_> {
    /// The policy under which the host may delete it unasked. A user's copy of a child has every mark of the
    /// original, but no field that we wrote.
    fn removal(&self, plugin: &str) -> Option<Removal> {
        let (managers, ours) = (self.object.managers(), keys::manager(plugin));
        let is_copy = !managers.is_empty() && managers.iter().all(|manager| *manager.name != ours);
        match self.ownership {
            Ownership::Owned(removal) if !is_copy => Some(removal),
            _ => None,
        }
    }
}

impl<'a> PlanContext<'a> {
    fn members(&self) -> BTreeMap<ObjectKey, Member<'a>> {
        self.members_among(self.children.iter())
    }

    fn members_among(&self, children: impl Iterator<Item = &'a Arc<Object>>) -> BTreeMap<ObjectKey, Member<'a>> {
        let members = children.map(|object| {
            let meta = object.meta();
            (object.key(), Member { object, ownership: self.owner.ownership(object, &meta), meta })
        });
        members.filter(|(_, member)| !matches!(member.ownership, Ownership::Foreign(_))).collect()
    }

    /// Whether the parent was deleted with the wish that its children stay.
    pub fn is_orphaning(&self) -> bool {
        self.owner.parent.is_terminating() && {
            let parent = self.owner.parent.meta();
            parent.has_finalizer("orphan")
                || parent.is_set(keys::ORPHAN)
                || self.children.iter().any(|child| self.owner.was_orphaned(child))
        }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    steps: Vec<Step>,
    removals: Vec<Arc<Object>>,
    prunes: Vec<Arc<Object>>,
    spared: Vec<Arc<Object>>,
    unobserved_removals: Vec<ObjectKey>,
    evictions: Vec<Eviction>,
    patches: Vec<Patch>,
    extensions: Extensions,
    status: Option<Map<String, Value>>,
    metadata: Option<ParentMetadata>,
    requeue_after: Option<Duration>,
}

impl Plan {
    /// Checks a reply of `reconcile`, or a pending one of `finalize`.
    pub fn new(context: &PlanContext, desired: &Desired) -> Result<Self, Problem> {
        let checked = check::check(context, desired)
            .map_err(|cause| Problem::new("InvalidReply", format!("the plugin's reply is invalid: {cause}")))?;
        let settled: HashSet<_> =
            checked.entries.iter().filter_map(|entry| entry.settled.as_ref()).map(Arc::as_ptr).collect();
        let unsettled = context.children.iter().filter(|child| !settled.contains(&Arc::as_ptr(child)));
        let mut members = context.members_among(unsettled);
        let unobserved_removals = checked.remove.iter().filter(|key| !members.contains_key(key)).cloned().collect();
        let decide = |entry: check::Entry| {
            let member = members.remove(&entry.key);
            step::decide(context, entry, member)
        };
        let mut plan = Self {
            steps: checked.entries.into_iter().map(decide).collect(),
            unobserved_removals,
            evictions: checked.evictions,
            patches: checked.patches,
            extensions: checked.extensions,
            status: checked.status,
            metadata: checked.metadata,
            requeue_after: checked.requeue_after,
            ..Self::default()
        };
        let orphaning = context.is_orphaning();
        for (key, member) in members.into_iter().filter(|(_, member)| !member.object.is_terminating()) {
            let fate = match member.removal(&context.owner.manifest.name) {
                _ if orphaning => &mut plan.spared,
                _ if checked.remove.contains(&key) => &mut plan.removals,
                Some(Removal::Prune) => &mut plan.prunes,
                _ => &mut plan.spared,
            };
            fate.push(member.object.clone());
        }
        Ok(plan)
    }

    /// What is left to do once `finalize` is done, or an object has left a decorator's selection.
    pub fn cleanup(context: &PlanContext) -> Self {
        let dying = context.owner.parent.is_terminating();
        let orphaning = context.is_orphaning();
        let goes = |member: &Member| match member.removal(&context.owner.manifest.name) {
            _ if orphaning || member.object.is_terminating() => false,
            Some(Removal::AfterFinalize) => true,
            Some(Removal::Prune | Removal::WithParent) if dying => {
                // The others have an owner reference, and are the garbage collector's.
                context.owner.is_outside(member.object.name().namespace())
            }
            Some(Removal::Prune) => true,
            _ => false,
        };
        Self {
            removals: context.members().into_values().filter(goes).map(|member| member.object.clone()).collect(),
            metadata: (!dying && context.owner.manifest.writes_metadata).then(ParentMetadata::default),
            ..Self::default()
        }
    }

    /// The returned children in the reply's order, then the kept ones. Their `after` holds no cycle.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Children to delete however the steps fare.
    pub fn removals(&self) -> &[Arc<Object>] {
        &self.removals
    }

    /// Pods to evict however the steps fare.
    pub fn evictions(&self) -> &[Eviction] {
        &self.evictions
    }

    /// Fields to set on other objects, after the steps. Any earlier patch that is not among them is released.
    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    /// Children to delete last, and only if no step failed or waits.
    pub fn prunes(&self) -> &[Arc<Object>] {
        &self.prunes
    }

    /// Children that the reply left out, and that stay.
    pub fn spared(&self) -> &[Arc<Object>] {
        &self.spared
    }

    /// What the reply's `remove` names, and the parent has no child of. Mostly it is gone already.
    pub fn unobserved_removals(&self) -> &[ObjectKey] {
        &self.unobserved_removals
    }

    pub fn extensions(&self) -> Extensions {
        self.extensions
    }

    pub fn status(&self) -> Option<&Map<String, Value>> {
        self.status.as_ref()
    }

    pub fn metadata(&self) -> Option<&ParentMetadata> {
        self.metadata.as_ref()
    }

    pub fn requeue_after(&self) -> Option<Duration> {
        self.requeue_after
    }
}
