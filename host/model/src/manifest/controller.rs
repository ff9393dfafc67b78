//! A plugin that serves several parent kinds has a controller for each.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ChildKind, Hook, KindScope, Manifest, Patchable, Readable, Role, Selection, TokenAccount};
use crate::id::Kind;

/// An entry of the manifest's `controllers`. Each key means what it does at the top level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FurtherController {
    #[serde(default)]
    role: Role,
    parent: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    selection: Option<Selection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crd: Option<Value>,
    #[serde(default)]
    children: Vec<ChildKind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reads: Vec<Readable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    patches: Vec<Patchable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tokens: Vec<TokenAccount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hooks: Vec<Hook>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    writes_metadata: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    admit_only: bool,
}

impl Manifest {
    /// A manifest for each controller, as if the plugin had no other. The engine only ever sees such a one.
    pub fn controllers(&self) -> Vec<Manifest> {
        let first = Manifest { further_controllers: Vec::new(), ..self.clone() };
        let further = self.further_controllers.iter().cloned().map(|controller| Manifest {
            name: self.name.clone(),
            version: self.version.clone(),
            description: self.description.clone(),
            hosts: self.hosts.clone(),
            gauges: self.gauges.clone(),
            rules: self.rules.clone(),
            crds: self.crds.clone(),
            warnings: self.warnings.clone(),
            role: controller.role,
            parent: controller.parent,
            selection: controller.selection,
            crd: controller.crd,
            children: controller.children,
            reads: controller.reads,
            patches: controller.patches,
            tokens: controller.tokens,
            hooks: controller.hooks,
            writes_metadata: controller.writes_metadata,
            admit_only: controller.admit_only,
            further_controllers: Vec::new(),
        });
        [first].into_iter().chain(further).collect()
    }

    /// The controller of a kind, at any version.
    pub fn controller_of(&self, kind: &Kind) -> Option<Manifest> {
        self.controllers().into_iter().find(|controller| controller.parent.is(&kind.api_version, &kind.kind))
    }

    /// The parent kind of each controller, in order, and the plugin's role for it.
    pub fn parents(&self) -> impl Iterator<Item = (&Kind, Role)> {
        let further = self.further_controllers.iter().map(|controller| (&controller.parent, controller.role));
        [(&self.parent, self.role)].into_iter().chain(further)
    }

    /// Whether a kind, at any version, is the parent kind of one of the controllers.
    pub fn serves(&self, kind: &Kind) -> bool {
        self.parents().any(|(parent, _)| parent.is(&kind.api_version, &kind.kind))
    }

    /// Whether any controller has the hook.
    pub fn has(&self, hook: Hook) -> bool {
        self.hooks.contains(&hook) || self.further_controllers.iter().any(|further| further.hooks.contains(&hook))
    }

    /// Whether the host may put the plugin's finalizer on the parents of any controller.
    pub fn uses_finalizer(&self) -> bool {
        // The garbage collector removes neither patched fields, nor children that have no owner reference.
        let has_patches = !self.patches.is_empty() || self.further_controllers.iter().any(|it| !it.patches.is_empty());
        self.has(Hook::Finalize) || has_patches || self.needs_outside_children()
    }

    /// Whether any controller has a namespaced parent, and children that may be outside its namespace.
    pub fn needs_outside_children(&self) -> bool {
        let reaches_out = |parent: &Kind, children: &[ChildKind]| {
            parent.namespaced && children.iter().any(|child| child.scope == KindScope::Cluster)
        };
        reaches_out(&self.parent, &self.children)
            || self.further_controllers.iter().any(|further| reaches_out(&further.parent, &further.children))
    }

    /// The manifest as a PluginStatus stores it.
    pub fn without_crds(&self) -> Manifest {
        let mut manifest = Manifest { crd: None, ..self.clone() };
        for controller in &mut manifest.further_controllers {
            controller.crd = None;
        }
        manifest
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kind(name: &str) -> Kind {
        Kind::new("example.com/v1", name, &format!("{}s", name.to_lowercase()), true)
    }

    fn with(further: Value) -> Result<Manifest, String> {
        let manifest = json!({
            "name": "a", "version": "1", "hosts": ["example.com"], "parent": kind("App"), "crd": {},
            "children": [kind("Part")], "controllers": [further],
        });
        Manifest::parse(&manifest.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_controller_has_the_plugins_keys_and_none_of_another_controllers() {
        let manifest = with(json!({"parent": kind("Site"), "role": "decorator", "hooks": ["finalize"]})).unwrap();
        let [app, site] = manifest.controllers().try_into().unwrap();
        assert_eq!((&site.name, &site.hosts), (&app.name, &app.hosts));
        assert_eq!((site.children.len(), &site.crd, site.role), (0, &None, Role::Decorator));
        assert_eq!([&manifest, &app, &site].map(Manifest::uses_finalizer), [true, false, true]);
        assert_eq!(site.controllers(), [site]);
    }

    #[test]
    fn a_refusal_names_the_controller_at_fault() {
        let refusal = with(json!({"parent": kind("Site"), "hooks": ["convert"]})).unwrap_err();
        assert!(refusal.contains("the controller of Site: the convert hook needs a CRD"), "{refusal}");
        let twice = Kind { api_version: "example.com/v2".into(), ..kind("App") };
        assert!(with(json!({"parent": twice})).unwrap_err().contains("two controllers have the parent kind App"));
    }
}
