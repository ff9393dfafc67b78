//! A schema for a kind that the plugin brings no CRD for, such as the StatefulSets that a decorator serves.

use serde_json::{Map, Value, json};

/// The kind's rules are unknown, so it allows only what is all but sure to be valid: the sample, with other booleans
/// and slightly larger numbers.
pub fn schema_of(sample: &Value) -> Value {
    match sample {
        Value::Object(fields) => {
            let properties: Map<_, _> = fields.iter().map(|(name, value)| (name.clone(), schema_of(value))).collect();
            json!({"type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": properties})
        }
        Value::Bool(_) => json!({"type": "boolean"}),
        _ => match sample.as_i64() {
            Some(number) => json!({"type": "integer", "minimum": number, "maximum": number.saturating_add(2)}),
            None => json!({"enum": [sample]}),
        },
    }
}
