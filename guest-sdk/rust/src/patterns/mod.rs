//! Things that many operators need, and that are easy to get subtly wrong.

mod rollout;
mod run_once;
mod secret;

pub use rollout::{Rollout, roll};
pub use run_once::{Run, RunState, run_once};
pub use secret::GeneratedSecret;
use serde::Serialize;
use serde_json::Value;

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
    spell_out_floats(&mut value);
    digest(&json::text(&value), 32)
}

/// JSON libraries, and their versions, print floats differently.
fn spell_out_floats(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            *value = serde_json::json!({ "f64": number.as_f64().map(f64::to_bits) })
        }
        Value::Array(items) => items.iter_mut().for_each(spell_out_floats),
        Value::Object(members) => members.values_mut().for_each(spell_out_floats),
        _ => {}
    }
}
