use pintle_sdk::{
    k8s::{admissionregistration::v1::ValidatingWebhookConfiguration, core::v1::Secret},
    prelude::*,
    serde_json,
    testing::{Document, Simulation},
};

use crate::{
    api::{Certificate, Issuer},
    certificate::Certificates,
    inject::ANNOTATION,
    x509::{self, Signed},
};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The sample, whose last object, the Certificate `shop`, is the parent.
fn shop() -> Simulation<Certificates> {
    let mut objects: Vec<_> = include_str!("../sample.yaml").split("---\n").collect();
    let mut sim = Simulation::new(objects.pop().unwrap());
    objects.into_iter().for_each(|object| sim.put(object));
    sim.settle().unwrap();
    sim
}

fn data(sim: &Simulation<Certificates>, secret: &str) -> Value {
    sim.object::<Secret>(secret)["data"].take()
}

fn chain(sim: &Simulation<Certificates>, secret: &str) -> Vec<Signed> {
    x509::chain(&serde_json::from_value(sim.object::<Secret>(secret)).unwrap(), "tls.crt")
}

fn issuer(name: &str) -> Value {
    let spec = json!({ "ca": { "secretName": name } });
    json!({ "apiVersion": "certificates.example.com/v1", "kind": "Issuer", "metadata": { "name": name }, "spec": spec })
}

#[test]
fn a_certificate_stays_as_it_is_until_a_third_of_its_life_is_left_and_keeps_its_key() {
    let mut sim = shop();
    let first = data(&sim, "shop-tls");
    assert_eq!(first["ca.crt"], data(&sim, "root")["tls.crt"]);
    assert_eq!(sim.status()["notAfter"], "2030-04-01T00:00:00Z");
    assert_eq!(sim.requeue(), Some(60 * DAY));
    assert!(sim.is_ready());
    sim.assert_stable();

    sim.advance(60 * DAY);
    sim.settle().unwrap();
    let second = data(&sim, "shop-tls");
    assert_ne!(second["tls.crt"], first["tls.crt"]);
    assert_eq!(second["tls.key"], first["tls.key"]);
    assert_eq!(sim.status()["notAfter"], "2030-05-31T00:00:00Z");
    assert_eq!(sim.gauge("expiry_timestamp_seconds"), Some((sim.now() + 90 * DAY).0.as_second() as f64));
}

#[test]
fn a_change_of_the_spec_or_of_the_cas_key_issues_it_again() {
    let mut sim = shop();
    let first = data(&sim, "shop-tls");
    sim.admit_patch("spec: { ipAddresses: [192.0.2.1] }").unwrap();
    sim.settle().unwrap();
    let second = data(&sim, "shop-tls");
    assert_ne!(second["tls.crt"], first["tls.crt"]);

    sim.delete::<Secret>("root");
    sim.settle().unwrap();
    let third = data(&sim, "shop-tls");
    assert_ne!(third["tls.crt"], second["tls.crt"]);
    assert_ne!(third["ca.crt"], second["ca.crt"]);
    assert_eq!(third["tls.key"], first["tls.key"]);
}

#[test]
fn a_renewed_ca_reaches_ca_crt_and_leaves_the_certificate_alone() {
    let mut sim = shop();
    let first = data(&sim, "shop-tls");
    sim.patch::<Certificate>("root", "spec: { duration: 90000h }");
    sim.settle().unwrap();
    assert_ne!(data(&sim, "shop-tls")["ca.crt"], first["ca.crt"]);
    assert_eq!(data(&sim, "shop-tls")["tls.crt"], first["tls.crt"]);
}

#[test]
fn a_damaged_secret_is_mended() {
    let mut sim = shop();
    sim.patch_child::<Secret>("shop-tls", "data: { tls.key: anVuaw==, tls.crt: /w== }");
    sim.settle().unwrap();
    assert_eq!(chain(&sim, "shop-tls").len(), 1);
    sim.assert_stable();
}

#[test]
fn a_common_name_cannot_add_to_the_subject() {
    let mut sim = shop();
    sim.admit_patch("spec: { commonName: 'ada,O=system:masters' }").unwrap();
    sim.settle().unwrap();
    assert_eq!(chain(&sim, "shop-tls")[0].tbs_certificate().subject().to_string(), r"CN=ada\,O=system:masters");
}

#[test]
fn what_cannot_be_issued_says_why_and_leaves_the_secret() {
    let mut start = shop();
    start.put(issuer("absent"));
    start.put(issuer("shop-tls"));
    for (patch, complaint) in [
        ("issuerRef: { name: nobody }", "there is no Issuer nobody"),
        ("issuerRef: { name: absent }", "the Secret absent of the Issuer absent does not exist"),
        ("issuerRef: { name: shop-tls }", "is not a CA"),
        ("ipAddresses: [shop]", r#"spec.ipAddresses: "shop" is not an IP address"#),
        ("duration: 1s1h", "spec.duration: write it as"),
        ("renewBefore: 2160h", "must be at least 10s longer than renewBefore"),
    ] {
        let mut sim = start.clone();
        sim.admit_patch(json!({ "spec": patch.into_value() })).unwrap();
        let error = sim.settle().unwrap_err();
        assert!(error.message().contains(complaint), "{patch}: {error}");
        assert_eq!(data(&sim, "shop-tls"), data(&start, "shop-tls"));
    }
}

#[test]
fn an_expired_ca_signs_nothing() {
    let mut sim = shop();
    let mut copy = sim.object::<Secret>("root");
    copy["metadata"] = json!({ "name": "copy" });
    sim.put(copy);
    sim.patch::<Issuer>("root", "spec: { ca: { secretName: copy } }");
    sim.set_time("2040-01-01T00:00:00Z");
    assert!(sim.settle().unwrap_err().message().contains("expired at 2039-12-30T00:00:00Z"));
}

#[test]
fn cas_that_sign_each_other_come_to_rest() {
    let mut sim = shop();
    sim.put(issuer("shop-tls"));
    sim.patch_parent("spec: { isCA: true }");
    sim.settle().unwrap();
    sim.patch::<Certificate>("root", "spec: { issuerRef: { name: shop-tls } }");
    assert!(sim.settle().unwrap_err().message().contains("too long a chain"));
}

#[test]
fn only_a_webhook_configuration_that_asks_gets_the_ca_and_it_outlives_the_request() {
    let mut sim = shop();
    for (name, annotations) in [("asking", json!({ ANNOTATION: "default/shop" })), ("other", json!({}))] {
        sim.put(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": { "name": name, "annotations": annotations },
            "webhooks": [{ "name": "shop.example.com" }],
        }));
    }
    let bundle = |sim: &Simulation<_>, name| {
        sim.object::<ValidatingWebhookConfiguration>(name)["webhooks"][0]["clientConfig"]["caBundle"].clone()
    };
    sim.settle().unwrap();
    assert_eq!(bundle(&sim, "asking"), data(&sim, "root")["tls.crt"]);
    assert_eq!(bundle(&sim, "other"), Value::Null);

    sim.patch::<ValidatingWebhookConfiguration>("asking", "metadata: { annotations: null }");
    sim.settle().unwrap();
    assert_eq!(bundle(&sim, "asking"), data(&sim, "root")["tls.crt"]);
}
