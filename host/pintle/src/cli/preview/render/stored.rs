//! Makes an object from a file look as the API server would have stored it.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use pintle_engine::redact::{MASK, is_secret};
use pintle_model::{
    id::{Kind, is_dns_label, is_path_segment},
    input::{self, Document, FieldPath, did_you_mean},
    object::Object,
};
use serde_json::Value;
use sha2::{Digest, Sha256};

const METADATA_FIELDS: &str = "name generateName namespace selfLink uid resourceVersion generation creationTimestamp \
    deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields";

/// Checks the metadata, and fills in what the server would have. Nothing in it is random.
pub fn complete(document: &mut Document, kind: &Kind, namespace: &str, now: Timestamp) -> Result<(), input::Error> {
    check_metadata(document)?;
    if is_secret(&document.value) {
        encode_secret(document)?;
    }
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

fn check_metadata(document: &Document) -> Result<(), input::Error> {
    let path = FieldPath::of(&["metadata"]);
    let Some(metadata) = document.value["metadata"].as_object() else {
        return Err(document.error(&path, "is required, as a map that holds the name"));
    };
    let text = |path: FieldPath, value: &Value| match value {
        Value::String(_) | Value::Null => Ok(()),
        Value::Bool(_) | Value::Number(_) => {
            Err(document.error(&path, format!("must be a string, but it reads as {value}; put it in quotes")))
        }
        _ => Err(document.error(&path, "must be a string")),
    };
    for (field, value) in metadata {
        let path = path.key(field);
        match (field.as_str(), value) {
            ("name" | "generateName" | "namespace" | "uid" | "resourceVersion", _) => text(path, value)?,
            ("labels" | "annotations", Value::Object(entries)) => {
                entries.iter().try_for_each(|(key, value)| text(path.key(key), value))?;
            }
            ("labels" | "annotations", _) if !value.is_null() => return Err(document.error(&path, "must be a map")),
            _ if METADATA_FIELDS.split(' ').any(|known| known == field) => {}
            _ => {
                let advice = did_you_mean(field, METADATA_FIELDS.split(' '));
                return Err(document.error(&path, format!("unknown field{advice}")));
            }
        }
    }
    Ok(())
}

/// The values of a Secret, from both `data` and `stringData`.
pub fn secret_values(document: &Document) -> Result<Vec<(String, Vec<u8>)>, input::Error> {
    let mut values = Vec::new();
    for field in ["data", "stringData"] {
        for (key, value) in document.value[field].as_object().into_iter().flatten() {
            let error = |message| document.error(&FieldPath::of(&[field, key]), message);
            let bytes = match value.as_str().ok_or_else(|| error("must be a string; put it in quotes"))? {
                MASK => return Err(error("is masked; render with --show-secrets to get a file that can be read back")),
                text if field == "stringData" => text.into(),
                text => (BASE64_STANDARD.decode(text.replace('\n', "")))
                    .map_err(|_| error("is not base64; plain text goes under stringData"))?,
            };
            values.push((key.clone(), bytes));
        }
    }
    Ok(values)
}

fn encode_secret(document: &mut Document) -> Result<(), input::Error> {
    let values = secret_values(document)?;
    document.value.as_object_mut().map(|fields| fields.remove("stringData"));
    document.value["data"] = values.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect();
    Ok(())
}
