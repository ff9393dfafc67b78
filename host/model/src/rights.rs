//! The narrowest RBAC under which the host can serve a plugin.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    crd,
    id::Kind,
    manifest::{Hook, Manifest, ReadScope, Role, Rule},
};

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "patch", "delete"];

/// A rule on one resource, and where it must hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    /// `None` is the whole cluster.
    pub namespace: Option<String>,
    pub rule: Rule,
}

/// What a plugin's ServiceAccount must be allowed, in a stable order. No `namespaces` means all of them.
pub fn needed(manifest: &Manifest, namespaces: &[String], install_crd: bool) -> Vec<Right> {
    let mut rights = Rights { namespaces, verbs: BTreeMap::new() };
    rights.on_parents(manifest);
    for child in &manifest.children {
        rights.on_kind(child, "", READ);
        rights.on_kind(child, "", WRITE);
    }
    for read in &manifest.reads {
        match read.scope {
            ReadScope::ParentNamespace => rights.on_kind(&read.kind, "", READ),
            ReadScope::Cluster => rights.add(None, read.kind.group(), &read.kind.plural, &[], READ),
        }
    }
    if crd::may_define(&manifest.parent) {
        let installs = install_crd && manifest.crd.is_some();
        let verbs: &[&str] = match installs {
            true => &["get", "create", "patch"],
            // Even on someone else's CRD, only the host can say where conversions go and whom to trust.
            false if manifest.has(Hook::Convert) => &["get", "patch"],
            false => &["get"],
        };
        rights.add(None, "apiextensions.k8s.io", "customresourcedefinitions", &[manifest.parent.resource()], verbs);
    }
    if manifest.has(Hook::Admit) {
        let (name, verbs) = (admission_configuration(&manifest.name), ["get", "create", "patch", "delete"]);
        rights.add(None, "admissionregistration.k8s.io", "mutatingwebhookconfigurations", &[name], &verbs);
    }
    manifest.rules.iter().for_each(|rule| rights.extra(rule));
    rights.finish()
}

/// The name of a plugin's MutatingWebhookConfiguration.
pub fn admission_configuration(plugin: &str) -> String {
    format!("{plugin}.pintle.dev")
}

/// Namespace, API group, resource and resource names.
type Target<'a> = (Option<&'a str>, String, String, Vec<String>);

struct Rights<'a> {
    namespaces: &'a [String],
    verbs: BTreeMap<Target<'a>, BTreeSet<String>>,
}

impl<'a> Rights<'a> {
    fn on_parents(&mut self, manifest: &Manifest) {
        let parent = &manifest.parent;
        self.on_kind(parent, "", READ);
        if manifest.role == Role::Owner {
            self.on_kind(parent, "/status", &["patch"]);
        }
        if manifest.has(Hook::Finalize) || manifest.writes_metadata {
            self.on_kind(parent, "", &["patch"]);
        }
        if !manifest.children.is_empty() {
            // OwnerReferencesPermissionEnforcement asks this of whoever sets `blockOwnerDeletion`.
            self.on_kind(parent, "/finalizers", &["update"]);
        }
        // Kubernetes keeps the Events of a cluster-scoped object in `default`.
        for place in if parent.namespaced { self.places(true) } else { vec![Some("default")] } {
            self.add(place, "", "events", &[], &["create"]);
        }
    }

    fn on_kind(&mut self, kind: &Kind, subresource: &str, verbs: &[&str]) {
        for place in self.places(kind.namespaced) {
            self.add(place, kind.group(), &format!("{}{subresource}", kind.plural), &[], verbs);
        }
    }

    fn extra(&mut self, rule: &Rule) {
        let verbs: Vec<&str> = rule.verbs.iter().map(String::as_str).collect();
        for place in self.places(true) {
            for group in &rule.api_groups {
                for resource in &rule.resources {
                    self.add(place, group, resource, &rule.resource_names, &verbs);
                }
            }
        }
    }

    fn places(&self, namespaced: bool) -> Vec<Option<&'a str>> {
        match self.namespaces {
            namespaces @ [_, ..] if namespaced => namespaces.iter().map(|name| Some(name.as_str())).collect(),
            _ => vec![None],
        }
    }

    fn add(&mut self, place: Option<&'a str>, group: &str, resource: &str, names: &[String], verbs: &[&str]) {
        let target = (place, group.to_owned(), resource.to_owned(), names.to_vec());
        self.verbs.entry(target).or_default().extend(verbs.iter().map(|&verb| verb.to_owned()));
    }

    fn finish(self) -> Vec<Right> {
        let right = |((place, group, resource, resource_names), verbs): (Target, BTreeSet<String>)| Right {
            namespace: place.map(str::to_owned),
            rule: Rule {
                api_groups: vec![group],
                resources: vec![resource],
                resource_names,
                verbs: verbs.into_iter().collect(),
            },
        };
        self.verbs.into_iter().filter(|(_, verbs)| !verbs.is_empty()).map(right).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lines(mut manifest: Value, namespaces: &[&str], install_crd: bool) -> Vec<String> {
        (manifest["name"], manifest["version"]) = (json!("test"), json!("1"));
        let namespaces: Vec<String> = namespaces.iter().map(|&name| name.into()).collect();
        let line = |Right { namespace, rule }| {
            let place = namespace.unwrap_or("*".into());
            format!("{place} {}{:?} {}", rule.resources[0], rule.resource_names, rule.verbs.join(",")).replace("[]", "")
        };
        needed(&Manifest::parse(&manifest.to_string()).unwrap(), &namespaces, install_crd)
            .into_iter()
            .map(line)
            .collect()
    }

    #[test]
    fn an_owner_gets_its_kinds_and_its_own_crd_and_cannot_edit_its_parents() {
        let manifest = json!({
            "parent": Kind::new("example.com/v1", "App", "apps", true),
            "crd": {},
            "children": [Kind::new("batch/v1", "Job", "jobs", true)],
        });
        let expected = [
            "* events create",
            "* customresourcedefinitions[\"apps.example.com\"] create,get,patch",
            "* jobs create,delete,get,list,patch,watch",
            "* apps get,list,watch",
            "* apps/finalizers update",
            "* apps/status patch",
        ];
        assert_eq!(lines(manifest.clone(), &[], true), expected);
        assert_eq!(lines(manifest, &["a"], false)[0], "* customresourcedefinitions[\"apps.example.com\"] get");
    }

    #[test]
    fn namespaces_confine_all_but_cluster_wide_reads() {
        let manifest = json!({
            "role": "decorator",
            "parent": Kind::new("apps/v1", "StatefulSet", "statefulsets", true),
            "hooks": ["finalize"],
            "reads": [
                {"apiVersion": "v1", "kind": "Node", "plural": "nodes", "namespaced": false, "scope": "cluster"},
                Kind::new("v1", "Pod", "pods", true),
            ],
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]}],
        });
        let expected = [
            "* nodes get,list,watch",
            "a events create",
            "a pods get,list,patch,watch",
            "a statefulsets get,list,patch,watch",
        ];
        assert_eq!(lines(manifest, &["a"], true), expected);
    }
}
