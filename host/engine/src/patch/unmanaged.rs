//! Protects the keys of a target that have no manager.
//!
//! When an apply lets go of the last managed key of a map, the server removes the whole map. But a key that a webhook
//! added has no manager, and nor has one that was applied as a Secret's `stringData`.

use pintle_model::object::{Manager, Object};
use serde_json::{Map, Value, json};

/// Anywhere else a field with no manager is most likely a default, which should go with the fields around it.
const MAPS: [&[&str]; 3] = [&["data"], &["metadata", "labels"], &["metadata", "annotations"]];

/// A merge patch that removes a manager's keys from each map that an apply of `body` would take such keys with.
pub(super) fn removal(live: &Object, manager: &str, body: &Value) -> Option<Value> {
    let own = live.applied_by(manager, "")?;
    let others: Vec<_> = live.managers().iter().filter(|other| *other != own).map(Manager::fields).collect();
    let (own, object) = (own.fields(), live.value());

    let mut patch = json!({});
    for path in MAPS {
        let pointer = |prefix: &str| path.iter().map(|key| format!("/{prefix}{key}")).collect::<String>();
        let (in_object, in_fields) = (pointer(""), pointer("f:"));
        if body.pointer(&in_object).is_some() || others.iter().any(|other| other.pointer(&in_fields).is_some()) {
            continue;
        }
        let (Some(held), Some(Value::Object(map))) = (own.pointer(&in_fields), object.pointer(&in_object)) else {
            continue;
        };
        let own_keys = map.keys().filter(|key| held.get(format!("f:{key}")).is_some());
        let nulls: Map<_, _> = own_keys.map(|key| (key.clone(), Value::Null)).collect();
        if !nulls.is_empty() && nulls.len() < map.len() {
            *path.iter().fold(&mut patch, |outer, key| &mut outer[*key]) = nulls.into();
        }
    }
    (patch != json!({})).then_some(patch)
}
