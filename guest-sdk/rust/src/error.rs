//! Why a call gives no desired state.

use std::{fmt, time::Duration};

/// The result of a plugin's function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, shown in the parent's `Reconciled` condition. A failed call changes no child.
///
/// A reason is one CamelCase word, such as `QuotaExceeded`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) recovery: Recovery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    OnChange,
    Retry(Option<Duration>),
}

impl Error {
    /// Trying again cannot help. The host waits until the parent, a child, something that was read, the
    /// configuration or the plugin changes.
    pub fn invalid(reason: &str, message: impl fmt::Display) -> Self {
        Self { reason: reason.into(), message: message.to_string(), recovery: Recovery::OnChange }
    }

    /// [`Error::invalid`] with the reason `InvalidSpec`, for the field at a path such as `spec.size`.
    pub fn invalid_field(path: &str, message: impl fmt::Display) -> Self {
        Self::invalid("InvalidSpec", format_args!("{path}: {message}"))
    }

    /// The host tries again, with backoff.
    pub fn retry(reason: &str, message: impl fmt::Display) -> Self {
        Self { recovery: Recovery::Retry(None), ..Self::invalid(reason, message) }
    }

    /// Has the host try again after this delay.
    #[must_use]
    pub fn after(self, delay: Duration) -> Self {
        Self { recovery: Recovery::Retry(Some(delay)), ..self }
    }

    /// The cause in one word.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The cause in full.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the host tries again with nothing changed.
    pub fn is_retried(&self) -> bool {
        self.recovery != Recovery::OnChange
    }

    /// The delay given to [`Error::after`].
    pub fn delay(&self) -> Option<Duration> {
        match self.recovery {
            Recovery::Retry(delay) => delay,
            Recovery::OnChange => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.message)
    }
}

impl std::error::Error for Error {}
