//! Decides what one child needs.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
    hash::BuildHasher,
    sync::Arc,
};

use serde_json::Value;

use super::{
    Member, PlanContext,
    check::{Entry, Wanted},
    digest,
};
use crate::{
    fields::{self, ExtraField, Overlay},
    id::{Kind, ObjectKey},
    keys,
    object::{Meta, Object},
    owner::{Ownership, Removal},
    reply::UpdatePolicy,
};

/// One returned or kept child.
#[derive(Debug)]
#[non_exhaustive]
pub struct Step {
    pub key: ObjectKey,
    /// At the version that the reply used.
    pub kind: Kind,
    /// What to apply, with the host's marks and without yielded fields. `None` for a kept or a settled child.
    pub body: Option<Value>,
    pub live: Option<Arc<Object>>,
    pub action: Action,
    /// A merge patch that sets the host's marks on `live`, to be sent before any apply.
    pub claim: Option<Value>,
    /// Positions in [`super::Plan::steps`] of the children that must be ready first.
    pub after: Vec<usize>,
    /// The resource version that the plugin made the write conditional on.
    pub if_version: Option<String>,
    /// Whether the child may be deleted and made again when an immutable field must change.
    pub replaceable: bool,
    /// Whether what the child owns stays when it is replaced.
    pub orphans_dependents: bool,
    /// Whether no later reply can change the child once it is made.
    pub create_only: bool,
    /// The JSON pointers of the fields that the plugin yields to other managers.
    pub(super) yielded: Vec<String>,
    /// A hash of `body`.
    fingerprint: u64,
    /// A hash of the child as the plugin returned it, where [`super::Settled`] needs one.
    pub(super) returned: Option<u64>,
}

impl Step {
    /// Whether it calls for any write.
    pub fn writes(&self) -> bool {
        self.claim.is_some() || !matches!(self.action, Action::None | Action::AwaitDeletion)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    /// The plugin wants something other than what was last applied.
    Update,
    /// Someone changed or removed an applied field, named by its JSON pointer.
    Repair {
        field: String,
        rival: Option<String>,
    },
    /// Our fields are intact, but `kubectl rollout undo` may have brought back others that the plugin had dropped.
    CheckRollback,
    /// The child is as desired, or is to be left alone.
    None,
    /// The child is being deleted, and can be made again once it is gone.
    AwaitDeletion,
}

/// The bodies and `managedFields` entries that were found to belong together, by child UID.
///
/// This spares a pass the drift test, and keeps a server that records fewer fields than it was sent from
/// looking like endless drift. Losing it costs at most one write that changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Verified(HashMap<u64, (u64, Entries), foldhash::fast::RandomState>);

/// Hashes of the `managedFields` entries whose change may mean drift.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Entries {
    /// Our own, and that of a rollback.
    ours: u64,
    /// Everyone else's, since they may have filled a list that we have empty.
    others: u64,
}

impl Entries {
    fn of(live: &Object, manager: &str) -> Self {
        let mut entries = Self::default();
        for entry in live.managers().iter().filter(|entry| entry.subresource.is_empty()) {
            let is_ours = &*entry.name == manager || fields::is_rollback(live, entry);
            let sum = if is_ours { &mut entries.ours } else { &mut entries.others };
            *sum ^= hash(entry);
        }
        entries
    }
}

impl Verified {
    /// Notes that `live` is what applying the step's body gives.
    pub fn insert(&mut self, step: &Step, live: &Object, manager: &str) {
        self.0.insert(hash(live.uid()), (step.fingerprint, Entries::of(live, manager)));
    }

    /// Forgets all children but these.
    pub fn retain<'a>(&mut self, children: impl ExactSizeIterator<Item = &'a Arc<Object>>) {
        if self.0.len() > children.len() {
            let kept = children.filter_map(|child| self.0.get_key_value(&hash(child.uid())));
            self.0 = kept.map(|(uid, entry)| (*uid, *entry)).collect();
        }
    }

    /// The entries that the child had, if this same body was verified before.
    fn entries(&self, live: &Object, fingerprint: u64) -> Option<Entries> {
        let (body, entries) = self.0.get(&hash(live.uid()))?;
        (*body == fingerprint).then_some(*entries)
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

pub(super) fn decide(context: &PlanContext, entry: Entry, member: Option<Member>) -> Step {
    let mut step = Step {
        key: entry.key,
        kind: entry.kind,
        body: None,
        live: entry.settled.or_else(|| member.as_ref().map(|member| member.object.clone())),
        action: Action::None,
        claim: None,
        after: entry.after,
        if_version: None,
        replaceable: false,
        orphans_dependents: false,
        create_only: false,
        yielded: Vec::new(),
        fingerprint: 0,
        returned: entry.returned,
    };
    let removal = match &entry.wanted {
        Some(wanted) => Some(removal_now(context, wanted.removal, member.as_ref())),
        None => member.as_ref().map(|member| removal_as_it_stands(&member.meta)),
    };
    // A dying parent takes on nothing: the garbage collector may just have orphaned the child on a user's word.
    let changeable = member.as_ref().filter(|member| {
        let owned = matches!(member.ownership, Ownership::Owned(_));
        !member.object.is_terminating() && (owned || !context.owner.parent.is_terminating())
    });
    if let (Some(member), Some(removal)) = (changeable, removal) {
        step.claim = claim(context, member, removal, entry.wanted.as_ref());
    }

    let (Some(mut wanted), Some(removal)) = (entry.wanted, removal) else { return step };
    wanted.extensions.mark(&mut wanted.body["metadata"]);
    let digest = add_marks(context, &mut wanted.body, removal);
    // This follows the digest, which must stay what earlier hosts stored.
    drop_aggregated_rules(&step.kind, &mut wanted.body);
    step.fingerprint = hash(&digest);
    step.action = match (&member, changeable) {
        (None, _) => Action::Create,
        (Some(member), _) if member.object.is_terminating() => Action::AwaitDeletion,
        (_, Some(member)) if wanted.update != UpdatePolicy::CreateOnly => {
            compare(context, member, &mut wanted, &digest, &mut step.fingerprint)
        }
        _ => Action::None,
    };
    step.replaceable = wanted.update == UpdatePolicy::Replace
        && removal == Removal::Prune
        && member.is_some_and(|member| member.ownership == Ownership::Owned(Removal::Prune))
        && !context.is_orphaning();
    step.orphans_dependents = wanted.extensions.orphans_dependents;
    step.create_only = wanted.update == UpdatePolicy::CreateOnly;
    step.if_version = wanted.if_version;
    step.yielded = wanted.yielded;
    step.body = Some(wanted.body);
    step
}

/// The marks go in a patch of their own, so that they hold for a child whose body is never written, or is refused.
fn claim(context: &PlanContext, member: &Member, removal: Removal, wanted: Option<&Wanted>) -> Option<Value> {
    let changes = wanted.map_or_else(Vec::new, |wanted| wanted.extensions.changes_from(&member.meta));
    if member.ownership == Ownership::Owned(removal) && changes.is_empty() {
        return None;
    }
    let mut claim = context.owner.claim(member.object.name().namespace(), &member.meta, removal);
    let annotations = &mut claim["metadata"]["annotations"];
    if let Some(former) = former_managers(member, &context.owner.manifest.name) {
        annotations[keys::ADOPTED_FROM] = former.into();
    }
    for (key, value) in changes {
        annotations[key] = value;
    }
    Some(claim)
}

/// A kept child must be labelled, or no watch would see it. One that has no policy gets that which changes nothing.
fn removal_as_it_stands(meta: &Meta) -> Removal {
    Removal::stored(meta).unwrap_or(if meta.controller().is_some() { Removal::WithParent } else { Removal::Retain })
}

/// A dying parent gives out no owner reference, or foreground deletion would take the child away at once.
fn removal_now(context: &PlanContext, wanted: Removal, member: Option<&Member>) -> Removal {
    let referenced = member.is_some_and(|member| member.meta.controller().is_some());
    match member.map(|member| &member.ownership) {
        _ if !context.owner.parent.is_terminating() || !wanted.goes_with_parent() || referenced => wanted,
        Some(Ownership::Owned(stored)) if stored.goes_with_parent() => wanted,
        Some(Ownership::Owned(Removal::Retain)) => Removal::Retain,
        _ => Removal::AfterFinalize,
    }
}

/// Adds the host's marks to a body, the last of which is a digest of all the rest.
fn add_marks(context: &PlanContext, body: &mut Value, removal: Removal) -> String {
    context.owner.mark(&mut body["metadata"], removal);
    let digest = digest::of(body);
    body["metadata"]["annotations"][keys::APPLIED] = digest.as_str().into();
    digest
}

fn compare(context: &PlanContext, member: &Member, wanted: &mut Wanted, digest: &str, fingerprint: &mut u64) -> Action {
    let live = member.object;
    let manager = keys::manager(&context.owner.manifest.name);
    let has_applied = live.applied_by(&manager, "").is_some();
    let held = LazyCell::new(|| fields::held_by(live, &manager));
    let others = || live.managers().iter().filter(|other| *other.name != manager);

    for pointer in &wanted.yielded {
        // Before our first apply, whoever made or restored the object holds everything, and only a scaler means it.
        let mut claimants = others().filter(|other| has_applied || &*other.subresource == "scale");
        if claimants.any(|other| fields::holds(&other.fields(), &wanted.body, pointer))
            && !(has_applied && fields::holds(&held, &wanted.body, pointer))
        {
            fields::remove(&mut wanted.body, pointer);
            *fingerprint = hash((*fingerprint, pointer));
        }
    }

    if !has_applied || member.meta.annotation(keys::APPLIED) != Some(digest) {
        return Action::Update;
    }
    let (verified, entries) = (context.verified.entries(live, *fingerprint), Entries::of(live, &manager));
    if verified == Some(entries) {
        return Action::None;
    }
    let body = &wanted.body;
    let repair = |field: String| {
        let rival = others().find(|other| fields::holds(&other.fields(), body, &field));
        Action::Repair { rival: rival.map(|rival| rival.name.to_string()), field }
    };
    if verified.is_some_and(|verified| verified.ours == entries.ours) {
        return fields::first_filled_by_others(live, body, &manager).map_or(Action::None, repair);
    }
    if let Some(field) = fields::first_drifted(live, body, &manager) {
        return repair(field);
    }
    let is_in_spec = |field: &ExtraField| field.keys().first() == Some(&"spec");
    if others().any(|other| fields::is_rollback(live, other))
        && Overlay::new(live, body, &manager, &wanted.yielded).leftovers().iter().any(is_in_spec)
    {
        return Action::CheckRollback;
    }
    if verified.is_some() { Action::Update } else { Action::None }
}

/// The controller manager fills in the rules of an aggregated ClusterRole, whatever the body says.
fn drop_aggregated_rules(kind: &Kind, body: &mut Value) {
    if kind.is("rbac.authorization.k8s.io/v1", "ClusterRole") && !body["aggregationRule"].is_null() {
        fields::remove(body, "/rules");
    }
}

/// The managers of an object that is being adopted, but for those that wrote a copy of one of our children.
fn former_managers(member: &Member, plugin: &str) -> Option<String> {
    if member.ownership != Ownership::Unclaimed || member.meta.annotation(keys::PARENT).is_some() {
        return None;
    }
    let ours = keys::manager(plugin);
    let former = member.object.managers().iter().filter(|entry| entry.subresource.is_empty() && *entry.name != ours);
    let names: BTreeSet<_> = former.map(|entry| &*entry.name).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(","))
}
