//! A plugin's rights as Roles and bindings.

use std::collections::BTreeMap;

use pintle_model::{manifest::Rule, rights::Right};
use serde_json::{Value, json};

const GROUP: &str = "rbac.authorization.k8s.io";

/// The ServiceAccount of one plugin.
pub struct Account<'a> {
    pub plugin: &'a str,
    /// The host's.
    pub namespace: &'a str,
}

impl Account<'_> {
    /// The prefix keeps a plugin named `pintle` from getting the host's own ServiceAccount.
    pub fn name(&self) -> String {
        format!("plugin-{}", self.plugin)
    }

    /// The metadata of any object that installs the plugin.
    pub fn metadata(&self, namespace: Option<&str>, name: &str) -> Value {
        let labels = json!({"app.kubernetes.io/part-of": "pintle", "app.kubernetes.io/component": self.plugin});
        let mut metadata = json!({"name": name, "labels": labels});
        if let Some(namespace) = namespace {
            metadata["namespace"] = namespace.into();
        }
        metadata
    }

    /// The account, then a role and a binding for the cluster and for each namespace in which it has rights.
    pub fn objects(&self, rights: Vec<Right>) -> Vec<Value> {
        let mut by_namespace: BTreeMap<Option<String>, Vec<Rule>> = BTreeMap::new();
        for Right { namespace, rule } in rights {
            by_namespace.entry(namespace).or_default().push(rule);
        }
        let mut objects = vec![json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": self.metadata(Some(self.namespace), &self.name()),
            // The host impersonates it, so no token is ever needed.
            "automountServiceAccountToken": false,
        })];
        // With the host's namespace in the name, two installations in one cluster do not collide.
        let name = format!("pintle:{}:{}", self.namespace, self.plugin);
        for (namespace, rules) in by_namespace {
            let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
            let (api_version, metadata) = (format!("{GROUP}/v1"), self.metadata(namespace.as_deref(), &name));
            objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": merge(rules)}));
            objects.push(json!({
                "apiVersion": api_version,
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name()}],
            }));
        }
        objects
    }
}

/// Joins rules that differ only in their resources, which grants nothing more and is shorter to review.
pub fn merge(rules: impl IntoIterator<Item = Rule>) -> Vec<Rule> {
    let mut merged: Vec<Rule> = Vec::new();
    for rule in rules {
        let is_alike = |other: &&mut Rule| {
            (&other.api_groups, &other.resource_names, &other.verbs)
                == (&rule.api_groups, &rule.resource_names, &rule.verbs)
        };
        match merged.iter_mut().find(is_alike) {
            Some(other) => other.resources.extend(rule.resources),
            None => merged.push(rule),
        }
    }
    merged
}
