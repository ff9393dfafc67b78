//! What a plugin says of itself through `describe`.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    id::{Kind, is_dns_label},
    selector::Selector,
};

/// The largest manifest accepted. etcd would refuse a larger CRD.
pub const MAX_BYTES: usize = 1536 * 1024;
/// Each kind costs a watch.
pub const MAX_KINDS: usize = 64;
/// Each gauge costs a series for every parent.
pub const MAX_GAUGES: usize = 16;

/// Keys that this host does not know are ignored, so that the format can grow.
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
    /// Which objects of the parent kind a decorator serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
    /// A whole `apiextensions.k8s.io/v1` CustomResourceDefinition for the parent kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crd: Option<Value>,
    #[serde(default)]
    pub children: Vec<Kind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Readable>,
    /// Hosts that the plugin would like to reach. Only the registration's `allowedHosts` grants any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<Hook>,
    /// Whether replies set labels or annotations on the parent, which takes the right to patch it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_metadata: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gauges: Vec<Gauge>,
    /// Rights beyond those that follow from the kinds, such as those granted by a Role that is a child.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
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

/// Both in label-selector syntax; an object must match both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub labels: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub annotations: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readable {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default)]
    pub scope: ReadScope,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadScope {
    #[default]
    ParentNamespace,
    Cluster,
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

/// Features that a host must not ignore. None is defined yet.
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
            && let Some(feature) = requires.first()
        {
            return Err(InvalidManifest(format!("it requires {feature}, which this host lacks; upgrade Pintle")));
        }
        let manifest: Self = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| InvalidManifest(error.to_string()))?;
        manifest.check().map_err(InvalidManifest)?;
        Ok(manifest)
    }

    pub fn has(&self, hook: Hook) -> bool {
        self.hooks.contains(&hook)
    }

    pub fn child_kind(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        self.children.iter().find(|child| child.is(api_version, kind))
    }

    pub fn readable(&self, api_version: &str, kind: &str) -> Option<&Readable> {
        self.reads.iter().find(|read| read.kind.is(api_version, kind))
    }

    /// What a parent's labels, and its annotations, must match.
    pub fn selectors(&self) -> (Selector, Selector) {
        self.parse_selection().unwrap_or_default()
    }

    fn parse_selection(&self) -> Result<(Selector, Selector), String> {
        let Some(Selection { labels, annotations }) = &self.selection else { return Ok(Default::default()) };
        Ok((Selector::parse(labels)?, Selector::parse_annotations(annotations)?))
    }

    /// The parent kind, the child kinds and the readable kinds.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        [&self.parent].into_iter().chain(&self.children).chain(self.reads.iter().map(|read| &read.kind))
    }

    fn check(&self) -> Result<(), String> {
        if !is_dns_label(&self.name) {
            return Err(format!("name {:?} must be 1 to 63 lower-case letters, digits and inner dashes", self.name));
        }
        if !(1..=128).contains(&self.version.len()) || !self.version.bytes().all(|c| c.is_ascii_graphic()) {
            return Err("version must be 1 to 128 printable characters with no spaces".into());
        }
        if self.kinds().count() > MAX_KINDS {
            return Err(format!("it names more than {MAX_KINDS} kinds"));
        }
        self.kinds().try_for_each(check_kind)?;
        check_distinct("children", self.children.iter())?;
        check_distinct("reads", self.reads.iter().map(|read| &read.kind))?;
        self.check_scopes()?;
        self.check_role()?;
        self.parse_selection().map_err(|cause| format!("selection: {cause}"))?;
        self.check_gauges()?;
        self.check_rules()
    }

    fn check_scopes(&self) -> Result<(), String> {
        if self.parent.namespaced
            && let Some(child) = self.children.iter().find(|child| !child.namespaced)
        {
            return Err(format!("{child} is cluster-scoped, so it cannot be the child of a namespaced parent"));
        }
        let needs_cluster = |read: &&Readable| !(self.parent.namespaced && read.kind.namespaced);
        match self.reads.iter().filter(needs_cluster).find(|read| read.scope != ReadScope::Cluster) {
            Some(read) => Err(format!(
                "{} cannot be read in the parent's namespace, since one of them has none; give it the scope \"cluster\"",
                read.kind
            )),
            None => Ok(()),
        }
    }

    fn check_role(&self) -> Result<(), String> {
        match self.role {
            Role::Owner if self.selection.is_some() => Err("only a decorator has a selection".into()),
            Role::Decorator if self.crd.is_some() => Err("a decorator cannot bring a CRD".into()),
            Role::Decorator if self.has(Hook::Admit) || self.has(Hook::Convert) => {
                Err("a decorator cannot admit or convert objects that it does not own".into())
            }
            _ if self.has(Hook::Convert) && self.crd.is_none() => Err("the convert hook needs a CRD".into()),
            _ => Ok(()),
        }
    }

    fn check_gauges(&self) -> Result<(), String> {
        if self.gauges.len() > MAX_GAUGES {
            return Err(format!("it declares more than {MAX_GAUGES} gauges"));
        }
        let mut names = HashSet::new();
        for Gauge { name, .. } in &self.gauges {
            let legal = name.len() <= 63
                && name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_');
            if !legal || !names.insert(name) {
                return Err(format!("gauge {name:?} must be declared once, in snake_case of at most 63 characters"));
            }
        }
        Ok(())
    }

    fn check_rules(&self) -> Result<(), String> {
        let mut words =
            self.rules.iter().flat_map(|rule| rule.api_groups.iter().chain(&rule.resources).chain(&rule.verbs));
        match words.find(|word| word.contains('*')) {
            Some(word) => Err(format!("rules may hold no wildcard, but one has {word:?}; list what is needed")),
            None => Ok(()),
        }
    }
}

/// Kinds become parts of request paths, so only what Kubernetes itself allows may pass.
fn check_kind(kind: &Kind) -> Result<(), String> {
    if kind.group() == "pintle.dev" {
        return Err(format!("{kind} is in the host's own group, which no plugin may use"));
    }
    let group_is_legal = !kind.api_version.contains('/') || kind.group().split('.').all(is_dns_label);
    let legal = group_is_legal
        && is_dns_label(kind.version())
        && is_dns_label(&kind.plural)
        && is_dns_label(&kind.kind.to_ascii_lowercase());
    if legal {
        return Ok(());
    }
    Err(format!(
        "apiVersion {:?}, kind {:?} and plural {:?} do not name a kind as \"batch/v1\", \"CronJob\" and \"cronjobs\" do",
        kind.api_version, kind.kind, kind.plural
    ))
}

fn check_distinct<'a>(list: &str, mut kinds: impl Iterator<Item = &'a Kind>) -> Result<(), String> {
    let mut seen = HashSet::new();
    match kinds.find(|kind| !seen.insert((kind.group(), &kind.kind))) {
        Some(kind) => Err(format!("{list} names {} twice; one version of it is enough", kind.kind)),
        None => Ok(()),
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
        assert_eq!(with(&[]).unwrap().name, "a");
        assert!(with(&["later"]).unwrap_err().to_string().contains(r#"requires "later""#));
    }
}
