//! Which of a plugin's child kinds report `Ready`, so that a child with no such condition yet is not taken for ready.

use pintle_model::{
    call::Health,
    crd, health,
    id::{Kind, Name},
    manifest::Manifest,
    object::Object,
};

use crate::{Api, ApiError};

#[derive(Default)]
pub struct Readiness {
    reporting: Vec<Kind>,
}

impl Readiness {
    /// `api` needs the right to read CRDs, which a plugin's own account lacks.
    pub async fn of_children(api: &Api, manifest: &Manifest) -> Result<Self, ApiError> {
        let crds =
            Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false).into();
        let mut reporting = Vec::new();
        for kind in manifest.child_kinds().filter(|kind| crd::may_define(kind)) {
            let crd = api.get(&crds, &Name::new("", &kind.resource())).await?;
            if crd.is_some_and(|crd| health::is_reported_by(&crd.value(), kind.version())) {
                reporting.push(kind.clone());
            }
        }
        Ok(Self { reporting })
    }

    pub fn health(&self, child: &Object) -> Health {
        if self.reporting.contains(child.kind()) { health::of_reporting(child) } else { health::of(child) }
    }
}
