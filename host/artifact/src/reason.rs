//! The named causes of failure.

use std::fmt::Display;

use pintle_model::reply::Problem;

/// Each variant's name is the `reason` of a condition, so none may be renamed.
#[derive(Clone, Copy, Debug)]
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

impl Reason {
    pub fn because(self, message: impl Display) -> Problem {
        Problem::new(format!("{self:?}"), message)
    }
}

/// Begins a problem's message with the image that it is about.
pub fn about(image: impl Display) -> impl FnOnce(Problem) -> Problem {
    move |problem| Problem::new(problem.reason, format_args!("{image}: {}", problem.message))
}

/// A stranger's text, made short and safe for a terminal.
pub fn excerpt(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(200).collect()
}
