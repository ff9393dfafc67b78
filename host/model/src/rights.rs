//! The narrowest RBAC under which the host can serve a plugin.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use crate::{
    crd,
    id::Kind,
    manifest::{Hook, KindScope, Manifest, Role, Rule},
};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "patch", "delete"];
/// RBAC has no word for changing a kind at admission, nor for a token's audience. Only the host asks for this verb and
/// this resource, so that a build which widens either waits for a grant like any other.
const ADMIT: &str = "admit";
const AUDIENCES: &str = "audiences";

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
    for controller in manifest.controllers() {
        add_for_controller(&mut rights, &controller, install_crd);
    }
    if install_crd && !manifest.crds.is_empty() {
        // They are created by an apply, which takes `patch` too.
        rights.add(
            None,
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            &manifest.crds,
            &["get", "create", "patch"],
        );
    }
    rights.finish()
}

fn add_for_controller(rights: &mut Rights, manifest: &Manifest, install_crd: bool) {
    if !manifest.admit_only {
        rights.on_parents(manifest);
    }
    for child in &manifest.children {
        rights.in_scope(&child.kind, child.scope, "", READ);
        rights.in_scope(&child.kind, child.scope, "", WRITE);
    }
    for read in &manifest.reads {
        rights.in_scope(&read.kind, read.scope, "", READ);
    }
    for patch in &manifest.patches {
        rights.in_scope(&patch.kind, patch.scope, "", READ);
        rights.in_scope(&patch.kind, patch.scope, "", &["patch"]);
        for subresource in &patch.subresources {
            rights.in_scope(&patch.kind, patch.scope, &format!("/{}", subresource.as_str()), &["patch"]);
        }
    }
    for token in &manifest.tokens {
        for scope in rights.scopes(true) {
            rights.add(scope, "", "serviceaccounts/token", slice::from_ref(&token.service_account), &["create"]);
            for audience in &token.audiences {
                rights.add(
                    scope,
                    "pintle.dev",
                    AUDIENCES,
                    &[format!("{}/{audience}", token.service_account)],
                    &["use"],
                );
            }
        }
    }
    if crd::may_define(&manifest.parent) && !manifest.admit_only {
        let installs = install_crd && manifest.crd.is_some();
        let verbs: &[&str] = if installs {
            &["get", "create", "patch"]
        } else if manifest.has(Hook::Convert) {
            // The host sets the conversion webhook's address and CA bundle, even if someone else installs the CRD.
            &["get", "patch"]
        } else {
            &["get"]
        };
        rights.add(None, "apiextensions.k8s.io", "customresourcedefinitions", &[manifest.parent.resource()], verbs);
    }
    if manifest.has(Hook::Admit) {
        let (name, verbs) = (admission_configuration(&manifest.name), ["get", "create", "patch", "delete"]);
        rights.add(None, "admissionregistration.k8s.io", "mutatingwebhookconfigurations", &[name], &verbs);
        if manifest.role == Role::Decorator {
            rights.on_kind(&manifest.parent, "", &[ADMIT]);
        }
    }
    for rule in &manifest.rules {
        rights.extra(rule);
    }
}

/// What it takes to remove one controller's finalizer from its parents.
pub fn to_release(controller: &Manifest, namespaces: &[String]) -> Vec<Right> {
    let mut rights = Rights { namespaces, verbs: BTreeMap::new() };
    rights.on_kind(&controller.parent, "", &["get", "list", "patch"]);
    rights.finish()
}

/// A warning for each kind of binding among the children that the API server is likely to refuse.
///
/// To bind a role, an account needs the verb `bind` on it, or else every right that the role grants. Which role a child
/// names is known only from a reply. A plugin that makes roles, with no `escalate`, must hold their rights already, so
/// it is assumed to bind those.
pub fn missing_bind(manifest: &Manifest, namespaces: &[String]) -> Vec<String> {
    let controllers = manifest.controllers();
    let mut children: Vec<&Kind> = controllers.iter().flat_map(Manifest::child_kinds).collect();
    children.retain(|child| child.group() == RBAC_GROUP);
    let has_child = |plural: &str| children.iter().any(|child| child.plural == plural);
    let rights = needed(manifest, namespaces, false);
    let mut warnings = Vec::new();
    for binding in &children {
        let roles: &[&str] = match binding.plural.as_str() {
            "rolebindings" => &["roles", "clusterroles"],
            "clusterrolebindings" => &["clusterroles"],
            _ => continue,
        };
        let may = |verb: &str, resource: &str| {
            rights.iter().any(|Right { namespace, rule }| {
                (binding.namespaced || namespace.is_none())
                    && rule.api_groups == [RBAC_GROUP]
                    && rule.resources == [resource]
                    && rule.verbs.iter().any(|granted| granted == verb)
            })
        };
        if roles.iter().any(|role| may("bind", role) || (has_child(role) && !may("escalate", role))) {
            continue;
        }
        let mut warning = format!(
            "the API server refuses a {} child unless the plugin holds every right of its role; if it does not, add to \
             the manifest's rules the verb \"bind\" on {} in {RBAC_GROUP}",
            binding.kind,
            roles.join(" or ")
        );
        if !binding.namespaced && !namespaces.is_empty() {
            warning += ", and serve all namespaces, since a Role cannot grant that";
        }
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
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
        if manifest.uses_finalizer() || manifest.writes_metadata {
            self.on_kind(parent, "", &["patch"]);
        }
        if !manifest.children.is_empty() {
            // OwnerReferencesPermissionEnforcement asks this of whoever sets `blockOwnerDeletion`.
            self.on_kind(parent, "/finalizers", &["update"]);
        }
        // Kubernetes keeps the Events of a cluster-scoped object in `default`.
        for scope in if parent.namespaced { self.scopes(true) } else { vec![Some("default")] } {
            self.add(scope, "", "events", &[], &["create"]);
        }
    }

    fn on_kind(&mut self, kind: &Kind, subresource: &str, verbs: &[&str]) {
        for scope in self.scopes(kind.namespaced) {
            self.add(scope, kind.group(), &format!("{}{subresource}", kind.plural), &[], verbs);
        }
    }

    fn in_scope(&mut self, kind: &Kind, scope: KindScope, subresource: &str, verbs: &[&str]) {
        match scope {
            KindScope::ParentNamespace => self.on_kind(kind, subresource, verbs),
            KindScope::Cluster => self.add(None, kind.group(), &format!("{}{subresource}", kind.plural), &[], verbs),
        }
    }

    fn extra(&mut self, rule: &Rule) {
        let verbs: Vec<&str> = rule.verbs.iter().map(String::as_str).collect();
        for scope in self.scopes(true) {
            for group in &rule.api_groups {
                for resource in &rule.resources {
                    self.add(scope, group, resource, &rule.resource_names, &verbs);
                }
            }
        }
    }

    /// Each namespace in which a right is granted, or only `None` for the whole cluster.
    fn scopes(&self, namespaced: bool) -> Vec<Option<&'a str>> {
        if !namespaced || self.namespaces.is_empty() {
            return vec![None];
        }
        self.namespaces.iter().map(|name| Some(name.as_str())).collect()
    }

    fn add(&mut self, scope: Option<&'a str>, group: &str, resource: &str, names: &[String], verbs: &[&str]) {
        let target = (scope, group.to_owned(), resource.to_owned(), names.to_vec());
        self.verbs.entry(target).or_default().extend(verbs.iter().map(|&verb| verb.to_owned()));
    }

    fn finish(self) -> Vec<Right> {
        let right = |((scope, group, resource, resource_names), verbs): (Target, BTreeSet<String>)| Right {
            namespace: scope.map(str::to_owned),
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
            let scope = namespace.unwrap_or("*".into());
            format!("{scope} {}{:?} {}", rule.resources[0], rule.resource_names, rule.verbs.join(",")).replace("[]", "")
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
    fn a_binding_needs_bind_unless_the_plugin_makes_the_role_itself() {
        let warnings = |children: &[&str], verb: &str, resource: &str, namespaces: &[String]| {
            let kind = |kind: &&str| {
                let plural = format!("{}s", kind.to_lowercase());
                Kind::new(&format!("{RBAC_GROUP}/v1"), kind, &plural, !kind.starts_with("Cluster"))
            };
            let manifest = json!({
                "name": "test",
                "version": "1",
                "parent": Kind::new("example.com/v1", "Team", "teams", false),
                "children": children.iter().map(kind).collect::<Vec<_>>(),
                "rules": [{"apiGroups": [RBAC_GROUP], "resources": [resource], "verbs": [verb]}],
            });
            missing_bind(&Manifest::parse(&manifest.to_string()).unwrap(), namespaces).len()
        };
        let both = ["RoleBinding", "ClusterRoleBinding"];
        assert_eq!(warnings(&both, "get", "clusterroles", &[]), 2);
        assert_eq!(warnings(&both, "bind", "roles", &[]), 1);
        assert_eq!(warnings(&both, "bind", "clusterroles", &[]), 0);
        assert_eq!(warnings(&both, "bind", "clusterroles", &["a".into()]), 1);
        assert_eq!(warnings(&["Role", "RoleBinding"], "get", "roles", &[]), 0);
        assert_eq!(warnings(&["Role", "RoleBinding"], "escalate", "roles", &[]), 1);
        assert_eq!(warnings(&["Role"], "get", "roles", &[]), 0);
    }

    #[test]
    fn every_controller_adds_its_rights_and_admission_and_audiences_need_a_grant() {
        let manifest = json!({
            "role": "decorator",
            "parent": Kind::new("v1", "Service", "services", true),
            "tokens": [{"serviceAccount": "login", "audiences": ["vault"]}],
            "controllers": [{
                "role": "decorator",
                "parent": Kind::new("v1", "Pod", "pods", true),
                "selection": {"namespaceLabels": "tenant"},
                "hooks": ["admit"],
                "admitOnly": true,
            }],
        });
        let expected = [
            "* mutatingwebhookconfigurations[\"test.pintle.dev\"] create,delete,get,patch",
            "a events create",
            "a pods admit",
            "a serviceaccounts/token[\"login\"] create",
            "a services get,list,watch",
            "a audiences[\"login/vault\"] use",
        ];
        assert_eq!(lines(manifest, &["a"], true), expected);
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
