//! A plugin's CRD: what the host adds to it, how it may change, and what its schema allows.

mod admit;
mod check;
mod normal;
mod prepare;
mod rules;
mod schema;
mod takeover;
#[cfg(test)]
mod tests;
mod upgrade;
mod validator;

pub use admit::Violation;
pub use prepare::{prepare, prepare_further};
pub use schema::Schema;
use serde_json::Value;
pub use upgrade::{check_compatible, upgrade};
pub use validator::{Validation, Validator};

use crate::id::Kind;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// Whether a CRD could define this kind: the group of a CRD has a dot in it.
pub fn may_define(kind: &Kind) -> bool {
    kind.group().contains('.')
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn versions(crd: &Value) -> &[Value] {
    items(&crd["spec"]["versions"])
}

fn version<'a>(crd: &'a Value, name: &str) -> Option<&'a Value> {
    versions(crd).iter().find(|version| version["name"] == name)
}

fn root_schema(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]
}

fn type_name(schema: &Value) -> &str {
    match text(&schema["type"]) {
        _ if schema[INT_OR_STRING] == true => "integer or string",
        "object" if schema["additionalProperties"].is_object() => "map",
        "" => "any",
        name => name,
    }
}

/// The map at `key`, made if something else or nothing is there. Indexing a `Value` would panic instead.
fn map_at<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    let value = &mut parent[key];
    if !value.is_object() {
        *value = Value::Object(Default::default());
    }
    value
}

fn remove(map: &mut Value, key: &str) -> Option<Value> {
    map.as_object_mut()?.remove(key)
}
