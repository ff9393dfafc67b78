//! Keys and certificates, and how a TLS Secret holds them.

use std::{error::Error as AnyError, net::IpAddr};

use p256::{
    SecretKey,
    ecdsa::{DerSignature, SigningKey},
    pkcs8::{EncodePrivateKey, LineEnding},
};
use pintle_sdk::{jiff::Timestamp, k8s::core::v1::Secret, prelude::*};
pub use x509_cert::Certificate as Signed;
use x509_cert::{
    SubjectPublicKeyInfo, TbsCertificate,
    builder::{self, Builder, CertificateBuilder, profile::BuilderProfile},
    der::{
        DateTime, EncodePem,
        asn1::Ia5String,
        oid::db::rfc5280::{ID_KP_CLIENT_AUTH, ID_KP_SERVER_AUTH},
        referenced::OwnedToRef,
    },
    ext::{
        Extension,
        pkix::{
            AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectAltName,
            SubjectKeyIdentifier, name::GeneralName,
        },
    },
    name::Name,
    serial_number::SerialNumber,
    spki::SubjectPublicKeyInfoRef,
    time::Validity,
};

use crate::api::Certificate;

/// A certificate is valid from this long before its issuance, for clients whose clocks are behind.
const BACKDATE: Duration = Duration::from_secs(60);
/// Issuers that sign each other's CAs would otherwise have their chains grow without end.
const MAX_CHAIN: usize = 5;

fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}

/// The certificates under a key. There are none if it is absent or damaged.
pub fn chain(secret: &Secret, key: &str) -> Vec<Signed> {
    value(secret, key).and_then(|pem| Signed::load_pem_chain(pem.trim().as_bytes()).ok()).unwrap_or_default()
}

pub fn key(secret: &Secret) -> Option<SecretKey> {
    let pem = value(secret, "tls.key")?;
    // `openssl ecparam` puts the curve's parameters before the key.
    SecretKey::from_pem(pem[pem.rfind("-----BEGIN")?..].trim()).ok()
}

pub fn new_key(cx: &Context) -> SecretKey {
    // About one draw in four billion is too large to be a key.
    loop {
        if let Ok(key) = SecretKey::from_slice(&cx.random_bytes(32)) {
            return key;
        }
    }
}

pub fn key_pem(key: &SecretKey) -> String {
    key.to_pkcs8_pem(LineEnding::LF).expect("a key has a PEM form").to_string()
}

fn pem<'a>(certificates: impl IntoIterator<Item = &'a Signed>) -> String {
    certificates.into_iter().map(|one| one.to_pem(LineEnding::LF).expect("a certificate has a PEM form")).collect()
}

fn time(time: x509_cert::time::Time) -> Time {
    Time(Timestamp::UNIX_EPOCH) + time.to_unix_duration()
}

pub fn not_after(certificate: &Signed) -> Time {
    time(certificate.tbs_certificate().validity().not_after)
}

/// A CA that can sign.
pub struct Authority {
    key: SecretKey,
    /// Its own certificate, and then those that lead to the root.
    chain: Vec<Signed>,
    roots: Vec<Signed>,
}

impl Authority {
    /// The error completes a sentence that begins with the Secret.
    pub fn read(secret: &Secret) -> Result<Self, &'static str> {
        let key = key(secret).ok_or("needs an ECDSA P-256 key, in PEM, in tls.key")?;
        let certificates = chain(secret, "tls.crt");
        let own = certificates.first().ok_or("needs a certificate, in PEM, in tls.crt")?.tbs_certificate();
        if SubjectPublicKeyInfo::from_key(&key.public_key()).as_ref() != Ok(own.subject_public_key_info()) {
            return Err("has a tls.key that does not belong to its tls.crt");
        }
        if !matches!(own.get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. })))) {
            return Err("holds a certificate that is not a CA; give its Certificate `isCA: true`");
        }
        if certificates.len() > MAX_CHAIN {
            return Err("has too long a chain in tls.crt; do Issuers sign each other's CAs?");
        }
        let mut roots = chain(secret, "ca.crt");
        if roots.is_empty() {
            roots.extend(certificates.last().cloned());
        }
        Ok(Self { key, chain: certificates, roots })
    }

    pub fn not_after(&self) -> Time {
        not_after(&self.chain[0])
    }
}

/// What sets apart two certificates that were issued for one request.
pub struct Issuance {
    pub time: Time,
    serial: SerialNumber,
}

impl Issuance {
    pub fn new(cx: &Context) -> Self {
        let serial = SerialNumber::new(&cx.random_bytes(16)).expect("a serial number may have 20 bytes");
        Self { time: cx.now(), serial }
    }

    pub fn of(certificate: &Signed) -> Self {
        let signed = certificate.tbs_certificate();
        Self { time: time(signed.validity().not_before) + BACKDATE, serial: signed.serial_number().clone() }
    }
}

/// All that a certificate follows from.
pub struct Request<'a> {
    pub certificate: &'a Certificate,
    pub duration: Duration,
    pub key: &'a SecretKey,
    /// With none, it is self-signed.
    pub authority: Option<&'a Authority>,
}

impl Request<'_> {
    pub fn sign(&self, issuance: &Issuance) -> Result<Signed> {
        let names = self.alternative_names()?;
        self.build(issuance, names).map_err(|cause| Error::invalid("SigningFailed", cause))
    }

    /// The `tls.crt`: the leaf, and the CAs between it and the root.
    pub fn chain(&self, leaf: &Signed) -> String {
        let between = self.authority.into_iter().flat_map(|authority| {
            let is_root = |certificate: &Signed| authority.roots.contains(certificate);
            authority.chain.iter().filter(move |certificate| !is_root(certificate))
        });
        pem([leaf].into_iter().chain(between))
    }

    /// The `ca.crt`.
    pub fn root(&self, leaf: &Signed) -> String {
        self.authority.map_or_else(|| pem([leaf]), |authority| pem(&authority.roots))
    }

    fn alternative_names(&self) -> Result<Vec<GeneralName>> {
        let spec = &self.certificate.spec;
        let mut names = Vec::new();
        for name in &spec.dns_names {
            let wrong = |_| Error::invalid_field("spec.dnsNames", format_args!("{name:?} is not ASCII"));
            names.push(GeneralName::DnsName(Ia5String::new(name).map_err(wrong)?));
        }
        for address in &spec.ip_addresses {
            let wrong = |_| Error::invalid_field("spec.ipAddresses", format_args!("{address:?} is not an IP address"));
            names.push(address.parse::<IpAddr>().map_err(wrong)?.into());
        }
        Ok(names)
    }

    fn subject(&self) -> Result<Name, Box<dyn AnyError>> {
        let default = || label_value(self.certificate.name());
        let common_name = self.certificate.spec.common_name.clone().unwrap_or_else(default);
        // Every byte is escaped, so that a comma cannot add an organisation, which Kubernetes would take for a group.
        let escaped: String = common_name.bytes().map(|byte| format!("\\{byte:02x}")).collect();
        Ok(format!("CN={escaped}").parse()?)
    }

    fn build(&self, issuance: &Issuance, names: Vec<GeneralName>) -> Result<Signed, Box<dyn AnyError>> {
        let issued = Duration::from_secs(issuance.time.0.as_second().try_into()?);
        let [not_before, not_after] =
            [issued.saturating_sub(BACKDATE), issued + self.duration].map(DateTime::from_unix_duration);
        let validity = Validity::new(not_before?.into(), not_after?.into());
        let ca = self.authority.map(|authority| authority.chain[0].tbs_certificate());
        let subject = self.subject()?;
        let parties = Parties { issuer: ca.map_or(&subject, TbsCertificate::subject).clone(), subject };
        let public_key = SubjectPublicKeyInfo::from_key(&self.key.public_key())?;
        let key_id = SubjectKeyIdentifier::try_from(public_key.owned_to_ref())?;
        let mut builder = CertificateBuilder::new(parties, issuance.serial.clone(), validity, public_key)?;

        let is_ca = self.certificate.spec.is_ca;
        builder.add_extension(&BasicConstraints { ca: is_ca, path_len_constraint: None })?;
        if is_ca {
            let usages = KeyUsages::DigitalSignature | KeyUsages::KeyCertSign | KeyUsages::CRLSign;
            builder.add_extension(&KeyUsage(usages))?;
        } else {
            builder.add_extension(&KeyUsage(KeyUsages::DigitalSignature.into()))?;
            builder.add_extension(&ExtendedKeyUsage(vec![ID_KP_SERVER_AUTH, ID_KP_CLIENT_AUTH]))?;
        }
        if !names.is_empty() {
            builder.add_extension(&SubjectAltName(names))?;
        }
        builder.add_extension(&key_id)?;
        if let Some(ca) = ca
            && let Some((_, SubjectKeyIdentifier(id))) = ca.get_extension()?
        {
            builder.add_extension(&AuthorityKeyIdentifier { key_identifier: Some(id), ..Default::default() })?;
        }
        let signer = SigningKey::from(self.authority.map_or(self.key, |authority| &authority.key));
        Ok(builder.build::<_, DerSignature>(&signer)?)
    }
}

/// The library's own profiles are for public CAs. This one names the two parties, and adds nothing.
struct Parties {
    subject: Name,
    issuer: Name,
}

impl BuilderProfile for Parties {
    fn get_issuer(&self, _: &Name) -> Name {
        self.issuer.clone()
    }

    fn get_subject(&self) -> Name {
        self.subject.clone()
    }

    fn build_extensions(
        &self,
        _: SubjectPublicKeyInfoRef,
        _: SubjectPublicKeyInfoRef,
        _: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        Ok(Vec::new())
    }
}
