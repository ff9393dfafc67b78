//! Imports that a component has only if its code calls them: discovery, credentials and the requester.
//!
//! They are kept out of `Host`, whose table of methods would link them into every plugin, which an older host could
//! then not load.

use crate::{context::Context, error::Result, feature::Feature, resource::Resource};

/// The version of the cluster's API server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerVersion {
    /// The 1 of 1.34.
    pub major: u32,
    /// The 34 of 1.34.
    pub minor: u32,
    /// Such as `v1.34.1-eks-4f2d`.
    pub git_version: String,
}

impl ServerVersion {
    /// Whether it is this version or a later one.
    pub fn at_least(&self, major: u32, minor: u32) -> bool {
        (self.major, self.minor) >= (major, minor)
    }
}

/// Somebody who makes a request of the API server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct User {
    /// Such as `system:serviceaccount:shop:deployer`.
    pub name: String,
    /// Empty if the authenticator gives none.
    pub uid: String,
    /// Such as `system:authenticated`.
    pub groups: Vec<String>,
}

/// The real imports, or the test kit's.
pub(crate) trait OnDemand {
    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool>;
    fn server_version(&self) -> ServerVersion;
    fn token(&self, namespace: Option<&str>, service_account: &str, audiences: &[&str]) -> Result<String>;
    fn requester(&self) -> Option<User>;
    #[cfg(feature = "http")]
    fn set_tls(&self, tls: &crate::http::Tls) -> Result<()>;
}

impl Context<'_> {
    #[cfg(target_arch = "wasm32")]
    pub(crate) fn on_demand(&self) -> &impl OnDemand {
        &crate::wasm::Imports
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn on_demand(&self) -> &dyn OnDemand {
        self.host.on_demand()
    }

    /// Whether the cluster serves a kind, at its version. A later change to the answer reconciles the parent again. It
    /// needs [`Feature::Discovery`].
    pub fn is_served<K: Resource>(&self) -> Result<bool> {
        Feature::Discovery.check(self.features, "Context::is_served")?;
        self.on_demand().is_served(K::KIND.api_version, K::KIND.kind)
    }

    /// Like [`Context::is_served`], for any kind of an API version such as `monitoring.coreos.com/v1`.
    pub fn is_version_served(&self, api_version: &str) -> Result<bool> {
        Feature::Discovery.check(self.features, "Context::is_version_served")?;
        self.on_demand().is_served(api_version, "")
    }

    /// The version of Kubernetes. It needs [`Feature::Discovery`].
    pub fn server_version(&self) -> Result<ServerVersion> {
        Feature::Discovery.check(self.features, "Context::server_version")?;
        Ok(self.on_demand().server_version())
    }

    /// A token, valid for five to ten minutes, of a ServiceAccount in the parent's namespace.
    /// [`Manifest::token`](crate::Manifest::token) must declare the account and the audiences.
    pub fn token(&self, service_account: &str, audiences: &[&str]) -> Result<String> {
        self.on_demand().token(None, service_account, audiences)
    }

    /// Like [`Context::token`], for a cluster-scoped parent, which must name the namespace.
    pub fn token_in(&self, namespace: &str, service_account: &str, audiences: &[&str]) -> Result<String> {
        self.on_demand().token(Some(namespace), service_account, audiences)
    }

    /// Who makes the request that the admission hook is answering. There is nobody in any other call.
    pub fn requester(&self) -> Option<User> {
        self.on_demand().requester()
    }
}
