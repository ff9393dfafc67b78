//! The one way in for randomness and the time.

use sha2::{Digest, Sha256};

use crate::{Frame, Result, Value};

/// Decides the result of each function that would differ from run to run: random values, keys, certificates, salted
/// hashes and the time.
pub trait Unrepeatable {
    /// Returns a text that `make` gave for this call in an earlier run, or else calls `make`.
    fn result(&mut self, call: &Call, make: &dyn Fn(&Entropy) -> Result<String>) -> Result<String>;
}

/// All that a new result is made from, beside its arguments.
#[derive(Clone)]
pub struct Entropy {
    /// Keys and passwords are made from this, so it must be secret, random and used once.
    pub seed: [u8; 32],
    pub unix_nanos: i64,
}

/// One call of an unrepeatable function.
pub struct Call<'a> {
    pub function: &'a str,
    pub args: &'a [Value],
    /// The calls that led here, outermost first. The last is this one.
    pub stack: Vec<Frame>,
}

impl Call<'_> {
    /// The SHA-256 of the arguments, in hex. A remembered result fits only the arguments that it was made for.
    pub fn args_digest(&self) -> String {
        let mut digest = Sha256::new();
        for arg in self.args {
            // An argument that cannot be printed is one that the function refuses too.
            let printed = crate::format::sprintf(b"%q", std::slice::from_ref(arg)).unwrap_or_default();
            digest.update(printed);
            digest.update(b"\n");
        }
        hex::encode(digest.finalize())
    }
}

/// Remembers nothing, and derives a seed for each call from the first. The time stands still.
pub struct Seeded {
    first: Entropy,
    calls: u64,
}

impl Seeded {
    pub fn new(first: Entropy) -> Self {
        Self { first, calls: 0 }
    }
}

impl Unrepeatable for Seeded {
    fn result(&mut self, _: &Call, make: &dyn Fn(&Entropy) -> Result<String>) -> Result<String> {
        self.calls += 1;
        let seed = Sha256::new().chain_update(self.first.seed).chain_update(self.calls.to_be_bytes()).finalize();
        make(&Entropy { seed: seed.into(), unix_nanos: self.first.unix_nanos })
    }
}
