//! Keeps secret values out of what a plugin says.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// Shorter values would match ordinary words.
const MIN_BYTES: usize = 6;
/// A Secret's other keys, such as `host` and `username`, hold words that messages need.
const SENSITIVE_KEYS: [&str; 9] = ["pass", "token", "key", "secret", "auth", "cred", "uri", "url", "dsn"];

#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn add_value(&mut self, value: &[u8]) {
        if value.len() >= MIN_BYTES {
            self.0.push(BASE64_STANDARD.encode(value));
            self.0.extend(
                str::from_utf8(value).ok().map(str::trim).filter(|text| text.len() >= MIN_BYTES).map(Into::into),
            );
        }
    }

    /// Adds a Secret's values: all as its body encodes them, and the sensitive ones also as plain text.
    pub fn add_secret(&mut self, json: &str) {
        let secret: Value = serde_json::from_str(json).unwrap_or_default();
        let values = |field| {
            secret[field].as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)))
        };
        let decoded = values("data").filter_map(|(key, encoded)| Some((key, BASE64_STANDARD.decode(encoded).ok()?)));
        for (key, value) in decoded.chain(values("stringData").map(|(key, text)| (key, text.into()))) {
            if SENSITIVE_KEYS.iter().any(|word| key.to_ascii_lowercase().contains(word)) {
                self.add_value(&value);
            } else if value.len() >= MIN_BYTES {
                self.0.push(BASE64_STANDARD.encode(value));
            }
        }
    }

    pub fn redact(&self, text: &mut String) {
        // Longest first: a URI holds the password, and would no longer match once that was gone.
        let mut found: Vec<_> = self.0.iter().filter(|value| text.contains(*value)).collect();
        found.sort_by_key(|value| std::cmp::Reverse(value.len()));
        for value in found {
            *text = text.replace(value, "[redacted]");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_logged_secret_shows_no_value_but_a_host_name_stays_readable() {
        let data = json!({"password": BASE64_STANDARD.encode("hunter22"), "host": BASE64_STANDARD.encode("db.local")});
        let mut redactor = Redactor::default();
        redactor.add_secret(&json!({"data": data}).to_string());
        let mut text = format!("{data} db.local refused hunter22");
        redactor.redact(&mut text);
        assert_eq!(text, r#"{"host":"[redacted]","password":"[redacted]"} db.local refused [redacted]"#);
    }
}
