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

    /// Whether the two see the same parents, through the same account.
    pub fn serves_the_same_parents(&self, other: &Self) -> bool {
        let ([ours, theirs], [a, b]) = ([self.manifest(), other.manifest()], [&self.registration, &other.registration]);
        (&ours.parent, ours.role, &ours.selection) == (&theirs.parent, theirs.role, &theirs.selection)
            && (&a.service_account, &a.namespaces, &a.selector) == (&b.service_account, &b.namespaces, &b.selector)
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
