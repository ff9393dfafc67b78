//! Errors, in Go's words.

use std::fmt;

/// A place in a template's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// Counts from 1.
    pub line: usize,
    /// Counts bytes from 0, as Go does.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The source is not a template.
    Parse,
    /// An action failed. This is Go's `ExecError`.
    Execute,
    /// A function failed, and no action has added its place yet.
    Function,
    /// The template went past one of the [`Limits`](crate::Limits), where Go might have gone on.
    Limit,
}

/// Why a template could not be parsed or executed. It displays as Go's whole message.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// What this error says before its cause does.
    message: String,
    /// How much of `message` only says where the error is.
    heading: usize,
    locations: Vec<Location>,
    cause: Option<Error>,
}

impl Error {
    /// The error of a function.
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind: ErrorKind::Function, message, heading: 0, locations: Vec::new(), cause: None }))
    }

    /// The error of a function that stops where Go might have gone on.
    pub fn limit(message: impl Into<String>) -> Self {
        let mut error = Self::new(message);
        error.0.kind = ErrorKind::Limit;
        error
    }

    /// Go's `fmt.Errorf("prefix: %w", self)`.
    pub fn wrap(self, prefix: impl Into<String>) -> Self {
        let (kind, locations) = (self.0.kind, self.0.locations.clone());
        Self(Box::new(Details { kind, message: prefix.into(), heading: 0, locations, cause: Some(self) }))
    }

    /// Puts `heading`, which names `location`, before the message.
    pub(crate) fn located(mut self, kind: ErrorKind, location: Location, heading: &str) -> Self {
        if self.0.kind != ErrorKind::Limit {
            self.0.kind = kind;
        }
        self.0.message.insert_str(0, heading);
        self.0.heading += heading.len();
        self.0.locations.insert(0, location);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The outermost action that failed.
    pub fn location(&self) -> Option<&Location> {
        self.0.locations.first()
    }

    /// Every action on the way to the failure, outermost first.
    pub fn locations(&self) -> &[Location] {
        &self.0.locations
    }

    /// Go's `errors.Unwrap`.
    pub fn cause(&self) -> Option<&Error> {
        self.0.cause.as_ref()
    }

    /// The innermost message without its place, such as the text that was given to `fail`.
    pub fn root_message(&self) -> &str {
        let root = self.chain().last().unwrap_or(self);
        &root.0.message[root.0.heading..]
    }

    fn chain(&self) -> impl Iterator<Item = &Error> {
        std::iter::successors(Some(self), |error| error.cause())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.chain().skip(1).try_for_each(|cause| write!(f, ": {}", cause.0.message))
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}
