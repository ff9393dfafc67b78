//! The fields in which two versions of an object differ.

use std::collections::{BTreeSet, HashSet};

use pintle_model::input::FieldPath;
use serde::Serialize;
use serde_json::Value;

use crate::redact::Redactor;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Empty where the whole object comes or goes.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// What changes between two versions of an object, fit to show. Either may be null.
pub fn changes(redactor: &Redactor, mut before: Value, mut after: Value) -> Vec<FieldChange> {
    redactor.mask_pair(&mut before, &mut after);
    let [before, after] = [&before, &after].map(|value| Some(value).filter(|value| !value.is_null()));
    let mut changes = Vec::new();
    compare(before, after, &FieldPath::default(), &mut changes);
    // Strings are redacted only now, or a changed password in another kind of object would look unchanged.
    for change in &mut changes {
        change.before.iter_mut().chain(&mut change.after).for_each(|value| redactor.strings(value));
    }
    changes
}

fn compare(before: Option<&Value>, after: Option<&Value>, path: &FieldPath, changes: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                compare(before.get(key), after.get(key), &path.key(key), changes);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) if line_up(before, after) => {
            for index in 0..before.len().max(after.len()) {
                compare(before.get(index), after.get(index), &path.index(index), changes);
            }
        }
        _ => changes.push(FieldChange { path: path.to_string(), before: before.cloned(), after: after.cloned() }),
    }
}

/// Whether items at the same position are versions of one another. If not, a diff by line reads better.
fn line_up(before: &[Value], after: &[Value]) -> bool {
    let names: HashSet<_> = before.iter().filter_map(|item| item["name"].as_str()).collect();
    let same_length_or_named = before.len() == after.len() || names.len() == before.len();
    same_length_or_named && before.iter().zip(after).all(|(a, b)| a.is_object() && a["name"] == b["name"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        changes(&Redactor::default(), before, after).into_iter().map(|change| change.path).collect()
    }

    #[test]
    fn a_change_is_named_by_its_innermost_field() {
        let before = json!({"gone": 1, "pods": [{"name": "a", "image": "x"}], "same": {"a": 1}});
        let after = json!({"pods": [{"name": "a", "image": "y"}, {"name": "b"}], "same": {"a": 1}});
        assert_eq!(paths(before, after), ["gone", "pods[0].image", "pods[1]"]);
    }

    #[test]
    fn a_changed_value_of_a_secret_shows_as_changed_and_no_value_shows() {
        let secret = |data| json!({"apiVersion": "v1", "kind": "Secret", "stringData": data});
        let before = secret(json!({"a": "one", "b": "same"}));
        let after = secret(json!({"a": "two", "b": "same", "c": "new"}));
        let expected = json!([
            {"path": "stringData.a", "before": "*** (before)", "after": "*** (after)"},
            {"path": "stringData.c", "after": "***"},
        ]);
        assert_eq!(json!(changes(&Redactor::default(), before, after)), expected);
    }

    #[test]
    fn a_list_whose_items_moved_is_one_change() {
        assert_eq!(paths(json!({"env": [{"name": "b"}]}), json!({"env": [{"name": "a"}, {"name": "b"}]})), ["env"]);
    }
}
