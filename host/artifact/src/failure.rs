//! Why a pull or a push failed.

use std::{fmt::Display, time::Duration};

use pintle_model::reply::Problem;

/// Each variant's name is the `reason` of a condition, so none may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    InvalidImage,
    ImageNotFound,
    RegistryUnreachable,
    RegistryError,
    Unauthorized,
    InvalidPullSecret,
    BadCertificate,
    DigestMismatch,
    TooLarge,
    NotAPlugin,
    PullStalled,
    InvalidPublicKey,
    SignatureMissing,
    SignatureInvalid,
    CacheFailed,
}

/// This crate's error. It leaves the crate as a [`Problem`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// How long the registry asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Reason {
    pub fn because(self, message: impl Display) -> Failure {
        Failure { reason: self, message: message.to_string(), retry_after: None }
    }
}

impl Failure {
    /// The problem, with a message that begins with the image or file that it is about.
    pub fn about(self, image: impl Display) -> Problem {
        Self { message: format!("{image}: {}", self.message), ..self }.into()
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self::new(format!("{:?}", failure.reason), failure.message)
    }
}

/// Shortens text that came from outside, and makes it safe for a terminal.
pub fn excerpt(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(200).collect()
}
