//! Runs a pool of Valkey servers as a StatefulSet, and does for it what a StatefulSet does not do for itself.

mod children;
mod restart;
#[cfg(test)]
mod tests;
mod types;
mod volumes;

use pintle_sdk::{
    Feature,
    k8s::{
        apps::v1::StatefulSet,
        core::v1::{Secret, Service},
        policy::v1::PodDisruptionBudget,
    },
    patterns::{GeneratedSecret, checksum},
    prelude::*,
};

use crate::{
    restart::Pod,
    types::{CacheCluster, ServiceMonitor, Status},
    volumes::{Claim, Volumes},
};

struct CacheClusters;

impl Operator for CacheClusters {
    type Parent = CacheCluster;

    fn manifest() -> Manifest<CacheCluster> {
        Manifest::owner(types::crd())
            .child::<StatefulSet>()
            .child::<Service>()
            .child::<Secret>()
            .child::<PodDisruptionBudget>()
            .child::<ServiceMonitor>()
            .optional::<ServiceMonitor>()
            .reads::<Pod>()
            .reads::<Claim>()
            .patches::<Claim>()
            .uses(Feature::Discovery)
            .uses(Feature::Evict)
            .uses(Feature::Orphan)
            .uses(Feature::ReadyWhen)
    }

    fn reconcile(cache: &CacheCluster, cx: &Context) -> Result<Desired> {
        if cache.spec.max_memory.value() < 1 << 20 {
            return Err(Error::invalid_field("spec.maxMemory", "must be at least 1Mi"));
        }
        let live = cx.child::<StatefulSet>(&cache.child_name::<StatefulSet>(""));
        let volumes = Volumes::observe(cache, live, cx)?;
        let template = children::pod_template(cache);
        let template_checksum = checksum(&template);

        let mut secret = GeneratedSecret::new(cx, &children::secret_name(cache))?;
        secret.password("password");
        let mut desired = Desired::new()
            .children([secret.child(), children::service(cache), children::budget(cache)])
            .child(
                children::stateful_set(cache, template, volumes.template_size())
                    .annotation(restart::TEMPLATE_CHECKSUM, &template_checksum),
            )
            .patches(volumes.patches())
            .condition(volumes.condition())
            .status(&status(live)?);
        if cx.is_served::<ServiceMonitor>()? {
            desired = desired.child(children::service_monitor(cache));
        }
        if let Some(set) = live
            && let Some(pod) = restart::next(cache, set, &template_checksum, cx)?
        {
            desired = desired.evict(&pod.metadata);
        }
        Ok(desired)
    }
}

pintle_sdk::export!(CacheClusters);

fn status(live: Option<Observed<StatefulSet>>) -> Result<Status> {
    let count = |pointer| live.map_or(Ok(None), |live| live.field(pointer)).map(Option::unwrap_or_default);
    Ok(Status { ready_replicas: count("/status/readyReplicas")?, updated_replicas: count("/status/updatedReplicas")? })
}
