//! Compares a value with a pattern: a partial value that may hold matchers.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_model::{
    crd::Violation,
    input::{FieldPath, Step, did_you_mean, to_yaml},
};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::{Cause, Failure};

const MATCHERS: [&str; 10] =
    ["$contains", "$regex", "$exists", "$length", "$not", "$exactly", "$base64", "$json", "$save", "$saved"];

/// Checks the matchers in a pattern, since a misspelt one would make `absent` or `$not` hold for any object.
pub fn validate(pattern: &Value, path: &FieldPath) -> Result<(), Violation> {
    if let Some(items) = pattern.as_array() {
        return items.iter().enumerate().try_for_each(|(index, item)| validate(item, &path.index(index)));
    }
    let Some(members) = pattern.as_object() else { return Ok(()) };
    for (key, argument) in members {
        let wrong = |message: String| Err(Violation { field: path.key(key), message });
        match (key.as_str(), argument) {
            _ if !key.starts_with('$') => validate(argument, &path.key(key))?,
            _ if !MATCHERS.contains(&key.as_str()) => {
                return wrong(format!("unknown matcher {key:?}{}", did_you_mean(key, MATCHERS)));
            }
            _ if !is_matcher(members) => return wrong(format!("{key} cannot stand beside a field")),
            ("$regex", Value::String(text)) => {
                if let Err(error) = Regex::new(text) {
                    return wrong(format!("$regex: {}", error.to_string().lines().last().unwrap_or_default()));
                }
            }
            ("$exactly", _) | ("$exists", Value::Bool(_)) | ("$save" | "$saved", Value::String(_)) => {}
            ("$length", _) if argument.is_u64() => {}
            ("$contains", Value::String(_) | Value::Array(_)) | ("$not" | "$base64" | "$json", _) => {
                validate(argument, &path.key(key))?;
            }
            ("$exists", _) => return wrong("$exists takes true or false".into()),
            ("$length", _) => return wrong("$length takes a whole number".into()),
            ("$contains", _) => return wrong("$contains takes text, or a list of items".into()),
            _ => return wrong(format!("{key} takes text")),
        }
    }
    Ok(())
}

fn is_matcher(members: &Map<String, Value>) -> bool {
    !members.is_empty() && members.keys().all(|key| key.starts_with('$'))
}

/// The pattern that a value matches, even if some key in it looks like a matcher.
pub fn literal(value: Value) -> Value {
    match value {
        Value::Object(members) if members.keys().any(|key| key.starts_with('$')) => json!({"$exactly": members}),
        Value::Object(members) => members.into_iter().map(|(key, inner)| (key, literal(inner))).collect(),
        Value::Array(items) => items.into_iter().map(literal).collect(),
        other => other,
    }
}

/// Holds the values that `$save` has kept.
#[derive(Clone, Default)]
pub struct Matcher {
    saved: BTreeMap<String, Value>,
}

/// One comparison under way.
struct Comparison {
    saved: BTreeMap<String, Value>,
    /// The first place in the pattern that does not match.
    mismatch: Option<FieldPath>,
    /// A label that `$saved` names and no `$save` has.
    unsaved: Option<String>,
}

impl Matcher {
    /// `subject` names the value in a failure. An absent value is null.
    pub fn check(&mut self, subject: &str, pattern: &Value, value: &Value) -> Result<(), Failure> {
        let mut comparison = Comparison { saved: self.saved.clone(), mismatch: None, unsaved: None };
        let found = comparison.compare(pattern, value, &FieldPath::default());
        if let Some(label) = comparison.unsaved {
            let advice = did_you_mean(&label, self.saved.keys().map(String::as_str));
            return Err(Failure::new(Cause::Malformed, format!("no earlier $save has the label {label:?}{advice}")));
        }
        let Some(path) = comparison.mismatch else {
            self.saved = comparison.saved;
            return Ok(());
        };
        let message = match path.0.is_empty() {
            true => format!("{subject} is not as expected"),
            false => format!("{subject} differs at {path}"),
        };
        Err(Failure { path, ..Failure::new(Cause::Unmet, message) }.with_diff(&to_yaml(pattern), &to_yaml(&found)))
    }

    pub fn matches(&mut self, pattern: &Value, value: &Value) -> Result<bool, Failure> {
        match self.check("", pattern, value) {
            Err(failure) if failure.cause == Cause::Unmet => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// The patterns must match some of the values, in their order. With no pattern, there must be no value.
    pub fn check_in_order(&mut self, what: &str, patterns: &[Value], values: &[Value]) -> Result<(), Failure> {
        let unmet = |message| Failure::new(Cause::Unmet, message).with_diff(&list(patterns), &list(values));
        if patterns.is_empty() && !values.is_empty() {
            return Err(unmet(format!("there should be no {what}")));
        }
        let mut rest = values.iter();
        'patterns: for (index, pattern) in patterns.iter().enumerate() {
            for value in rest.by_ref() {
                if self.matches(pattern, value)? {
                    continue 'patterns;
                }
            }
            let order = if index == 0 { "" } else { " after the one before" };
            return Err(unmet(format!("this is not among the {what}{order}")).in_item(index));
        }
        Ok(())
    }
}

fn list(items: &[Value]) -> String {
    to_yaml(&items.into())
}

impl Comparison {
    /// Returns the pattern, with the value's own parts where they do not match. So a diff shows only those.
    fn compare(&mut self, pattern: &Value, value: &Value, path: &FieldPath) -> Value {
        let is_conditions = matches!(path.0.last(), Some(Step::Key(key)) if key == "conditions");
        let holds = match (pattern, value) {
            (Value::Object(matchers), _) if is_matcher(matchers) => {
                matchers.iter().all(|(name, argument)| self.holds(name, argument, value))
            }
            // A map that is not there has none of the fields that must be absent.
            (Value::Object(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
                let mut found = Map::new();
                for (key, inner) in fields {
                    let seen = self.compare(inner, &value[key], &path.key(key));
                    if !seen.is_null() || inner.is_null() {
                        found.insert(key.clone(), seen);
                    }
                }
                return if found.is_empty() && value.is_null() { Value::Null } else { found.into() };
            }
            (Value::Object(_), Value::Object(_)) => true,
            (Value::Array(wanted), Value::Array(items)) if is_conditions && has_types(wanted) => {
                let of_type = |wanted: &Value| items.iter().find(|item| item["type"] == wanted["type"]);
                let Some(items) = wanted.iter().map(of_type).collect::<Option<Vec<_>>>() else {
                    self.mismatch.get_or_insert_with(|| path.clone());
                    return value.clone();
                };
                return self.compare_items(wanted, items, path);
            }
            (Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => {
                return self.compare_items(wanted, items, path);
            }
            // The API server leaves most empty lists out.
            (Value::Array(wanted), Value::Null) => wanted.is_empty(),
            (Value::Number(wanted), Value::Number(number)) if wanted.is_f64() || number.is_f64() => {
                wanted.as_f64() == number.as_f64()
            }
            _ => pattern == value,
        };
        if holds {
            return pattern.clone();
        }
        self.mismatch.get_or_insert_with(|| path.clone());
        value.clone()
    }

    fn compare_items<'a>(
        &mut self,
        wanted: &[Value],
        items: impl IntoIterator<Item = &'a Value>,
        path: &FieldPath,
    ) -> Value {
        let pairs = wanted.iter().zip(items).enumerate();
        pairs.map(|(index, (pattern, item))| self.compare(pattern, item, &path.index(index))).collect()
    }

    fn holds(&mut self, matcher: &str, argument: &Value, value: &Value) -> bool {
        match (matcher, argument, value) {
            ("$contains", Value::String(part), Value::String(text)) => text.contains(part),
            ("$contains", Value::String(_), Value::Array(items)) => items.contains(argument),
            ("$contains", Value::Array(wanted), Value::Array(items)) => {
                wanted.iter().all(|pattern| items.iter().any(|item| self.fits(pattern, item)))
            }
            ("$regex", Value::String(regex), Value::String(text)) => {
                Regex::new(regex).is_ok_and(|it| it.is_match(text))
            }
            ("$exists", Value::Bool(exists), _) => *exists != value.is_null(),
            ("$length", _, Value::String(text)) => *argument == text.chars().count(),
            ("$length", _, Value::Array(items)) => *argument == items.len(),
            ("$length", _, Value::Object(members)) => *argument == members.len(),
            ("$not", ..) => !self.fits(argument, value),
            ("$exactly", ..) => argument == value,
            ("$base64", _, Value::String(text)) => BASE64_STANDARD
                .decode(text)
                .is_ok_and(|bytes| self.fits(argument, &String::from_utf8_lossy(&bytes).into())),
            ("$json", _, Value::String(text)) => serde_json::from_str(text).is_ok_and(|it| self.fits(argument, &it)),
            ("$save", Value::String(label), _) if !value.is_null() => {
                self.saved.insert(label.clone(), value.clone());
                true
            }
            ("$saved", Value::String(label), _) => {
                if !self.saved.contains_key(label) {
                    self.unsaved = Some(label.clone());
                }
                self.saved.get(label) == Some(value)
            }
            _ => false,
        }
    }

    /// Whether a pattern within a matcher holds. If it does not, that alone is no mismatch, and it saves nothing.
    fn fits(&mut self, pattern: &Value, value: &Value) -> bool {
        let mut inner = Self { saved: self.saved.clone(), mismatch: None, unsaved: self.unsaved.take() };
        inner.compare(pattern, value, &FieldPath::default());
        self.unsaved = inner.unsaved;
        if inner.mismatch.is_none() {
            self.saved = inner.saved;
        }
        inner.mismatch.is_none()
    }
}

fn has_types(conditions: &[Value]) -> bool {
    !conditions.is_empty() && conditions.iter().all(|condition| condition["type"].is_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_pattern_accepts_one_value_and_refuses_another() {
        let conditions = |status| json!({"conditions": [{"type": "A"}, {"type": "B", "status": status}]});
        for (pattern, good, bad) in [
            (json!({"a": 1}), json!({"a": 1.0, "b": 2}), json!({"a": "1"})),
            (json!({"a": {"b": null}}), json!({}), json!({"a": {"b": 0}})),
            (json!({"a": {}}), json!({"a": {"b": 1}}), json!({})),
            (json!(9007199254740993_i64), json!(9007199254740993_i64), json!(9007199254740992_i64)),
            (json!([{"a": 1}]), json!([{"a": 1, "b": 2}]), json!([{"a": 1}, {"a": 1}])),
            (json!({"conditions": [{"type": "B", "status": "True"}]}), conditions("True"), conditions("False")),
            (json!({"conditions": [{"type": "B"}]}), conditions("True"), json!({"conditions": [{"type": "A"}]})),
            (json!({"$contains": "b"}), json!("abc"), json!("ac")),
            (json!({"$contains": [{"a": 2}, 1]}), json!([1, {"a": 2}]), json!([1])),
            (json!({"$regex": "^a+$", "$length": 2}), json!("aa"), json!("aaa")),
            (json!({"$exists": true}), json!(false), Value::Null),
            (json!({"$not": {"a": 1}}), json!({"a": 2}), json!({"a": 1})),
            (json!({"$base64": {"$json": {"a": 1}}}), json!("eyJhIjoxfQ=="), json!("eyJhIjoyfQ==")),
            (literal(json!({"$ref": 1})), json!({"$ref": 1}), json!({"$ref": 1, "b": 2})),
        ] {
            assert!(validate(&pattern, &FieldPath::default()).is_ok(), "{pattern}");
            assert!(Matcher::default().matches(&pattern, &good).unwrap(), "{pattern} {good}");
            assert!(!Matcher::default().matches(&pattern, &bad).unwrap(), "{pattern} {bad}");
        }
    }

    #[test]
    fn a_saved_value_is_compared_later_and_an_unknown_label_is_an_error() {
        let mut matcher = Matcher::default();
        assert!(matcher.matches(&json!({"$save": "password"}), &json!("a")).unwrap());
        assert!(matcher.matches(&json!({"$saved": "password"}), &json!("a")).unwrap());
        assert!(!matcher.matches(&json!({"$saved": "password"}), &json!("b")).unwrap());
        let failure = matcher.matches(&json!({"$not": {"$saved": "pasword"}}), &json!("b")).unwrap_err();
        assert!(failure.message.ends_with(r#"did you mean "password"?"#), "{failure:?}");
    }

    #[test]
    fn listed_items_must_come_in_order_and_an_empty_list_allows_none() {
        let check = |patterns: &[Value]| Matcher::default().check_in_order("", patterns, &[1, 2, 3].map(Value::from));
        assert!(check(&[json!(1), json!(3)]).is_ok());
        assert_eq!(check(&[json!(3), json!(1)]).unwrap_err().path.to_string(), "[1]");
        assert!(check(&[]).is_err());
    }
}
