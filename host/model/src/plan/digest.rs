//! The value of `pintle.dev/applied`.
//!
//! It is a stored format: were it to change, a new host would rewrite every child. So it is spelt out here, and owes
//! nothing to the order in which a JSON library keeps members or the way that it prints numbers.

use serde_json::Value;
use sha2::{Digest, Sha256};

pub(super) fn of(body: &Value) -> String {
    let mut hasher = Sha256::new();
    feed(&mut hasher, body);
    hex::encode(&hasher.finalize()[..12])
}

fn feed(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::Null => head(hasher, b'n', 0),
        Value::Bool(flag) => head(hasher, b'b', u64::from(*flag)),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(natural), _) => head(hasher, b'+', natural),
            (_, Some(negative)) => head(hasher, b'-', negative.unsigned_abs()),
            _ => head(hasher, b'f', number.as_f64().unwrap_or_default().to_bits()),
        },
        Value::String(string) => text(hasher, string),
        Value::Array(items) => {
            head(hasher, b'[', items.len() as u64);
            items.iter().for_each(|item| feed(hasher, item));
        }
        Value::Object(members) => {
            head(hasher, b'{', members.len() as u64);
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            for (key, value) in members {
                text(hasher, key);
                feed(hasher, value);
            }
        }
    }
}

fn text(hasher: &mut Sha256, text: &str) {
    head(hasher, b'"', text.len() as u64);
    hasher.update(text);
}

fn head(hasher: &mut Sha256, tag: u8, number: u64) {
    hasher.update([tag]);
    hasher.update(number.to_be_bytes());
}
