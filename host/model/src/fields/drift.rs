//! Finds the applied field that someone has changed or removed.
//!
//! The host never compares desired values with live ones, which the server defaults and normalises. It asks
//! instead whether it still holds every field that it applied: whoever changes or removes one takes it away.

use serde_json::Value;

use super::{KeyedItems, escape, held_by, holds, is_leaf, member, to_pointer};
use crate::{
    id::is_custom_group,
    object::{Manager, Object},
};

/// The JSON pointer of a field of `applied` that someone other than `manager` has changed, removed or filled.
pub fn first_drifted(object: &Object, applied: &Value, manager: &str) -> Option<String> {
    let held = held_by(object, manager);
    first_lost(&held, applied).or_else(|| {
        let (others, live) = (held_by_others(object, manager), object.value());
        (others.iter().find_map(|theirs| first_taken(&held, theirs, applied)))
            .or_else(|| others.iter().find_map(|theirs| first_filled(theirs, applied, &live)))
            .or_else(|| first_emptied(object, &live, &held, applied, manager))
    })
}

/// The part of [`first_drifted`] that can happen while our own entries stay as they are.
pub fn first_filled_by_others(object: &Object, applied: &Value, manager: &str) -> Option<String> {
    let live = object.value();
    held_by_others(object, manager).iter().find_map(|theirs| first_filled(theirs, applied, &live))
}

/// The `fieldsV1` of every entry that is not `manager`'s.
fn held_by_others(object: &Object, manager: &str) -> Vec<Value> {
    object.managers().iter().filter(|other| &*other.name != manager).map(Manager::fields).collect()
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

/// The JSON pointer of a field of `applied` that `theirs` has taken from a map or list that `fields` seems to hold whole.
///
/// A map or list that has lost its last part can look as if it were atomic: where a patch made it, or no schema names it.
fn first_taken(fields: &Value, theirs: &Value, applied: &Value) -> Option<String> {
    taken_below(fields, theirs, applied, &mut Vec::new())
}

fn taken_below(ours: &Value, theirs: &Value, applied: &Value, path: &mut Vec<String>) -> Option<String> {
    // Nobody can hold an item of an atomic list.
    if applied.is_array() && is_leaf(ours) && !is_leaf(theirs) && !is_untracked(path, applied) {
        return Some(to_pointer(path));
    }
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

/// The JSON pointer of a field of `applied` that is gone from a map or list that `held` seems to hold whole.
fn first_emptied(object: &Object, live: &Value, held: &Value, applied: &Value, manager: &str) -> Option<String> {
    // Another version may keep the field elsewhere.
    if applied["apiVersion"].as_str().is_some_and(|version| version != object.kind().api_version) {
        return None;
    }
    // A built-in kind's schema names every map, so what an apply holds whole is atomic. If that lacks something, the
    // server left it out.
    let is_built_in = !is_custom_group(object.kind().group());
    let atomic = object.applied_by(manager, "").filter(|_| is_built_in).map(Manager::fields).unwrap_or_default();
    let mut emptied = Vec::new();
    collect_emptied(held, applied, live, &mut Vec::new(), &mut emptied);
    emptied.into_iter().find(|pointer| !holds(&atomic, applied, pointer))
}

fn collect_emptied(ours: &Value, applied: &Value, live: &Value, path: &mut Vec<String>, emptied: &mut Vec<String>) {
    if !is_leaf(ours) {
        for part in held_parts(ours, applied, live) {
            path.push(part.step);
            collect_emptied(part.held, part.applied, part.live, path, emptied);
            path.pop();
        }
        return;
    }
    let has_lost_all = match applied {
        Value::Object(members) => !members.is_empty() && members.keys().all(|key| live[key].is_null()),
        Value::Array(_) => live[0].is_null(),
        _ => false,
    };
    if has_lost_all && !is_untracked(path, applied) {
        emptied.push(first_leaf(path, applied));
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
    held_parts(theirs, applied, live).into_iter().find_map(|part| {
        path.push(part.step);
        let filled = filled_below(part.held, part.applied, part.live, path);
        path.pop();
        filled
    })
}

/// A member or item of an applied field, with what a manager holds of it and what it is now.
struct Part<'a> {
    step: String,
    held: &'a Value,
    applied: &'a Value,
    live: &'a Value,
}

fn held_parts<'a>(fields: &'a Value, applied: &'a Value, live: &'a Value) -> Vec<Part<'a>> {
    match (applied, live) {
        (Value::Object(members), _) => {
            let part = |(key, applied): (&String, _)| {
                Some(Part { step: key.clone(), held: member(fields, key)?, applied, live: &live[key] })
            };
            members.iter().filter_map(part).collect()
        }
        (Value::Array(items), Value::Array(live_items)) => {
            let (for_applied, for_live) = (KeyedItems::of(fields, items), KeyedItems::of(fields, live_items));
            let held_items: Vec<_> = live_items.iter().filter_map(|live| Some((for_live.find(live)?, live))).collect();
            let part = |(index, applied): (usize, _)| {
                let held = for_applied.find(applied)?;
                let (_, live) = held_items.iter().find(|(other, _)| std::ptr::eq(*other, held))?;
                Some(Part { step: index.to_string(), held, applied, live })
            };
            items.iter().enumerate().filter_map(part).collect()
        }
        _ => Vec::new(),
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
pub(super) fn holds_nothing(value: &Value) -> bool {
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::{
        fields::{
            remove,
            tests::{fields, service},
        },
        id::Kind,
    };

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
    fn a_list_that_lost_its_last_item_to_another_is_not_taken_for_an_atomic_one() {
        let (ours, theirs) = (json!({"f:ports": {}}), json!({"f:ports": {r#"k:{"port":2}"#: {}}}));
        assert_eq!(first_taken(&ours, &theirs, &json!({"ports": [{"port": 1}]})).as_deref(), Some("/ports"));
        assert_eq!(first_taken(&ours, &theirs, &json!({"ports": []})), None);
    }

    #[test]
    fn what_seems_to_be_held_whole_must_still_have_some_of_its_content() {
        let drifted = |api_version: &str, operation: &str, applied: Value, live: Value| {
            let entry = json!({"manager": "ours", "operation": operation, "fieldsV1": {"f:field": {}}});
            let object = json!({"metadata": {"name": "a", "managedFields": [entry]}, "field": live});
            let kind = Arc::new(Kind::new(api_version, "Thing", "things", true));
            let object = Object::parse(&kind, &object.to_string()).unwrap();
            first_drifted(&object, &json!({"field": applied}), "ours")
        };
        let custom = |applied, live| drifted("example.com/v1", "Apply", applied, live);
        assert_eq!(custom(json!({"on": false}), json!({"default": 1})).as_deref(), Some("/field/on"));
        assert_eq!(custom(json!([1]), json!([])).as_deref(), Some("/field"));
        assert_eq!([custom(json!({"cpu": "0.5"}), json!({"cpu": "500m"})), custom(json!([]), json!([]))], [None, None]);

        let built_in = |operation| drifted("v1", operation, json!({"a": 1}), json!({}));
        assert_eq!([built_in("Update").as_deref(), built_in("Apply").as_deref()], [Some("/field/a"), None]);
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
}
