//! Keys and certificates are random, so these compare their form, and have each engine use what the other made.

use x509_cert::Certificate;
use x509_cert::der::DecodePem;
use x509_cert::der::asn1::OctetString;
use x509_cert::der::oid::db::rfc5280::{ID_CE_AUTHORITY_KEY_IDENTIFIER, ID_CE_SUBJECT_KEY_IDENTIFIER};

use super::engines::{Case, helm_outputs};

/// Each prints a certificate and then its key.
pub const TEMPLATES: [&str; 6] = [
    r#"{{ with genCA "a, O=b" 365 }}{{ .Cert }}{{ .Key }}{{ end }}"#,
    r#"{{ with genPrivateKey "ecdsa" | genCAWithKey "ca" 20000 }}{{ .Cert }}{{ .Key }}{{ end }}"#,
    r#"{{ with genSelfSignedCert "a" (list "10.0.0.1" "::1") (list "a.b" "*.c") 1 }}{{ .Cert }}{{ .Key }}{{ end }}"#,
    r#"{{ with genPrivateKey "ed25519" | genSelfSignedCertWithKey "" nil (list "a") 2 }}{{ .Cert }}{{ .Key }}{{ end }}"#,
    r#"{{ $ca := genPrivateKey "ed25519" | genCAWithKey "ca" 9 }}
       {{- with genSignedCert "é" nil (list "a") 3 $ca }}{{ .Cert }}{{ .Key }}{{ end }}"#,
    r#"{{ $ca := genPrivateKey "ecdsa" | genCAWithKey "ca" 9 }}{{ $ca = buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key) }}
       {{- with genPrivateKey "ecdsa" | genSignedCertWithKey "a" nil nil 3 $ca }}{{ .Cert }}{{ .Key }}{{ end }}"#,
];

fn ours(templates: &[&str]) -> Vec<String> {
    templates.iter().map(|text| String::from_utf8(Case::run(text.to_string()).result.unwrap()).unwrap()).collect()
}

fn helms(templates: &[&str]) -> Vec<String> {
    helm_outputs(templates).unwrap().into_iter().map(|output| String::from_utf8(output).unwrap()).collect()
}

fn split(output: &str) -> (&str, &str) {
    output.split_at(output.rfind("-----BEGIN").unwrap())
}

/// All that is not random.
fn form(output: &str) -> String {
    let (certificate, key) = split(output);
    let certificate = Certificate::from_pem(certificate).unwrap();
    let signed = certificate.tbs_certificate();
    let mut extensions = signed.extensions().unwrap().clone();
    for extension in &mut extensions {
        if [ID_CE_SUBJECT_KEY_IDENTIFIER, ID_CE_AUTHORITY_KEY_IDENTIFIER].contains(&extension.extn_id) {
            extension.extn_value = OctetString::new([]).unwrap();
        }
    }
    let lifetime = signed.validity().not_after.to_unix_duration() - signed.validity().not_before.to_unix_duration();
    let public_key = signed.subject_public_key_info();
    let names = (signed.subject().to_string(), signed.issuer().to_string(), key.lines().next());
    let algorithms = (signed.signature(), &public_key.algorithm, public_key.subject_public_key.bit_len());
    // Helm reads its clock twice, so its lifetime may be a second longer.
    format!("{names:?}\n{algorithms:?}\n{extensions:?}\n{} minutes", lifetime.as_secs() / 60)
}

/// A template that signs with the certificate and key in `output`, which Go does only if they belong together.
fn sign_with(output: &str) -> String {
    let (certificate, key) = split(output);
    let issuer = format!("buildCustomCert (b64enc `{certificate}`) (b64enc `{key}`)");
    let leaf = format!("genSignedCertWithKey `leaf` nil nil 1 ({issuer}) `{key}`");
    format!("{{{{ with {leaf} }}}}{{{{ .Cert }}}}{{{{ .Key }}}}{{{{ end }}}}")
}

#[test]
fn certificates_have_helms_form_and_each_engine_signs_with_the_others() {
    let (our_first, helms_first) = (ours(&TEMPLATES), helms(&TEMPLATES));
    let second: Vec<_> = our_first.iter().chain(&helms_first).map(|output| sign_with(output)).collect();
    let second: Vec<_> = second.iter().map(String::as_str).collect();
    for (ours, helms) in our_first.iter().zip(&helms_first) {
        assert_eq!(form(ours), form(helms));
    }
    for (ours, helms) in ours(&second).iter().zip(&helms(&second)) {
        assert_eq!(form(ours), form(helms));
        assert_eq!(split(ours).1, split(helms).1, "a key is written as Helm writes it");
    }
}

#[test]
fn helm_decrypts_what_we_encrypt() {
    let secret = &ours(&["{{ encryptAES `key` `sixteen letters.` }}"])[0];
    assert_eq!(helms(&[&format!("{{{{ decryptAES `key` `{secret}` }}}}")]), ["sixteen letters."]);
}
