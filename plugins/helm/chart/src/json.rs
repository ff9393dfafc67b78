//! From JSON to the values of templates.

use go_template::{List, Map, Value};
use serde_json::Value as Json;

/// Every number becomes a float, as in Helm's values. That is why 1000000 prints as `1e+06`.
pub(crate) fn with_floats(json: &Json) -> Value {
    convert(json, |number| Value::Float(number.as_f64().unwrap_or_default()))
}

/// Whole numbers become `int64`, as in an object from the API server.
pub(crate) fn with_integers(json: &Json) -> Value {
    convert(json, |number| number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int64))
}

fn convert(json: &Json, number: fn(&serde_json::Number) -> Value) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(value) => number(value),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(|item| convert(item, number)).collect::<List>().into(),
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| (key.as_str(), convert(value, number))).collect::<Map>().into()
        }
    }
}

/// The type's name in JSON Schema.
pub(crate) fn type_name(json: &Json) -> &'static str {
    match json {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}
