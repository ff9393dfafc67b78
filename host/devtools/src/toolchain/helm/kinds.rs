//! What is known of a kind without a cluster: its version, plural and scope.

use pintle_model::id::Kind;
use serde_json::Value;

use crate::new::words::plural;

/// Kinds that every supported Kubernetes serves, by API version. A `*` marks one that is cluster-scoped.
const BUILT_IN: [(&str, &str); 18] = [
    (
        "v1",
        "ConfigMap Endpoints LimitRange Namespace* Node* PersistentVolume* PersistentVolumeClaim Pod PodTemplate \
         ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration* ValidatingAdmissionPolicy* ValidatingAdmissionPolicyBinding* \
         ValidatingWebhookConfiguration*",
    ),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition*"),
    ("apiregistration.k8s.io/v1", "APIService*"),
    ("apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("batch/v1", "CronJob Job"),
    ("certificates.k8s.io/v1", "CertificateSigningRequest*"),
    ("coordination.k8s.io/v1", "Lease"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("flowcontrol.apiserver.k8s.io/v1", "FlowSchema* PriorityLevelConfiguration*"),
    ("networking.k8s.io/v1", "Ingress IngressClass* NetworkPolicy"),
    ("node.k8s.io/v1", "RuntimeClass*"),
    ("policy/v1", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole* ClusterRoleBinding* Role RoleBinding"),
    ("scheduling.k8s.io/v1", "PriorityClass*"),
    ("storage.k8s.io/v1", "CSIDriver* StorageClass*"),
    ("events.k8s.io/v1", "Event"),
];

/// Other kinds that charts often have under a templated `apiVersion`, or whose scope a guess would get wrong.
const WELL_KNOWN: [(&str, &str); 7] = [
    ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
    ("cert-manager.io/v1", "Certificate ClusterIssuer* Issuer"),
    ("gateway.networking.k8s.io/v1", "Gateway GatewayClass* GRPCRoute HTTPRoute"),
    ("monitoring.coreos.com/v1", "PodMonitor PrometheusRule ServiceMonitor"),
    ("route.openshift.io/v1", "Route"),
    ("security.openshift.io/v1", "SecurityContextConstraints*"),
    ("snapshot.storage.k8s.io/v1", "VolumeSnapshotClass*"),
];

/// The kinds that the tables and a chart's own CRDs have.
pub struct Catalog(Vec<Kind>);

impl Catalog {
    pub fn new<'a>(crds: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut kinds: Vec<_> = table(&BUILT_IN, false).collect();
        kinds.extend(crds.into_iter().filter_map(defined_by));
        kinds.extend(table(&WELL_KNOWN, true));
        Self(kinds)
    }

    pub fn by_name(&self, name: &str) -> Option<Kind> {
        self.0.iter().find(|kind| kind.kind == name).cloned()
    }

    /// A built-in kind is declared at its current version, whichever the chart writes. Any other is guessed at.
    /// `None` for one that Kubernetes has removed.
    pub fn resolve(&self, api_version: &str, name: &str) -> Option<Kind> {
        match self.0.iter().find(|kind| kind.is(api_version, name)) {
            Some(known) if known.optional => Some(Kind { api_version: api_version.into(), ..known.clone() }),
            Some(built_in) => Some(built_in.clone()),
            None if name == "PodSecurityPolicy" || name == "List" => None,
            None if api_version.starts_with("extensions/") => self.by_name(name),
            None => {
                // A ClusterIssuer has no namespace, but a database's or Cluster API's Cluster has one.
                let is_namespaced = name == "Cluster" || !name.starts_with("Cluster");
                Some(Kind { optional: true, ..guessed(api_version, name, is_namespaced) })
            }
        }
    }
}

fn table(rows: &[(&str, &str)], optional: bool) -> impl Iterator<Item = Kind> {
    rows.iter().flat_map(move |(api_version, names)| {
        let kind = move |name: &str| guessed(api_version, name.trim_end_matches('*'), !name.ends_with('*'));
        names.split_whitespace().map(kind).map(move |kind| Kind { optional, ..kind })
    })
}

fn guessed(api_version: &str, name: &str, namespaced: bool) -> Kind {
    let lower = name.to_ascii_lowercase();
    let is_plural = matches!(name, "Endpoints" | "SecurityContextConstraints");
    Kind::new(api_version, name, &if is_plural { lower } else { plural(&lower) }, namespaced)
}

fn defined_by(crd: &Value) -> Option<Kind> {
    let spec = &crd["spec"];
    let stored = spec["versions"].as_array()?.iter().find(|version| version["storage"] == true)?;
    let api_version = format!("{}/{}", spec["group"].as_str()?, stored["name"].as_str()?);
    let (name, plural) = (spec["names"]["kind"].as_str()?, spec["names"]["plural"].as_str()?);
    Some(Kind { optional: true, ..Kind::new(&api_version, name, plural, spec["scope"] != "Cluster") })
}
