//! Things that many operators need, and that are easy to get subtly wrong.

mod rollout;
mod run_once;
mod secret;

pub use rollout::{Rollout, roll};
pub use run_once::{Run, RunState, run_once};
pub use secret::GeneratedSecret;
use serde::Serialize;

use crate::{json, names::digest};

/// A short hash of a value, whatever the order of its keys. In an annotation of a Pod template, it rolls the Pods when
/// the value changes. It never changes between releases.
///
/// ```
/// # use pintle_sdk::{patterns::checksum, prelude::*};
/// assert_eq!(checksum(&json!({})), "44136fa355b3678a1146ad16f7e8649e");
/// ```
pub fn checksum(value: &impl Serialize) -> String {
    checksum_of_json(&json::text(value))
}

fn checksum_of_json(text: &str) -> String {
    let mut value = json::tree(text);
    value.sort_all_objects();
    digest(&json::text(&value), 32)
}
