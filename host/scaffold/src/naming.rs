//! The names of a new plugin and its kind.

use pintle_model::id::{Kind, is_dns_label};

use crate::{
    Error,
    types::rust::{KEYWORDS, PATH_KEYWORDS},
    words::{pascal_case, plural, snake_case},
};

/// A package of such a name would hide, or be confused with, a crate that every plugin needs.
const CRATES: [&str; 7] = ["alloc", "core", "pintle-sdk", "schemars", "serde", "std", "test"];

/// As much of the kind's name as the user gave.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    pub group: Option<String>,
    pub version: Option<String>,
    pub kind: Option<String>,
}

impl Naming {
    /// A namespaced kind, named after the plugin where nothing else is given.
    pub fn new_kind(&self, plugin: &str) -> Result<Kind, Error> {
        let group = self.group.as_deref().unwrap_or("example.com");
        if !group.contains('.') || group.len() > 180 || !group.split('.').all(is_dns_label) {
            return Err(Error(format!("the group {group:?} must be a domain in lower case, such as shop.example.com")));
        }
        if ["k8s.io", "kubernetes.io"].iter().any(|own| group == *own || group.ends_with(&format!(".{own}"))) {
            return Err(Error(format!("the group {group:?} is reserved for Kubernetes; use a domain of your own")));
        }
        let version = self.version.as_deref().unwrap_or("v1");
        if !is_name(version) {
            return Err(Error(format!("the version {version:?} must be an API version, such as v1 or v1alpha1")));
        }
        let subject = ["-operator", "-controller", "-plugin"].iter().find_map(|suffix| plugin.strip_suffix(suffix));
        let kind = self.kind.clone().unwrap_or_else(|| pascal_case(subject.unwrap_or(plugin)));
        // The kind of its lists is four characters longer, and must be a label too.
        if !kind.starts_with(|c: char| c.is_ascii_uppercase())
            || kind.len() > 59
            || !kind.bytes().all(|c| c.is_ascii_alphanumeric())
        {
            return Err(Error(format!(
                "the kind {kind:?} must be CamelCase of at most 59 letters and digits, such as CronTab"
            )));
        }
        Ok(Kind::new(&format!("{group}/{version}"), &kind, &plural(&kind.to_ascii_lowercase()), true))
    }
}

fn is_name(name: &str) -> bool {
    is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

pub(crate) fn check_plugin_name(name: &str) -> Result<(), Error> {
    if !is_name(name) {
        let nearest = snake_case(name).replace('_', "-");
        let example = if is_name(&nearest) { &nearest } else { "my-operator" };
        return Err(Error(format!(
            "{name:?} cannot name a plugin: use up to 63 lower-case letters, digits and inner dashes, with a letter \
             first, such as {example}"
        )));
    }
    if KEYWORDS.split_whitespace().chain(PATH_KEYWORDS).chain(CRATES).any(|taken| taken == name) {
        return Err(Error(format!("{name:?} is a name that packages cannot have; try {name}-operator")));
    }
    Ok(())
}
