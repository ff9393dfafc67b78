//! The CRD of a chart's kind. The engine checks all of the values' schema, so the CRD says only what is safe to say:
//! it prunes nothing, defaults nothing and requires nothing, since the chart has the defaults.

use std::collections::{BTreeMap, BTreeSet};

use pintle_model::{id::Kind, text::printable};
use regex::Regex;
use serde_json::{Map, Value, json};

/// The host keeps each CRD in memory. Deeper levels of the values are left out until it has no more fields than this.
const MAX_FIELDS: usize = 300;
const MAX_DEPTH: usize = 8;
const MAX_DESCRIPTION_BYTES: usize = 300;
const COUNTS: [&str; 4] = ["minLength", "maxLength", "minItems", "maxItems"];

pub struct Values<'a> {
    pub schema: &'a Value,
    pub defaults: &'a Value,
    pub descriptions: &'a BTreeMap<String, String>,
}

pub fn of(kind: &Kind, description: &str, values: &Values) -> Value {
    let mut spec = Value::Null;
    for depth in 1..=MAX_DEPTH {
        let mut fields = 0;
        let deeper = values.node(values.schema, values.defaults, "", depth, &mut fields);
        if depth > 1 && fields > MAX_FIELDS {
            break;
        }
        spec = deeper;
    }
    spec["type"] = "object".into();
    spec["description"] = "The chart's values.".into();
    let text = |description: &str| json!({"type": "string", "description": description});
    let status = json!({
        "type": "object",
        "properties": {
            "chart": text("The chart's name and version."),
            "appVersion": text("The version of what the chart installs."),
            "revision": {"type": "integer", "description": "It rises with each change of the values or the chart."},
            "phase": text("PreHooks, Applying or Deployed; then PreDeleteHooks, Deleting and PostDeleteHooks."),
        },
    });
    let description = printable(description, MAX_DESCRIPTION_BYTES);
    let root = json!({"type": "object", "description": description, "properties": {"spec": spec, "status": status}});
    let columns = json!([
        {"name": "Chart", "type": "string", "jsonPath": ".status.chart"},
        {"name": "Revision", "type": "integer", "jsonPath": ".status.revision"},
    ]);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource()},
        "spec": {
            "group": kind.group(),
            "names": {"kind": kind.kind, "plural": kind.plural},
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": root},
                "additionalPrinterColumns": columns,
            }],
        },
    })
}

impl Values<'_> {
    fn node(&self, schema: &Value, default: &Value, path: &str, depth: usize, fields: &mut usize) -> Value {
        let schema = self.resolve(schema);
        // A null takes a default away, so the server must not drop it.
        let mut node = json!({"x-kubernetes-preserve-unknown-fields": true, "nullable": true});
        let description = schema["description"].as_str().or(self.descriptions.get(path).map(String::as_str));
        if let Some(description) = description.or(schema["title"].as_str()) {
            node["description"] = printable(description, MAX_DESCRIPTION_BYTES).into();
        }
        let r#type = single_type(schema);
        if let Some(r#type) = r#type {
            node["type"] = r#type.into();
            copy_restrictions(schema, &mut node);
        }
        if r#type == Some("array") {
            // A schema of a tuple says nothing of every item.
            let has_items = depth > 0 && schema["prefixItems"].is_null() && schema["items"].is_object();
            let items = if has_items { &schema["items"] } else { &Value::Null };
            node["items"] = self.node(items, &Value::Null, &format!("{path}[]"), depth.saturating_sub(1), fields);
        } else if depth > 0 && matches!(r#type, None | Some("object")) {
            let maps = [&schema["properties"], default].into_iter().filter_map(Value::as_object);
            let mut properties = Map::new();
            for name in maps.flat_map(Map::keys).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                let field = self.node(&schema["properties"][name], &default[name], &path, depth - 1, fields);
                if ["description", "type", "properties"].iter().any(|key| field.get(key).is_some()) {
                    *fields += 1;
                    properties.insert(name.clone(), field);
                }
            }
            if !properties.is_empty() {
                node["properties"] = properties.into();
            }
        }
        node
    }

    /// Follows references within the file. One that leads elsewhere, or in a circle, says nothing.
    fn resolve<'s>(&'s self, mut schema: &'s Value) -> &'s Value {
        for _ in 0..MAX_DEPTH {
            let Some(reference) = schema["$ref"].as_str() else { return schema };
            schema =
                reference.strip_prefix('#').and_then(|pointer| self.schema.pointer(pointer)).unwrap_or(&Value::Null);
        }
        &Value::Null
    }
}

fn single_type(schema: &Value) -> Option<&str> {
    let listed = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Value::as_str);
    match listed.filter(|name| *name != "null").collect::<Vec<_>>()[..] {
        [name @ ("array" | "boolean" | "integer" | "number" | "object" | "string")] => Some(name),
        _ => None,
    }
}

/// An `enum` is left to the engine, since with one the API server would refuse the null that takes a default away.
fn copy_restrictions(schema: &Value, node: &mut Value) {
    for key in COUNTS.into_iter().filter(|key| schema[key].is_u64()) {
        node[key] = schema[key].clone();
    }
    for key in ["minimum", "maximum"].into_iter().filter(|key| schema[key].is_number()) {
        node[key] = schema[key].clone();
    }
    // Rust knows an escape that Go does not.
    let is_portable = |pattern: &&str| !pattern.contains(r"\u") && Regex::new(pattern).is_ok();
    if let Some(pattern) = schema["pattern"].as_str().filter(is_portable) {
        node["pattern"] = pattern.into();
    }
}
