//! What the API server does to an object before it stores it: pruning, defaulting and validation.

use std::fmt;

use serde_json::Value;

use super::schema::{Node, Schema, Type};
use crate::input::{FieldPath, did_you_mean};

/// One reason for which the API server would refuse an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub field: FieldPath,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

impl Schema {
    /// Removes the fields that the schema lacks, and returns them. kubectl has the server refuse such an object.
    pub fn prune(&self, object: &mut Value) -> Vec<Violation> {
        let mut unknown = Vec::new();
        self.root.prune(object, false, &FieldPath::default(), &mut unknown);
        unknown
    }

    /// Fills in defaults, and drops the nulls that the schema does not allow.
    pub fn apply_defaults(&self, object: &mut Value) {
        self.root.apply_defaults(object);
    }

    /// Checks all but CEL rules (see [`Schema::has_cel_rules`]) and the rarer string formats.
    pub fn validate(&self, object: &Value) -> Vec<Violation> {
        self.root.violations(object, &FieldPath::default())
    }
}

impl Node {
    fn prune(&self, value: &mut Value, open: bool, path: &FieldPath, unknown: &mut Vec<Violation>) {
        let open = open || self.preserves_unknown;
        match value {
            // Validation names a wrong type better than a list of its fields would.
            _ if !self.r#type.holds(value) => {}
            Value::Object(fields) => fields.retain(|name, value| {
                match self.field(name) {
                    _ if self.implies(name) => {}
                    Some(node) => node.prune(value, false, &path.key(name), unknown),
                    None if open => {}
                    None => {
                        let known = self.properties.iter().map(|(known, _)| &**known);
                        let advice = did_you_mean(name, known.chain(self.resource.then_some("metadata")));
                        unknown.push(Violation { field: path.key(name), message: format!("unknown field{advice}") });
                        return false;
                    }
                }
                true
            }),
            Value::Array(items) => {
                let Some(node) = &self.element else { return };
                for (index, item) in items.iter_mut().enumerate() {
                    node.prune(item, open, &path.index(index), unknown);
                }
            }
            _ => {}
        }
    }

    fn apply_defaults(&self, value: &mut Value) {
        if let (Value::Null, false, Some(default)) = (&*value, self.nullable, &self.default) {
            *value = (**default).clone();
        }
        match value {
            Value::Object(fields) => {
                for (name, node) in &self.properties {
                    if let Some(default) = &node.default {
                        fields.entry(&**name).or_insert_with(|| (**default).clone());
                    }
                }
                fields.retain(|name, value| {
                    let Some(node) = self.field(name) else { return true };
                    node.apply_defaults(value);
                    node.nullable || !value.is_null()
                });
            }
            Value::Array(items) => {
                let Some(node) = &self.element else { return };
                items.iter_mut().for_each(|item| node.apply_defaults(item));
            }
            _ => {}
        }
    }

    pub(super) fn violations(&self, value: &Value, path: &FieldPath) -> Vec<Violation> {
        if value.is_null() && self.nullable {
            return Vec::new();
        }
        if !self.r#type.holds(value) {
            return vec![Violation { field: path.clone(), message: wrong_type(self.r#type, value) }];
        }
        let mut found: Vec<_> = self.checks.iter().flat_map(|check| check.violations(value, path)).collect();
        for (name, value) in value.as_object().into_iter().flatten() {
            found.extend(self.field(name).into_iter().flat_map(|node| node.violations(value, &path.key(name))));
        }
        for (index, item) in super::items(value).iter().enumerate() {
            found.extend(self.element.iter().flat_map(|node| node.violations(item, &path.index(index))));
        }
        found
    }
}

fn wrong_type(wanted: Type, value: &Value) -> String {
    let name = match wanted {
        Type::Object | Type::Any => "a map",
        Type::Array => "a list",
        Type::String => "a string",
        Type::Integer => "an integer",
        Type::Number => "a number",
        Type::Boolean => "true or false",
        Type::IntOrString => "an integer or a string",
    };
    match value {
        Value::Object(_) => format!("must be {name}, not a map"),
        Value::Array(_) => format!("must be {name}, not a list"),
        Value::String(text) if serde_json::from_str(text).is_ok_and(|bare| wanted.holds(&bare)) => {
            format!("must be {name}, not a string; remove the quotes")
        }
        Value::String(_) => format!("must be {name}, not a string"),
        Value::Bool(_) | Value::Number(_) if wanted == Type::String => {
            format!("must be a string, but it reads as {value}; put it in quotes")
        }
        _ => format!("must be {name}, not {value}"),
    }
}
