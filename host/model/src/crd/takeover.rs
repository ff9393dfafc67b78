//! Keeps the host's status fields from narrowing a CRD that someone else made.
//!
//! Objects that are stored already may hold whatever that CRD allows. One stored value that the schema refuses can fail
//! every later write to the status. A CRD that the host made has the host's own definitions, so nothing here changes it.

use serde_json::Value;

use super::{
    PRESERVE, items, map_at,
    prepare::{CONDITION_FIELDS, STATUS_FIELDS},
    remove, root_schema, text, type_name, version,
};

const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

/// `wanted`, in which the host's status fields allow all that they allow in `live`.
pub(super) fn no_stricter_than(live: &Value, wanted: &Value) -> Value {
    let mut loosened = wanted.clone();
    for new in loosened["spec"]["versions"].as_array_mut().into_iter().flatten() {
        let Some(old) = version(live, text(&new["name"])) else { continue };
        if let Some(status) = new.pointer_mut("/schema/openAPIV3Schema/properties/status") {
            loosen_status(root_schema(old), status);
        }
    }
    loosened
}

fn loosen_status(live_root: &Value, status: &mut Value) {
    let live = &live_root["properties"]["status"];
    if live.is_null() {
        if live_root[PRESERVE] == true {
            loosen_fields(&serde_json::json!({PRESERVE: true}), status, &STATUS_FIELDS);
        }
        return;
    }
    if type_name(live) != "object" {
        *status = live.clone();
        return;
    }
    loosen_fields(live, status, &STATUS_FIELDS);
    // The host's default is a number, which the field must be able to hold.
    if !matches!(type_name(&status["properties"]["observedGeneration"]), "integer" | "integer or string" | "any") {
        remove(map_at(status, "default"), "observedGeneration");
    }
}

fn loosen_fields(live: &Value, ours: &mut Value, names: &[&str]) {
    for name in names {
        let Some(field) = ours.get_mut("properties").and_then(|fields| fields.get_mut(name)) else { continue };
        if let Some(live_field) = live["properties"].get(name) {
            loosen(live_field, field);
        } else if live[PRESERVE] == true {
            // Any value is allowed there so far, so the field stays undeclared.
            remove(&mut ours["properties"], name);
            ours[PRESERVE] = true.into();
        }
    }
}

fn loosen(live: &Value, ours: &mut Value) {
    let has_other_keys = !live[LIST_KEYS].is_null() && live[LIST_KEYS] != ours[LIST_KEYS];
    if type_name(live) != type_name(ours) || has_other_keys {
        *ours = live.clone();
        return;
    }
    for keyword in ["enum", "format"] {
        if ours[keyword] != live[keyword] {
            remove(ours, keyword);
        }
    }
    for keyword in ["x-kubernetes-list-type", LIST_KEYS, "nullable", "default"] {
        remove(ours, keyword);
        if let Some(value) = live.get(keyword) {
            ours[keyword] = value.clone();
        }
    }
    if let Some(required) = ours.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|field| items(&live["required"]).contains(field));
    }
    if let Some(item) = ours.get_mut("items") {
        loosen(&live["items"], item);
    }
    loosen_fields(live, ours, &CONDITION_FIELDS);
}
