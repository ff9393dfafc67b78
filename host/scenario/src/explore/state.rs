//! What a cluster holds, without what the API server and the host add, and how two such states differ.

use std::collections::{BTreeMap, BTreeSet};

use pintle_model::{id::ObjectKey, input::FieldPath, keys, object::Object, owner::Removal, text};
use serde_json::{Value, json};

use super::{Check, Finding};

#[derive(Default)]
pub struct State {
    objects: BTreeMap<ObjectKey, Value>,
    /// The children that stay when a reply leaves them out.
    spared: BTreeSet<ObjectKey>,
}

/// A field that differs, or a whole object that only one state has.
pub struct Difference {
    pub key: ObjectKey,
    field: FieldPath,
    /// As it is shown: the value in one state and in the other.
    sides: [String; 2],
}

/// Whether the messages of conditions are compared. The host's name the children that it has spared.
#[derive(Clone, Copy, PartialEq)]
pub enum Messages {
    Compared,
    Ignored,
}

impl State {
    pub fn add(&mut self, object: &Object, is_parent: bool, messages: Messages) {
        let mut meta = object.meta();
        let removal = Removal::stored(&meta);
        if removal.is_some_and(|removal| removal != Removal::Prune) {
            self.spared.insert(object.key());
        }
        meta.labels.retain(|key, _| !keys::is_reserved(key));
        meta.annotations.retain(|key, _| !keys::is_reserved(key));
        let mut body = object.value();
        body["metadata"] = json!({"labels": meta.labels, "annotations": meta.annotations});
        // A child's status is the work of the steps, and not of the plugin.
        let status = body["status"].take();
        if is_parent || removal.is_none() {
            body["status"] = comparable(status, messages);
        }
        self.objects.insert(object.key(), body);
    }

    pub fn differences(&self, other: &Self) -> Vec<Difference> {
        let keys: BTreeSet<_> = self.objects.keys().chain(other.objects.keys()).collect();
        let mut differences = Vec::new();
        for key in keys {
            let mut add = |field, sides| differences.push(Difference { key: key.clone(), field, sides });
            match (self.objects.get(key), other.objects.get(key)) {
                (Some(own), Some(others)) => each_difference(own, others, FieldPath::default(), &mut |field, a, b| {
                    add(field, [a, b].map(|value| shown(key, value)));
                }),
                (own, others) => {
                    let sides = [own, others].map(|side| if side.is_some() { "there" } else { "absent" }.to_owned());
                    add(FieldPath::default(), sides);
                }
            }
        }
        differences
    }

    /// How the end of a history differs from the end of the `direct` path. `volatile` has what differs between direct
    /// paths too, since it comes from random bytes, the clock or a UID.
    pub fn traces(&self, direct: &Self, volatile: &[Difference]) -> Vec<Difference> {
        let whole_objects = volatile.iter().filter(|difference| difference.field.0.is_empty());
        let named_at_random: BTreeSet<_> = whole_objects.map(|difference| &difference.key.kind).collect();
        let mut traces = self.differences(direct);
        traces.retain(|trace| {
            if trace.field.0.is_empty() {
                let kind = &trace.key.kind;
                if named_at_random.contains(kind) {
                    return self.count(kind) != direct.count(kind);
                }
                return !self.spared.contains(&trace.key);
            }
            !volatile.iter().any(|other| {
                let (a, b) = (&trace.field.0, &other.field.0);
                other.key == trace.key && (a.starts_with(b) || b.starts_with(a))
            })
        });
        for trace in traces.iter_mut().filter(|trace| trace.field.0.is_empty()) {
            if named_at_random.contains(&trace.key.kind) {
                trace.sides = [self, direct].map(|state| format!("one of {}", state.count(&trace.key.kind)));
            }
        }
        traces
    }

    fn count(&self, kind: &str) -> usize {
        self.objects.keys().filter(|key| key.kind == kind).count()
    }
}

impl Difference {
    /// `when` says where each side was seen, as "before" and "after" do.
    pub fn finding(&self, check: Check, when: [&str; 2]) -> Finding {
        let Self { key, field, sides } = self;
        let subject = if field.0.is_empty() { key.to_string() } else { format!("{key}: {field}") };
        let message = format!("{subject} is {} {}, but {} {}", sides[0], when[0], sides[1], when[1]);
        Finding::new(check, message).at(&key.kind, field)
    }
}

/// Calls `found` with each innermost field that differs. Lists of different lengths differ as a whole.
pub fn each_difference(a: &Value, b: &Value, field: FieldPath, found: &mut impl FnMut(FieldPath, &Value, &Value)) {
    match (a, b) {
        _ if a == b => {}
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let keys: BTreeSet<_> =
                [a, b].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            if keys.is_empty() {
                return found(field, a, b);
            }
            keys.into_iter().for_each(|key| each_difference(&a[key], &b[key], field.key(key), found));
        }
        (Value::Array(own), Value::Array(others)) if own.len() == others.len() => {
            (0..own.len()).for_each(|index| each_difference(&a[index], &b[index], field.index(index), found));
        }
        _ => found(field, a, b),
    }
}

/// A status without its generations and times of transition, and with its conditions by type.
fn comparable(mut status: Value, messages: Messages) -> Value {
    let Some(fields) = status.as_object_mut() else { return status };
    fields.remove("observedGeneration");
    if let Some(Value::Array(conditions)) = fields.remove("conditions") {
        let by_type = conditions.iter().map(|condition| {
            let message = condition["message"].as_str().filter(|_| messages == Messages::Compared);
            let essence = json!({"status": condition["status"], "reason": condition["reason"], "message": message});
            (condition["type"].as_str().unwrap_or_default().to_owned(), essence)
        });
        fields.insert("conditions".into(), by_type.collect());
    }
    status
}

fn shown(key: &ObjectKey, value: &Value) -> String {
    match value {
        Value::Null => "absent".into(),
        // A Secret's value may come from the registration's own secrets.
        _ if key.kind == "Secret" => "a hidden value".into(),
        _ => text::one_line(&value.to_string(), 300),
    }
}
