//! The one provider of cryptography, for TLS and signatures alike.

/// ring, since the Kubernetes client uses it too, and two providers in one process conflict.
#[allow(deprecated, reason = "rustls marks ring for its lack of post-quantum key exchange")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
