//! The one cryptography provider. With two, or none, the first use of TLS panics.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "ring builds anywhere, and the Kubernetes client brings it anyway")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn install_provider() {
    // This fails only if a provider is installed already.
    Arc::unwrap_or_clone(provider()).install_default().ok();
}
