//! Several kinds in one plugin: issues and renews TLS certificates, and injects their CA into webhook configurations.

mod api;
mod certificate;
mod inject;
mod issuer;
#[cfg(test)]
mod tests;
mod x509;

pintle_sdk::export!(certificate::Certificates);
