/// What templates may ask of the cluster. Nothing is asked until a template, or the chart's `kubeVersion`, needs it.
pub trait Cluster {
    fn version(&self) -> KubeVersion;

    /// Whether the cluster serves `kind` at `api_version`. With an empty `kind`, whether it serves that version at all.
    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool, String>;

    /// One object or, with an empty `name`, a list with `items`. An error fails the template that asked.
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<serde_json::Value>, String>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KubeVersion {
    pub major: u32,
    pub minor: u32,
    /// Such as `v1.34.3` or `v1.33.4-gke.1245000`.
    pub git_version: String,
}

/// No cluster at all, so `lookup` finds nothing. The default is what `helm template` assumes.
#[derive(Debug, Clone)]
pub struct Offline {
    pub version: KubeVersion,
    /// Each is like `apps/v1` or `apps/v1/Deployment`, as for Helm's `--api-versions`.
    pub api_versions: Vec<String>,
}

/// The groups of client-go, with their versions.
const BUILT_IN: &[(&str, &[&str])] = &[
    ("admissionregistration.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("apiextensions.k8s.io", &["v1", "v1beta1"]),
    ("apps", &["v1", "v1beta1", "v1beta2"]),
    ("authentication.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("authorization.k8s.io", &["v1", "v1beta1"]),
    ("autoscaling", &["v1", "v2"]),
    ("batch", &["v1", "v1beta1"]),
    ("certificates.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("coordination.k8s.io", &["v1", "v1alpha2", "v1beta1"]),
    ("discovery.k8s.io", &["v1", "v1beta1"]),
    ("events.k8s.io", &["v1", "v1beta1"]),
    ("extensions", &["v1beta1"]),
    ("flowcontrol.apiserver.k8s.io", &["v1", "v1beta1", "v1beta2", "v1beta3"]),
    ("internal.apiserver.k8s.io", &["v1alpha1"]),
    ("networking.k8s.io", &["v1", "v1beta1"]),
    ("node.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("policy", &["v1", "v1beta1"]),
    ("rbac.authorization.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("resource.k8s.io", &["v1", "v1alpha3", "v1beta1", "v1beta2"]),
    ("scheduling.k8s.io", &["v1", "v1alpha2", "v1beta1"]),
    ("storage.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("storagemigration.k8s.io", &["v1beta1"]),
];

impl Default for Offline {
    fn default() -> Self {
        let mut api_versions = vec!["v1".to_owned()];
        for (group, versions) in BUILT_IN {
            api_versions.extend(versions.iter().map(|version| format!("{group}/{version}")));
        }
        Offline { version: KubeVersion { major: 1, minor: 36, git_version: "v1.36.0".into() }, api_versions }
    }
}

impl Cluster for Offline {
    fn version(&self) -> KubeVersion {
        self.version.clone()
    }

    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool, String> {
        let wanted = if kind.is_empty() { api_version.to_owned() } else { format!("{api_version}/{kind}") };
        Ok(self.api_versions.contains(&wanted))
    }

    fn lookup(&self, _: &str, _: &str, _: &str, _: &str) -> Result<Option<serde_json::Value>, String> {
        Ok(None)
    }
}
