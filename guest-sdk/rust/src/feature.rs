//! The features that a plugin must declare by name.

use crate::error::{Error, Result};

/// A feature that shows nowhere else in a manifest, for [`Manifest::uses`](crate::Manifest::uses). A host that lacks it
/// then refuses the plugin when it loads, and not in the middle of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// [`Context::is_served`](crate::Context::is_served) and [`Context::server_version`](crate::Context::server_version).
    Discovery,
    /// [`Desired::evict`](crate::Desired::evict). It asks for the right to evict Pods.
    Evict,
    /// [`Child::orphan_dependents`](crate::Child::orphan_dependents).
    Orphan,
    /// [`Child::ready_when`](crate::Child::ready_when).
    ReadyWhen,
    /// `Context::set_tls`.
    Tls,
}

impl Feature {
    /// Its name in the manifest's `requires`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Discovery => "discovery",
            Self::Evict => "evict",
            Self::Orphan => "orphan",
            Self::ReadyWhen => "ready-when",
            Self::Tls => "tls",
        }
    }

    /// `method` is what the plugin called that needs this feature.
    pub(crate) fn check(self, declared: &[Self], method: &str) -> Result<()> {
        if declared.contains(&self) {
            return Ok(());
        }
        let message = format!("the plugin calls {method}, so its manifest needs `.uses(Feature::{self:?})`");
        Err(Error::invalid("UndeclaredFeature", message))
    }
}
