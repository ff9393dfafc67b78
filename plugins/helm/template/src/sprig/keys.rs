//! Private keys, in the PEM forms that Sprig reads and writes.

use std::error::Error as AnyError;

use chacha20::ChaCha20Rng;
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey, PrivateKeyInfoRef};
use pem::{EncodeConfig, LineEnding, Pem};
use rsa::PrivateKey as RsaKey;
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey};
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::der::asn1::{AnyRef, Uint};
use x509_cert::der::{Decode, Encode};

use super::random;

pub(super) type Fallible<T> = Result<T, Box<dyn AnyError>>;

/// A key that can sign a certificate.
pub(super) enum Key {
    Rsa(Box<RsaKey>),
    P256(p256::SecretKey),
    Ed25519(Box<ed25519_dalek::SigningKey>),
}

pub(super) fn encode_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// Sprig's `genPrivateKey`.
pub(super) fn generate(kind: &str, generator: &mut ChaCha20Rng) -> Fallible<String> {
    match kind {
        "" | "rsa" => Key::rsa(generator, 4096)?.to_pem(),
        "ecdsa" => loop {
            // About one draw in four billion is too large to be a key.
            if let Ok(key) = p256::SecretKey::from_slice(&random::bytes::<32>(generator)) {
                return Key::P256(key).to_pem();
            }
        },
        "ed25519" => Key::Ed25519(Box::new(random::bytes::<32>(generator).into())).to_pem(),
        "dsa" => generate_dsa(generator),
        _ => Ok(format!("Unknown type {kind}")),
    }
}

/// In OpenSSL's form, which is a version and five numbers.
fn generate_dsa(generator: &mut ChaCha20Rng) -> Fallible<String> {
    let components = dsa::Components::try_generate_from_rng_with_key_size(generator, dsa::KeySize::DSA_2048_256)?;
    let key = dsa::SigningKey::try_generate_from_rng_with_components(generator, components)?;
    let (public, components) = (key.verifying_key(), key.verifying_key().components());
    let mut numbers = vec![Uint::new(&[0])?];
    for number in [components.p().as_ref(), components.q(), components.g(), public.y(), key.x()] {
        numbers.push(Uint::new(&number.to_be_bytes())?);
    }
    Ok(encode_pem("DSA PRIVATE KEY", &numbers.to_der()?))
}

/// Finds a private key of any algorithm, without the cost of checking its numbers.
pub(super) fn find(text: &[u8]) -> Fallible<Pem> {
    let block = pem::parse(text).map_err(|_| "no PEM data in input")?;
    match block.tag().strip_suffix(" PRIVATE KEY") {
        Some(kind @ ("RSA" | "EC" | "DSA")) => {
            AnyRef::from_der(block.contents())
                .map_err(|error| format!("parsing {kind} private key from PEM: {error}"))?;
        }
        Some(_) => return Err(format!("invalid private key type {}", block.tag()).into()),
        None if block.tag() == "PRIVATE KEY" => {
            PrivateKeyInfoRef::from_der(block.contents())
                .map_err(|error| format!("decoding PEM as PKCS#8: {error}"))?;
        }
        None => return Err(format!("no private key data in PEM block of type {}", block.tag()).into()),
    }
    Ok(block)
}

impl Key {
    pub fn rsa(generator: &mut ChaCha20Rng, bits: usize) -> Fallible<Self> {
        Ok(Self::Rsa(Box::new(RsaKey::new(generator, bits)?)))
    }

    pub fn from_pem(text: &[u8]) -> Fallible<Self> {
        let block = find(text)?;
        let der = block.contents();
        let rsa = |key| Self::Rsa(Box::new(key));
        let key = match block.tag() {
            "RSA PRIVATE KEY" => RsaKey::from_pkcs1_der(der).ok().map(rsa),
            "EC PRIVATE KEY" => p256::SecretKey::from_sec1_der(der).ok().map(Self::P256),
            _ => RsaKey::from_pkcs8_der(der)
                .map(rsa)
                .or_else(|_| p256::SecretKey::from_pkcs8_der(der).map(Self::P256))
                .or_else(|_| ed25519_dalek::SigningKey::from_pkcs8_der(der).map(|key| Self::Ed25519(Box::new(key))))
                .ok(),
        };
        Ok(key.ok_or("a certificate needs a valid RSA, ECDSA P-256 or Ed25519 key; no other kind is supported")?)
    }

    pub fn to_pem(&self) -> Fallible<String> {
        Ok(match self {
            Self::Rsa(key) => encode_pem("RSA PRIVATE KEY", key.to_pkcs1_der()?.as_bytes()),
            Self::P256(key) => encode_pem("EC PRIVATE KEY", &key.to_sec1_der()?),
            Self::Ed25519(key) => {
                // With the public key it would be version 2 of PKCS#8, which many readers refuse.
                let secret = ed25519_dalek::pkcs8::KeypairBytes { secret_key: key.to_bytes(), public_key: None };
                encode_pem("PRIVATE KEY", secret.to_pkcs8_der()?.as_bytes())
            }
        })
    }

    pub fn public(&self) -> Fallible<SubjectPublicKeyInfo> {
        Ok(match self {
            Self::Rsa(key) => SubjectPublicKeyInfo::from_key(&key.to_public_key())?,
            Self::P256(key) => SubjectPublicKeyInfo::from_key(&key.public_key())?,
            Self::Ed25519(key) => SubjectPublicKeyInfo::from_key(&key.verifying_key())?,
        })
    }
}
