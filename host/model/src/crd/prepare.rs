//! From the CRD that a plugin brings to the one that is installed.

use serde_json::{Value, json};

use super::{PRESERVE, items, map_at, may_define, normal::normalise, remove, root_schema, text, version, versions};
use crate::{id::Kind, manifest::Manifest, reply::Problem};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "CustomResourceDefinition";
/// The fields that the host adds to a status, and those of each condition.
pub(super) const STATUS_FIELDS: [&str; 2] = ["conditions", "observedGeneration"];
pub(super) const CONDITION_FIELDS: [&str; 6] =
    ["type", "status", "reason", "message", "observedGeneration", "lastTransitionTime"];

/// The CRD as it is installed, with what the host's status needs. `None` if the plugin brings none.
pub fn prepare(manifest: &Manifest) -> Result<Option<Value>, Problem> {
    let Some(declared) = &manifest.crd else { return Ok(None) };
    let name = manifest.parent.resource();
    check(declared, &manifest.parent).map_err(|cause| Problem::new("InvalidCRD", format!("CRD {name}: {cause}")))?;

    let mut crd =
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": declared["spec"]});
    // Only the host sets the conversion webhook. A plugin could otherwise have the API server send objects to any URL.
    super::remove(&mut crd["spec"], "conversion");
    for key in ["labels", "annotations"] {
        let mut map = declared["metadata"][key].as_object().cloned().unwrap_or_default();
        map.remove(crate::keys::LAST_APPLIED);
        if !map.is_empty() {
            crd["metadata"][key] = map.into();
        }
    }
    for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
        map_at(version, "subresources")["status"] = json!({});
        add_status(&mut version["schema"]["openAPIV3Schema"]);
        add_columns(version);
    }
    normalise(&mut crd["spec"]);
    Ok(Some(crd))
}

/// One of the manifest's `crds` as it is installed, from its attachment.
pub fn prepare_further(name: &str, attachment: Option<&[u8]>) -> Result<Value, Problem> {
    let invalid = |cause: &str| Problem::new("InvalidCRD", format!("CRD {name}: {cause}"));
    let json = attachment.ok_or_else(|| invalid("the manifest names it, but no attachment holds it"))?;
    let declared: Value = serde_json::from_slice(json).map_err(|error| invalid(&error.to_string()))?;
    if declared["apiVersion"] != API_VERSION || declared["kind"] != KIND || declared["metadata"]["name"] != name {
        return Err(invalid(&format!("it must have apiVersion {API_VERSION}, kind {KIND} and that name")));
    }
    // A plugin could otherwise have the API server send objects to any URL.
    if declared.pointer("/spec/conversion/webhook/clientConfig/url").is_some() {
        return Err(invalid("its conversion webhook has a url; name a Service"));
    }
    let mut crd =
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": declared["spec"]});
    for key in ["labels", "annotations"] {
        if declared["metadata"][key].is_object() {
            crd["metadata"][key] = declared["metadata"][key].clone();
        }
    }
    Ok(crd)
}

fn check(crd: &Value, parent: &Kind) -> Result<(), String> {
    let spec = &crd["spec"];
    if crd["apiVersion"] == "apiextensions.k8s.io/v1beta1" {
        return Err(format!(
            "Kubernetes 1.22 removed v1beta1; use apiVersion {API_VERSION}, list each version under spec.versions, \
             and move spec.validation to its schema"
        ));
    }
    if crd["apiVersion"] != API_VERSION || crd["kind"] != KIND {
        return Err(format!("it must have apiVersion {API_VERSION} and kind {KIND}"));
    }
    let scope = if parent.namespaced { "Namespaced" } else { "Cluster" };
    if spec["scope"].is_null() {
        return Err(format!("it has no scope; add \"scope: {scope}\" to its spec"));
    }
    for (field, found, expected) in [
        ("spec.group", &spec["group"], parent.group()),
        ("spec.names.kind", &spec["names"]["kind"], &parent.kind),
        ("spec.names.plural", &spec["names"]["plural"], &parent.plural),
        ("spec.scope", &spec["scope"], scope),
    ] {
        if found != expected {
            return Err(format!("{field} is {found}, but the plugin's parent kind has {expected:?}; make them agree"));
        }
    }
    if !may_define(parent) {
        return Err(format!("its group must be a domain with a dot in it, such as {}.example.com", parent.group()));
    }
    if crd["metadata"]["name"].as_str().is_some_and(|name| name != parent.resource()) {
        return Err(format!("metadata.name must be {:?}", parent.resource()));
    }
    check_versions(crd, parent.version())
}

fn check_versions(crd: &Value, called_with: &str) -> Result<(), String> {
    if version(crd, called_with).is_none_or(|version| version["served"] != true) {
        return Err(format!(
            "the plugin is called with {called_with}, so spec.versions needs it, with \"served: true\""
        ));
    }
    if versions(crd).iter().filter(|version| version["storage"] == true).count() != 1 {
        return Err("exactly one of spec.versions must have \"storage: true\"".into());
    }
    // A schema that preserves unknown fields may leave out its type.
    let is_object = |root: &Value| root["type"] == "object" || root["type"].is_null() && root[PRESERVE] == true;
    match versions(crd).iter().find(|version| !is_object(root_schema(version))) {
        Some(version) => {
            Err(format!("version {} needs a schema.openAPIV3Schema with \"type: object\"", version["name"]))
        }
        None => Ok(()),
    }
}

fn add_status(root: &mut Value) {
    root["type"] = "object".into();
    if let Some(required) = root.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|field| field != "status");
    }
    let root_preserves_status = root[PRESERVE] == true && root["properties"]["status"].is_null();
    let status = map_at(map_at(root, "properties"), "status");
    // A schema cannot have both `properties` and `additionalProperties`.
    if remove(status, "additionalProperties").is_some_and(|values| values != false) || root_preserves_status {
        status[PRESERVE] = true.into();
    }
    // Until the plugin's first good reply, the status holds only the host's fields.
    remove(status, "required");
    remove(status, "nullable");
    status["type"] = "object".into();
    // To kstatus an object with no `observedGeneration` is ready, even one that nothing has seen yet.
    map_at(status, "default")["observedGeneration"] = (-1).into();

    let fields = map_at(status, "properties");
    fields["observedGeneration"] = json!({
        "description": "The generation that this status describes; -1 before the first reconcile.",
        "type": "integer",
        "format": "int64",
    });
    let mut conditions = conditions();
    for (name, schema) in fields["conditions"]["items"]["properties"].as_object().into_iter().flatten() {
        if conditions["items"]["properties"].get(name).is_none() {
            conditions["items"]["properties"][name] = schema.clone();
        }
    }
    fields["conditions"] = conditions;
}

fn conditions() -> Value {
    json!({
        "description": "Ready, Reconciled, Stalled, and any types of the operator's own.",
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status"],
            "properties": {
                "type": {"type": "string"},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
                "reason": {"type": "string"},
                "message": {"type": "string"},
                "observedGeneration": {"type": "integer", "format": "int64"},
                "lastTransitionTime": {"type": "string", "format": "date-time"},
            },
        },
    })
}

fn add_columns(version: &mut Value) {
    let mut columns = items(&version["additionalPrinterColumns"]).to_vec();
    let find =
        |columns: &[Value], name| columns.iter().position(|column| text(&column["name"]).eq_ignore_ascii_case(name));
    let age = find(&columns, "Age").unwrap_or_else(|| {
        columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
        columns.len() - 1
    });
    if find(&columns, "Ready").is_none() {
        let path = ".status.conditions[?(@.type==\"Ready\")].status";
        columns.insert(age, json!({"name": "Ready", "type": "string", "jsonPath": path}));
    }
    version["additionalPrinterColumns"] = columns.into();
}
