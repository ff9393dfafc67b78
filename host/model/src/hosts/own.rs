//! A parent's own Services and Pods.
//!
//! Whoever may create a parent can usually edit the Services and Endpoints beside it, and so could point a Service's
//! name or cluster IP anywhere. The host therefore uses neither. It connects to the address that the kubelet reports for
//! a Pod, so the worst that such a person can do is to have a request sent to another Pod in their own namespace.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use serde_json::Value;
use url::Host;

use crate::{
    id::{Name, is_dns_label},
    keys,
    manifest::Manifest,
    object::Object,
    owner::Owner,
};

/// What a URL's host would be, if it is the parent's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// `SERVICE.NAMESPACE.svc`, with or without the cluster's domain.
    Service(Name),
    /// `HOSTNAME.SERVICE.NAMESPACE.svc`, as a StatefulSet's Pods are named.
    Member { service: Name, hostname: String },
    /// A Pod's address.
    Address(IpAddr),
}

impl Target {
    pub(super) fn of(host: &Host<&str>) -> Option<Self> {
        let labels: Vec<&str> = match *host {
            Host::Ipv4(address) => return Some(Self::Address(address.into())),
            Host::Ipv6(address) => return Some(Self::Address(address.into())),
            Host::Domain(name) => name.trim_end_matches('.').split('.').collect(),
        };
        match labels[..] {
            _ if !labels.iter().all(|label| is_dns_label(label)) => None,
            [hostname, service, namespace, "svc", ..] => {
                Some(Self::Member { service: Name::new(namespace, service), hostname: hostname.into() })
            }
            [service, namespace, "svc", ..] => Some(Self::Service(Name::new(namespace, service))),
            _ => None,
        }
    }
}

/// Whether an object carries the marks of this parent's children.
pub fn is_child(object: &Object, manifest: &Manifest, parent: &Name) -> bool {
    object.meta().label(keys::MANAGED_BY) == Some(&manifest.name)
        && Owner::parent_named_by(object, &manifest.parent).as_ref() == Some(parent)
}

/// The labels by which a Service selects its Pods. `None` if it leads anywhere else.
pub fn selector(service: &Object) -> Option<BTreeMap<String, String>> {
    let mut spec = service.value()["spec"].take();
    if spec["type"] == "ExternalName" {
        return None;
    }
    let labels: BTreeMap<String, String> = serde_json::from_value(spec["selector"].take()).ok()?;
    (!labels.is_empty()).then_some(labels)
}

pub fn selects(service: &Object, pod: &Object) -> bool {
    let labels = pod.meta().labels;
    service.name().namespace() == pod.name().namespace()
        && selector(service).is_some_and(|wanted| wanted.iter().all(|(key, value)| labels.get(key) == Some(value)))
}

/// `None` unless the address is this Pod's alone. That of a Pod that has ended may be another's by now, and that of a
/// Pod on the host's network is the node's.
pub fn address(pod: &Value) -> Option<IpAddr> {
    if pod["status"]["phase"] != "Running" || pod["spec"]["hostNetwork"] == true {
        return None;
    }
    pod["status"]["podIP"].as_str()?.parse().ok()
}

/// Where a Service would send a connection to its `port`: the ready ones among the Pods that it selects.
pub fn endpoints(service: &Object, pods: &[impl AsRef<Object>], port: u16) -> Result<Vec<SocketAddr>, String> {
    let spec = service.value()["spec"].take();
    let is_wanted = |entry: &&Value| entry["port"] == port && is_tcp(entry);
    let target = match items(&spec["ports"]).find(is_wanted) {
        // Nothing translates the port of a headless Service.
        _ if spec["clusterIP"] == "None" => Value::from(port),
        Some(entry) => entry.get("targetPort").unwrap_or(&entry["port"]).clone(),
        None => return Err(format!("{} has no TCP port {port}", service.key())),
    };
    let endpoint = |pod: &Object| {
        let is_ready = pod.outline().condition("Ready") == Some("True") && !pod.is_terminating();
        if !selects(service, pod) || !(is_ready || spec["publishNotReadyAddresses"] == true) {
            return None;
        }
        let pod = pod.value();
        Some(SocketAddr::new(address(&pod)?, container_port(&pod, &target)?))
    };
    Ok(pods.iter().filter_map(|pod| endpoint(pod.as_ref())).collect())
}

/// The address of the Pod that has this name under a Service, whether or not it is ready.
pub fn member(service: &Object, pods: &[impl AsRef<Object>], hostname: &str) -> Option<IpAddr> {
    let selected = pods.iter().map(AsRef::as_ref).filter(|pod| selects(service, pod)).map(Object::value);
    selected
        .filter(|pod| pod["spec"]["hostname"] == hostname && pod["spec"]["subdomain"] == service.name().name())
        .find_map(|pod| address(&pod))
}

/// A Service's `targetPort` is a number, or the name of a port of one of the Pod's containers.
fn container_port(pod: &Value, target: &Value) -> Option<u16> {
    let mut number = target;
    if target.is_string() {
        let containers = items(&pod["spec"]["containers"]).chain(items(&pod["spec"]["initContainers"]));
        let mut ports = containers.flat_map(|container| items(&container["ports"]));
        number = &ports.find(|port| port["name"] == *target && is_tcp(port))?["containerPort"];
    }
    number.as_u64()?.try_into().ok()
}

fn is_tcp(port: &Value) -> bool {
    port["protocol"].as_str().is_none_or(|protocol| protocol == "TCP")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
