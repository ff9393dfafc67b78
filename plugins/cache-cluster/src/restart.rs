//! Chooses the Pod to restart next.

use pintle_sdk::{
    k8s::{apps::v1::StatefulSet, core::v1 as core},
    k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta,
    prelude::*,
};

use crate::{children, types::CacheCluster};

/// On the StatefulSet: which Pod template it was last given.
pub const TEMPLATE_CHECKSUM: &str = "cache.example.com/template-checksum";

/// The little of a Pod that matters here.
#[derive(Deserialize)]
pub struct Pod {
    pub metadata: ObjectMeta,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Default, Deserialize)]
struct PodStatus {
    #[serde(default)]
    conditions: Vec<Condition>,
}

impl Resource for Pod {
    const KIND: Kind = core::Pod::KIND;
}

impl Pod {
    fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.holds())
    }

    fn is_owned_by(&self, set: &ObjectMeta) -> bool {
        self.metadata.owner_references.iter().flatten().any(|owner| Some(&owner.uid) == set.uid.as_ref())
    }

    fn revision(&self) -> Option<&String> {
        self.metadata.labels.as_ref()?.get("controller-revision-hash")
    }

    fn ordinal(&self) -> Option<usize> {
        self.metadata.name.as_ref()?.rsplit_once('-')?.1.parse().ok()
    }
}

/// A Pod with outdated settings, unless its restart would leave two servers down.
pub fn next(cache: &CacheCluster, set: Observed<StatefulSet>, checksum: &str, cx: &Context) -> Result<Option<Pod>> {
    let metadata: ObjectMeta = set.field("/metadata")?.unwrap_or_default();
    // Until the StatefulSet has the wanted template, and its controller has seen that, a Pod would come back outdated.
    let has_template =
        metadata.annotations.iter().flatten().any(|(key, sum)| key == TEMPLATE_CHECKSUM && sum == checksum);
    let is_observed = set.field("/status/observedGeneration")? == metadata.generation;
    if !has_template || !is_observed || metadata.deletion_timestamp.is_some() {
        return Ok(None);
    }
    let Some(latest) = set.field::<String>("/status/updateRevision")? else { return Ok(None) };

    let mut pods = cx.list::<Pod>(children::members(cache))?;
    pods.retain(|pod| pod.is_owned_by(&metadata));
    if pods.len() != cache.spec.replicas || pods.iter().any(|pod| pod.metadata.deletion_timestamp.is_some()) {
        return Ok(None);
    }
    // While a server is down, only such a one may go. That costs nothing, and mends a restart into bad settings.
    let all_are_ready = pods.iter().all(Pod::is_ready);
    pods.retain(|pod| pod.revision() != Some(&latest) && (all_are_ready || !pod.is_ready()));
    Ok(pods.into_iter().max_by_key(Pod::ordinal))
}
