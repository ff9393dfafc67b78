//! A CRD as the API server gives it back, so that comparing it with the live one finds only real changes.

use serde_json::{Value, json};

use super::{map_at, remove, text};

/// The keywords that the server stores. It drops any other.
const KEYWORDS: &str = "id $schema $ref description type format title default maximum exclusiveMaximum minimum \
    exclusiveMinimum maxLength minLength pattern maxItems minItems uniqueItems multipleOf enum maxProperties \
    minProperties required items allOf oneOf anyOf not properties additionalProperties patternProperties dependencies \
    additionalItems definitions externalDocs example nullable x-kubernetes-preserve-unknown-fields \
    x-kubernetes-embedded-resource x-kubernetes-int-or-string x-kubernetes-list-map-keys x-kubernetes-list-type \
    x-kubernetes-map-type x-kubernetes-validations";

/// Fills in the server's defaults, and drops what it leaves out. `spec` must be a map.
pub(super) fn normalise(spec: &mut Value) {
    let names = map_at(spec, "names");
    drop_empty(names, &[]);
    let kind = text(&names["kind"]).to_owned();
    set_default(names, "singular", kind.to_lowercase().into());
    set_default(names, "listKind", format!("{kind}List").into());
    if let Some(service) = spec.pointer_mut("/conversion/webhook/clientConfig/service") {
        set_default(service, "port", 443.into());
    }
    if let Some(conversion) = spec.get_mut("conversion") {
        drop_empty(conversion, &[]);
    }
    if spec["conversion"] == json!({"strategy": "None"}) {
        remove(spec, "conversion");
    }
    items_mut(spec, "versions").for_each(version);
    drop_empty(spec, &[]);
}

fn version(version: &mut Value) {
    set_default(version, "served", false.into());
    set_default(version, "storage", false.into());
    for column in items_mut(version, "additionalPrinterColumns") {
        if column["priority"] == 0 {
            remove(column, "priority");
        }
        drop_empty(column, &[]);
    }
    if let Some(root) = version.pointer_mut("/schema/openAPIV3Schema") {
        schema(root);
    }
    for pointer in ["/subresources/scale", "/subresources"] {
        if let Some(map) = version.pointer_mut(pointer) {
            drop_empty(map, &["status"]);
        }
    }
    drop_empty(version, &["served", "storage"]);
}

fn schema(node: &mut Value) {
    let Some(keywords) = node.as_object_mut() else { return };
    keywords.retain(|keyword, _| KEYWORDS.split(' ').any(|known| known == keyword));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(schema),
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter_mut().for_each(schema),
            ("items" | "additionalProperties" | "not", inner) => schema(inner),
            ("x-kubernetes-validations", Value::Array(rules)) => {
                rules.iter_mut().for_each(|rule| drop_empty(rule, &[]))
            }
            _ => {}
        }
    }
    drop_empty(node, &["default", "example", "items", "additionalProperties", "not"]);
}

fn items_mut<'a>(map: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    map.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn set_default(map: &mut Value, key: &str, value: Value) {
    if map.is_object() && map[key].is_null() {
        map[key] = value;
    }
}

/// Drops empty values as Go's `omitempty` does. The `meaningful` keys are dropped only when null.
fn drop_empty(map: &mut Value, meaningful: &[&str]) {
    let Some(map) = map.as_object_mut() else { return };
    map.retain(|key, value| match value {
        Value::Null => false,
        _ if meaningful.contains(&key.as_str()) => true,
        Value::Bool(flag) => *flag,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Number(_) => true,
    });
}

/// Equality under which `1.0` is `1`: the server keeps bounds as floats, and prints them without a point.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}
