//! Questions about a `managedFields` entry (`fieldsV1`).
//!
//! The host never compares desired values with live ones, which the server defaults and normalises. It asks
//! instead whether it still holds every field that it applied: whoever changes or removes one takes it away.

use serde_json::{Map, Value};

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
            let keyed = KeyedItems::of(node);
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
            let (own, other) = (KeyedItems::of(ours), KeyedItems::of(theirs));
            let mut items = items.iter().enumerate();
            items.find_map(|(index, item)| descend(index.to_string(), own.find(item), other.find(item), item))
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
    let escape = |step: &str| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
    let mut pointer: String = path.iter().map(|step| escape(step)).collect();
    while let Some((key, inner)) = value.as_object().and_then(|members| members.iter().next()) {
        pointer += &escape(key);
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
                Some(item) => (KeyedItems::of(node).find(item), item),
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
            let keyed = KeyedItems::of(fields);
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

/// The items that a list's node holds: by their key fields (`k:`) or, in a set, by value (`v:`).
struct KeyedItems<'a>(Vec<(Value, &'a Value)>);

impl<'a> KeyedItems<'a> {
    fn of(node: &'a Value) -> Self {
        let items = node.as_object().into_iter().flatten().filter_map(|(name, child)| {
            let key = name.strip_prefix("k:").or_else(|| name.strip_prefix("v:"))?;
            Some((serde_json::from_str(key).ok()?, child))
        });
        Self(items.collect())
    }

    fn find(&self, item: &Value) -> Option<&'a Value> {
        // An item may leave out a key field that the server defaults, such as a port's protocol.
        let matches = |key: &Value| match key {
            Value::Object(key) => key.iter().all(|(field, value)| item.get(field).is_none_or(|own| own == value)),
            _ => key == item,
        };
        self.0.iter().find(|(key, _)| matches(key)).map(|(_, child)| *child)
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
