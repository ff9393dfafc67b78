//! Questions about a `managedFields` entry (`fieldsV1`).
//!
//! The host never compares desired values with live ones, which the server defaults and normalises. It asks
//! instead whether it still holds every field that it applied: whoever changes or removes one takes it away.

mod node;
mod overlay;
mod record;

use std::cell::LazyCell;

use serde_json::{Map, Value};

pub use self::{
    overlay::{ExtraField, Overlay, is_rollback},
    record::FieldRecord,
};
use crate::object::{Manager, Object};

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

/// The JSON pointer of a field of `applied` that someone other than `manager` has changed, removed or filled.
pub fn first_drifted(object: &Object, applied: &Value, manager: &str) -> Option<String> {
    let held = held_by(object, manager);
    let live = LazyCell::new(|| object.value());
    let taken_by = |other: &Manager| {
        let theirs = other.fields();
        first_taken(&held, &theirs, applied).or_else(|| first_filled(&theirs, applied, &live))
    };
    let mut others = object.managers().iter().filter(|other| &*other.name != manager);
    first_lost(&held, applied).or_else(|| others.find_map(taken_by))
}

/// The JSON pointer of a field of `applied` that `fields` does not hold, if there is one.
pub fn first_lost(fields: &Value, applied: &Value) -> Option<String> {
    lost_below(fields, applied, &mut Vec::new())
}

fn lost_below(node: &Value, applied: &Value, path: &mut Vec<String>) -> Option<String> {
    let mut descend = |step: String, child: Option<&Value>, value: &Value| {
        path.push(step);
        let lost = match child {
            _ if is_untracked(path, value) => None,
            None => Some(first_leaf(path, value)),
            Some(child) if is_leaf(child) => None,
            Some(child) => lost_below(child, value, path),
        };
        path.pop();
        lost
    };
    match applied {
        Value::Object(members) => {
            members.iter().find_map(|(key, value)| descend(key.clone(), member(node, key), value))
        }
        Value::Array(items) => {
            let keyed = KeyedItems::of(node, items);
            items.iter().enumerate().find_map(|(index, item)| descend(index.to_string(), keyed.find(item), item))
        }
        _ => None,
    }
}

/// The JSON pointer of a field of `applied` that `theirs` holds inside a map that `fields` seems to hold as a whole.
///
/// Where a schema does not name a map, it looks the same once it has lost its last member as if it were atomic.
pub fn first_taken(fields: &Value, theirs: &Value, applied: &Value) -> Option<String> {
    taken_below(fields, theirs, applied, &mut Vec::new())
}

fn taken_below(ours: &Value, theirs: &Value, applied: &Value, path: &mut Vec<String>) -> Option<String> {
    let mut descend = |step: String, own: Option<&Value>, other: Option<&Value>, value: &Value| {
        let other = other?;
        path.push(step);
        let taken = match own {
            Some(own) => taken_below(own, other, value, path),
            None => (is_leaf(ours) && !is_untracked(path, value)).then(|| first_leaf(path, value)),
        };
        path.pop();
        taken
    };
    match applied {
        Value::Object(members) => {
            members.iter().find_map(|(key, value)| descend(key.clone(), member(ours, key), member(theirs, key), value))
        }
        Value::Array(items) => {
            let (own, other) = (KeyedItems::of(ours, items), KeyedItems::of(theirs, items));
            let mut items = items.iter().enumerate();
            items.find_map(|(index, item)| descend(index.to_string(), own.find(item), other.find(item), item))
        }
        _ => None,
    }
}

/// The JSON pointer of a field that `applied` has as an empty list or as null, and that `theirs` holds as a whole.
///
/// Such a field may leave no mark in our own entry, so [`first_lost`] cannot miss it. Yet `ingress: []` denies all.
fn first_filled(theirs: &Value, applied: &Value, live: &Value) -> Option<String> {
    filled_below(theirs, applied, live, &mut Vec::new())
}

fn filled_below(theirs: &Value, applied: &Value, live: &Value, path: &mut Vec<String>) -> Option<String> {
    let is_nothing = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    if is_nothing(applied) {
        // Items that are held one by one are additions, like any others.
        let is_replaced = is_leaf(theirs) || applied.is_null();
        return (is_replaced && !is_nothing(live)).then(|| to_pointer(path));
    }
    // An atomic map of nothing but empty lists, as a selector can be, leaves no mark either.
    if holds_nothing(applied) && is_leaf(theirs) {
        let has_content = live.as_object().is_some_and(|members| !members.values().all(holds_nothing));
        return has_content.then(|| to_pointer(path));
    }
    let mut descend = |step: String, theirs: Option<&Value>, applied: &Value, live: &Value| {
        let theirs = theirs?;
        path.push(step);
        let filled = filled_below(theirs, applied, live, path);
        path.pop();
        filled
    };
    match (applied, live) {
        (Value::Object(members), _) => {
            members.iter().find_map(|(key, value)| descend(key.clone(), member(theirs, key), value, &live[key]))
        }
        (Value::Array(items), Value::Array(live_items)) => {
            let (for_applied, for_live) = (KeyedItems::of(theirs, items), KeyedItems::of(theirs, live_items));
            let held_items: Vec<_> = live_items.iter().filter_map(|live| Some((for_live.find(live)?, live))).collect();
            items.iter().enumerate().find_map(|(index, item)| {
                let held = for_applied.find(item)?;
                let (_, live) = held_items.iter().find(|(other, _)| std::ptr::eq(*other, held))?;
                descend(index.to_string(), Some(held), item, live)
            })
        }
        _ => None,
    }
}

/// What the server records for nobody.
fn is_untracked(path: &[String], value: &Value) -> bool {
    let path: Vec<_> = path.iter().take(3).map(String::as_str).collect();
    matches!(
        path[..],
        ["apiVersion" | "kind"] | ["metadata", "name" | "namespace" | "uid" | "resourceVersion" | "ownerReferences"]
    ) || holds_nothing(value)
}

/// Nulls and empty lists leave no mark, and nor does a map of only those. An empty map does.
fn holds_nothing(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => !members.is_empty() && members.values().all(holds_nothing),
        _ => false,
    }
}

/// Names a value rather than its container, so that whoever took it can be found.
fn first_leaf(path: &[String], mut value: &Value) -> String {
    let mut pointer = to_pointer(path);
    while let Some((key, inner)) = value.as_object().and_then(|members| members.iter().next()) {
        pointer = format!("{pointer}/{}", escape(key));
        value = inner;
    }
    pointer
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

    fn service() -> Value {
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": "a", "labels": {"a/b": "c"}, "finalizers": ["x"]},
            "spec": {"ports": [{"port": 80, "name": "web"}], "selector": {"app": "a"}, "externalIPs": [], "type": null},
        })
    }

    fn fields() -> Value {
        json!({
            "f:metadata": {"f:labels": {"f:a/b": {}}, "f:finalizers": {"v:\"x\"": {}}},
            "f:spec": {
                "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:name": {}, "f:port": {}}},
                "f:selector": {},
            },
        })
    }

    #[test]
    fn defaulted_keys_atomic_maps_and_empty_values_are_no_drift() {
        assert_eq!(first_lost(&fields(), &service()), None);
    }

    #[test]
    fn a_lost_field_is_named_by_its_pointer() {
        let without = |pointer: &str| {
            let mut fields = fields();
            remove(&mut fields, pointer);
            first_lost(&fields, &service())
        };
        assert_eq!(without("/f:metadata/f:labels").as_deref(), Some("/metadata/labels/a~1b"));
        let port_name = r#"/f:spec/f:ports/k:{"port":80,"protocol":"TCP"}/f:name"#;
        assert_eq!(without(port_name).as_deref(), Some("/spec/ports/0/name"));
        assert_eq!(without("/f:spec/f:selector").as_deref(), Some("/spec/selector/app"));
    }

    #[test]
    fn a_map_that_lost_its_last_member_is_not_taken_for_an_atomic_one() {
        let (applied, ours) = (json!({"spec": {"limits": {"cpu": 1}}}), json!({"f:spec": {"f:limits": {}}}));
        let taken = |theirs| first_taken(&ours, &json!({"f:spec": {"f:limits": theirs}}), &applied);
        assert_eq!(taken(json!({"f:cpu": {}})).as_deref(), Some("/spec/limits/cpu"));
        assert_eq!([taken(json!({})), taken(json!({"f:memory": {}}))], [None, None]);
    }

    #[test]
    fn a_port_that_names_no_protocol_is_not_taken_for_its_twin_of_another() {
        let applied = json!({"ports": [{"port": 53}, {"port": 53, "mode": "b"}]});
        let ours = json!({"f:ports": {r#"k:{"mode":"b","port":53}"#: {".": {}, "f:mode": {}, "f:port": {}}}});
        assert_eq!(first_lost(&ours, &applied).as_deref(), Some("/ports/0/port"));
    }

    #[test]
    fn an_empty_list_is_filled_only_by_someone_who_holds_it_whole() {
        let (applied, live) = (json!({"spec": {"rules": []}}), json!({"spec": {"rules": [{"name": "a"}]}}));
        let filled = |rules| first_filled(&json!({"f:spec": {"f:rules": rules}}), &applied, &live);
        assert_eq!(filled(json!({})).as_deref(), Some("/spec/rules"));
        assert_eq!(filled(json!({r#"k:{"name":"a"}"#: {}})), None);
    }

    #[test]
    fn an_atomic_map_of_empty_lists_is_filled_by_whoever_holds_it() {
        let applied = json!({"selector": {"matchExpressions": []}});
        let filled = |selector| first_filled(&json!({"f:selector": {}}), &applied, &json!({"selector": selector}));
        assert_eq!(filled(json!({"matchLabels": {"app": "a"}})).as_deref(), Some("/selector"));
        assert_eq!(filled(json!({})), None);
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
