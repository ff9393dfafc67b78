//! The controller of Certificates.

use pintle_sdk::{
    jiff::SignedDuration,
    k8s::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Secret,
    },
    k8s_openapi::ByteString,
    prelude::*,
};

use crate::{
    api::{Certificate, CertificateSpec, CertificateStatus, Issuer},
    inject::Injector,
    issuer::{self, Issuers},
    x509::{self, Issuance, Request},
};

/// The least time from one renewal to the next, so that no spec can have a Secret rewritten without pause.
const MIN_INTERVAL: Duration = Duration::from_secs(10);

pub struct Certificates;

impl Operator for Certificates {
    type Parent = Certificate;

    fn manifest() -> Manifest<Certificate> {
        let crd = Crd::of()
            .column(Column::text("Secret", ".spec.secretName"))
            .column(Column::text("Expires", ".status.notAfter"));
        Manifest::owner(crd)
            .child::<Secret>()
            .reads::<Issuer>()
            .reads::<Secret>()
            .gauge("expiry_timestamp_seconds", "When the certificate in the Secret expires.")
            .controller::<Issuers>()
            .controller::<Injector<ValidatingWebhookConfiguration>>()
            .controller::<Injector<MutatingWebhookConfiguration>>()
    }

    fn reconcile(certificate: &Certificate, cx: &Context) -> Result<Desired> {
        let spec = &certificate.spec;
        let stored = cx.child::<Secret>(&spec.secret_name).map(|secret| secret.object()).transpose()?;
        let stored = stored.unwrap_or_default();
        let leaf = x509::chain(&stored, "tls.crt").into_iter().next();
        // Before anything can fail, since that is when an alert on it matters.
        if let Some(leaf) = &leaf {
            cx.set_gauge("expiry_timestamp_seconds", x509::not_after(leaf).0.as_second() as f64);
        }

        let (duration, interval) = lifetime(spec)?;
        let name = &spec.issuer_ref.name;
        let missing = || Error::invalid("IssuerNotFound", format_args!("spec.issuerRef: there is no Issuer {name}"));
        let authority = issuer::authority(&cx.get::<Issuer>(name)?.ok_or_else(missing)?, cx)?;
        let key = x509::key(&stored).unwrap_or_else(|| x509::new_key(cx));
        let request = Request { certificate, duration, key: &key, authority: authority.as_ref() };

        // Signing is deterministic, so the stored certificate is current if signing it again gives the same one.
        let mut current = None;
        if let Some(leaf) = leaf {
            let issuance = Issuance::of(&leaf);
            if cx.now() < issuance.time + interval && request.sign(&issuance).is_ok_and(|again| again == leaf) {
                current = Some((leaf, issuance.time + interval));
            }
        }
        let Some((leaf, renewal_time)) = current else {
            // The status follows in the pass that sees this stored, so it never names a CA that was not.
            let desired = Desired::new().child(secret(&request, &request.sign(&Issuance::new(cx))?, &stored));
            return Ok(match stored.data {
                Some(_) => desired,
                None => desired.condition(Condition::not_ready("Issuing", "the Secret is not stored yet")),
            });
        };

        let not_after = Some(x509::not_after(&leaf));
        let status = CertificateStatus { not_after, renewal_time: Some(renewal_time), ca: Some(request.root(&leaf)) };
        Ok(Desired::new()
            .child(secret(&request, &leaf, &stored))
            .status(&status)
            .requeue_at(renewal_time)
            .requeue_at(authority.as_ref().map(|authority| authority.not_after())))
    }
}

/// How long a certificate is valid, and how long after its issuance it is renewed.
fn lifetime(spec: &CertificateSpec) -> Result<(Duration, Duration)> {
    let parse = |path: &str, text: &str| match text.parse::<SignedDuration>() {
        Ok(duration) => Ok(Duration::from_secs(duration.as_secs().unsigned_abs())),
        Err(_) => Err(Error::invalid_field(path, "write it as hours, minutes and seconds, such as 1h30m")),
    };
    let duration = parse("spec.duration", &spec.duration)?;
    let renew_before = match &spec.renew_before {
        Some(text) => parse("spec.renewBefore", text)?,
        None => Duration::from_secs(duration.as_secs() / 3),
    };
    let interval = duration.saturating_sub(renew_before);
    if interval < MIN_INTERVAL {
        let message = format_args!("must be at least {MIN_INTERVAL:?} longer than renewBefore");
        return Err(Error::invalid_field("spec.duration", message));
    }
    Ok((duration, interval))
}

/// It is written only over the version that was read, so a stale view never replaces a key.
fn secret(request: &Request, leaf: &x509::Signed, stored: &Secret) -> Child {
    let data = |text: String| ByteString(text.into());
    let body = json!({
        "metadata": { "resourceVersion": stored.metadata.resource_version },
        "type": "kubernetes.io/tls",
        "data": {
            "tls.key": data(x509::key_pem(request.key)),
            "tls.crt": data(request.chain(leaf)),
            "ca.crt": data(request.root(leaf)),
        },
    });
    Child::of::<Secret>(&request.certificate.spec.secret_name, body)
}
