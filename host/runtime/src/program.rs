//! A loaded plugin with the settings under which it is called.

use std::{collections::BTreeMap, sync::Arc};

use pintle_artifact::Artifact;
use pintle_cluster::tokens::Tokens;
use pintle_engine::redact::secret_values;
use pintle_model::{id::Kind, manifest::Manifest, object::Object, registration::Registration};
use pintle_sandbox::Plugin;

use crate::outbound::PluginClient;

#[derive(Clone)]
pub struct Program {
    pub plugin: Arc<Plugin>,
    pub artifact: Artifact,
    pub registration: Registration,
    /// The values of the registration's `configSecret`.
    pub secrets: Secrets,
    pub caches: Arc<Caches>,
}

/// What a plugin's imports keep between calls. It holds for one registration, so a changed one starts afresh.
#[derive(Default)]
pub struct Caches {
    pub(crate) tokens: Tokens,
    pub(crate) client: PluginClient,
}

impl Program {
    pub fn manifest(&self) -> &Manifest {
        self.plugin.manifest()
    }

    /// The program as each of its controllers runs it.
    pub fn controllers(&self) -> Vec<Self> {
        self.plugin.controllers().into_iter().map(|plugin| Self { plugin: Arc::new(plugin), ..self.clone() }).collect()
    }

    /// The one of [`Program::controllers`] whose parents are of this kind, at any version.
    pub fn controller_of(&self, api_version: &str, kind: &str) -> Option<Self> {
        Some(Self { plugin: Arc::new(self.plugin.controller_of(api_version, kind)?), ..self.clone() })
    }
}

pub fn secret_kind() -> Arc<Kind> {
    Arc::new(Kind::new("v1", "Secret", "secrets", true))
}

/// The decoded values of a Secret. It has no `Debug`, so that none can reach a log.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(pub BTreeMap<String, Vec<u8>>);

impl Secrets {
    pub fn of(secret: &Object) -> Self {
        Self(secret_values(&secret.value()).collect())
    }
}
