//! A decorator: gives each Pod of a labelled StatefulSet a Service of its own.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use pintle_sdk::{
    k8s::{
        apps::v1::{StatefulSet, StatefulSetOrdinals},
        core::v1::{ContainerPort, Service},
    },
    prelude::*,
};

const MAX_REPLICAS: i64 = 1000;

/// The little that matters of a StatefulSet's spec. The whole type would double the plugin's size.
#[derive(Deserialize)]
struct Spec {
    replicas: Option<i32>,
    ordinals: Option<StatefulSetOrdinals>,
    template: Object<PodSpec>,
}

#[derive(Deserialize)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    #[serde(default)]
    ports: Vec<ContainerPort>,
}

struct ServicePerPod;

impl Operator for ServicePerPod {
    type Parent = Object<Spec>;

    fn manifest() -> Manifest<Self::Parent> {
        Manifest::decorator::<StatefulSet>("example.com/service-per-pod=true", "").child::<Service>().writes_metadata()
    }

    fn reconcile(set: &Self::Parent, _: &Context) -> Result<Desired> {
        let replicas = i64::from(set.spec.replicas.unwrap_or(1));
        if replicas > MAX_REPLICAS {
            return Err(Error::invalid_field("spec.replicas", format_args!("at most {MAX_REPLICAS} get Services")));
        }
        let first = i64::from(set.spec.ordinals.as_ref().and_then(|ordinals| ordinals.start).unwrap_or(0));
        let ports = ports(&set.spec.template.spec);
        let service = |ordinal| {
            let spec = json!({
                "selector": { "statefulset.kubernetes.io/pod-name": format!("{}-{ordinal}", set.name()) },
                "ports": ports,
                // Only a headless Service may have no ports. That field is immutable, hence `Replace`.
                "clusterIP": ports.is_empty().then_some("None"),
            });
            let name = set.child_name::<Service>(&format!("-{ordinal}"));
            Child::of::<Service>(&name, json!({ "spec": spec })).update(Update::Replace)
        };
        Ok(Desired::new()
            .children((first..first + replicas).map(service))
            .annotation("example.com/services", replicas.to_string()))
    }
}

pintle_sdk::export!(ServicePerPod);

/// Named by number, since the names of container ports may be missing or repeated.
fn ports(pod: &PodSpec) -> Vec<Value> {
    let all = pod.containers.iter().flat_map(|container| &container.ports);
    let distinct: BTreeSet<_> =
        all.map(|port| (port.container_port, port.protocol.as_deref().unwrap_or("TCP"))).collect();
    let port = |(number, protocol): (i32, &str)| json!({ "name": format!("{}-{number}", protocol.to_ascii_lowercase()), "port": number, "protocol": protocol });
    distinct.into_iter().map(port).collect()
}
