//! The keywords that look at one value alone. No message repeats the value, which may be a password.

use serde_json::Value as Json;

use crate::json::type_name;

/// What `type`, `const` or `enum` has against the value.
pub(super) fn mismatch(schema: &Json, value: &Json) -> Option<String> {
    if let Some(types) = schema.get("type") {
        let types = types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice);
        let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
        if !types.iter().any(|name| name == type_name(value) || (name == "integer" && is_whole)) {
            let names: Vec<&str> = types.iter().filter_map(Json::as_str).collect();
            return Some(format!("must be of type {}, not {}", names.join(" or "), type_name(value)));
        }
    }
    if let Some(only) = schema.get("const").filter(|only| !are_equal(only, value)) {
        return Some(format!("must be {only}"));
    }
    let allowed = schema.get("enum")?.as_array()?;
    if allowed.iter().any(|allowed| are_equal(allowed, value)) {
        return None;
    }
    Some(format!("must be one of {}", allowed.iter().map(Json::to_string).collect::<Vec<_>>().join(", ")))
}

/// Which bounds on a number or on a length the value breaks.
pub(super) fn broken_bounds(schema: &Json, value: &Json) -> Vec<String> {
    let (length, fewest, most, unit) = match value {
        Json::Number(number) => return broken_number_bounds(schema, number.as_f64().unwrap_or_default()),
        Json::String(text) => (text.chars().count(), "minLength", "maxLength", "characters"),
        Json::Array(items) => (items.len(), "minItems", "maxItems", "items"),
        Json::Object(fields) => (fields.len(), "minProperties", "maxProperties", "fields"),
        Json::Null | Json::Bool(_) => return Vec::new(),
    };
    let mut broken = Vec::new();
    if let Some(bound) = schema[fewest].as_f64().filter(|bound| (length as f64) < *bound) {
        broken.push(format!("must have {bound} or more {unit}"));
    }
    if let Some(bound) = schema[most].as_f64().filter(|bound| (length as f64) > *bound) {
        broken.push(format!("must have {bound} or fewer {unit}"));
    }
    broken
}

fn broken_number_bounds(schema: &Json, number: f64) -> Vec<String> {
    // In draft 4 the exclusive keywords are flags on the other two.
    let exclusive =
        |keyword: &str, inclusive: &str| if schema[keyword] == true { &schema[inclusive] } else { &schema[keyword] };
    let mut broken = Vec::new();
    let mut require = |words: &str, bound: &Json, holds: fn(f64, f64) -> bool| {
        if bound.as_f64().is_some_and(|bound| !holds(number, bound)) {
            broken.push(format!("must be {words} {bound}"));
        }
    };
    require("at least", &schema["minimum"], |number, bound| number >= bound);
    require("at most", &schema["maximum"], |number, bound| number <= bound);
    require("more than", exclusive("exclusiveMinimum", "minimum"), |number, bound| number > bound);
    require("less than", exclusive("exclusiveMaximum", "maximum"), |number, bound| number < bound);
    require("a multiple of", &schema["multipleOf"], is_multiple);
    broken
}

/// In decimal, 0.3 is a multiple of 0.1, though the floats' quotient is a little off.
fn is_multiple(number: f64, step: f64) -> bool {
    let quotient = number / step;
    (quotient - quotient.round()).abs() <= quotient.abs() * 4.0 * f64::EPSILON
}

/// Unlike `==`, this takes 1 and 1.0 for the same number.
pub(super) fn are_equal(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) => a.as_f64() == b.as_f64(),
        (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b)),
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| are_equal(a, b)))
        }
        _ => a == b,
    }
}
