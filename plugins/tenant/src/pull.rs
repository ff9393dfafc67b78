//! Lets a namespace's `default` ServiceAccount pull images with the tenant's registry login.

use pintle_sdk::{
    OnRelease, Patch,
    k8s::core::v1::{LocalObjectReference, Secret, ServiceAccount},
    prelude::*,
};

/// No other type is copied, so that a Tenant cannot be used to read any Secret beside it.
pub const TYPE: &str = "kubernetes.io/dockerconfigjson";
/// Every copy has this name, by which the plugin knows its own item in a ServiceAccount's list.
const COPY: &str = "tenant-pull";

pub fn login(name: &str, cx: &Context) -> Result<Option<Secret>> {
    Ok(cx.get::<Secret>(name)?.filter(|secret| secret.type_.as_deref() == Some(TYPE)))
}

pub fn copy(login: &Secret, namespace: &str) -> Child {
    Child::of::<Secret>(COPY, json!({ "metadata": { "namespace": namespace }, "type": TYPE, "data": login.data }))
}

/// Adds the copy to the account's list or takes it out, if that is yet to be done.
pub fn patch(namespace: &str, is_wanted: bool, cx: &Context) -> Result<Option<Patch>> {
    // Kubernetes makes the account a moment after its namespace, and that brings another call.
    let Some(account) = cx.get_in::<ServiceAccount>(namespace, "default")? else { return Ok(None) };
    let ours = LocalObjectReference { name: COPY.into() };
    let mut secrets = account.image_pull_secrets.unwrap_or_default();
    if secrets.contains(&ours) == is_wanted {
        return Ok(None);
    }
    secrets.retain(|secret| *secret != ours);
    secrets.extend(is_wanted.then_some(ours));

    // The list is atomic, so the patch has other people's items too, and lands only on the version that was read.
    let version = &account.metadata.resource_version;
    let fields = json!({ "metadata": { "resourceVersion": version }, "imagePullSecrets": secrets });
    Ok(Some(Patch::on::<ServiceAccount>(&account.metadata, fields).force().on_release(OnRelease::Leave)))
}
