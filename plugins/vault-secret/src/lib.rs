//! Private TLS, tokens and a patch: keeps a Secret in step with Vault.

mod api;
#[cfg(test)]
mod tests;
mod vault;

use std::collections::BTreeMap;

use pintle_sdk::{Patch, k8s::core::v1::Secret, k8s_openapi::ByteString, prelude::*};

use crate::{
    api::{Status, VaultSecret},
    vault::Session,
};

type Data = BTreeMap<String, ByteString>;

struct VaultSecrets;

impl Operator for VaultSecrets {
    type Parent = VaultSecret;

    fn manifest() -> Manifest<VaultSecret> {
        Manifest::owner(Crd::new("example.com/v1", "VaultSecret", "vaultsecrets"))
            .child::<Secret>()
            .patches::<Secret>()
            .reads::<Secret>()
            .token(vault::SERVICE_ACCOUNT, vault::AUDIENCES)
    }

    fn reconcile(parent: &VaultSecret, cx: &Context) -> Result<Desired> {
        parent.spec.check()?;
        let target = &parent.spec.target;
        let name = target.name.as_deref().unwrap_or(parent.name());
        let data = if cx.dry_run() { last_synced(parent, name, cx)? } else { fetch(parent, cx)? };

        let desired = Desired::new()
            .status(&Status { keys: data.keys().cloned().collect() })
            .requeue_after(Duration::from_secs(parent.spec.refresh_seconds.into()));
        if target.merge {
            return Ok(desired.patch(Patch::of::<Secret>(name, json!({ "data": data }))));
        }
        // A Secret's type is immutable.
        Ok(desired
            .child(Child::of::<Secret>(name, json!({ "type": target.r#type, "data": data })).update(Update::Replace)))
    }
}

pintle_sdk::export!(VaultSecrets);

/// All sources or none, so that no failure takes a key out of the Secret.
fn fetch(parent: &VaultSecret, cx: &Context) -> Result<Data> {
    let session = Session::log_in(cx)?;
    let mut data = Data::new();
    for (index, source) in parent.spec.sources.iter().enumerate() {
        // Vault can mend these, and cannot be watched, so they are retried.
        let misfit = |cause: String| Error::retry("UnusableSource", format_args!("spec.sources[{index}]: {cause}"));
        let fields = session.read(&format!("{}/{}", parent.namespace(), source.path))?;
        let all = || fields.keys().map(|field| (field.clone(), field.clone())).collect();
        for (key, field) in source.keys.clone().unwrap_or_else(all) {
            let text = match fields.get(&field) {
                Some(Value::String(text)) => text.clone(),
                Some(other) => other.to_string(),
                None => return Err(misfit(format!("{} has no field {field:?}", source.path))),
            };
            if data.insert(key.clone(), ByteString(text.into())).is_some() {
                return Err(misfit(format!("an earlier source has the key {key:?} too; rename one with keys")));
            }
        }
    }
    Ok(data)
}

/// A preview cannot log in, so it takes Vault to be as it was.
fn last_synced(parent: &VaultSecret, name: &str, cx: &Context) -> Result<Data> {
    let mut data = cx.get::<Secret>(name)?.and_then(|secret| secret.data).unwrap_or_default();
    data.retain(|key, _| parent.status.as_ref().is_some_and(|status| status.keys.contains(key)));
    Ok(data)
}
