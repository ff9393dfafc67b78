//! Makes HTTP clients. Each has its own connections and its own TLS sessions to resume.

use std::{
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use pintle_artifact::Verifier;
use pintle_model::{
    call::HttpError,
    credentials::{ClientIdentity, Tls, invalid_tls},
    reply::Problem,
};
use reqwest::{Client, redirect};
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{Route, failed};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// All clients share the system's authorities, which take time and memory to load.
static SYSTEM: LazyLock<Arc<Verifier>> = LazyLock::new(|| Arc::new(Verifier::system()));

/// The client for one plugin's requests to allowed names, in calls that set no TLS. It is made on first use.
#[derive(Default)]
pub struct PluginClient(OnceLock<Result<Client, HttpError>>);

impl PluginClient {
    pub(super) fn get(&self, ca_bundle: Option<&str>) -> Result<Client, HttpError> {
        self.0.get_or_init(|| build(ca_bundle, None, &Route::ByName)).clone()
    }
}

/// Whether requests could be sent with these settings.
pub fn check_tls(tls: &Tls) -> Result<(), Problem> {
    tls.check()?;
    tls_config(None, Some(tls)).map(drop).map_err(invalid_tls)
}

pub(super) fn build(ca_bundle: Option<&str>, tls: Option<&Tls>, route: &Route) -> Result<Client, HttpError> {
    let mut builder = Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .tls_backend_preconfigured(tls_config(ca_bundle, tls).map_err(HttpError::Failed)?);
    if let Route::Pinned { host, addresses } = route {
        // A proxy would resolve the name by itself.
        builder = builder.no_proxy().resolve_to_addrs(host, addresses);
    }
    builder.build().map_err(failed)
}

fn tls_config(ca_bundle: Option<&str>, tls: Option<&Tls>) -> Result<ClientConfig, String> {
    let only = |pem: &str, source: &str| {
        Verifier::only(pem.as_bytes()).map(Arc::new).ok_or_else(|| format!("{source} holds no usable certificate"))
    };
    let verifier = match (tls.and_then(|tls| tls.authority.as_deref()), ca_bundle) {
        (Some(authority), _) => only(authority, "the authority")?,
        (None, Some(bundle)) => only(bundle, "the registration's caBundle")?,
        (None, None) => SYSTEM.clone(),
    };
    let builder = ClientConfig::builder_with_provider(crate::tls::provider()).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider has the default versions");
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let Some(ClientIdentity { certificate, key }) = tls.and_then(|tls| tls.identity.as_ref()) else {
        return Ok(builder.with_no_client_auth());
    };
    // The parser's own errors may quote a line.
    let chain = CertificateDer::pem_slice_iter(certificate.as_bytes()).collect::<Result<_, _>>();
    let chain = chain.map_err(|_| "the client certificate is not valid PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "the client key is not valid PEM")?;
    builder.with_client_auth_cert(chain, key).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => "the client key is not that of the client certificate".into(),
        other => format!("the client certificate and key cannot be used: {other}"),
    })
}
