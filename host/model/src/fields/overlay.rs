//! A body laid over a live child: which of the child's other fields must go, and which stay.
//!
//! A server-side apply removes only what its manager alone holds. That is not enough once an edit, a restore or a
//! former operator has taken a share, or a default stands in the way. Such fields are found here, for a merge patch.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    drift::holds_nothing,
    node::{Node, Pairing},
    record::{FieldRecord, PathHash, records_contents},
};
use crate::{
    input::{FieldPath, Step},
    keys,
    object::{Manager, Object},
};

/// The manager to which the server gives every field of an object that had no `managedFields`.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";
/// Maps that people add their own keys to.
const OPEN_MAPS: [&str; 4] = ["labels", "annotations", "data", "binaryData"];

/// What a manager's hold on a field means.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    /// Our applies.
    OurApplier,
    /// It wrote a whole copy of the child, defaults and all: a restore, a former operator, or our own merge patches.
    OfWholeCopy,
    /// It changed or added fields by an update or a patch.
    Editor,
    /// It applies fields of its own, and may hold one of ours on purpose.
    OtherApplier,
    /// It writes through a subresource, as an autoscaler does.
    Scaler,
}

struct Holder<'a> {
    manager: &'a Manager,
    writer: Writer,
    fields: Value,
}

/// A field of the live child that the body does not name.
#[derive(Clone, Debug, PartialEq)]
pub struct ExtraField {
    pub path: FieldPath,
    pointer: String,
    /// The other people who hold it.
    pub managers: Vec<String>,
    /// Whether an apply would remove it unaided.
    is_ours_alone: bool,
}

pub struct Overlay<'a> {
    child: &'a Object,
    live: Value,
    body: &'a Value,
    holders: Vec<Holder<'a>>,
    /// The fields of the last body, if the child has a record of them.
    recorded: Option<FieldRecord>,
    wanted: FieldRecord,
    /// The fields that the plugin yields to other managers.
    yielded: FieldRecord,
}

/// Whether a manager's entry is that of `kubectl rollout undo`, the one command that writes under kubectl's bare name.
pub fn is_rollback(child: &Object, manager: &Manager) -> bool {
    &*manager.name == "kubectl" && !manager.applies && manager.subresource.is_empty() && child.kind().group() == "apps"
}

impl<'a> Overlay<'a> {
    /// `ours` is the plugin's field manager, and `yielded` holds JSON pointers.
    pub fn new(child: &'a Object, body: &'a Value, ours: &str, yielded: &[String]) -> Self {
        let former = child.annotation(keys::ADOPTED_FROM).unwrap_or_default();
        let holder = |manager: &'a Manager| {
            let fields = manager.fields();
            let holds_our_marks = fields["f:metadata"]["f:annotations"].get(format!("f:{}", keys::PARENT)).is_some();
            let is_former =
                former.split(',').any(|name| name == &*manager.name) || &*manager.name == BEFORE_FIRST_APPLY;
            let writer = match (&*manager.name == ours, manager.applies) {
                _ if !manager.subresource.is_empty() => Writer::Scaler,
                (true, true) => Writer::OurApplier,
                (true, false) => Writer::OfWholeCopy,
                _ if holds_our_marks || is_former => Writer::OfWholeCopy,
                (false, true) => Writer::OtherApplier,
                (false, false) => Writer::Editor,
            };
            Holder { manager, writer, fields }
        };
        let mut live = child.value();
        live.as_object_mut().map(|members| members.remove("status"));
        Self {
            child,
            live,
            body,
            holders: child.managers().iter().map(holder).collect(),
            recorded: child.annotation(keys::FIELDS).map(|record| FieldRecord::parse(&record)),
            wanted: FieldRecord::of(body),
            yielded: FieldRecord::of_pointers(yielded),
        }
    }

    /// What an earlier body, or a rollback to one, has left behind.
    pub fn leftovers(&self) -> Vec<ExtraField> {
        let mut leftovers = Vec::new();
        self.visit(|pairing| {
            for (_, node) in &pairing.extra {
                self.collect_leftovers(node, &mut leftovers);
            }
            leftovers.extend(self.stale_default(pairing).map(|node| self.describe(node)));
        });
        leftovers
    }

    /// What others have added beside the body's fields, apart from scaling.
    pub fn additions(&self) -> Vec<ExtraField> {
        let mut additions = Vec::new();
        self.visit(|pairing| additions.extend(pairing.extra.iter().map(|(_, node)| self.describe(node))));
        additions.retain(|addition| !addition.managers.is_empty());
        additions
    }

    /// The managers that have changed one of our fields, or have added a field where one of ours is now missing.
    pub fn rivals(&self) -> BTreeSet<String> {
        let mut rivals = BTreeSet::new();
        let was_applied = |hash| self.recorded.as_ref().is_none_or(|recorded| recorded.has(hash));
        // Without a record, an item that a new body adds cannot be told from one that a rival took away.
        let knows_last_body = self.recorded.is_some()
            || self.child.annotation(keys::APPLIED).as_deref()
                == self.body["metadata"]["annotations"][keys::APPLIED].as_str();
        self.visit(|pairing| {
            for named in pairing.named.iter().filter(|named| was_applied(named.hash)) {
                match &named.live {
                    Some(node) if node.is_granular() || self.is_held_by(node, &[Writer::OurApplier]) => {}
                    Some(node) => rivals.extend(self.others_holding(node)),
                    None if named.key.is_none() && !knows_last_body => {}
                    // Nobody took it away: the server leaves out what is empty or false.
                    None if holds_nothing(named.wanted) || self.is_applied(&named.held) => {}
                    None => {
                        let beside = pairing.extra.iter().filter(|(_, node)| !node.pointer.starts_with("/metadata"));
                        rivals.extend(beside.flat_map(|(_, node)| self.others_holding(node)));
                    }
                }
            }
        });
        rivals
    }

    /// The fields that may be removed if the server proves that they block the body: defaults, the remains of our own
    /// fields, and what a rival put in the place of ours. What others merely added is never among them.
    pub fn removable(&self) -> Vec<ExtraField> {
        let rivals = self.rivals();
        let mut removable = Vec::new();
        self.visit(|pairing| {
            for (_, node) in &pairing.extra {
                let is_rivals = self.others_holding(node).all(|manager| rivals.contains(&manager));
                if (is_rivals || self.was_ours(node))
                    && !self.is_held_by(node, &[Writer::Scaler])
                    && !self.yielded.has(node.hash)
                    && !node.pointer.starts_with("/metadata")
                {
                    removable.push(self.describe(node));
                }
            }
        });
        removable
    }

    /// The merge patch that writes the body and removes these fields.
    pub fn patch(&self, removed: &[ExtraField]) -> Value {
        let removed = removed.iter().map(|field| field.pointer.as_str()).collect();
        super::merge_patch(&self.live, &merged(&self.root(), self.body, &removed))
    }

    fn root(&self) -> Node<'_> {
        Node::root(&self.live, self.holders.iter().map(|holder| &holder.fields))
    }

    /// Calls `visit` on every map and list that the body merges into.
    fn visit<'s>(&'s self, mut visit: impl FnMut(&Pairing<'s>)) {
        let mut waiting = vec![(self.root(), self.body)];
        while let Some((node, body)) = waiting.pop() {
            let Some(pairing) = node.pair_with(body) else { continue };
            visit(&pairing);
            waiting.extend(pairing.named.into_iter().rev().filter_map(|named| Some((named.live?, named.wanted))));
        }
    }

    fn holders_of<'s>(&'s self, node: &Node) -> impl Iterator<Item = &'s Holder<'a>> {
        self.holders.iter().zip(&node.held).filter(|(_, held)| held.is_some()).map(|(holder, _)| holder)
    }

    fn is_held_by(&self, node: &Node, writers: &[Writer]) -> bool {
        self.holders_of(node).any(|holder| writers.contains(&holder.writer))
    }

    fn is_applied(&self, held: &[Option<&Value>]) -> bool {
        self.holders.iter().zip(held).any(|(holder, held)| holder.writer == Writer::OurApplier && held.is_some())
    }

    fn others_holding(&self, node: &Node) -> impl Iterator<Item = String> {
        let others =
            self.holders_of(node).filter(|holder| matches!(holder.writer, Writer::Editor | Writer::OtherApplier));
        others.map(|holder| holder.manager.name.to_string())
    }

    fn was_ours(&self, node: &Node) -> bool {
        if self.yielded.has(node.hash) {
            return self.is_held_by(node, &[Writer::OurApplier]);
        }
        let is_rolled_back = node.pointer.starts_with("/spec/template/")
            && self.holders_of(node).any(|holder| is_rollback(self.child, holder.manager));
        self.is_held_by(node, &[Writer::OurApplier]) || is_rolled_back || self.was_dropped(node)
    }

    /// Whether the last body had this field, by its record, and this one has not.
    fn was_dropped(&self, node: &Node) -> bool {
        let Some(recorded) = &self.recorded else { return false };
        let was_dropped = |hash| recorded.has(hash) && !self.wanted.has(hash);
        match node.ambiguous_in.filter(|_| records_contents(self.body)) {
            None => was_dropped(node.hash),
            // Someone else's item may have all the content of ours, so the content counts only while `managedFields`
            // has no apply of ours to go by, as after a restore.
            Some(list) => {
                !self.holders.iter().any(|holder| holder.writer == Writer::OurApplier)
                    && list.possible_contents(node.value).into_iter().any(|content| was_dropped(Some(content)))
            }
        }
    }

    /// A field that was ours goes whole, with the defaults in it, unless it holds something of someone else's.
    fn collect_leftovers(&self, node: &Node, leftovers: &mut Vec<ExtraField>) {
        if !self.was_ours(node) {
            return;
        }
        if self.has_others_fields(node) {
            node.parts().iter().for_each(|part| self.collect_leftovers(part, leftovers));
        } else {
            leftovers.push(self.describe(node));
        }
    }

    fn has_others_fields(&self, node: &Node) -> bool {
        let is_item = matches!(node.path.0.last(), Some(Step::Index(_)));
        if is_item || !node.is_granular() {
            // An item is of no use without the fields that we gave it, so only a claim on the item itself keeps it.
            let claims_it = |held: &Value| !is_item || super::is_leaf(held) || held.get(".").is_some();
            let mut holds = self.holders.iter().zip(&node.held);
            return holds.any(|(holder, held)| {
                matches!(holder.writer, Writer::OtherApplier | Writer::Scaler) && held.is_some_and(claims_it)
            });
        }
        // No default is ever put in these, so there even a copy's fields were added by someone.
        let is_open = node.value.is_array() || OPEN_MAPS.contains(&node.key());
        node.parts().iter().any(|part| match self.was_ours(part) {
            true => self.has_others_fields(part),
            false => is_open || self.is_held_by(part, &[Writer::Editor, Writer::OtherApplier, Writer::Scaler]),
        })
    }

    /// The server derives these from another field once, and never again.
    fn stale_default<'p, 'n>(&self, pairing: &'p Pairing<'n>) -> Option<&'p Node<'n>> {
        let extra = |key: &str| pairing.extra.iter().map(|(_, node)| node).find(|node| node.key() == key);
        if extra("serviceAccountName").is_some_and(|name| self.was_ours(name)) {
            // This is the name's old alias, so an edit of the name is credited with it too.
            return extra("serviceAccount").filter(|alias| !self.is_held_by(alias, &[Writer::OtherApplier]));
        }
        if !self.child.kind().is("networking.k8s.io/v1", "NetworkPolicy") {
            return None;
        }
        let has_egress = self.body["spec"]["egress"].as_array().is_some_and(|rules| !rules.is_empty());
        let covers_egress = |types: &Node| types.value.as_array().is_some_and(|types| types.contains(&"Egress".into()));
        let types = extra("policyTypes").filter(|types| covers_egress(types) != has_egress)?;
        // An edit that removes our egress rules is credited with the default that the server then derives.
        let egress = Some(PathHash::default().member("spec").member("egress"));
        let had_egress = self.recorded.as_ref().is_none_or(|recorded| recorded.has(egress));
        let lost_egress = has_egress && had_egress && self.live["spec"]["egress"].is_null();
        let is_meant = self.is_held_by(types, &[Writer::OtherApplier])
            || !lost_egress && self.is_held_by(types, &[Writer::Editor]);
        (!is_meant).then_some(types)
    }

    fn describe(&self, node: &Node) -> ExtraField {
        let mut writers = self.holders_of(node).map(|holder| holder.writer);
        ExtraField {
            path: node.path.clone(),
            pointer: node.pointer.clone(),
            managers: self.others_holding(node).collect(),
            is_ours_alone: writers.next() == Some(Writer::OurApplier) && writers.next().is_none(),
        }
    }
}

impl ExtraField {
    pub fn needs_a_patch(&self) -> bool {
        !self.is_ours_alone
    }

    /// The keys on the way to it. The server counts list items in an object that only it has seen, so they are left out.
    pub fn keys(&self) -> Vec<&str> {
        self.path
            .0
            .iter()
            .filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
            .collect()
    }

    /// The keys on the way to the map or list that holds it.
    pub fn container_keys(&self) -> Vec<&str> {
        let mut keys = self.keys();
        if matches!(self.path.0.last(), Some(Step::Key(_))) {
            keys.pop();
        }
        keys
    }
}

/// What applying `body` to a live field gives, less the fields at the `removed` pointers.
fn merged(node: &Node, body: &Value, removed: &BTreeSet<&str>) -> Value {
    let Some(Pairing { named, extra }) = node.pair_with(body) else { return body.clone() };
    let named = named.iter().map(|named| {
        let value =
            named.live.as_ref().map_or_else(|| named.wanted.clone(), |live| merged(live, named.wanted, removed));
        (named.key.unwrap_or_default().to_owned(), value)
    });
    let staying = extra.iter().filter_map(|(position, part)| Some((*position, remainder(part, removed)?)));
    match node.value.as_object() {
        Some(members) => {
            let keys: Vec<_> = members.keys().collect();
            named.chain(staying.map(|(position, value)| (keys[position].clone(), value))).collect()
        }
        None => {
            // Order matters in some lists, so what others added keeps its place.
            let mut items: Vec<_> = named.map(|(_, item)| item).collect();
            staying.for_each(|(position, item)| items.insert(position.min(items.len()), item));
            items.into()
        }
    }
}

/// What is left of a field that the body does not name.
fn remainder(node: &Node, removed: &BTreeSet<&str>) -> Option<Value> {
    if removed.contains(node.pointer.as_str()) {
        return None;
    }
    let below = format!("{}/", node.pointer);
    if !removed.iter().any(|pointer| pointer.starts_with(&below)) {
        return Some(node.value.clone());
    }
    let nothing = if node.value.is_array() { Value::Array(Vec::new()) } else { Value::Object(Default::default()) };
    Some(merged(node, &nothing, removed))
}
