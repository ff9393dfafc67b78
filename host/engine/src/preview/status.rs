//! How a pass would change its parent's status.

use pintle_model::{
    crd::Schema,
    fields, keys,
    status::{self, Condition, READY, RECONCILED, STALLED},
};
use serde_json::{Map, Value, json};

use super::{FieldChange, changes};
use crate::pass::Report;

/// Stands for every timestamp, since many plugins give a new one in each call.
const ANY_TIME: &str = "(a time)";

/// The changes to the plugin's fields and to the conditions, which are shown by their type. A call that fails has none.
pub fn status_changes(
    report: &Report,
    plugin: &str,
    schema: Option<&Schema>,
    writes_children: bool,
) -> Vec<FieldChange> {
    let (Some(wanted), None) = (&report.status, report.failure()) else { return Vec::new() };
    let live = report.parent.status();
    let held = status::held(&report.parent, &keys::manager(plugin));

    // The fields of other managers stay, and the API server adds the defaults.
    let mut after = json!({"status": live});
    json_patch::merge(&mut after["status"], &fields::merge_patch(&held, wanted));
    if let Some(schema) = schema {
        schema.apply_defaults(&mut after);
    }
    let mut before = json!({"status": live.as_object().cloned().unwrap_or_default()});

    let (held, mut wanted) = (conditions_by_type(&held), conditions_by_type(wanted));
    let mut live = conditions_by_type(&live);
    live.retain(|r#type, _| held.contains_key(r#type) || wanted.contains_key(r#type));
    // A child is not ready for a while after any write, which says nothing about the build.
    let ready = report.status.as_ref().and_then(|status| Condition::find(status, READY));
    if writes_children && ready.is_some_and(|ready| ready.is_derived()) {
        live.remove(READY);
        wanted.remove(READY);
    }
    for (object, conditions) in [(&mut before, live), (&mut after, wanted)] {
        json_patch::merge(&mut object["status"], &json!({"observedGeneration": null}));
        object["status"]["conditions"] = conditions.into();
        normalise(object);
    }
    changes(&report.redactor, before, after)
}

/// The host's own messages are left out. They tell of waits, which a preview skips.
fn conditions_by_type(status: &Value) -> Map<String, Value> {
    let mut by_type = Map::new();
    for given in status["conditions"].as_array().into_iter().flatten() {
        let condition = Condition::from_json(given);
        let mut shown = json!({"status": given["status"], "reason": condition.reason});
        let is_hosts = condition.is_derived() || [RECONCILED, STALLED].contains(&condition.r#type.as_str());
        if !is_hosts && !condition.message.is_empty() {
            shown["message"] = condition.message.into();
        }
        by_type.insert(condition.r#type, shown);
    }
    by_type
}

fn normalise(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(normalise),
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => *value = ANY_TIME.into(),
        // The API server stores 1.0 as 1.
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| (*float as i64) as f64 == *float) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
