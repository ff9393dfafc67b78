//! Verifies cosign signatures made with a key, in both layouts that cosign writes.
//!
//! No transparency log is consulted: only the key is trusted.

use base64::{Engine, engine::general_purpose::STANDARD};
use pintle_model::reply::Problem;
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde_json::Value;
use webpki::RawPublicKeyEntity;

use crate::{
    digest::Digest,
    failure::{Failure, Reason},
    layout::{Descriptor, Document},
    limits,
    registry::Repository,
};

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";
const IN_TOTO: &str = "application/vnd.in-toto+json";
const SIGNING_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// How such a key begins in DER, by RFC 8410.
const ED25519_KEY: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70";

/// Fails unless `pem` holds one or more public keys.
pub fn check_public_key(pem: &str) -> Result<(), Problem> {
    Keys::parse(pem)?;
    Ok(())
}

pub struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

/// Signed bytes, and whether they say that the image in question is signed.
struct Signed {
    message: Vec<u8>,
    signatures: Vec<Vec<u8>>,
    names_image: bool,
}

impl Keys {
    pub fn parse(pem: &str) -> Result<Self, Failure> {
        // Keys pasted into YAML come indented.
        let pem = pem.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        match SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
            // cosign signs with these by Ed25519ph, which no provider of rustls has.
            Ok(keys) if keys.iter().any(|key| key.starts_with(ED25519_KEY)) => Err(Reason::InvalidPublicKey
                .because("Ed25519 keys are not supported; use ECDSA, as `cosign generate-key-pair` makes, or RSA")),
            Ok(keys) if !keys.is_empty() && keys.iter().all(|key| RawPublicKeyEntity::try_from(key).is_ok()) => {
                Ok(Self(keys))
            }
            _ => Err(Reason::InvalidPublicKey
                .because("the public key is not a PEM block that begins with BEGIN PUBLIC KEY; use cosign.pub")),
        }
    }

    /// For each key, the name of the marker file by which the cache remembers that it signed `image`.
    pub fn marker_names(&self, image: &Digest) -> impl Iterator<Item = String> {
        self.0.iter().map(move |key| format!("{}-{}", image.hex(), Digest::of(key).hex()))
    }

    /// Finds a signature of `image` by one of the keys, and returns the name of that key's marker.
    pub async fn verify(&self, repository: &mut Repository<'_>, image: &Digest) -> Result<String, Failure> {
        let mut search = Search { keys: self, image, signatures_tried: 0 };
        // Trouble with one layout must not hide a good signature in the other.
        let bundled = search.bundles(repository).await;
        match bundled {
            Ok(Some(marker)) => return Ok(marker),
            Err(failure) if failure.retry_after.is_some() => return Err(failure),
            _ => {}
        }
        if let Some(marker) = search.tagged(repository).await? {
            return Ok(marker);
        }
        bundled?;
        Err(match search.signatures_tried {
            0 => Reason::SignatureMissing
                .because(format_args!("{image} has no signature; sign it with `cosign sign --key cosign.key`")),
            count => Reason::SignatureInvalid.because(format_args!(
                "no signature of {image} was made for it with the public key ({count} tried); check the key, or sign it \
                 with that one"
            )),
        })
    }
}

struct Search<'a> {
    keys: &'a Keys,
    image: &'a Digest,
    signatures_tried: usize,
}

impl Search<'_> {
    /// Sigstore bundles that refer to the image, listed by the referrers API or else under the tag that stands for it.
    async fn bundles(&mut self, repository: &mut Repository<'_>) -> Result<Option<String>, Failure> {
        let mut referrers = Vec::new();
        // Registries without that API refuse it in many ways, and a copy from one of them keeps the tag.
        let listed = match repository.document(&format!("referrers/{}", self.image)).await {
            Err(failure) if failure.retry_after.is_some() => return Err(failure),
            listed => listed.unwrap_or_default(),
        };
        let tagged = repository.document(&format!("manifests/sha256-{}", self.image.hex())).await?;
        for index in [listed, tagged].into_iter().flatten().filter_map(|bytes| Document::parse(&bytes).ok()) {
            referrers
                .extend(index.manifests().iter().filter(|entry| may_be_bundle(entry)).flat_map(Descriptor::digest));
        }
        for referrer in referrers.iter().take(limits::SIGNATURES) {
            let manifest = repository.checked_document("manifests", referrer).await?;
            let Some(manifest) = manifest.and_then(|bytes| Document::parse(&bytes).ok()) else { continue };
            let Some(layer) = manifest.layers().iter().find(|layer| layer.media_type.starts_with(BUNDLE)) else {
                continue;
            };
            let signed = blob(repository, layer).await?.and_then(|bundle| read_bundle(&bundle, self.image));
            if let Some(marker) = signed.and_then(|signed| self.check(&signed)) {
                return Ok(Some(marker));
            }
        }
        Ok(None)
    }

    /// The older layout: one layer for each signature, under the tag `sha256-HEX.sig`.
    async fn tagged(&mut self, repository: &mut Repository<'_>) -> Result<Option<String>, Failure> {
        let manifest = repository.document(&format!("manifests/sha256-{}.sig", self.image.hex())).await?;
        let Some(manifest) = manifest.and_then(|bytes| Document::parse(&bytes).ok()) else { return Ok(None) };
        for layer in manifest.layers().iter().rev().take(limits::SIGNATURES) {
            let Some(signature) = layer.annotation(SIGNATURE_ANNOTATION) else { continue };
            let Some(message) = blob(repository, layer).await? else { continue };
            let payload: Value = serde_json::from_slice(&message).unwrap_or_default();
            let names_image = payload["critical"]["type"] == "cosign container image signature"
                && payload["critical"]["image"]["docker-manifest-digest"] == self.image.to_string().as_str();
            let signatures = STANDARD.decode(signature).into_iter().collect();
            if let Some(marker) = self.check(&Signed { message, signatures, names_image }) {
                return Ok(Some(marker));
            }
        }
        Ok(None)
    }

    fn check(&mut self, signed: &Signed) -> Option<String> {
        self.signatures_tried += 1;
        let mut keys = self.keys.0.iter().zip(self.keys.marker_names(self.image));
        keys.find(|(key, _)| signed.names_image && signed.is_by(key)).map(|(_, marker)| marker)
    }
}

impl Signed {
    /// An algorithm that does not suit the key refuses it, so all can be tried.
    fn is_by(&self, key: &SubjectPublicKeyInfoDer<'_>) -> bool {
        let algorithms = crate::crypto::provider().signature_verification_algorithms.all;
        RawPublicKeyEntity::try_from(key).is_ok_and(|key| {
            self.signatures.iter().take(limits::SIGNATURES).any(|signature| {
                algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, &self.message, signature).is_ok())
            })
        })
    }
}

/// Some registries list a referrer by the type of its empty configuration.
fn may_be_bundle(referrer: &Descriptor) -> bool {
    referrer.artifact_type.as_deref().is_none_or(|kind| kind.starts_with(BUNDLE) || kind == EMPTY)
}

/// Skips what is too large for a signature, such as an attested bill of materials.
async fn blob(repository: &mut Repository<'_>, layer: &Descriptor) -> Result<Option<Vec<u8>>, Failure> {
    match layer.digest() {
        Ok(digest) if layer.size <= limits::DOCUMENT_BYTES => repository.checked_document("blobs", &digest).await,
        _ => Ok(None),
    }
}

/// `None` for an attestation, which says something about the image but does not approve it.
fn read_bundle(bundle: &[u8], image: &Digest) -> Option<Signed> {
    let bundle: Value = serde_json::from_slice(bundle).ok()?;
    let envelope = &bundle["dsseEnvelope"];
    let decode = |value: &Value| STANDARD.decode(value.as_str()?).ok();
    let payload = decode(&envelope["payload"])?;
    let statement: Value = serde_json::from_slice(&payload).ok()?;
    if envelope["payloadType"] != IN_TOTO || statement["predicateType"] != SIGNING_PREDICATE {
        return None;
    }
    // What DSSE calls the pre-authentication encoding.
    let header = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
    Some(Signed {
        message: [header.as_bytes(), &payload].concat(),
        signatures: envelope["signatures"].as_array()?.iter().filter_map(|entry| decode(&entry["sig"])).collect(),
        names_image: statement["subject"].as_array()?.iter().any(|subject| subject["digest"]["sha256"] == image.hex()),
    })
}
