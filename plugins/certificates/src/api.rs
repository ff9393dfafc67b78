//! The two kinds.

use pintle_sdk::prelude::*;

const API_VERSION: &str = "certificates.example.com/v1";

pub type Issuer = Object<IssuerSpec, IssuerStatus>;
pub type Certificate = Object<CertificateSpec, CertificateStatus>;

/// Signs the Certificates of its namespace that name it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IssuerSpec {
    /// Each certificate is signed with its own key.
    SelfSigned {},
    /// Certificates are signed by a CA.
    #[serde(rename_all = "camelCase")]
    Ca {
        /// The Secret that holds the CA's `tls.crt` and `tls.key`, and its root in `ca.crt` unless `tls.crt` ends with it.
        #[schemars(length(min = 1, max = 253))]
        secret_name: String,
    },
}

impl Resource for IssuerSpec {
    const KIND: Kind = Kind::namespaced(API_VERSION, "Issuer", "issuers");
}

/// The state of the CA.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssuerStatus {
    /// When the CA's certificate expires.
    pub not_after: Option<Time>,
}

/// A key and its certificate, kept in a Secret and renewed before it expires.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateSpec {
    /// The Secret to keep `tls.key`, `tls.crt` and `ca.crt` in.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: String,
    /// The Issuer that signs it.
    pub issuer_ref: IssuerRef,
    /// The subject's common name. The default is the Certificate's name.
    #[schemars(length(min = 1, max = 64))]
    pub common_name: Option<String>,
    /// The names that it is valid for. One may begin with `*.`.
    #[serde(default)]
    #[schemars(length(max = 100), inner(length(max = 253), pattern(r"^(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*$")))]
    pub dns_names: Vec<String>,
    /// The IP addresses that it is valid for.
    #[serde(default)]
    #[schemars(length(max = 100), inner(length(max = 45)))]
    pub ip_addresses: Vec<String>,
    /// Whether it may sign other certificates, as the CA of an Issuer.
    #[serde(default, rename = "isCA")]
    pub is_ca: bool,
    /// How long it is valid, such as `2160h` or `1h30m`.
    #[serde(default = "ninety_days")]
    #[schemars(pattern(DURATION))]
    pub duration: String,
    /// How long before it expires it is renewed. The default is a third of `duration`.
    #[schemars(pattern(DURATION))]
    pub renew_before: Option<String>,
}

const DURATION: &str = "^([0-9]{1,6}[hms]){1,3}$";

fn ninety_days() -> String {
    "2160h".into()
}

#[derive(Deserialize, JsonSchema)]
pub struct IssuerRef {
    /// Its name, in the Certificate's namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

impl Resource for CertificateSpec {
    const KIND: Kind = Kind::namespaced(API_VERSION, "Certificate", "certificates");
}

/// What the Secret holds.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateStatus {
    /// When the certificate expires.
    pub not_after: Option<Time>,
    /// When it is renewed.
    pub renewal_time: Option<Time>,
    /// The Secret's `ca.crt`, in PEM.
    pub ca: Option<String>,
}
