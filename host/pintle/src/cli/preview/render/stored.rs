//! Makes an object from a file look as the API server would have stored it.

use std::sync::Arc;

use jiff::Timestamp;
use pintle_engine::memory::given;
use pintle_model::{
    id::{Kind, is_dns_label, is_path_segment},
    input::{self, Document, FieldPath},
    object::Object,
};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Checks the metadata, and fills in what the server would have. Nothing in it is random.
pub fn complete(document: &mut Document, kind: &Kind, namespace: &str, now: Timestamp) -> Result<(), input::Error> {
    let checked = given::check_metadata(&document.value).and_then(|()| given::encode_secret(&mut document.value));
    checked.map_err(|wrong| document.error(&wrong.field, wrong.message))?;
    let given = |field: &str| document.value["metadata"][field].as_str().filter(|text| !text.is_empty());
    let name =
        given("name").map(str::to_owned).or_else(|| given("generateName").map(|prefix| format!("{prefix}xxxxx")));
    let namespace = kind.namespaced.then(|| given("namespace").unwrap_or(namespace).to_owned());
    let error = |field, message| Err(document.error(&FieldPath::of(&["metadata", field]), message));
    let name = match name {
        None => return error("name", "is required"),
        Some(name) if !is_path_segment(&name) => return error("name", "may not be . or .., nor hold / or %"),
        Some(name) => name,
    };
    if namespace.as_deref().is_some_and(|namespace| !is_dns_label(namespace)) {
        return error("namespace", "must be at most 63 lower-case letters, digits and inner dashes");
    }

    (document.value["metadata"]["name"], document.value["metadata"]["namespace"]) = (name.into(), namespace.into());
    stamp(&mut document.value, now);
    Ok(())
}

/// Adds the metadata that the server would, where it is missing.
fn stamp(object: &mut Value, now: Timestamp) {
    let identity = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
    let id = hex::encode(Sha256::digest(identity.map(Value::to_string).concat()));
    let uid = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..32]].join("-");
    let Some(metadata) = object["metadata"].as_object_mut() else { return };
    metadata.retain(|_, value| !value.is_null());
    metadata.entry("uid").or_insert(uid.into());
    metadata.entry("resourceVersion").or_insert("1".into());
    metadata.entry("generation").or_insert(1.into());
    metadata.entry("creationTimestamp").or_insert(format!("{now:.0}").into());
    for field in ["labels", "annotations"] {
        let values = metadata.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten();
        values.filter(|(_, value)| value.is_null()).for_each(|(_, value)| *value = "".into());
    }
}

pub fn object(document: &Document, kind: &Kind) -> Result<Arc<Object>, input::Error> {
    let parsed = Object::parse(&Arc::new(kind.clone()), &document.value.to_string());
    parsed.map(Arc::new).map_err(|error| document.error(&FieldPath::of(&["metadata"]), error))
}

/// The values of a Secret, from both `data` and `stringData`.
pub fn secret_values(document: &Document) -> Result<Vec<(String, Vec<u8>)>, input::Error> {
    given::secret_values(&document.value).map_err(|wrong| document.error(&wrong.field, wrong.message))
}
