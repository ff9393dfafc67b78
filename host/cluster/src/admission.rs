//! The MutatingWebhookConfiguration that sends a plugin's parents to its `admit` hook.

use std::sync::Arc;

use pintle_model::{
    fields,
    id::{Kind, Name},
    keys,
    manifest::Manifest,
    rights::admission_configuration,
    territory::Territory,
};
use serde_json::{Value, json};

use crate::{Api, ApiError, api::Request};

/// The most that the API server allows. The plugin's own timeout ends a call sooner.
const TIMEOUT_SECONDS: u32 = 30;

/// Deleting takes updates too, of finalizers and owner references. Since only a change outside `metadata` and `status`
/// calls the hook, no deletion ever depends on the host being up.
const CONTENT_CHANGES: &str = "oldObject == null || \
    object.exists(f, !(f in ['metadata', 'status']) && !(f in oldObject && object[f] == oldObject[f])) || \
    oldObject.exists(f, !(f in ['metadata', 'status']) && !(f in object))";

fn kind() -> Arc<Kind> {
    Arc::new(Kind::new(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
        false,
    ))
}

/// Writes only if the configuration differs.
pub async fn register(
    api: &Api,
    manifest: &Manifest,
    territory: &Territory,
    client_config: Value,
) -> Result<(), ApiError> {
    let (kind, name) = (kind(), Name::new("", &admission_configuration(&manifest.name)));
    let parent = &manifest.parent;
    let mut namespaces =
        vec![json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [territory.host_namespace]})];
    if !territory.namespaces.is_empty() {
        namespaces
            .push(json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": territory.namespaces}));
    }
    let webhook = json!({
        "name": format!("{}.pintle.dev", manifest.name),
        "clientConfig": client_config,
        "rules": [{
            "apiGroups": [parent.group()], "apiVersions": [parent.version()], "resources": [parent.plural],
            "operations": ["CREATE", "UPDATE"], "scope": "*",
        }],
        // A request at another version is converted first, so the plugin sees only its own.
        "matchPolicy": "Equivalent",
        "namespaceSelector": {"matchExpressions": namespaces},
        "matchConditions": [{"name": "content-changes", "expression": CONTENT_CHANGES}],
        "failurePolicy": "Fail",
        "reinvocationPolicy": "IfNeeded",
        "sideEffects": "None",
        "timeoutSeconds": TIMEOUT_SECONDS,
        "admissionReviewVersions": ["v1"],
    });
    let webhooks = json!([webhook]);
    let manager = keys::manager(&manifest.name);
    let held = api.get(&kind, &name).await?.and_then(|live| {
        Some(fields::extract(&live.applied_by(&manager, "")?.fields()["f:webhooks"], &live.value()["webhooks"]))
    });
    if held.as_ref() != Some(&webhooks) {
        let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name.name()}, "webhooks": webhooks});
        api.send(&Request::apply(&kind, &name, &manager, &body)).await?;
    }
    Ok(())
}

pub async fn unregister(api: &Api, plugin: &str) -> Result<(), ApiError> {
    let kind = kind();
    match api.get(&kind, &Name::new("", &admission_configuration(plugin))).await? {
        Some(live) => api.send(&Request::delete(&kind, &live)).await.map(drop),
        None => Ok(()),
    }
}
