//! The contract's types, as a plugin returned them and before any check.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::ObjectId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpdatePolicy {
    #[default]
    Apply,
    CreateOnly,
    Replace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RemovalPolicy {
    #[default]
    Standard,
    Prune,
    WithParent,
    AfterFinalize,
    Retain,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Child {
    pub object: String,
    pub update: UpdatePolicy,
    pub removal: RemovalPolicy,
    pub after: Vec<ObjectId>,
    pub yielded_fields: Vec<String>,
    pub extensions: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Desired {
    pub children: Vec<Child>,
    pub keep: Vec<ObjectId>,
    pub remove: Vec<ObjectId>,
    pub status: Option<String>,
    pub metadata: Option<String>,
    pub requeue_after_ms: Option<u64>,
    pub extensions: Option<String>,
}

/// A cause, as a condition or an Event carries it. `reason` is CamelCase.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: String,
    pub message: String,
}

impl Problem {
    pub fn new(reason: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { reason: reason.into(), message: message.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Failure {
    Retry { problem: Problem, after_ms: Option<u64> },
    Invalid(Problem),
}

/// What `finalize` returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Pending(Desired),
    Done,
}

/// What `admit` returns for an object that it accepts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Admitted {
    pub object: Option<String>,
    pub warnings: Vec<String>,
}
