//! Keeps the values of Secrets out of statuses, Events, logs and previews.

use std::sync::{Arc, OnceLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_model::{keys, object::Object};
use serde_json::Value;

use crate::{credentials, recording::Answer};

/// It is not base64, so that the API server refuses a masked Secret instead of storing it.
pub const MASK: &str = "***";
pub(crate) const REDACTED: &str = "[redacted]";
const MASK_BEFORE: &str = "*** (before)";
const MASK_AFTER: &str = "*** (after)";
/// The maps that hold a Secret's values. kubectl copies a whole object into an annotation.
const PLACES: [(&str, Option<&str>); 3] =
    [("/data", None), ("/stringData", None), ("/metadata/annotations", Some(keys::LAST_APPLIED))];
/// A shorter value would match ordinary words.
const MIN_BYTES: usize = 6;
/// A Secret's other keys, such as `host` and `username`, hold words that messages need.
const SENSITIVE_KEYS: [&str; 9] = ["pass", "token", "key", "secret", "auth", "cred", "uri", "url", "dsn"];

/// Learns the secrets that a call saw or returned, and hides them wherever they turn up.
#[derive(Default)]
pub struct Redactor {
    /// Secrets as JSON. Most passes have nothing to redact, so they are decoded only on first use.
    secrets: Vec<Arc<str>>,
    values: Vec<Vec<u8>>,
    words: OnceLock<Vec<Word>>,
    show_secrets: bool,
}

struct Word {
    text: String,
    /// Whether it is the plain text of a key that does not look sensitive.
    looks_harmless: bool,
}

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// The decoded values in a Secret's `data`.
pub fn secret_values(secret: &Value) -> impl Iterator<Item = (String, Vec<u8>)> {
    let data = secret["data"].as_object().into_iter().flatten();
    data.filter_map(|(key, value)| Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?)))
}

impl Redactor {
    /// With `show_secrets`, it hides nothing.
    pub fn new(show_secrets: bool) -> Self {
        Self { show_secrets, ..Self::default() }
    }

    pub fn learn_object(&mut self, object: &Object) {
        if object.kind().is("v1", "Secret") {
            self.learn_secret(object.json().clone());
        }
    }

    pub fn learn_body(&mut self, body: &Value) {
        if is_secret(body) {
            self.learn_secret(body.to_string().into());
        }
    }

    pub fn learn_value(&mut self, value: &[u8]) {
        self.values.push(value.into());
        self.words.take();
    }

    pub fn learn_answer(&mut self, answer: &Answer) {
        match answer {
            Answer::Secret { value, .. } => self.learn_value(&value.0),
            Answer::Token { .. } | Answer::Tls { .. } => {
                let keys = if let Answer::Tls { keys, .. } = answer { keys.as_slice() } else { &[] };
                let words = keys.iter().map(String::as_str).chain(credentials::words_of(answer));
                words.for_each(|word| self.learn_value(word.as_bytes()));
            }
            _ => answer.secrets().iter().for_each(|secret| self.learn_secret(secret.as_str().into())),
        }
    }

    pub fn learn_from(&mut self, other: &Self) {
        self.secrets.extend_from_slice(&other.secrets);
        self.values.extend_from_slice(&other.values);
        self.words.take();
    }

    fn learn_secret(&mut self, json: Arc<str>) {
        self.secrets.push(json);
        self.words.take();
    }

    pub fn text(&self, text: &mut String) {
        self.replace(text, |word| !word.looks_harmless);
    }

    /// For the API server's messages. They quote whatever value they refuse, so here no key counts as harmless.
    pub fn refusal(&self, text: &mut String) {
        self.replace(text, |_| true);
    }

    fn replace(&self, text: &mut String, is_hidden: impl Fn(&Word) -> bool) {
        if self.show_secrets || text.is_empty() {
            return;
        }
        for word in self.words.get_or_init(|| self.decode()) {
            if is_hidden(word) && text.contains(&word.text) {
                *text = text.replace(&word.text, REDACTED);
            }
        }
    }

    fn decode(&self) -> Vec<Word> {
        let mut words = Vec::new();
        let mut add = |value: &[u8], looks_harmless| {
            if value.len() >= MIN_BYTES {
                words.push(Word { text: BASE64_STANDARD.encode(value), looks_harmless: false });
            }
            if let Some(text) = str::from_utf8(value).ok().map(str::trim).filter(|text| text.len() >= MIN_BYTES) {
                words.push(Word { text: text.into(), looks_harmless });
                // A message that quotes a value escapes the quotes and line breaks in it.
                let quoted = Value::from(text).to_string();
                let escaped = &quoted[1..quoted.len() - 1];
                if escaped != text {
                    words.push(Word { text: escaped.into(), looks_harmless });
                }
            }
        };
        for value in &self.values {
            add(value, false);
        }
        for secret in &self.secrets {
            for (key, value) in secret_values(&serde_json::from_str(secret).unwrap_or_default()) {
                let key = key.to_ascii_lowercase();
                add(&value, !SENSITIVE_KEYS.iter().any(|sensitive| key.contains(sensitive)));
            }
        }
        // The longest goes first: a URI holds the password, and would no longer match once that was gone.
        words.sort_by_key(|word| std::cmp::Reverse(word.text.len()));
        words
    }

    /// Masks a Secret, and redacts every string of any object.
    pub fn object(&self, object: &mut Value) {
        self.mask_pair(&mut Value::Null, object);
        self.strings(object);
    }

    /// Masks two versions of a Secret so that a value that changed is still seen to. Either may be null.
    pub fn mask_pair(&self, before: &mut Value, after: &mut Value) {
        if self.show_secrets || !(is_secret(before) || is_secret(after)) {
            return;
        }
        let unmasked_before = before.clone();
        mask(before, after, MASK_BEFORE);
        mask(after, &unmasked_before, MASK_AFTER);
    }

    pub fn strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strings(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.strings(field)),
            _ => {}
        }
    }
}

/// A value that is different in `other` gets the mask `changed`.
fn mask(secret: &mut Value, other: &Value, changed: &str) {
    for (place, only_key) in PLACES {
        let values = secret.pointer_mut(place).and_then(Value::as_object_mut).into_iter().flatten();
        for (key, value) in values.filter(|(key, _)| only_key.is_none_or(|only| only == *key)) {
            let differs = other.pointer(place).and_then(|map| map.get(key)).is_some_and(|other| other != value);
            *value = if differs { changed } else { MASK }.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn login() -> Value {
        let data = json!({"password": BASE64_STANDARD.encode("hunter22"), "host": BASE64_STANDARD.encode("db.local")});
        json!({"apiVersion": "v1", "kind": "Secret", "data": data})
    }

    #[test]
    fn a_logged_secret_shows_no_value_and_its_host_name_is_hidden_only_in_a_refusal() {
        let mut redactor = Redactor::default();
        redactor.learn_body(&login());
        let mut text = format!("{} db.local refused hunter22", login()["data"]);
        redactor.text(&mut text);
        assert_eq!(text, r#"{"host":"[redacted]","password":"[redacted]"} db.local refused [redacted]"#);
        redactor.refusal(&mut text);
        assert!(text.ends_with("} [redacted] refused [redacted]"), "{text}");
    }

    #[test]
    fn a_password_is_masked_where_it_was_copied_to_unless_asked_for() {
        for (show, expected) in [(false, "db://me:[redacted]@host"), (true, "db://me:hunter22@host")] {
            let mut redactor = Redactor::new(show);
            redactor.learn_body(&login());
            let mut config = json!({"kind": "ConfigMap", "data": {"url": "db://me:hunter22@host"}});
            redactor.object(&mut config);
            assert_eq!(config["data"]["url"], expected);
        }
    }
}
