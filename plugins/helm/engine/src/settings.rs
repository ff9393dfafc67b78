//! What `pintle build` has attached to the engine, and what the registration adds.

use helm_chart::Chart;
use pintle_sdk::{attachment, prelude::*};
use serde_json::Map;

/// The plugin's manifest. With nothing attached, the engine is a plugin that serves nothing, so that it can be built
/// and checked like any other.
pub fn manifest() -> String {
    if let Some(json) = attachment("manifest") {
        return String::from_utf8_lossy(&json).into_owned();
    }
    let parent = json!({"apiVersion": "example.com/v1", "kind": "Release", "plural": "releases", "namespaced": true, "optional": true});
    json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "parent": parent}).to_string()
}

/// The settings of one parent kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// It names the chart's attachment too.
    pub chart_digest: String,
    /// That of the releases, if the parents are cluster-scoped.
    pub namespace: Option<String>,
    pub override_values: Map<String, Value>,
    pub children: Vec<DeclaredKind>,
    pub reads: Vec<DeclaredKind>,
    /// Whether the manifest has the hook `finalize`.
    pub finalizes: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeclaredKind {
    api_version: String,
    kind: String,
    pub namespaced: bool,
    /// Whether its objects may be outside the release's namespace.
    pub elsewhere: bool,
}

impl DeclaredKind {
    pub fn find<'a>(kinds: &'a [Self], api_version: &str, kind: &str) -> Option<&'a Self> {
        kinds.iter().find(|known| known.kind == kind && group_of(&known.api_version) == group_of(api_version))
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Settings {
    pub fn of(api_version: &str, kind: &str) -> Result<Self> {
        let json = required(&format!("settings/{}/{kind}", group_of(api_version)))?;
        serde_json::from_slice(&json).map_err(damaged)
    }

    pub fn chart(&self) -> Result<Chart> {
        Chart::unpack(required(&format!("charts/{}", self.chart_digest))?).map_err(damaged)
    }
}

fn required(name: &str) -> Result<Vec<u8>> {
    attachment(name).ok_or_else(|| damaged(format_args!("it has no attachment {name}")))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid("InvalidPlugin", format_args!("the plugin holds no usable chart: {cause}; run `pintle build` again"))
}

/// The registration's `config`, which is the admin's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub override_values: Map<String, Value>,
    /// Namespaces besides its own that a release may reach. `*` is all.
    pub other_namespaces: Vec<String>,
}

impl Config {
    /// An empty `namespace` stands for all.
    pub fn check_namespace(&self, namespace: &str) -> Result<(), String> {
        if self.other_namespaces.iter().any(|granted| granted == "*" || granted == namespace) {
            return Ok(());
        }
        let entry = if namespace.is_empty() { "*" } else { namespace };
        Err(format!(
            "it leaves the release's namespace, which needs {entry:?} in the registration's config.otherNamespaces"
        ))
    }
}
