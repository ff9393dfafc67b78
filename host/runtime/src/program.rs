//! A loaded plugin with the settings under which it is called.

use std::{collections::BTreeMap, sync::Arc};

use pintle_artifact::Artifact;
use pintle_engine::redact::secret_values;
use pintle_model::{id::Kind, manifest::Manifest, object::Object, registration::Registration};
use pintle_sandbox::Plugin;

#[derive(Clone)]
pub struct Program {
    pub plugin: Arc<Plugin>,
    pub artifact: Artifact,
    pub registration: Registration,
    /// The values of the registration's `configSecret`.
    pub secrets: Secrets,
}

impl Program {
    pub fn manifest(&self) -> &Manifest {
        self.plugin.manifest()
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
