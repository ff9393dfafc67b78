//! Why a step did not pass.

use std::{fmt, time::Duration};

use pintle_model::{crd::Violation, input::FieldPath};
use similar::TextDiff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The scenario cannot be run as it is written, whatever the plugin does.
    Malformed,
    /// The private API server gave no answer, or a file could not be written.
    Unavailable,
    /// An object was not admitted, and nothing was stored.
    Denied,
    /// A step acts on an object that does not exist.
    Missing,
    /// The plugin crashed, or passed one of its limits.
    Trapped,
    /// The plugin never comes to rest.
    Restless,
    /// An expectation does not hold.
    Unmet,
}

impl Cause {
    /// An error says nothing about the plugin.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Malformed | Self::Unavailable)
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    /// Within the step, or within the scenario if it failed before its first step.
    pub path: FieldPath,
    pub message: String,
    /// From what was expected to what was found. It may be empty.
    pub diff: String,
}

impl Failure {
    pub fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self { cause, path: FieldPath::default(), message: message.to_string(), diff: String::new() }
    }

    pub(crate) fn of(cause: Cause, violation: Violation) -> Self {
        Self { path: violation.field.clone(), ..Self::new(cause, violation) }
    }

    pub(crate) fn under(mut self, outer: &FieldPath) -> Self {
        self.path.0.splice(0..0, outer.0.iter().cloned());
        self
    }

    pub(crate) fn in_key(self, key: &str) -> Self {
        self.under(&FieldPath::of(&[key]))
    }

    pub(crate) fn in_item(self, index: usize) -> Self {
        self.under(&FieldPath::default().index(index))
    }

    pub(crate) fn with_diff(self, expected: &str, found: &str) -> Self {
        let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(expected, found);
        let diff = lines.unified_diff().context_radius(6).header("expected", "found").to_string();
        Self { diff, ..self }
    }
}
