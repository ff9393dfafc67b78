//! Which objects a controller's `admit` hook is asked about, and what becomes of a request that it cannot answer.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    manifest::{Hook, Manifest, Role},
    object::Object,
    registration::{FailurePolicy, Registration},
    selection::ParentSelection,
    selector::Selector,
};

/// No decorator is asked about the objects here, so that none can keep the cluster itself from recovering.
pub const SYSTEM_NAMESPACE: &str = "kube-system";

/// The most that the API server allows.
const OWNER_TIMEOUT: Duration = Duration::from_secs(30);
/// Kubernetes' default. A host that hangs then leaves the request enough time to go on without it.
const DECORATOR_TIMEOUT: Duration = Duration::from_secs(10);

pub struct AdmissionRules {
    pub role: Role,
    pub selection: ParentSelection,
    /// What the labels of the object's namespace must match.
    pub namespace_labels: Selector,
    pub failure_policy: FailurePolicy,
}

impl AdmissionRules {
    /// `manifest` is that of one controller.
    pub fn new(manifest: &Manifest, registration: &Registration, host_namespace: &str) -> Self {
        let mut selection = ParentSelection::new(manifest, registration, host_namespace);
        if manifest.admit_only {
            // The registration's selector picks parents, and such a controller has none.
            selection.labels = manifest.selectors().0;
            selection.admit_only = false;
        }
        let default_policy = match manifest.role {
            Role::Owner => FailurePolicy::Fail,
            Role::Decorator => FailurePolicy::Ignore,
        };
        Self {
            role: manifest.role,
            selection,
            namespace_labels: namespace_labels(manifest).unwrap_or_default(),
            failure_policy: registration.failure_policy.unwrap_or(default_policy),
        }
    }

    /// The rules that follow from the manifest alone.
    pub fn unregistered(manifest: &Manifest) -> Self {
        Self::new(manifest, &Registration::new(""), "")
    }

    /// How long the API server waits for an answer.
    pub fn timeout(&self) -> Duration {
        match self.role {
            Role::Owner => OWNER_TIMEOUT,
            Role::Decorator => DECORATOR_TIMEOUT,
        }
    }

    /// The namespaces whose objects the hook never sees.
    pub fn spared_namespaces(&self) -> Vec<String> {
        let mut spared = vec![self.selection.scope.host_namespace.clone()];
        if self.role == Role::Decorator && spared != [SYSTEM_NAMESPACE] {
            spared.push(SYSTEM_NAMESPACE.into());
        }
        spared
    }

    /// Why the hook is not asked about an object. The labels of its namespace count only if they are given: in a
    /// cluster, the API server has checked them.
    pub fn why_excluded(&self, object: &Object, namespace_labels: Option<&BTreeMap<String, String>>) -> Option<String> {
        let is_namespace = object.kind().is("v1", "Namespace");
        let namespace = if is_namespace { object.name().name() } else { object.name().namespace() };
        if self.role == Role::Decorator && namespace == SYSTEM_NAMESPACE {
            return Some(format!("no decorator admits what is in {SYSTEM_NAMESPACE}"));
        }
        let own_labels = is_namespace.then(|| object.meta().labels);
        if own_labels.as_ref().or(namespace_labels).is_some_and(|labels| !self.namespace_labels.matches(labels)) {
            return Some(format!("the labels of the namespace {namespace} do not match {}", self.namespace_labels));
        }
        self.selection.why_excluded(object)
    }
}

fn namespace_labels(manifest: &Manifest) -> Result<Selector, String> {
    Selector::parse(manifest.selection.as_ref().map_or("", |selection| &selection.namespace_labels))
}

/// The rules that one controller's manifest must meet to admit objects that are not its own.
pub(crate) fn check(manifest: &Manifest) -> Result<(), String> {
    let kind = &manifest.parent;
    let by_namespace = namespace_labels(manifest).map_err(|cause| format!("selection.namespaceLabels: {cause}"))?;
    let admits_others = manifest.role == Role::Decorator && manifest.has(Hook::Admit);
    if manifest.admit_only {
        if !admits_others {
            return Err("admitOnly is for a decorator that has the admit hook".into());
        }
        let reconciles = !manifest.children.is_empty() || !manifest.patches.is_empty() || manifest.writes_metadata;
        if reconciles || manifest.has(Hook::Finalize) {
            return Err(format!(
                "with admitOnly no {kind} is reconciled, so there can be no children, patches, writesMetadata or finalize"
            ));
        }
    }
    if !by_namespace.is_empty() {
        if !manifest.admit_only {
            return Err("selection.namespaceLabels needs admitOnly, since no watch can select by them".into());
        }
        if !kind.namespaced && !kind.is("v1", "Namespace") {
            return Err(format!("selection.namespaceLabels: {kind} has no namespace"));
        }
        if by_namespace.compares_numbers() {
            return Err("selection.namespaceLabels: a webhook's selector has no < or >".into());
        }
    }
    let (labels, annotations) = manifest.selectors();
    if admits_others && labels.is_empty() && annotations.is_empty() && by_namespace.is_empty() {
        return Err(format!(
            "a decorator that admits {kind} needs a selection by labels, annotations or namespaceLabels"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::id::Kind;

    fn manifest(patch: &Value) -> Result<Manifest, String> {
        let mut manifest = json!({
            "name": "a", "version": "1", "role": "decorator", "parent": Kind::new("v1", "Pod", "pods", true),
            "hooks": ["admit"], "admitOnly": true, "selection": {"namespaceLabels": "team"},
        });
        for (key, value) in patch.as_object().unwrap() {
            manifest[key] = value.clone();
        }
        Manifest::parse(&manifest.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_manifest_that_could_not_admit_as_it_says_is_refused() {
        let cases = [
            (json!({"selection": null}), "needs a selection"),
            (json!({"selection": {"namespaceLabels": " "}}), "needs a selection"),
            (json!({"selection": {"namespaceLabels": "a b"}}), "selection.namespaceLabels: expected"),
            (json!({"selection": {"namespaceLabels": "size>1"}}), "has no < or >"),
            (json!({"admitOnly": false}), "needs admitOnly"),
            (json!({"hooks": []}), "has the admit hook"),
            (json!({"hooks": ["admit", "finalize"]}), "is reconciled"),
            (json!({"parent": Kind::new("v1", "Node", "nodes", false)}), "has no namespace"),
        ];
        for (patch, expected) in cases {
            let error = manifest(&patch).unwrap_err();
            assert!(error.contains(expected), "{patch}: {error}");
        }
    }

    #[test]
    fn a_decorator_sees_only_selected_namespaces_and_never_the_clusters_or_the_hosts() {
        let manifest = manifest(&json!({})).unwrap();
        let registration = Registration { selector: Selector::parse("shard=a").unwrap(), ..Registration::new("") };
        let rules = AdmissionRules::new(&manifest, &registration, "pintle-system");
        let is_asked = |namespace: &str, label: &str| {
            let pod = json!({"metadata": {"generateName": "web-", "namespace": namespace}}).to_string();
            let pod = Object::parse(&Arc::new(manifest.parent.clone()), &pod).unwrap();
            rules.why_excluded(&pod, Some(&[(label.to_owned(), String::new())].into())).is_none()
        };
        assert!(is_asked("a", "team"));
        assert!(!is_asked("a", "other") && !is_asked("kube-system", "team") && !is_asked("pintle-system", "team"));
        assert_eq!(rules.failure_policy, FailurePolicy::Ignore);
    }
}
