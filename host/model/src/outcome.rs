//! What became of one child in one pass. Logs, Events, diffs and metrics share these words.

use std::fmt;

use crate::reply::Problem;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Created,
    Configured,
    /// Deleted so that the next pass can make it again.
    Replaced,
    Unchanged,
    Deleted,
    /// Of a Pod, which need not be a child.
    Evicted,
    /// Left as it is for now, for this reason.
    Skipped(String),
    Failed(Problem),
}

impl Outcome {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Replaced => "replaced",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Evicted => "evicted",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        if let Self::Failed(problem) = self { Some(problem) } else { None }
    }

    pub fn is_write(&self) -> bool {
        matches!(self, Self::Created | Self::Configured | Self::Replaced | Self::Deleted | Self::Evicted)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
