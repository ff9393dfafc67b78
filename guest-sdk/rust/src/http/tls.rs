//! Whom a call trusts, and who it says it is.

#[cfg(target_arch = "wasm32")]
use crate::on_demand::OnDemand;
use crate::{context::Context, error::Result, feature::Feature};

/// An authority to trust and a client certificate to show, for [`Context::set_tls`]. All is PEM.
#[derive(Clone, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Tls {
    /// The certificates to trust.
    pub authority: Option<String>,
    /// A certificate chain, and its private key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    /// The host's own trust, and no client certificate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts these certificates, in place of the system's and the registration's `caBundle`.
    pub fn authority(self, certificates: impl Into<String>) -> Self {
        Self { authority: Some(certificates.into()), ..self }
    }

    /// Shows this client certificate to servers that ask for one.
    pub fn identity(self, chain: impl Into<String>, key: impl Into<String>) -> Self {
        Self { identity: Some((chain.into(), key.into())), ..self }
    }
}

impl Context<'_> {
    /// Sets the authority and the client certificate for the later requests of this call. It needs [`Feature::Tls`].
    pub fn set_tls(&self, tls: &Tls) -> Result<()> {
        Feature::Tls.check(self.features, "Context::set_tls")?;
        self.on_demand().set_tls(tls)
    }
}
