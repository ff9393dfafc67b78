//! Waiting on conditions, and matching JSON.

use std::{
    env,
    fmt::Display,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

/// Only a failing test waits this long, so it is set for the busiest machine.
fn patience() -> Duration {
    Duration::from_secs(env::var("PINTLE_TEST_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(600))
}

/// Polls until `attempt` succeeds. Its last error, which should say what it saw, goes into the panic.
#[track_caller]
pub fn eventually<T, E: Display>(claim: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let (start, patience) = (Instant::now(), patience());
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > patience => panic!("waited {patience:?} in vain until {claim}\n{seen}"),
            Err(_) => thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(20), Duration::from_millis(250))),
        }
    }
}

#[track_caller]
pub fn wait_until(claim: &str, mut holds: impl FnMut() -> bool) {
    eventually(claim, || if holds() { Ok(()) } else { Err("") });
}

/// Whether `value` has all that `pattern` has. A null in the pattern matches an absent key, and lists must be of the
/// same length and order.
pub fn contains(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(_), Value::Object(pattern)) => pattern.iter().all(|(key, part)| contains(&value[key], part)),
        (Value::Array(items), Value::Array(pattern)) => {
            items.len() == pattern.len() && items.iter().zip(pattern).all(|(item, part)| contains(item, part))
        }
        _ => value == pattern,
    }
}

#[track_caller]
pub fn assert_contains(value: &Value, pattern: Value) {
    assert!(contains(value, &pattern), "expected {pattern}\nin {}", show(value));
}

/// For failure messages: without `managedFields`, which would bury the rest.
pub(crate) fn show(value: &Value) -> String {
    let mut value = value.clone();
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    value.to_string()
}

/// A JSON merge patch.
pub(crate) fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        *target = patch;
        return;
    };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Default::default() };
    for (key, part) in patch {
        match part {
            Value::Null => drop(fields.remove(&key)),
            part => merge(fields.entry(key).or_insert(Value::Null), part),
        }
    }
    *target = fields.into();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_matches_only_what_holds_all_of_it() {
        let value = json!({"a": {"b": 1, "c": [{"d": 2, "e": 3}]}});
        for pattern in [json!({}), json!({"a": {"b": 1}}), json!({"a": {"c": [{"d": 2}]}}), json!({"z": null})] {
            assert!(contains(&value, &pattern), "{pattern}");
        }
        for pattern in [json!({"a": {"b": 2}}), json!({"a": {"c": []}}), json!({"a": null}), json!({"z": {}})] {
            assert!(!contains(&value, &pattern), "{pattern}");
        }
    }
}
