//! Evaluates a schema's CEL rules, its `x-kubernetes-validations`.
//!
//! `kube-cel` evaluates each rule, but the walk over the object is here. The library's own walk pairs the items of an
//! old and a new list by position where the API server pairs them by key, evaluates rules on nulls, and does not ratchet.

use std::{error::Error, panic::AssertUnwindSafe, sync::LazyLock};

use kube_cel::{ErrorKind, ValidationError, cel::ExecutionError};
use regex::Regex;
use serde_json::{Value, json};

use super::{Validation, Violation, items, remove, text};
use crate::input::FieldPath;

const RULES: &str = "x-kubernetes-validations";

/// The API server lets a rule write `self.namespace`. The library knows that field only as `self.__namespace__`.
static RESERVED_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let words = "as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while";
    Regex::new(&format!(r"\.\??({words})\b")).expect("the pattern is valid")
});

/// A value in the object, with its counterpart in the stored object.
struct Field<'a> {
    schema: &'a Value,
    path: FieldPath,
    value: &'a Value,
    old: Option<&'a Value>,
    /// Whether an update leaves it as it is, alone or as a part of something larger.
    is_unchanged: bool,
}

enum Outcome {
    Holds,
    Broken(String),
    /// It reads this optional field, which is not set. The API server refuses the object for that too.
    ReadsUnset(String),
    /// Says why the rule could not be evaluated.
    Unknown(String),
}

pub(super) fn evaluate(schema: &Value, object: &Value, old: Option<&Value>) -> Validation {
    let mut validation = Validation::default();
    let root = Field { schema, path: FieldPath::default(), value: object, old, is_unchanged: old == Some(object) };
    root.walk(&mut validation);
    validation
}

impl<'a> Field<'a> {
    fn walk(&self, validation: &mut Validation) {
        if self.value.is_null() || self.schema.is_null() {
            return;
        }
        for rule in items(&self.schema[RULES]) {
            self.check(rule, validation);
        }
        for (name, value) in self.value.as_object().into_iter().flatten() {
            let schema = self.schema["properties"].get(name).unwrap_or(&self.schema["additionalProperties"]);
            let old = self.old.and_then(|old| old.get(name));
            self.inner(schema, self.path.key(name), value, old).walk(validation);
        }
        for (index, item) in items(self.value).iter().enumerate() {
            self.inner(&self.schema["items"], self.path.index(index), item, self.old_item(item)).walk(validation);
        }
    }

    fn inner(&self, schema: &'a Value, path: FieldPath, value: &'a Value, old: Option<&'a Value>) -> Self {
        let old = old.filter(|old| !old.is_null());
        Self { schema, path, value, old, is_unchanged: self.is_unchanged || old == Some(value) }
    }

    /// Only the items of a list with keys have counterparts.
    fn old_item(&self, item: &Value) -> Option<&'a Value> {
        let keys = self.schema["x-kubernetes-list-map-keys"].as_array()?;
        items(self.old?).iter().find(|old| keys.iter().all(|key| old[text(key)] == item[text(key)]))
    }

    fn check(&self, rule: &Value, validation: &mut Validation) {
        let expression = text(&rule["rule"]);
        // An update may leave an invalid value as it is. A transition rule applies even then.
        if self.is_unchanged && !expression.contains("oldSelf") {
            return;
        }
        match self.outcome(rule) {
            Outcome::Holds => {}
            Outcome::Broken(message) => {
                let keys = text(&rule["fieldPath"]).split(['.', '[', ']', '\'']).filter(|key| !key.is_empty());
                let field = keys.fold(self.path.clone(), |path, key| path.key(key));
                validation.violations.push(Violation { field, message });
            }
            Outcome::ReadsUnset(name) => {
                let message = format!("the rule {expression:?} reads {name}, which is not set");
                validation.violations.push(Violation { field: self.path.clone(), message });
            }
            Outcome::Unknown(cause) => {
                let place = if self.path.0.is_empty() { "the object".to_owned() } else { self.path.to_string() };
                validation.notes.push(format!(
                    "the CEL rule {expression:?} on {place} is not checked, since only an API server can evaluate it: {cause}"
                ));
            }
        }
    }

    fn outcome(&self, rule: &Value) -> Outcome {
        if let Some(found) = RESERVED_FIELD.captures(text(&rule["rule"])) {
            return Outcome::Unknown(format!("{} is a reserved word", &found[1]));
        }
        // The schema gives the values their CEL types. The rules further down get their turn in the walk.
        let mut schema = self.schema.clone();
        remove_rules(&mut schema);
        schema[RULES] = json!([rule]);
        // The interpreter panics on syntax that it parses and does not implement.
        let evaluate = AssertUnwindSafe(|| kube_cel::validate(&schema, self.value, self.old));
        match std::panic::catch_unwind(evaluate) {
            Ok(Ok(())) => Outcome::Holds,
            Ok(Err(errors)) => errors.first().map_or(Outcome::Holds, outcome_of),
            Err(_) => Outcome::Unknown("the interpreter failed".into()),
        }
    }
}

fn outcome_of(error: &ValidationError) -> Outcome {
    match error.source().and_then(|source| source.downcast_ref()) {
        _ if error.kind == ErrorKind::ValidationFailure => Outcome::Broken(error.message.clone()),
        Some(ExecutionError::NoSuchKey(name)) => Outcome::ReadsUnset(name.to_string()),
        // Any other error may be a gap in the library. Its text is left out, since it can quote the values.
        Some(ExecutionError::UndeclaredReference(name)) => Outcome::Unknown(format!("{name} is not supported here")),
        Some(_) => Outcome::Unknown("it fails here for these values".into()),
        None => Outcome::Unknown(error.message.lines().next().unwrap_or_default().to_owned()),
    }
}

fn remove_rules(schema: &mut Value) {
    remove(schema, RULES);
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.values_mut().for_each(remove_rules);
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(keyword) {
            remove_rules(inner);
        }
    }
}
