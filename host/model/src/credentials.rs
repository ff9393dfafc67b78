//! What a plugin uses to talk to a service under a private authority: TLS settings and tokens.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::reply::Problem;

/// The size of an authority or a certificate chain. All public authorities together take about 220 KiB.
const MAX_PEM_BYTES: usize = 512 * 1024;
/// The size of a text that holds a key. An RSA key of 8192 bits takes 6 KiB, and its chain may be in the same file.
const MAX_KEY_BYTES: usize = 32 * 1024;
const BEGIN_CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----";
const END_CERTIFICATE: &str = "-----END CERTIFICATE-----";
const PRIVATE_KEY: &str = "PRIVATE KEY-----";

/// The arguments of `set-tls`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// PEM. It replaces the system's authorities and the registration's `caBundle`.
    pub authority: Option<String>,
    pub identity: Option<ClientIdentity>,
}

/// A certificate chain and its private key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct ClientIdentity {
    pub certificate: String,
    pub key: String,
}

impl fmt::Debug for ClientIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientIdentity").finish_non_exhaustive()
    }
}

/// The arguments of `token`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenRequest {
    pub namespace: Option<String>,
    pub service_account: String,
    pub audiences: Vec<String>,
}

impl Tls {
    /// Checks what can be checked without cryptography. No message quotes the PEM.
    pub fn check(&self) -> Result<(), Problem> {
        if let Some(authority) = &self.authority {
            check_certificates(authority).map_err(|cause| invalid_tls(format!("the authority {cause}")))?;
        }
        let Some(ClientIdentity { certificate, key }) = &self.identity else { return Ok(()) };
        check_certificates(certificate).map_err(|cause| invalid_tls(format!("the client certificate {cause}")))?;
        check_key(key).map_err(|cause| invalid_tls(format!("the client key {cause}")))
    }

    /// The texts that hold a private key. One may be in the wrong place, or in one file with its certificate.
    pub fn private_texts(&self) -> impl Iterator<Item = &str> {
        let certificates = self.authority.iter().chain(self.identity.iter().map(|identity| &identity.certificate));
        let misplaced = certificates.filter(|pem| pem.contains(PRIVATE_KEY));
        let keys = self.identity.iter().map(|identity| &identity.key);
        keys.chain(misplaced).map(String::as_str).filter(|pem| pem.len() <= MAX_KEY_BYTES)
    }
}

pub fn invalid_tls(message: String) -> Problem {
    Problem::new("InvalidTls", message)
}

/// Reads a registration's `caBundle`: PEM, or PEM in base64, as a webhook configuration has it.
pub fn ca_bundle(text: &str) -> Result<String, String> {
    let decoded = decode(text).and_then(|bytes| String::from_utf8(bytes).ok());
    let pem = decoded.as_deref().unwrap_or(text);
    if pem.contains(PRIVATE_KEY) {
        return Err("it holds a private key; give only the authority's certificate".into());
    }
    check_certificates(pem).map_err(|cause| format!("it {cause}"))?;
    Ok(pem.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

fn check_certificates(pem: &str) -> Result<(), String> {
    check_size(pem, if pem.contains(PRIVATE_KEY) { MAX_KEY_BYTES } else { MAX_PEM_BYTES })?;
    if !pem.contains(BEGIN_CERTIFICATE) {
        return Err(format!("holds no certificate; give PEM, which starts with {BEGIN_CERTIFICATE}"));
    }
    for (index, block) in pem.split(BEGIN_CERTIFICATE).skip(1).enumerate() {
        if block.split_once(END_CERTIFICATE).and_then(|(body, _)| decode(body)).is_none() {
            return Err(format!("is cut short or damaged in its certificate number {}; copy it again", index + 1));
        }
    }
    Ok(())
}

fn check_key(pem: &str) -> Result<(), String> {
    check_size(pem, MAX_KEY_BYTES)?;
    if pem.contains("ENCRYPTED ") || pem.contains(",ENCRYPTED") {
        return Err("is encrypted; give it without a passphrase".into());
    }
    if !pem.contains(PRIVATE_KEY) {
        return Err("holds no private key; give PEM, which starts with -----BEGIN PRIVATE KEY-----".into());
    }
    Ok(())
}

fn check_size(pem: &str, limit: usize) -> Result<(), String> {
    if pem.len() > limit {
        return Err(format!("is {} bytes, and the limit is {limit}", pem.len()));
    }
    Ok(())
}

/// Decodes base64 that may be wrapped or indented.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok().filter(|bytes| !bytes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PEM: &str = "-----BEGIN CERTIFICATE-----\nMIIB\nAAAA\n-----END CERTIFICATE-----\n";

    #[test]
    fn a_bundle_may_be_indented_have_windows_line_ends_or_be_in_base64() {
        for text in [PEM.into(), PEM.replace('\n', "\r\n  ").trim().into(), BASE64_STANDARD.encode(PEM)] {
            assert_eq!(ca_bundle(&text).as_deref(), Ok(PEM), "{text}");
        }
    }

    #[test]
    fn a_bad_bundle_is_explained_and_not_quoted() {
        for (text, expected) in [
            ("/etc/ssl/hunter2.crt".to_owned(), "holds no certificate"),
            (format!("{PEM}{BEGIN_CERTIFICATE}\nhunter2"), "certificate number 2"),
            (format!("{PEM}-----BEGIN EC PRIVATE KEY-----\nhunter2"), "holds a private key"),
        ] {
            let error = ca_bundle(&text).unwrap_err();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
