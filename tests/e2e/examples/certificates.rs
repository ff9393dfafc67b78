use std::time::Duration;

use pintle_harness::{Object, Test, Value, json, plugin};
use pintle_sdk::k8s_openapi::ByteString;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};

use super::apply_sample;
use crate::production::identity::{apply_manifest, sole_installed_host};

const ANNOTATION: &str = "certificates.example.com/inject-ca-from";

fn bytes(base64: &Value) -> Vec<u8> {
    serde_json::from_value::<ByteString>(base64.clone()).unwrap().0
}

fn certificates(base64: &Value) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(&bytes(base64)).map(Result::unwrap).collect()
}

/// Checks a TLS Secret as a client that trusts `ca` would, so many days from now.
fn verify(secret: &Value, ca: &Value, name: &str, days: u64) -> Result<(), rustls::Error> {
    let (chain, provider) = (certificates(&secret["data"]["tls.crt"]), pintle_runtime::tls::provider());
    let key = PrivateKeyDer::from_pem_slice(&bytes(&secret["data"]["tls.key"])).unwrap();
    CertifiedKey::from_der(chain.clone(), key, &provider)?.keys_match()?;

    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(ca));
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build().unwrap();
    let time = UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs() + days * 24 * 3600));
    verifier.verify_server_cert(&chain[0], &chain[1..], &name.try_into().unwrap(), &[], time).map(drop)
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "certificates.example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// It has no rules, so the API server never calls it.
fn webhook_configuration(t: &Test, kind: &str, name: &str, annotations: Value) -> Object {
    let webhook = |name: &str| {
        let client = json!({"service": {"namespace": t.ns, "name": "shop"}});
        json!({"name": name, "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]})
    };
    t.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind,
        "metadata": {"name": name, "annotations": annotations},
        "webhooks": [webhook("a.example.com"), webhook("b.example.com")],
    }))
}

fn trusting(ca: &Value) -> Value {
    let webhook = json!({"clientConfig": {"caBundle": ca, "service": {"name": "shop"}}});
    json!({"webhooks": [webhook, webhook]})
}

#[test]
fn certificates_verify_are_renewed_and_their_ca_reaches_the_webhooks_that_ask() {
    let t = Test::private();
    let host = sole_installed_host(&t);
    let image = t.push(&plugin("certificates"), "1");
    apply_manifest(&t, &image, &[]);
    t.wait_running("certificates", &image);

    let asking = json!({ANNOTATION: format!("{}/shop", t.ns)});
    let validating = webhook_configuration(&t, "ValidatingWebhookConfiguration", "shop", asking.clone());
    let mutating = webhook_configuration(&t, "MutatingWebhookConfiguration", "shop", asking);
    let other = webhook_configuration(&t, "ValidatingWebhookConfiguration", "other", json!({}));
    let shop = apply_sample(&t, "certificates");
    shop.wait_condition("Ready", "True");
    t.object("Issuer", "root").wait_condition("Ready", "True");

    let secret = t.object("Secret", "shop-tls");
    let first = secret.get();
    let ca = &first["data"]["ca.crt"];
    assert_eq!(verify(&first, ca, "shop.default.svc", 0), Ok(()));
    assert_eq!(verify(&first, ca, "shop.default.svc", 89), Ok(()));
    assert!(verify(&first, ca, "shop.default.svc", 91).is_err());
    assert!(verify(&first, ca, "bank.default.svc", 0).is_err());
    validating.wait_for(trusting(ca));
    mutating.wait_for(trusting(ca));
    assert_eq!(other.get()["webhooks"][0]["clientConfig"]["caBundle"], Value::Null);

    host.restart();
    host.assert_quiet(&[&shop]);
    assert_eq!(secret.get()["data"], first["data"]);

    // The first renewal may follow from the edit, but only the clock can bring the second.
    shop.patch(json!({"spec": {"renewBefore": "2159h59m50s"}}));
    let second = secret.wait("it is renewed", |now| now["data"] != first["data"]);
    let third = secret.wait("it is renewed again", |now| now["data"] != second["data"]);
    assert_eq!(third["data"]["tls.key"], first["data"]["tls.key"]);
    assert_eq!(verify(&third, ca, "shop.default.svc", 0), Ok(()));

    let brought = bring_a_ca_with_an_intermediate(&t);
    shop.patch(json!({"spec": {"issuerRef": {"name": "middle"}, "ipAddresses": ["192.0.2.1"], "renewBefore": null}}));
    let moved = secret.wait_for(json!({"data": {"ca.crt": brought}}));
    assert_eq!(verify(&moved, &brought, "192.0.2.1", 0), Ok(()));
    assert!(verify(&moved, ca, "192.0.2.1", 0).is_err());
    validating.wait_for(trusting(&brought));
    mutating.wait_for(trusting(&brought));

    t.registration("certificates").delete();
    t.plugin_status("certificates").wait_gone();
    let left = validating.wait_for(trusting(&brought));
    assert_eq!(left["metadata"]["finalizers"], Value::Null);
}

/// Makes the Issuer `middle`, under a root from another library. Returns that root in base64.
fn bring_a_ca_with_an_intermediate(t: &Test) -> Value {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let data = json!({"tls.crt": parameters.self_signed(&key).unwrap().pem(), "tls.key": key.serialize_pem()});
    let secret =
        t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": data}));
    for name in ["own", "middle"] {
        t.apply(object("Issuer", name, json!({"ca": {"secretName": name}})));
    }
    t.apply(object(
        "Certificate",
        "middle",
        json!({"secretName": "middle", "issuerRef": {"name": "own"}, "isCA": true}),
    ));
    secret.get()["data"]["tls.crt"].take()
}
