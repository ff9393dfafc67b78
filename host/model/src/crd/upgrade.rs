//! How an installed CRD may change: never so that stored data is lost or becomes unreadable.

use serde_json::Value;

use super::{
    PRESERVE, items, map_at,
    normal::{normalise, same},
    remove, root_schema, takeover, text, type_name, version, versions,
};
use crate::reply::Problem;

/// The list of differences is cut here, so that the message fits in a condition.
const MAX_DIFFERENCES: usize = 10;

/// The whole object to write so that `live` serves `wanted`, or `None` if it does already.
///
/// Validation, defaults and columns become those of `wanted`. Fields, versions and names that only `live`
/// has stay, so an older plugin runs on a newer CRD. The host's own status fields become no stricter than they are.
pub fn upgrade(live: &Value, wanted: &Value) -> Result<Option<Value>, Problem> {
    let wanted = &takeover::no_stricter_than(live, wanted);
    let mut differences = differences(live, wanted, |_| true);
    differences.extend(unconvertible_versions(live, wanted));
    differences.extend(lossy_reads(live, wanted));
    fail_if_any(wanted, differences)?;

    let mut next = live.clone();
    if let Some(metadata) = next.get_mut("metadata") {
        remove(metadata, "managedFields");
    }
    for key in ["labels", "annotations"] {
        for (name, value) in wanted["metadata"][key].as_object().into_iter().flatten() {
            map_at(map_at(&mut next, "metadata"), key)[name] = value.clone();
        }
    }
    let spec = map_at(&mut next, "spec");
    spec["versions"] = merge_versions(live, wanted).into();
    merge_names(map_at(spec, "names"), &wanted["spec"]["names"]);
    if wanted["spec"]["conversion"].is_object() {
        spec["conversion"] = wanted["spec"]["conversion"].clone();
    }
    let explicit_conversion = spec["conversion"].clone();
    normalise(spec);

    let mut before = live.clone();
    normalise(map_at(&mut before, "spec"));
    let unchanged = same(&next["spec"], &before["spec"])
        && ["labels", "annotations"].iter().all(|key| next["metadata"][key] == live["metadata"][key]);
    // `normalise` drops `strategy: None`. It is put back, since an apply that omits it would leave another
    // manager's webhook in place.
    if explicit_conversion.is_object() {
        next["spec"]["conversion"] = explicit_conversion;
    }
    Ok((!unchanged).then_some(next))
}

/// Whether a plugin that brings `wanted` can run on a CRD that the host may not change.
///
/// The status is not compared: [`super::Schema::fit_status`] writes what can be held.
pub fn check_compatible(live: &Value, wanted: &Value) -> Result<(), Problem> {
    let mut differences = differences(live, wanted, |field| field != "status");
    let served = |name: &&str| version(live, name).is_some_and(|version| version["served"] == true);
    let names: Vec<&str> = versions(wanted).iter().map(|version| text(&version["name"])).collect();
    if !names.iter().any(served) {
        differences.push(format!("it does not serve {}", names.join(" or ")));
    }
    if uses_conversion_webhook(wanted) {
        differences.extend(unconvertible_versions(live, wanted));
    } else if uses_conversion_webhook(live) && disables_conversion(wanted) {
        differences.push("it sends conversions to this plugin, which could not answer them".into());
    }
    fail_if_any(wanted, differences)
}

fn fail_if_any(wanted: &Value, mut differences: Vec<String>) -> Result<(), Problem> {
    if differences.is_empty() {
        return Ok(());
    }
    if differences.len() > MAX_DIFFERENCES {
        let more = differences.split_off(MAX_DIFFERENCES).len();
        differences.push(format!("and {more} more"));
    }
    let (name, differences) = (text(&wanted["metadata"]["name"]), differences.join("; "));
    Err(Problem::new("IncompatibleCRD", format!("CRD {name} in the cluster does not fit this plugin: {differences}")))
}

fn differences(live: &Value, wanted: &Value, compared: fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for (field, pointer) in [("its scope", "/spec/scope"), ("its kind", "/spec/names/kind")] {
        if let (Some(old), Some(new)) = (live.pointer(pointer), wanted.pointer(pointer))
            && old != new
        {
            found.push(format!("{field} is {}, and the plugin needs {}", text(old), text(new)));
        }
    }
    for new in versions(wanted) {
        let name = text(&new["name"]);
        let Some(old) = version(live, name) else { continue };
        for (field, new) in properties(root_schema(new)).filter(|(field, _)| compared(field)) {
            compare(&root_schema(old)["properties"][field], new, &format!("{name} {field}"), &mut found);
        }
    }
    found
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn compare(old: &Value, new: &Value, path: &str, found: &mut Vec<String>) {
    if !old.is_object() || !new.is_object() {
        return;
    }
    let (was, is) = (type_name(old), type_name(new));
    // Where both keep unknown fields, the server prunes nothing, and the type is only validation.
    if was != is && !(old[PRESERVE] == true && new[PRESERVE] == true) {
        found.push(format!("{path} has the type {was}, and the plugin needs {is} (use a new field or version)"));
        return;
    }
    for (field, new) in properties(new) {
        compare(&old["properties"][field], new, &format!("{path}.{field}"), found);
    }
    for inner in ["items", "additionalProperties"] {
        compare(&old[inner], &new[inner], &format!("{path}[*]"), found);
    }
}

fn uses_conversion_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

fn disables_conversion(wanted: &Value) -> bool {
    wanted["spec"]["conversion"]["strategy"] == "None"
}

/// Without a conversion webhook, the API server serves an object at another version by dropping the fields that this
/// version lacks. Returns the fields that would be lost or change their type that way.
fn lossy_reads(live: &Value, wanted: &Value) -> Vec<String> {
    let mut found = Vec::new();
    if uses_conversion_webhook(wanted) || uses_conversion_webhook(live) && !disables_conversion(wanted) {
        return found;
    }
    let newly_unconverted = |new: &&Value| {
        new["served"] == true && (uses_conversion_webhook(live) || version(live, text(&new["name"])).is_none())
    };
    for new in versions(wanted).iter().filter(newly_unconverted) {
        for old in versions(live).iter().filter(|old| is_stored(live, old) && old["name"] != new["name"]) {
            let (stored, read) = (text(&old["name"]), text(&new["name"]));
            for (field, old) in properties(root_schema(old)).filter(|(field, _)| *field != "status") {
                let new = &root_schema(new)["properties"][field];
                compare(old, new, &format!("{stored} {field}"), &mut found);
                let advice = |path| {
                    format!("objects stored as {stored} would lose {path} as {read} (keep the field, or convert)")
                };
                found.extend(first_pruned_field(old, new, field).map(advice));
            }
        }
    }
    found
}

/// A field that `old` holds and `new` would prune.
fn first_pruned_field(old: &Value, new: &Value, path: &str) -> Option<String> {
    if !old.is_object() || new[PRESERVE] == true && new["properties"].is_null() {
        return None;
    }
    if !new.is_object() || old[PRESERVE] == true && new[PRESERVE] != true {
        return Some(path.to_owned());
    }
    for (field, old) in properties(old) {
        let new_field = &new["properties"][field];
        if new[PRESERVE] == true && new_field.is_null() {
            continue;
        }
        if let Some(pruned) = first_pruned_field(old, new_field, &format!("{path}.{field}")) {
            return Some(pruned);
        }
    }
    let elements = ["items", "additionalProperties"];
    elements.into_iter().find_map(|inner| first_pruned_field(&old[inner], &new[inner], &format!("{path}[*]")))
}

fn is_stored(live: &Value, version: &Value) -> bool {
    version["storage"] == true || items(&live["status"]["storedVersions"]).contains(&version["name"])
}

fn unknown_versions<'a>(live: &'a Value, wanted: &'a Value) -> impl Iterator<Item = &'a Value> {
    versions(live).iter().filter(|old| version(wanted, text(&old["name"])).is_none())
}

/// Where the plugin converts, objects stored in a version that it does not know could not be read.
fn unconvertible_versions(live: &Value, wanted: &Value) -> Vec<String> {
    let stored = unknown_versions(live, wanted)
        .filter(|old| (uses_conversion_webhook(live) || uses_conversion_webhook(wanted)) && is_stored(live, old));
    let advice = "migrate them and remove it from status.storedVersions first";
    stored
        .map(|old| {
            format!("objects may be stored as {}, which the plugin cannot convert ({advice})", text(&old["name"]))
        })
        .collect()
}

fn merge_versions(live: &Value, wanted: &Value) -> Vec<Value> {
    let added: Vec<&Value> =
        versions(wanted).iter().filter(|new| version(live, text(&new["name"])).is_none()).collect();
    let plugin_is_older = added.is_empty() && unknown_versions(live, wanted).any(|old| old["storage"] == true);
    let mut merged = Vec::new();
    for old in versions(live) {
        let mut next = match version(wanted, text(&old["name"])) {
            Some(new) => merge_version(old, new),
            // The plugin cannot convert to this version, and `upgrade` has checked that nothing is stored in it.
            None if uses_conversion_webhook(live) || uses_conversion_webhook(wanted) => continue,
            None => {
                let mut kept = old.clone();
                kept["storage"] = false.into();
                kept
            }
        };
        if plugin_is_older {
            next["storage"] = old["storage"].clone();
            // An older plugin writes status through its own version, which must not prune the newer version's fields.
            for newer in
                unknown_versions(live, wanted).filter(|newer| is_stored(live, newer) && newer["name"] != old["name"])
            {
                keep_fields(root_schema(newer), map_at(map_at(&mut next, "schema"), "openAPIV3Schema"));
            }
        }
        merged.push(next);
    }
    merged.extend(added.into_iter().cloned());
    merged
}

fn merge_version(old: &Value, new: &Value) -> Value {
    let mut next = new.clone();
    keep_fields(root_schema(old), map_at(map_at(&mut next, "schema"), "openAPIV3Schema"));
    // An autoscaler may depend on `scale`.
    for (name, subresource) in old["subresources"].as_object().into_iter().flatten() {
        if next["subresources"][name].is_null() {
            map_at(&mut next, "subresources")[name] = subresource.clone();
        }
    }
    next
}

/// Adds to `next` whatever `old` would hold and it would prune.
fn keep_fields(old: &Value, next: &mut Value) {
    if !old.is_object() || !next.is_object() {
        return;
    }
    if old[PRESERVE] == true {
        next[PRESERVE] = true.into();
    }
    for (field, old) in properties(old) {
        match &mut map_at(next, "properties")[field] {
            missing @ Value::Null => *missing = old.clone(),
            next => keep_fields(old, next),
        }
    }
    for inner in ["items", "additionalProperties"] {
        match next.get_mut(inner) {
            Some(next) => keep_fields(&old[inner], next),
            None if old[inner] == true => next[inner] = true.into(),
            None => {}
        }
    }
}

fn merge_names(names: &mut Value, wanted: &Value) {
    for key in ["shortNames", "categories"] {
        let known = items(&names[key]);
        let added = items(&wanted[key]).iter().filter(|name| !known.contains(name));
        names[key] = known.iter().chain(added).cloned().collect();
    }
}
