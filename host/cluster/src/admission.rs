//! The MutatingWebhookConfiguration that sends a plugin's parents to its `admit` hook.

use k8s_openapi::{
    api::admissionregistration::v1::{
        MatchCondition, MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use pintle_model::{
    fields, id::Name, keys, manifest::Manifest, object::Object, rights::admission_configuration, scope::NamespaceScope,
};
use serde_json::{Value, json};

use crate::{
    Api, ApiError,
    api::{Request, kind_of},
};

/// The most that the API server allows. The plugin's own timeout ends a call sooner.
const TIMEOUT_SECONDS: i32 = 30;

/// A deletion involves updates of finalizers and owner references. Only a change outside `metadata` and `status` calls
/// the hook, so no deletion depends on the host being up.
const CONTENT_CHANGES: &str = "oldObject == null || \
    object.exists(f, !(f in ['metadata', 'status']) && !(f in oldObject && object[f] == oldObject[f])) || \
    oldObject.exists(f, !(f in ['metadata', 'status']) && !(f in object))";

/// Writes only if the configuration differs.
pub async fn register(
    api: &Api,
    manifest: &Manifest,
    scope: &NamespaceScope,
    client_config: Value,
) -> Result<(), ApiError> {
    let kind = kind_of::<MutatingWebhookConfiguration>();
    let name = Name::new("", &admission_configuration(&manifest.name));
    let manager = keys::manager(&manifest.name);
    let parent = &manifest.parent;
    let webhook = MutatingWebhook {
        name: format!("{}.pintle.dev", manifest.name),
        client_config: serde_json::from_value(client_config).map_err(ApiError::malformed)?,
        rules: Some(vec![RuleWithOperations {
            api_groups: Some(vec![parent.group().into()]),
            api_versions: Some(vec![parent.version().into()]),
            resources: Some(vec![parent.plural.clone()]),
            operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
            scope: Some("*".into()),
        }]),
        // A request at another version is converted first, so the plugin sees only its own.
        match_policy: Some("Equivalent".into()),
        namespace_selector: Some(namespace_selector(scope)),
        object_selector: None,
        match_conditions: Some(vec![MatchCondition {
            name: "content-changes".into(),
            expression: CONTENT_CHANGES.into(),
        }]),
        failure_policy: Some("Fail".into()),
        reinvocation_policy: Some("IfNeeded".into()),
        side_effects: "None".into(),
        timeout_seconds: Some(TIMEOUT_SECONDS),
        admission_review_versions: vec!["v1".into()],
    };
    let live = api.get(&kind, &name).await?;
    if live.and_then(|live| applied_webhook(&live, &manager, &webhook)).as_ref() != Some(&webhook) {
        let mut configuration = MutatingWebhookConfiguration { webhooks: Some(vec![webhook]), ..Default::default() };
        configuration.metadata.name = Some(name.name().into());
        api.send(&Request::apply(&kind, &name, &manager, &json!(configuration))).await?;
    }
    Ok(())
}

fn namespace_selector(scope: &NamespaceScope) -> LabelSelector {
    let by_name = |operator: &str, names: Vec<String>| LabelSelectorRequirement {
        key: "kubernetes.io/metadata.name".into(),
        operator: operator.into(),
        values: Some(names),
    };
    let mut expressions = vec![by_name("NotIn", vec![scope.host_namespace.clone()])];
    if !scope.namespaces.is_empty() {
        expressions.push(by_name("In", scope.namespaces.clone()));
    }
    LabelSelector { match_expressions: Some(expressions), match_labels: None }
}

/// The fields of the live webhook that `manager` applied and still owns.
///
/// A managed cluster, such as AKS, adds exclusions for its own namespaces to the selector of every webhook, and so
/// becomes the selector's owner. It would add them again after each write of ours, so they do not count as a difference.
fn applied_webhook(live: &Object, manager: &str, wanted: &MutatingWebhook) -> Option<MutatingWebhook> {
    let owned = fields::extract(&live.applied_by(manager, "")?.fields()["f:webhooks"], &live.value()["webhooks"]);
    let [mut applied]: [MutatingWebhook; 1] = serde_json::from_value(owned).ok()?;
    if applied.namespace_selector.is_none() {
        let live: MutatingWebhookConfiguration = serde_json::from_str(live.json()).ok()?;
        let mut selector = live.webhooks?.into_iter().find(|webhook| webhook.name == wanted.name)?.namespace_selector?;
        let ours = wanted.namespace_selector.as_ref()?.match_expressions.as_ref()?;
        let is_exclusion = |operator: &str| matches!(operator, "NotIn" | "DoesNotExist");
        selector.match_expressions.as_mut()?.retain(|it| ours.contains(it) || !is_exclusion(&it.operator));
        applied.namespace_selector = Some(selector);
    }
    Some(applied)
}

pub async fn unregister(api: &Api, plugin: &str) -> Result<(), ApiError> {
    let kind = kind_of::<MutatingWebhookConfiguration>();
    match api.get(&kind, &Name::new("", &admission_configuration(plugin))).await? {
        Some(live) => api.send(&Request::delete(&kind, &live)).await.map(drop),
        None => Ok(()),
    }
}
