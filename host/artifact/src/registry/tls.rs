//! Which certificates a server may present: a registry, or one that a plugin calls.

use std::sync::{Arc, OnceLock};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::failure::{Failure, Reason};

/// Trusts the system's certificates and those in `ca_pem`.
pub fn config(ca_pem: Option<&[u8]>) -> Result<ClientConfig, Failure> {
    let unusable = || Reason::BadCertificate.because("the file given as --registry-ca holds no usable PEM certificate");
    let extra = ca_pem.map(|pem| parse(pem).ok_or_else(unusable)).transpose()?.unwrap_or_default();
    let verifier = Verifier { extra, ..Verifier::system() };
    let builder = ClientConfig::builder_with_provider(verifier.provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider has the default versions");
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// `None` if there is no usable certificate.
fn parse(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let is_root = |certificate: &CertificateDer| RootCertStore::empty().add(certificate.clone()).is_ok();
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().filter(is_root).collect();
    (!certificates.is_empty()).then_some(certificates)
}

#[derive(Debug)]
pub struct Verifier {
    extra: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// The system's are loaded on first use, so that plain HTTP works on a machine that has no certificates.
    authorities: OnceLock<Result<Arc<dyn ServerCertVerifier>, Error>>,
}

impl Verifier {
    pub fn system() -> Self {
        Self { extra: Vec::new(), provider: Arc::new(crate::crypto::provider()), authorities: OnceLock::new() }
    }

    /// Trusts the certificates in `pem` and not the system's. `None` if none of them is usable.
    pub fn only(pem: &[u8]) -> Option<Self> {
        let (extra, provider) = (parse(pem)?, Arc::new(crate::crypto::provider()));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(extra.iter().cloned());
        let authorities: Arc<dyn ServerCertVerifier> =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build().ok()?;
        Some(Self { extra, provider, authorities: OnceLock::from(Ok(authorities)) })
    }

    fn load_system(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let verifier =
            rustls_platform_verifier::Verifier::new_with_extra_roots(self.extra.clone(), self.provider.clone());
        Ok(Arc::new(verifier?))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let authorities = self.authorities.get_or_init(|| self.load_system());
        let authorities = authorities.as_ref().map_err(|_| CertificateError::UnknownIssuer)?;
        match authorities.verify_server_cert(presented, intermediates, name, ocsp, now) {
            // `openssl req -x509`, the usual way to secure a private registry, marks its certificate as a CA's. Docker
            // takes one that the user named, and so do we. Its dates are checked before this error can arise.
            Err(error) if is_ca_as_server(&error) && self.extra.contains(presented) => {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

fn is_ca_as_server(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
