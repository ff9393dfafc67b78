//! The certificate authorities behind the webhooks' certificates.
//!
//! Replicas share them through a Secret, and each signs a short-lived certificate of its own. A new authority is
//! trusted for a day before it signs, and an old one long after, so renewal never interrupts a request.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, tz::Offset};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use serde::{Deserialize, Serialize};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
const RENEW_AFTER_DAYS: i32 = 365;
const KEEP_DAYS: i32 = 3 * 365;
const AUTHORITY_DAYS: i32 = 10 * 365;
const LEAF_DAYS: i32 = 30;

/// The authorities as the Secret stores them, oldest first. This has no `Debug`, since it holds keys.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Authorities(Vec<Authority>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Authority {
    created: Timestamp,
    certificate: String,
    key: String,
}

impl Authority {
    /// Whether a certificate that it signs passes its own.
    fn is_intact(&self) -> bool {
        const HOST: &str = "pintle.example";
        if self.created < Timestamp::UNIX_EPOCH || self.created.checked_add(DAY * AUTHORITY_DAYS).is_err() {
            return false;
        }
        let issued = Authorities(vec![self.clone()]).issue(HOST, self.created);
        issued.is_ok_and(|(leaf, _)| trusts(&self.certificate, &leaf, HOST, self.created))
    }
}

impl Authorities {
    /// These without the damaged ones, or `None` if that leaves none.
    pub fn intact(&self) -> Option<Self> {
        let intact: Vec<_> = self.0.iter().filter(|authority| authority.is_intact()).cloned().collect();
        if intact.is_empty() { None } else { Some(Self(intact)) }
    }

    /// These, with a new one if it is due and without those that nothing can depend on any more.
    pub fn renewed(&self, now: Timestamp) -> Result<Self, rcgen::Error> {
        let age = |authority: &Authority| now.duration_since(authority.created);
        let mut kept: Vec<_> = self.0.iter().filter(|old| age(old) < DAY * KEEP_DAYS).cloned().collect();
        if kept.last().is_none_or(|newest| age(newest) > DAY * RENEW_AFTER_DAYS) {
            let created = Timestamp::from_second(now.as_second()).unwrap_or(now);
            let key = KeyPair::generate()?;
            let certificate = authority_params(created).self_signed(&key)?.pem();
            kept.push(Authority { created, certificate, key: key.serialize_pem() });
        }
        Ok(Self(kept))
    }

    /// What the API server is to trust, as PEM.
    pub fn bundle(&self) -> String {
        self.0.iter().map(|authority| authority.certificate.as_str()).collect()
    }

    /// A serving certificate for a DNS name or an IP address.
    pub fn issue(
        &self,
        host: &str,
        now: Timestamp,
    ) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>), rcgen::Error> {
        let established = self.0.iter().rfind(|authority| now.duration_since(authority.created) > DAY);
        let signer = established.or(self.0.first()).ok_or(rcgen::Error::CouldNotParseKeyPair)?;
        let issuer = Issuer::new(authority_params(signer.created), KeyPair::from_pem(&signer.key)?);
        let mut params = valid_for(CertificateParams::new([host.to_owned()])?, now, LEAF_DAYS);
        params.distinguished_name.push(DnType::CommonName, "Pintle webhooks");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &issuer)?.der().clone(), PrivateKeyDer::Pkcs8(key.serialize_der().into())))
    }
}

/// Whether a client that is given `bundle` accepts `leaf` from `host`.
fn trusts(bundle: &str, leaf: &CertificateDer, host: &str, now: Timestamp) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), crate::tls::provider()).build();
    let (Ok(verifier), Ok(host)) = (verifier, ServerName::try_from(host)) else { return false };
    let now = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
    verifier.verify_server_cert(leaf, &[], &host, &[], now).is_ok()
}

/// The parameters follow from the time alone, so that an issuer can be rebuilt without parsing its certificate.
fn authority_params(created: Timestamp) -> CertificateParams {
    let mut params = valid_for(CertificateParams::default(), created, AUTHORITY_DAYS);
    params.distinguished_name.push(DnType::CommonName, format!("Pintle webhook authority {}", created.as_second()));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

/// Validity begins a day before `from`, to allow for clocks that disagree.
fn valid_for(mut params: CertificateParams, from: Timestamp, days: i32) -> CertificateParams {
    [params.not_before, params.not_after] = [from - DAY, from + DAY * days].map(|time| {
        let date = Offset::UTC.to_datetime(time);
        rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    });
    params
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "pintle.ns.svc";

    #[test]
    fn damage_to_any_part_of_an_authority_is_found_and_spares_the_others() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let [good, other] = [(); 2].map(|()| Authorities::default().renewed(now).unwrap().0.remove(0));
        let damaged = [
            Authority { key: "damaged".into(), ..good.clone() },
            Authority { key: other.key, ..good.clone() },
            Authority { certificate: good.certificate[..200].into(), ..good.clone() },
            Authority { created: now + DAY, ..good.clone() },
            Authority { created: Timestamp::MAX, ..good.clone() },
            Authority { created: Timestamp::MIN, ..good.clone() },
        ];
        for damaged in damaged {
            assert!(Authorities(vec![damaged.clone()]).intact().is_none());
            assert!(Authorities(vec![damaged, good.clone()]).intact() == Some(Authorities(vec![good.clone()])));
        }
    }

    #[test]
    fn through_twelve_years_of_renewals_each_certificate_passes_both_the_last_bundle_and_the_next() {
        let mut now = Timestamp::from_second(1_800_000_000).unwrap();
        let mut authorities = Authorities::default().renewed(now).unwrap();
        let first = authorities.bundle();
        for _ in 0..12 * 365 / 25 {
            let (old_bundle, (old_leaf, _)) = (authorities.bundle(), authorities.issue(HOST, now).unwrap());
            now += DAY * 25;
            authorities =
                serde_json::from_str(&serde_json::to_string(&authorities.renewed(now).unwrap()).unwrap()).unwrap();
            let (leaf, _) = authorities.issue(HOST, now).unwrap();
            assert!(
                trusts(&old_bundle, &leaf, HOST, now) && trusts(&authorities.bundle(), &old_leaf, HOST, now),
                "at {now}"
            );
        }
        assert!(!authorities.bundle().contains(&first) && authorities.0.len() <= 3);
    }
}
