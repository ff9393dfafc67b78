//! Questions about a `managedFields` entry (`fieldsV1`).

mod drift;
mod node;
mod overlay;
mod record;

use serde_json::{Map, Value};

pub use self::{
    drift::{first_drifted, first_filled_by_others, first_lost},
    overlay::{ExtraField, Overlay, is_rollback},
    record::FieldRecord,
};
use crate::object::Object;

/// All that a manager holds of an object itself, whether by its applies or by its patches.
pub fn held_by(object: &Object, manager: &str) -> Value {
    fn add(all: &mut Value, more: Value) {
        for (key, inner) in if let Value::Object(members) = more { members } else { Map::new() } {
            add(all.as_object_mut().expect("it began as a map").entry(key).or_insert(Map::new().into()), inner);
        }
    }
    let mut held = Map::new().into();
    for entry in object.managers().iter().filter(|entry| &*entry.name == manager && entry.subresource.is_empty()) {
        add(&mut held, entry.fields());
    }
    held
}

/// Whether `fields` holds the field that `pointer` names in `object`, or a part of it.
pub fn holds(fields: &Value, object: &Value, pointer: &str) -> bool {
    let (mut node, mut value) = (fields, object);
    for step in steps(pointer) {
        let (child, inner) = match value {
            Value::Array(items) => match step.parse().ok().and_then(|index: usize| items.get(index)) {
                Some(item) => (KeyedItems::of(node, items).find(item), item),
                None => return false,
            },
            _ => (member(node, &step), &value[&step]),
        };
        match child {
            None => return false,
            Some(child) if is_leaf(child) => return true,
            Some(child) => (node, value) = (child, inner),
        }
    }
    true
}

/// The part of `live` that `fields` holds: what its manager last applied, less what others took since.
pub fn extract(fields: &Value, live: &Value) -> Value {
    match live {
        _ if is_leaf(fields) => live.clone(),
        Value::Object(members) => {
            let held =
                members.iter().filter_map(|(key, value)| Some((key.clone(), extract(member(fields, key)?, value))));
            Value::Object(held.collect())
        }
        Value::Array(items) => {
            let keyed = KeyedItems::of(fields, items);
            items.iter().filter_map(|item| Some(extract(keyed.find(item)?, item))).collect()
        }
        _ => live.clone(),
    }
}

/// A merge patch that empties the maps and lists that `applied` has empty, and of which `fields` holds all that is left.
///
/// An apply cannot do that: the server turns what loses its last member into null, which a CRD's schema then refuses.
pub fn emptying(fields: &Value, live: &Value, applied: &Value) -> Option<Value> {
    let is_all_ours = || !is_leaf(fields) && extract(fields, live) == *live;
    let patch: Map<_, _> = match (applied, live) {
        (Value::Array(wanted), Value::Array(items)) if wanted.is_empty() && !items.is_empty() => {
            return is_all_ours().then(|| applied.clone());
        }
        (Value::Object(wanted), Value::Object(members)) if wanted.is_empty() && is_all_ours() => {
            members.keys().map(|key| (key.clone(), Value::Null)).collect()
        }
        (Value::Object(wanted), _) => (wanted.iter())
            .filter_map(|(key, value)| Some((key.clone(), emptying(member(fields, key)?, &live[key], value)?)))
            .collect(),
        _ => return None,
    };
    (!patch.is_empty()).then(|| patch.into())
}

/// The JSON merge patch that turns `from` into `to`, but for the nulls in `to`, which no such patch can set.
pub fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else { return to.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    removed.chain(changed.map(|(key, value)| (key.clone(), merge_patch(&from[key], value)))).collect()
}

/// Takes the member of an object that `pointer` names out of `object`.
pub fn remove(object: &mut Value, pointer: &str) {
    let Some((container, _)) = pointer.rsplit_once('/') else { return };
    if let (Some(Value::Object(members)), Some(key)) = (object.pointer_mut(container), steps(pointer).last()) {
        members.remove(&key);
    }
}

fn escape(step: &str) -> String {
    step.replace('~', "~0").replace('/', "~1")
}

fn to_pointer(path: &[String]) -> String {
    path.iter().map(|step| format!("/{}", escape(step))).collect()
}

fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}

fn member<'a>(node: &'a Value, key: &str) -> Option<&'a Value> {
    node.get(["f:", key].concat())
}

/// A scalar, or a list or map that is held as a whole.
fn is_leaf(node: &Value) -> bool {
    node.as_object().is_none_or(Map::is_empty)
}

/// Finds, for each item of a list, what belongs to its key.
struct KeyedItems<'a, T> {
    /// A key is a map of the key fields or, in a set, the item itself.
    keyed: Vec<(Value, T)>,
    list: &'a [Value],
}

impl<'a, 'f> KeyedItems<'a, &'f Value> {
    /// The items that a list's node holds: by their key fields (`k:`) or, in a set, by value (`v:`).
    fn of(node: &'f Value, list: &'a [Value]) -> Self {
        let keyed = node.as_object().into_iter().flatten().filter_map(|(name, child)| {
            let key = name.strip_prefix("k:").or_else(|| name.strip_prefix("v:"))?;
            Some((serde_json::from_str(key).ok()?, child))
        });
        Self::new(keyed.collect(), list)
    }
}

impl<'a, T: Copy> KeyedItems<'a, T> {
    fn new(keyed: Vec<(Value, T)>, list: &'a [Value]) -> Self {
        Self { keyed, list }
    }

    fn first_key(self) -> Option<Value> {
        self.keyed.into_iter().next().map(|(key, _)| key)
    }

    fn find(&self, item: &Value) -> Option<T> {
        // An item may leave out a key field that the server defaults, such as a port's protocol. It then has the key
        // that no other item spells out.
        let has_by_default = |key: &Value| {
            let agrees = |(field, value): (&String, &Value)| match item.get(field) {
                Some(own) => own == value,
                None => field != "protocol" || !matches!(value.as_str(), Some("UDP" | "SCTP")),
            };
            key.as_object().is_some_and(|fields| fields.iter().all(agrees))
                && !self.list.iter().any(|other| spells_out(other, key))
        };
        let exact = self.keyed.iter().find(|(key, _)| spells_out(item, key));
        exact.or_else(|| self.keyed.iter().find(|(key, _)| has_by_default(key))).map(|(_, found)| *found)
    }
}

fn spells_out(item: &Value, key: &Value) -> bool {
    match key {
        Value::Object(fields) => fields.iter().all(|(field, value)| item[field] == *value),
        _ => item == key,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    pub fn service() -> Value {
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": "a", "labels": {"a/b": "c"}, "finalizers": ["x"]},
            "spec": {"ports": [{"port": 80, "name": "web"}], "selector": {"app": "a"}, "externalIPs": [], "type": null},
        })
    }

    pub fn fields() -> Value {
        json!({
            "f:metadata": {"f:labels": {"f:a/b": {}}, "f:finalizers": {"v:\"x\"": {}}},
            "f:spec": {
                "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:name": {}, "f:port": {}}},
                "f:selector": {},
            },
        })
    }

    #[test]
    fn a_pointer_is_held_through_list_keys_and_atomic_containers() {
        assert!(holds(&fields(), &service(), "/spec/ports/0/name"));
        assert!(holds(&fields(), &service(), "/spec/selector/app"));
        assert!(!holds(&fields(), &service(), "/spec/ports/1/name"));
        assert!(!holds(&fields(), &service(), "/spec/clusterIP"));
    }

    #[test]
    fn only_what_is_all_ours_is_emptied() {
        let held = json!({"f:a": {}});
        let fields = json!({"f:map": held, "f:shared": held, "f:set": {"v:1": {}}, "f:atomic": {}});
        let live = json!({"map": {"a": 1}, "shared": {"a": 1, "theirs": 2}, "set": [1], "atomic": [1]});
        let applied = json!({"map": {}, "shared": {}, "set": [], "atomic": []});
        assert_eq!(emptying(&fields, &live, &applied), Some(json!({"map": {"a": null}, "set": []})));
        assert_eq!(emptying(&fields, &live, &live), None);
    }

    #[test]
    fn extraction_leaves_out_what_others_hold() {
        let fields = json!({"f:a": {}, "f:conditions": {r#"k:{"type":"Ready"}"#: {".": {}, "f:type": {}}}});
        let live = json!({"a": [1], "b": 2, "conditions": [{"type": "Theirs"}, {"type": "Ready", "extra": 1}]});
        assert_eq!(extract(&fields, &live), json!({"a": [1], "conditions": [{"type": "Ready"}]}));
    }
}
