//! From JSON Schema to the structural subset of OpenAPI that a CRD must keep to.

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::json::Members;

const ANY: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// Keywords that the API server refuses, or drops so that the CRD would never look as it was written.
const UNSUPPORTED: [&str; 14] = [
    "$comment",
    "$id",
    "$ref",
    "$schema",
    "contentEncoding",
    "contentMediaType",
    "deprecated",
    "examples",
    "propertyNames",
    "readOnly",
    "title",
    "unevaluatedProperties",
    "uniqueItems",
    "writeOnly",
];

pub(super) fn schema(of: fn(&mut SchemaGenerator) -> Schema) -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    let mut schema = of(&mut settings.into_generator()).to_value();
    restructure(&mut schema);
    schema
}

pub(super) fn drop_defaults(schema: &mut Value) {
    if let Value::Object(node) = schema {
        node.remove("default");
        for_each_part(node, drop_defaults);
    }
}

fn for_each_part(node: &mut Members, visit: fn(&mut Value)) {
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(visit),
            ("items" | "additionalProperties", part) => visit(part),
            _ => {}
        }
    }
}

fn restructure(schema: &mut Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
    let Value::Object(node) = schema else { return };
    simplify_containers(node);
    for_each_part(node, restructure);
    simplify_type(node);
    for keyword in ["allOf", "oneOf", "anyOf"] {
        if let Some(Value::Array(branches)) = node.remove(keyword) {
            fold(node, keyword, branches);
        }
    }
    for keyword in UNSUPPORTED {
        node.remove(keyword);
    }
    if node.contains_key("properties") && node.remove("additionalProperties").is_some() {
        node.insert(ANY.into(), true.into());
    }
    // What is left without a type is any JSON: a `Value`, a recursive type, or a mix of types.
    if !node.contains_key("type") && !node.contains_key(INT_OR_STRING) {
        node.insert(ANY.into(), true.into());
    }
    if let Some(Value::String(description)) = node.get_mut("description") {
        // Doc comments are wrapped for the editor, and kubectl wraps again.
        *description = description.split("\n\n").map(|part| part.replace('\n', " ")).collect::<Vec<_>>().join("\n\n");
    }
}

fn simplify_containers(node: &mut Members) {
    if node.remove("patternProperties").is_some() {
        node.insert("additionalProperties".into(), true.into());
    }
    if let Some(Value::Bool(open)) = node.get("additionalProperties") {
        if *open {
            node.insert(ANY.into(), true.into());
        }
        node.remove("additionalProperties");
    }
    if let Some(Value::Array(tuple)) = node.remove("prefixItems") {
        node.insert("items".into(), json!({ "anyOf": tuple }));
    }
}

/// The API server drops a null that a schema does not allow, which is just what an `Option` wants.
fn simplify_type(node: &mut Members) {
    if let Some(Value::Array(types)) = node.get_mut("type") {
        types.retain(|name| name != "null");
        match types.pop().filter(|_| types.is_empty()) {
            Some(only) => node.insert("type".into(), only),
            None => node.remove("type"),
        };
    }
    if let Some(only) = node.remove("const") {
        node.insert("enum".into(), json!([only]));
    }
    if let Some(Value::Array(values)) = node.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(limit) = node.get_mut(exclusive).filter(|limit| limit.is_number()) {
            let limit = std::mem::replace(limit, true.into());
            node.insert(bound.into(), limit);
        }
    }
    // The API server knows only these two formats of integer.
    if node.get("type").is_some_and(|name| name == "integer") && node.get("format").is_none_or(|name| name != "int32") {
        let format = node.insert("format".into(), "int64".into());
        if format.is_some_and(|format| format == "uint32") {
            node.entry("maximum").or_insert(u32::MAX.into());
        }
    }
}

/// A structural schema declares every field outside its alternatives, so they are merged into one.
fn fold(node: &mut Members, keyword: &str, mut branches: Vec<Value>) {
    branches.retain(|branch| branch["type"] != "null");
    branches.iter_mut().for_each(restructure);
    let mut branches: Vec<Members> = branches.into_iter().filter_map(into_members).collect();
    if keyword == "allOf" || branches.len() == 1 {
        return branches.into_iter().for_each(|branch| absorb(node, branch));
    }
    // What each variant of an enum requires still tells them apart, unless a tag does.
    let choices: Vec<Value> = branches.iter().map(|branch| json!({ "required": branch.get("required") })).collect();
    let distinct = |(at, choice): (usize, &Value)| {
        choice["required"].as_array().is_some_and(|keys| keys.len() == 1) && !choices[..at].contains(choice)
    };
    let exclusive = keyword == "oneOf" && choices.iter().enumerate().all(distinct);
    for branch in &mut branches {
        branch.remove("description");
    }
    if let Some(merged) = branches.into_iter().reduce(either) {
        absorb(node, merged);
    }
    if exclusive && node.contains_key("properties") {
        node.insert("oneOf".into(), choices.into());
    }
}

fn into_members(value: Value) -> Option<Members> {
    if let Value::Object(members) = value { Some(members) } else { None }
}

/// Adds to `node` what `other` demands as well.
fn absorb(node: &mut Members, other: Members) {
    for (keyword, value) in other {
        match (node.get_mut(&keyword), value) {
            (Some(Value::Object(own)), Value::Object(more)) if keyword == "properties" => own.extend(more),
            (Some(Value::Array(own)), Value::Array(more))
                if matches!(&*keyword, "required" | "x-kubernetes-validations") =>
            {
                own.extend(more)
            }
            (Some(_), _) => {}
            (None, value) => drop(node.insert(keyword, value)),
        }
    }
}

/// A schema that allows all that either allows.
fn either(mut a: Members, mut b: Members) -> Members {
    if a.get("type") != b.get("type") {
        let is = |name: &str| [&a, &b].iter().any(|node| node.get("type").is_some_and(|own| own == name));
        let keyword = if is("integer") && is("string") { INT_OR_STRING } else { ANY };
        return Members::from_iter([(keyword.into(), true.into())]);
    }
    if a.contains_key("properties") || b.contains_key("properties") {
        for node in [&mut a, &mut b] {
            node.entry("properties").or_insert(json!({}));
        }
    }
    a.retain(|keyword, own| match (keyword.as_str(), own, b.remove(keyword)) {
        ("enum", Value::Array(own), Some(Value::Array(mut more))) => {
            more.retain(|value| !own.contains(value));
            own.extend(more);
            true
        }
        ("required", Value::Array(own), Some(Value::Array(other))) => {
            own.retain(|key| other.contains(key));
            !own.is_empty()
        }
        ("properties", Value::Object(own), Some(Value::Object(more))) => {
            for (name, other) in more {
                let merged = match (own.remove(&name), other) {
                    (Some(Value::Object(a)), Value::Object(b)) => either(a, b).into(),
                    (_, other) => other,
                };
                own.insert(name, merged);
            }
            true
        }
        ("items" | "additionalProperties", Value::Object(own), Some(Value::Object(other))) => {
            *own = either(std::mem::take(own), other);
            true
        }
        (_, own, other) => Some(&*own) == other.as_ref(),
    });
    a
}
