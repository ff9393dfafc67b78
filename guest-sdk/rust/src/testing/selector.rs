//! Label and field selectors.

use serde_json::Value;

pub(super) fn matches_labels(selector: &str, labels: &Value) -> bool {
    matches(selector, |key| labels[key].as_str().map(str::to_owned))
}

pub(super) fn matches_fields(selector: &str, object: &Value) -> bool {
    matches(selector, |path| match path.split('.').fold(object, |value, key| &value[key]) {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    })
}

fn matches(selector: &str, value_of: impl Fn(&str) -> Option<String>) -> bool {
    let mut in_set = false;
    let between_terms = move |c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    };
    let is_among = |key: &str, values: &str| {
        value_of(key.trim()).is_some_and(|value| values.split(',').any(|candidate| candidate.trim() == value))
    };
    selector.split(between_terms).map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        if let Some((head, values)) = term.trim_end_matches(')').split_once('(') {
            match head.trim().rsplit_once(' ') {
                Some((key, "in")) => is_among(key, values),
                Some((key, "notin")) => !is_among(key, values),
                _ => panic!("{selector:?} is not a selector"),
            }
        } else if let Some((key, value)) = term.split_once("!=") {
            !is_among(key, value)
        } else if let Some((key, value)) = term.split_once('=') {
            is_among(key, value.trim_start_matches('='))
        } else {
            term.strip_prefix('!').map_or_else(|| value_of(term).is_some(), |key| value_of(key.trim()).is_none())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_term_selects() {
        let labels = serde_json::json!({ "a": "1", "b": "2" });
        for selector in ["", "a", "!c", "a=1,b==2", "c!=1", "a in (0, 1),b notin (1,3)", "c notin (1)"] {
            assert!(matches_labels(selector, &labels), "{selector}");
        }
        for selector in ["c", "!a", "a=1,b=1", "a!=1", "a in (2,3)", "b notin (1,2)", "c in (1)"] {
            assert!(!matches_labels(selector, &labels), "{selector}");
        }
    }
}
