//! The MutatingWebhookConfiguration that sends objects to a plugin's `admit` hook. It has a webhook for each kind.

mod webhook;

use k8s_openapi::{
    api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, WebhookClientConfig},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use pintle_model::{
    admission::AdmissionRules,
    fields,
    id::Name,
    keys,
    manifest::{Hook, Manifest},
    object::Object,
    registration::Registration,
    rights::admission_configuration,
};
use serde_json::{Value, json};

use crate::{
    Api, ApiError,
    api::{Request, kind_of},
};

/// Writes only if the configuration differs.
pub async fn register(
    api: &Api,
    manifest: &Manifest,
    registration: &Registration,
    host_namespace: &str,
    client_config: Value,
) -> Result<(), ApiError> {
    let kind = kind_of::<MutatingWebhookConfiguration>();
    let name = Name::new("", &admission_configuration(&manifest.name));
    let manager = keys::manager(&manifest.name);
    let client_config: WebhookClientConfig = serde_json::from_value(client_config).map_err(ApiError::malformed)?;

    let mut webhooks = Vec::new();
    for controller in manifest.controllers().iter().filter(|controller| controller.has(Hook::Admit)) {
        // The API server names the webhook in each refusal.
        let webhook_name = if controller.parent == manifest.parent {
            name.name().to_owned()
        } else {
            format!("{}.{name}", controller.parent.resource())
        };
        let rules = AdmissionRules::new(controller, registration, host_namespace);
        webhooks.push(webhook::of(webhook_name, &rules, client_config.clone()));
    }

    let live = api.get(&kind, &name).await?;
    if !live.is_some_and(|live| is_applied(&live, &manager, &webhooks)) {
        let mut configuration = MutatingWebhookConfiguration { webhooks: Some(webhooks), ..Default::default() };
        configuration.metadata.name = Some(name.name().into());
        api.send(&Request::apply(&kind, &name, &manager, &json!(configuration))).await?;
    }
    Ok(())
}

/// Whether `manager` has applied just these webhooks, and still owns all their fields.
fn is_applied(live: &Object, manager: &str, wanted: &[MutatingWebhook]) -> bool {
    let Some(entry) = live.applied_by(manager, "") else { return false };
    let owned = fields::extract(&entry.fields()["f:webhooks"], &live.value()["webhooks"]);
    let Ok(applied) = serde_json::from_value::<Vec<MutatingWebhook>>(owned) else { return false };
    let is_wanted = |mut applied: MutatingWebhook| {
        let Some(wanted) = wanted.iter().find(|wanted| wanted.name == applied.name) else { return false };
        if applied.namespace_selector.is_none() {
            applied.namespace_selector = selector_without_foreign_exclusions(live, wanted);
        }
        applied == *wanted
    };
    applied.len() == wanted.len() && applied.into_iter().all(is_wanted)
}

/// A managed cluster, such as AKS, adds exclusions for its own namespaces to the selector of every webhook, and so
/// becomes the selector's owner. It would add them again after each write of ours, so they do not count as a difference.
fn selector_without_foreign_exclusions(live: &Object, wanted: &MutatingWebhook) -> Option<LabelSelector> {
    let live: MutatingWebhookConfiguration = serde_json::from_str(live.json()).ok()?;
    let mut selector = live.webhooks?.into_iter().find(|webhook| webhook.name == wanted.name)?.namespace_selector?;
    let ours = wanted.namespace_selector.as_ref()?.match_expressions.as_ref()?;
    let is_exclusion = |operator: &str| matches!(operator, "NotIn" | "DoesNotExist");
    selector.match_expressions.as_mut()?.retain(|it| ours.contains(it) || !is_exclusion(&it.operator));
    Some(selector)
}

pub async fn unregister(api: &Api, plugin: &str) -> Result<(), ApiError> {
    let kind = kind_of::<MutatingWebhookConfiguration>();
    match api.get(&kind, &Name::new("", &admission_configuration(plugin))).await? {
        Some(live) => api.send(&Request::delete(&kind, &live)).await.map(drop),
        None => Ok(()),
    }
}
