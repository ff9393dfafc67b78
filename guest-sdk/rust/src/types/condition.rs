use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

/// One aspect of an object's state, for [`Desired::condition`](crate::Desired::condition) or read from a child's
/// `/status/conditions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "One aspect of the object's state.")]
#[non_exhaustive]
pub struct Condition {
    /// The aspect, in one CamelCase word.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one CamelCase word.
    #[serde(default)]
    pub reason: String,
    /// The cause in full.
    #[serde(default)]
    pub message: String,
    /// When the status last changed. The host fills it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
}

impl Condition {
    /// A condition of the plugin's own type.
    pub fn new(r#type: &str, holds: bool, reason: &str, message: impl Display) -> Self {
        Self {
            r#type: r#type.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message.to_string(),
            last_transition_time: None,
        }
    }

    /// The parent is ready, however its children fare.
    pub fn ready() -> Self {
        Self::new("Ready", true, "Ready", "")
    }

    /// The parent is not ready.
    pub fn not_ready(reason: &str, message: impl Display) -> Self {
        Self::new("Ready", false, reason, message)
    }

    /// Whether the status is `True`.
    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}
