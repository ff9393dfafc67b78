//! What every plugin on a running host shares.

use std::time::Duration;

use pintle_cluster::{Api, watch::Watched};
use pintle_model::{registration::Registration, reply::Problem, scope::NamespaceScope};

use crate::{
    loader::Loader, metrics::Metrics, program::secret_kind, request_budget::RequestBudgets,
    start_limiter::StartLimiter, webhook::Webhooks,
};

pub struct Host {
    /// With the host's own identity.
    pub api: Api,
    pub namespace: String,
    pub shard: Option<String>,
    pub policy: Policy,
    pub watch_idle_timeout: Duration,
    pub loader: Loader,
    pub metrics: Metrics,
    pub start_limiter: StartLimiter,
    pub request_budgets: RequestBudgets,
    /// `None` where the host was given no address for them.
    pub webhooks: Option<Webhooks>,
}

/// What the admin allows of registrations.
pub struct Policy {
    pub allow_host_identity: bool,
    pub require_signatures: bool,
    /// Empty for any.
    pub allowed_registries: Vec<String>,
    pub registry_ca: Option<Vec<u8>>,
}

impl Host {
    /// The API as a registration's plugin uses it.
    pub fn api_for(&self, registration: &Registration) -> Result<Api, Problem> {
        match &registration.service_account {
            Some(account) => Ok(self.api.impersonating(&self.namespace, account)),
            None if self.policy.allow_host_identity => Ok(self.api.clone()),
            None => Err(Problem::new(
                "ServiceAccountRequired",
                "the registration names no serviceAccount; `pintle manifest` prints one with the rights that the plugin needs",
            )),
        }
    }

    /// The name of an object of which each shard has its own.
    pub fn per_shard(&self, name: &str) -> String {
        self.shard.as_ref().map_or_else(|| name.to_owned(), |shard| format!("{name}-{shard}"))
    }

    /// One Secret in the host's namespace.
    pub fn watched_secret(&self, name: &str) -> Watched {
        Watched {
            kind: secret_kind(),
            namespaces: vec![self.namespace.clone()],
            labels: Default::default(),
            fields: format!("metadata.name={name}"),
            idle_timeout: self.watch_idle_timeout,
        }
    }

    pub fn scope(&self, registration: &Registration) -> NamespaceScope {
        NamespaceScope::of(registration, &self.namespace)
    }
}
