//! Decorators that give a webhook configuration the CA that it asks for.
//!
//! The request is an annotation on the configuration, and never a field of the Certificate, so that only somebody who
//! may edit a configuration can choose whom it trusts.

use std::marker::PhantomData;

use pintle_sdk::{
    OnRelease, Patch,
    k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta},
    prelude::*,
};

use crate::api::Certificate;

/// Its value is a Certificate's `namespace/name`.
pub const ANNOTATION: &str = "certificates.example.com/inject-ca-from";

/// What the two kinds of webhook configuration have in common.
#[derive(Deserialize)]
pub struct Configuration {
    metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
struct Webhook {
    name: String,
}

pub struct Injector<K>(PhantomData<K>);

impl<K: Resource> Operator for Injector<K> {
    type Parent = Configuration;

    fn manifest() -> Manifest<Configuration> {
        Manifest::decorator::<K>("", ANNOTATION).reads::<Certificate>().patches_parent()
    }

    fn reconcile(configuration: &Configuration, cx: &Context) -> Result<Desired> {
        let source = configuration.metadata.annotations.as_ref().and_then(|annotations| annotations.get(ANNOTATION));
        let Some((namespace, name)) = source.and_then(|source| source.split_once('/')) else {
            return Err(Error::invalid(
                "InvalidAnnotation",
                format_args!("{ANNOTATION} must be NAMESPACE/CERTIFICATE"),
            ));
        };
        let Some(ca) = cx.get_in::<Certificate>(namespace, name)?.and_then(|certificate| certificate.status?.ca) else {
            let message = format_args!("the Certificate {namespace}/{name} does not exist, or is not issued yet");
            return Err(Error::invalid("CertificateNotReady", message));
        };

        let bundle = ByteString(ca.into());
        let trusting = |webhook: &Webhook| json!({ "name": webhook.name, "clientConfig": { "caBundle": bundle } });
        let webhooks: Vec<_> = configuration.webhooks.iter().map(trusting).collect();
        // A webhook that lost its CA would fail, and perhaps block the requests that it admits.
        let patch = Patch::parent(json!({ "webhooks": webhooks })).force().on_release(OnRelease::Leave);
        Ok(Desired::new().patches((!webhooks.is_empty()).then_some(patch)))
    }
}
