//! Objects as tests write them.

use serde_json::Value;

/// An object, or a patch for one: YAML or JSON text, or a [`Value`].
pub trait Document {
    /// The JSON that it stands for.
    fn into_value(self) -> Value;
}

impl Document for Value {
    fn into_value(self) -> Value {
        self
    }
}

impl Document for &Value {
    fn into_value(self) -> Value {
        self.clone()
    }
}

impl Document for &str {
    #[track_caller]
    fn into_value(self) -> Value {
        match serde_saphyr::from_str(self) {
            Ok(value) => value,
            Err(error) => panic!("this is not one YAML or JSON document: {error}"),
        }
    }
}

impl Document for &String {
    #[track_caller]
    fn into_value(self) -> Value {
        self.as_str().into_value()
    }
}

impl Document for String {
    #[track_caller]
    fn into_value(self) -> Value {
        self.as_str().into_value()
    }
}

/// A JSON merge patch: objects merge, null deletes, and all else replaces.
pub(super) fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = Value::Object(Default::default());
    }
    for (key, change) in changes {
        match change {
            Value::Null => drop(take(target, key)),
            _ => merge(&mut target[key], change),
        }
    }
}

/// Removes from `target` the fields that `fields` has, and the objects that this leaves empty.
pub(super) fn subtract(target: &mut Value, fields: &Value) {
    for (key, part) in fields.as_object().into_iter().flatten() {
        if let Some(own) = target.get_mut(key).filter(|own| own.is_object() && part.is_object()) {
            subtract(own, part);
            if own.as_object().is_some_and(|rest| !rest.is_empty()) {
                continue;
            }
        }
        take(target, key);
    }
}

/// Fills in a schema's defaults, as the API server does.
pub(super) fn fill_defaults(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(members) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    members.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, member) in members {
                fill_defaults(member, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"])),
        _ => {}
    }
}

pub(super) fn take(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.remove(key)
}
