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
        if self.field.0.is_empty() {
            return f.write_str(&self.message);
        }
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

    /// Checks all but the rarer string formats, and the CEL rules, which [`super::Validator`] adds.
    pub fn validate(&self, object: &Value) -> Vec<Violation> {
        self.root.violations(object, &FieldPath::default())
    }
}

impl Node {
    fn prune(&self, value: &mut Value, keep_unknown: bool, path: &FieldPath, unknown: &mut Vec<Violation>) {
        let keep_unknown = keep_unknown || self.preserves_unknown;
        match value {
            // Validation reports the wrong type, which is clearer than calling each of its fields unknown.
            _ if !self.r#type.accepts(value) => {}
            Value::Object(fields) => fields.retain(|name, value| {
                match self.field(name) {
                    _ if self.is_implicit_field(name) => {}
                    Some(node) => node.prune(value, false, &path.key(name), unknown),
                    None if keep_unknown => {}
                    None => {
                        let mut known: Vec<&str> = self.properties.iter().map(|(known, _)| &**known).collect();
                        if self.resource {
                            known.push("metadata");
                        }
                        let advice = did_you_mean(name, known);
                        unknown.push(Violation { field: path.key(name), message: format!("unknown field{advice}") });
                        return false;
                    }
                }
                true
            }),
            Value::Array(items) => {
                let Some(node) = &self.element else { return };
                for (index, item) in items.iter_mut().enumerate() {
                    node.prune(item, keep_unknown, &path.index(index), unknown);
                }
            }
            _ => {}
        }
    }

    fn apply_defaults(&self, value: &mut Value) {
        if value.is_null()
            && !self.nullable
            && let Some(default) = &self.default
        {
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
        if !self.r#type.accepts(value) {
            return vec![Violation { field: path.clone(), message: wrong_type(self.r#type, value) }];
        }
        let mut found: Vec<_> = self.checks.iter().flat_map(|check| check.violations(value, path)).collect();
        for (name, value) in value.as_object().into_iter().flatten() {
            if let Some(node) = self.field(name) {
                found.extend(node.violations(value, &path.key(name)));
            }
        }
        if let Some(node) = &self.element {
            for (index, item) in super::items(value).iter().enumerate() {
                found.extend(node.violations(item, &path.index(index)));
            }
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
        Value::String(text) if serde_json::from_str(text).is_ok_and(|bare| wanted.accepts(&bare)) => {
            format!("must be {name}, not a string; remove the quotes")
        }
        Value::String(_) => format!("must be {name}, not a string"),
        Value::Bool(_) | Value::Number(_) if wanted == Type::String => {
            format!("must be a string, but it reads as {value}; put it in quotes")
        }
        _ => format!("must be {name}, not {value}"),
    }
}
