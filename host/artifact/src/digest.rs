//! SHA-256 digests, which name everything in a registry and in the cache.

use std::{fmt, io};

use sha2::{Digest as _, Sha256};

use crate::failure::{Failure, Reason, excerpt};

/// Holds only 64 hexadecimal digits, so it is safe in a URL and in a file name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let is_hex = |hex: &&str| hex.len() == 64 && hex.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        text.strip_prefix("sha256:").filter(is_hex).map(|hex| Self(hex.to_owned())).ok_or_else(|| {
            let text = excerpt(text);
            Reason::InvalidImage
                .because(format_args!("the digest {text:?} is not sha256: and 64 lower-case hexadecimal digits"))
        })
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self::finish(Sha256::new_with_prefix(bytes))
    }

    pub fn of_reader(mut reader: impl io::Read) -> io::Result<Self> {
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 * 1024]);
        loop {
            match reader.read(&mut buffer)? {
                0 => return Ok(Self::finish(hasher)),
                count => hasher.update(&buffer[..count]),
            }
        }
    }

    fn finish(hasher: Sha256) -> Self {
        Self(hex::encode(hasher.finalize()))
    }

    pub fn hex(&self) -> &str {
        &self.0
    }

    /// Fails unless `found`, the digest of what a registry sent, is this one.
    pub fn confirm(&self, found: &Self) -> Result<(), Failure> {
        if self == found {
            return Ok(());
        }
        Err(Reason::DigestMismatch.because(format_args!(
            "asked for {self}, the registry sent {found}; it or a proxy holds damaged or altered content, so push \
             the plugin again"
        )))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}
