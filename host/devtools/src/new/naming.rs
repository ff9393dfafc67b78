//! The names of a new plugin and its kind.

use anyhow::bail;
use pintle_model::id::{Kind, is_dns_label};

use super::words::{pascal_case, plural, snake_case};
use crate::toolchain::rust::types::{KEYWORDS, PATH_KEYWORDS};

/// A package of such a name would hide, or be confused with, a crate that every plugin needs.
const CRATES: [&str; 9] =
    ["alloc", "core", "pintle-engine", "pintle-model", "pintle-sdk", "schemars", "serde", "std", "test"];

/// As much of the kind's name as the user gave.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    pub group: Option<String>,
    pub version: Option<String>,
    pub kind: Option<String>,
}

impl Naming {
    /// A namespaced kind, named after the plugin where nothing else is given.
    pub fn new_kind(&self, plugin: &str) -> anyhow::Result<Kind> {
        let group = self.group.as_deref().unwrap_or("example.com");
        if !group.contains('.') || group.len() > 180 || !group.split('.').all(is_dns_label) {
            bail!("the group {group:?} must be a domain in lower case, such as shop.example.com");
        }
        if ["k8s.io", "kubernetes.io"].iter().any(|own| group == *own || group.ends_with(&format!(".{own}"))) {
            bail!("the group {group:?} is reserved for Kubernetes; use a domain of your own");
        }
        let version = self.version.as_deref().unwrap_or("v1");
        if !is_name(version) {
            bail!("the version {version:?} must be an API version, such as v1 or v1alpha1");
        }
        let subject = ["-operator", "-controller", "-plugin"].iter().find_map(|suffix| plugin.strip_suffix(suffix));
        let kind = self.kind.clone().unwrap_or_else(|| pascal_case(subject.unwrap_or(plugin)));
        // The list kind adds `List`, and must also fit a DNS label's 63 characters.
        if !kind.starts_with(|c: char| c.is_ascii_uppercase())
            || kind.len() > 59
            || !kind.bytes().all(|c| c.is_ascii_alphanumeric())
        {
            bail!("the kind {kind:?} must be CamelCase of at most 59 letters and digits, such as CronTab");
        }
        Ok(Kind::new(&format!("{group}/{version}"), &kind, &plural(&kind.to_ascii_lowercase()), true))
    }
}

fn is_name(name: &str) -> bool {
    is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

pub(crate) fn check_plugin_name(name: &str) -> anyhow::Result<()> {
    if !is_name(name) {
        let nearest = snake_case(name).replace('_', "-");
        let example = if is_name(&nearest) { &nearest } else { "my-operator" };
        bail!(
            "{name:?} cannot name a plugin: use up to 63 lower-case letters, digits and inner dashes, with a letter \
             first, such as {example}"
        );
    }
    if KEYWORDS.split_whitespace().chain(PATH_KEYWORDS).chain(CRATES).any(|taken| taken == name) {
        bail!("{name:?} is a name that packages cannot have; try {name}-operator");
    }
    Ok(())
}
