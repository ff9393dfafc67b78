//! What a plugin says of itself through `describe`.

mod check;
mod controller;
mod outside;
mod upgrade;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::controller::FurtherController;
use crate::{id::Kind, selector::Selector};

/// The largest manifest accepted. etcd would refuse a larger CRD.
pub const MAX_BYTES: usize = 1536 * 1024;
/// For one controller. Each kind costs a watch.
pub const MAX_KINDS: usize = 64;
/// Each controller costs a queue and its own watches.
pub const MAX_CONTROLLERS: usize = 16;
/// Each gauge costs a series for every parent.
pub const MAX_GAUGES: usize = 16;
/// For all warnings together. They are stored in the PluginStatus.
pub const MAX_WARNING_BYTES: usize = 16 * 1024;

/// What a manifest's `requires` may name. A host that lacks one of these refuses the plugin.
pub const FEATURES: [&str; 14] = [
    "controllers",
    "patches",
    "optional-kinds",
    "discovery",
    "tls",
    "evict",
    "orphan",
    "tokens",
    "outside-children",
    "admit-others",
    "ready-when",
    "attachments",
    "crds",
    "owner-selection",
];

/// Keys that this host does not know are ignored, so that the format can grow.
///
/// The fields describe the plugin and its first controller. See [`Manifest::controllers`] for all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default)]
    pub role: Role,
    /// The version named here is the one that the plugin is called with.
    pub parent: Kind,
    /// Which objects of the parent kind the controller serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    /// A whole `apiextensions.k8s.io/v1` CustomResourceDefinition for the parent kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crd: Option<Value>,
    #[serde(default)]
    pub children: Vec<ChildKind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Readable>,
    /// The kinds of other people's objects on which replies may set fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patchable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<TokenAccount>,
    /// Hosts that the plugin would like to reach. Only the registration's `allowedHosts` grants any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<Hook>,
    /// Whether replies set labels or annotations on the parent, which takes the right to patch it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_metadata: bool,
    /// For a decorator that only admits. Its kind is not watched, and `reconcile` is never called for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub admit_only: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gauges: Vec<Gauge>,
    /// Rights beyond those that follow from the kinds, such as those granted by a Role that is a child.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// The names of further CRDs, which the host creates if they are absent. Each is in an attachment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<String>,
    /// What an admin should know before granting the plugin its rights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(rename = "controllers", default, skip_serializing_if = "Vec::is_empty")]
    pub further_controllers: Vec<FurtherController>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The one controller of its parent kind, which writes the status.
    #[default]
    Owner,
    /// Attaches children and metadata to objects that something else controls.
    Decorator,
}

/// Each is in label-selector syntax, and an object must match all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub labels: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub annotations: String,
    /// The labels of the object's namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace_labels: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildKind {
    #[serde(flatten)]
    pub kind: Kind,
    /// It matters only under a namespaced parent.
    #[serde(default, skip_serializing_if = "KindScope::is_default")]
    pub scope: KindScope,
}

impl From<Kind> for ChildKind {
    fn from(kind: Kind) -> Self {
        Self { kind, scope: KindScope::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patchable {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "KindScope::is_default")]
    pub scope: KindScope,
    /// Those that may be patched besides the object itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subresources: Vec<Subresource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subresource {
    Status,
    Scale,
}

impl Subresource {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Scale => "scale",
        }
    }
}

/// A ServiceAccount whose tokens a plugin may ask for, and the audiences that they may have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenAccount {
    pub service_account: String,
    pub audiences: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Readable {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default)]
    pub scope: KindScope,
    /// Whether reads are answered as by [`Object::metadata_only`](crate::object::Object::metadata_only).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub metadata_only: bool,
}

impl Readable {
    /// The same kind and scope, read whole. Reads that agree in this need the same watch and the same rights.
    pub fn whole(&self) -> Self {
        Self { metadata_only: false, ..self.clone() }
    }
}

/// Where the objects of a declared kind may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KindScope {
    #[default]
    ParentNamespace,
    Cluster,
}

impl KindScope {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hook {
    Finalize,
    Admit,
    Convert,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gauge {
    pub name: String,
    #[serde(default)]
    pub help: String,
}

/// An RBAC `PolicyRule` on resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    pub verbs: Vec<String>,
}

/// Features that a host must not ignore.
#[derive(Deserialize)]
struct Demands {
    requires: Vec<Value>,
}

#[derive(Debug, thiserror::Error)]
#[error("the plugin's manifest is invalid: {0}")]
pub struct InvalidManifest(String);

impl Manifest {
    pub fn parse(json: &str) -> Result<Self, InvalidManifest> {
        if json.len() > MAX_BYTES {
            return Err(InvalidManifest(format!("it is {} bytes, and the limit is {MAX_BYTES}", json.len())));
        }
        // First, since what a later host understands may not parse here.
        if let Ok(Demands { requires }) = serde_json::from_str(json)
            && let Some(feature) = requires.iter().find(|feature| !FEATURES.iter().any(|known| *feature == known))
        {
            return Err(InvalidManifest(format!("it requires {feature}, which this host lacks; upgrade Pintle")));
        }
        let manifest: Self = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| InvalidManifest(error.to_string()))?;
        manifest.check().map_err(InvalidManifest)?;
        Ok(manifest)
    }

    pub fn child_kind(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        self.child_kinds().find(|child| child.is(api_version, kind))
    }

    pub fn child_kinds(&self) -> impl Iterator<Item = &Kind> {
        self.children.iter().map(|child| &child.kind)
    }

    /// Whether exactly this kind, at this version, is among the children.
    pub fn has_child_kind(&self, kind: &Kind) -> bool {
        self.child_kinds().any(|child| child == kind)
    }

    pub fn patchable(&self, api_version: &str, kind: &str) -> Option<&Patchable> {
        self.patches.iter().find(|patch| patch.kind.is(api_version, kind))
    }

    /// A plugin declares that it evicts Pods by the rule that allows it.
    pub fn evicts(&self) -> bool {
        let has = |words: &[String], word: &str| words.iter().any(|it| it == word);
        self.rules.iter().any(|rule| {
            has(&rule.api_groups, "") && has(&rule.resources, "pods/eviction") && has(&rule.verbs, "create")
        })
    }

    pub fn readable(&self, api_version: &str, kind: &str) -> Option<&Readable> {
        self.reads.iter().find(|read| read.kind.is(api_version, kind))
    }

    /// Whether the plugin is shown only the metadata of what it reads of this kind.
    pub fn reads_only_metadata(&self, kind: &Kind) -> bool {
        self.readable(&kind.api_version, &kind.kind).is_some_and(|read| read.metadata_only)
    }

    /// What a parent's labels, and its annotations, must match.
    pub fn selectors(&self) -> (Selector, Selector) {
        self.parse_selection().unwrap_or_default()
    }

    fn parse_selection(&self) -> Result<(Selector, Selector), String> {
        let Some(Selection { labels, annotations, .. }) = &self.selection else { return Ok(Default::default()) };
        Ok((Selector::parse(labels)?, Selector::parse_annotations(annotations)?))
    }

    /// The parent kind, and the kinds of children, reads and patches.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        let reads = self.reads.iter().map(|read| &read.kind);
        let patches = self.patches.iter().map(|patch| &patch.kind);
        [&self.parent].into_iter().chain(self.child_kinds()).chain(reads).chain(patches)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_key_is_ignored_unless_it_is_required() {
        let parent = Kind::new("example.com/v1", "App", "apps", true);
        let with = |requires: &[&str]| {
            let manifest = json!({"name": "a", "version": "1", "parent": parent, "later": 1, "requires": requires});
            Manifest::parse(&manifest.to_string())
        };
        assert_eq!(with(&FEATURES).unwrap().name, "a");
        assert!(with(&["later"]).unwrap_err().to_string().contains(r#"requires "later""#));
    }
}
