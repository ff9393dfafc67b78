//! What the in-memory cluster says that it serves.

use std::collections::BTreeMap;

use pintle_model::{
    call::ServerVersion,
    id::{Kind, is_dns_label, version_of},
    manifest::Manifest,
};

use super::{MemoryCluster, store::Store};

/// Unless it is told otherwise, the cluster serves the kinds in the manifest and those of the objects that it holds.
#[derive(Clone, Debug)]
pub struct Discovery {
    pub version: ServerVersion,
    /// By API version and kind. An empty kind stands for every kind of that version.
    served: BTreeMap<(String, String), bool>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self { version: ServerVersion { major: 1, minor: 34, git_version: "v1.34.0".into() }, served: BTreeMap::new() }
    }
}

impl Discovery {
    /// Reads an API version, and a kind that may be empty.
    pub fn parse_kind(text: &str) -> Result<(String, String), &'static str> {
        let with_kind = text.rsplit_once('/').filter(|(_, last)| last.starts_with(|c: char| c.is_ascii_uppercase()));
        let (api_version, kind) = with_kind.unwrap_or((text, ""));
        let has_group = api_version.matches('/').count() == 1;
        if !is_dns_label(version_of(api_version)) || !(has_group || api_version == "v1") {
            return Err("write an apiVersion and perhaps a kind, such as apps/v1 or apps/v1/Deployment");
        }
        Ok((api_version.into(), kind.into()))
    }

    /// An empty `kind` stands for every kind of that version that is not set by itself.
    pub fn set_served(&mut self, api_version: &str, kind: &str, served: bool) {
        self.served.insert((api_version.into(), kind.into()), served);
    }

    pub(super) fn serves(&self, manifest: &Manifest, store: &Store, api_version: &str, kind: &str) -> bool {
        let told = |kind: &str| self.served.get(&(api_version.into(), kind.into())).copied();
        let fits = |version: &str, name: &str| version == api_version && (kind.is_empty() || name == kind);
        if self.served.iter().any(|((version, name), served)| *served && fits(version, name)) {
            return true;
        }
        if let Some(served) = told(kind).or(told("")) {
            return served;
        }
        let stored = store.objects.values().map(|stored| &**stored.object.kind());
        let is_served = |known: &Kind| fits(&known.api_version, &known.kind) && told(&known.kind) != Some(false);
        manifest.kinds().chain(stored).any(is_served)
    }
}

impl MemoryCluster {
    /// With an empty `kind`, whether any kind is served at that version.
    pub fn serves(&self, api_version: &str, kind: &str) -> bool {
        self.discovery.serves(&self.manifest, &self.store.lock(), api_version, kind)
    }
}
