//! Grows the volumes: first each claim, and then the StatefulSet's template for new ones.

use pintle_sdk::{
    OnRelease, Patch,
    k8s::{apps::v1::StatefulSet, core::v1 as core},
    k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta,
    prelude::*,
};

use crate::{children, types::CacheCluster};

/// The little of a PersistentVolumeClaim that matters here.
#[derive(Deserialize)]
pub struct Claim {
    metadata: ObjectMeta,
    spec: ClaimSpec,
    #[serde(default)]
    status: ClaimStatus,
}

#[derive(Deserialize)]
struct ClaimSpec {
    resources: Resources,
}

#[derive(Deserialize)]
struct Resources {
    requests: Size,
}

#[derive(Default, Deserialize)]
struct ClaimStatus {
    phase: Option<String>,
    capacity: Option<Size>,
}

#[derive(Deserialize)]
struct Size {
    storage: Quantity,
}

impl Resource for Claim {
    const KIND: Kind = core::PersistentVolumeClaim::KIND;
}

impl Claim {
    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// Kubernetes resizes only a claim that has its volume.
    fn can_grow(&self) -> bool {
        self.status.phase.as_deref() == Some("Bound") && self.metadata.deletion_timestamp.is_none()
    }
}

pub struct Volumes<'a> {
    wanted: &'a Quantity,
    /// The size in the claim template of the StatefulSet, if that exists.
    in_template: Option<Quantity>,
    claims: Vec<Claim>,
}

impl<'a> Volumes<'a> {
    pub fn observe(cache: &'a CacheCluster, set: Option<Observed<StatefulSet>>, cx: &Context) -> Result<Self> {
        let wanted = &cache.spec.storage;
        let pointer = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";
        let in_template: Option<Quantity> = set.map_or(Ok(None), |set| set.field(pointer))?;
        if let Some(size) = &in_template
            && wanted < size
        {
            let message = format_args!("volumes cannot shrink from {size} to {wanted}; set it to {size} or more");
            return Err(Error::invalid_field("spec.storage", message));
        }
        let prefix = format!("data-{}-", cache.child_name::<StatefulSet>(""));
        let mut claims = cx.list::<Claim>(children::members(cache))?;
        claims.retain(|claim| claim.name().starts_with(&prefix) && claim.can_grow());
        Ok(Self { wanted, in_template, claims })
    }

    fn too_small(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.spec.resources.requests.storage < *self.wanted)
    }

    /// The StatefulSet's controller made the claims and holds their size, hence the force.
    pub fn patches(&self) -> impl Iterator<Item = Patch> {
        self.too_small().map(|claim| {
            let fields = json!({ "spec": { "resources": { "requests": { "storage": self.wanted } } } });
            Patch::on::<Claim>(&claim.metadata, fields).force().on_release(OnRelease::Leave)
        })
    }

    /// The template follows only once every claim has taken the new size. Until then, as when the StorageClass does
    /// not allow expansion, the user can still go back.
    pub fn template_size(&self) -> &Quantity {
        match &self.in_template {
            Some(size) if self.too_small().next().is_some() => size,
            _ => self.wanted,
        }
    }

    pub fn condition(&self) -> Condition {
        let is_short = |claim: &&Claim| claim.status.capacity.as_ref().is_some_and(|size| size.storage < *self.wanted);
        let short: Vec<_> = self.claims.iter().filter(is_short).map(Claim::name).collect();
        if short.is_empty() {
            return Condition::new("Resizing", false, "AtSize", "");
        }
        Condition::new("Resizing", true, "BelowSize", format_args!("not yet at {}: {}", self.wanted, short.join(", ")))
    }
}
