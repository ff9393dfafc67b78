//! What the API server asks of any object that a user writes, whatever its kind.

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_model::{
    crd::Violation,
    input::{FieldPath, did_you_mean},
};
use serde_json::Value;

use crate::redact::MASK;

const METADATA_FIELDS: &str = "name generateName namespace selfLink uid resourceVersion generation creationTimestamp \
    deletionTimestamp deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields";

fn violation(field: &FieldPath, message: impl Into<String>) -> Violation {
    Violation { field: field.clone(), message: message.into() }
}

pub fn check_metadata(object: &Value) -> Result<(), Violation> {
    let path = FieldPath::of(&["metadata"]);
    let Some(metadata) = object["metadata"].as_object() else {
        return Err(violation(&path, "is required, as a map that holds the name"));
    };
    let text = |path: FieldPath, value: &Value| match value {
        Value::String(_) | Value::Null => Ok(()),
        Value::Bool(_) | Value::Number(_) => {
            Err(violation(&path, format!("must be a string, but it reads as {value}; put it in quotes")))
        }
        _ => Err(violation(&path, "must be a string")),
    };
    for (field, value) in metadata {
        let path = path.key(field);
        match (field.as_str(), value) {
            ("name" | "generateName" | "namespace" | "uid" | "resourceVersion", _) => text(path, value)?,
            ("labels" | "annotations", Value::Object(entries)) => {
                entries.iter().try_for_each(|(key, value)| text(path.key(key), value))?;
            }
            ("labels" | "annotations", _) if !value.is_null() => return Err(violation(&path, "must be a map")),
            _ if METADATA_FIELDS.split(' ').any(|known| known == field) => {}
            _ => {
                let advice = did_you_mean(field, METADATA_FIELDS.split(' '));
                return Err(violation(&path, format!("unknown field{advice}")));
            }
        }
    }
    Ok(())
}

/// The values of a Secret, from both `data` and `stringData`.
pub fn secret_values(object: &Value) -> Result<Vec<(String, Vec<u8>)>, Violation> {
    let mut values = Vec::new();
    for field in ["data", "stringData"] {
        for (key, value) in object[field].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let error = |message| violation(&FieldPath::of(&[field, key]), message);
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

/// Moves a Secret's `stringData` into its `data`. It may be a merge patch, which has nulls and needs no `apiVersion`.
pub fn encode_secret(object: &mut Value) -> Result<(), Violation> {
    if object["kind"] != "Secret" || object.get("apiVersion").is_some_and(|version| version != "v1") {
        return Ok(());
    }
    let values = secret_values(object)?;
    object.as_object_mut().map(|fields| fields.remove("stringData"));
    if !object["data"].is_object() && !values.is_empty() {
        object["data"] = Value::Object(Default::default());
    }
    for (key, value) in values {
        object["data"][key] = BASE64_STANDARD.encode(value).into();
    }
    Ok(())
}
