//! Gives each Pod of a tenant's namespace the tenant's label, before the Pod is stored.

use pintle_sdk::{
    k8s::core::v1::{Namespace, Pod},
    prelude::*,
};

use crate::LABEL;

pub struct Pods;

impl Operator for Pods {
    type Parent = Meta<Pod>;

    fn manifest() -> Manifest<Meta<Pod>> {
        Manifest::decorator::<Pod>("", "").namespace_labels(LABEL).reads::<Namespace>().admit(label).admit_only()
    }

    fn reconcile(_: &Meta<Pod>, _: &Context) -> Result<Desired> {
        Ok(Desired::new())
    }
}

/// The value comes from the Namespace, which no member may edit, and replaces any that the Pod has.
fn label(pod: &Meta<Pod>, _: Option<&Meta<Pod>>, cx: &Context) -> Result<Admitted> {
    let namespace = cx.get::<Meta<Namespace>>(pod.metadata.namespace.as_deref().unwrap_or_default())?;
    Ok(match namespace.and_then(|namespace| namespace.metadata.labels?.remove(LABEL)) {
        Some(tenant) => Admitted::new().label(LABEL, tenant),
        None => Admitted::new(),
    })
}
