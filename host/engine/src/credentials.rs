//! Removes a call's tokens and private keys from what outlives the call.
//!
//! A recording holds Secrets as they are, and a status is the plugin's to fill. These two kinds of value are kept out of
//! both, since they let their holder act as someone else.

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{Reply, recording::Answer, redact::REDACTED, tokens::PLACEHOLDER};

/// A shorter text could be an ordinary word. At most the last 11 bytes of a key are on so short a line.
const MIN_LENGTH: usize = 16;
/// Base64 within base64: a key in a kubeconfig, in a Secret, in the body of a response.
const MAX_DEPTH: usize = 3;

/// The tokens of one call, and each line of its private keys. A key is then found however its lines are joined.
pub(crate) struct Credentials(Option<AhoCorasick>);

impl Credentials {
    pub fn of(answers: &[Answer]) -> Self {
        let words: Vec<&str> = answers.iter().flat_map(words_of).collect();
        if words.is_empty() {
            return Self(None);
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(words);
        Self(Some(finder.expect("the limits on a call keep the words few")))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Redacts what a reply would put on its parent. Children are left alone, since a Secret may be meant to hold them.
    pub fn redact(&self, reply: &mut Reply) {
        let Reply::Desired(desired) = reply else { return };
        for text in desired.status.iter_mut().chain(&mut desired.metadata) {
            self.replace(text, MAX_DEPTH, |_| REDACTED.into());
        }
    }

    /// Overwrites them in every string, with a filler of their length that is valid wherever they were. A replay then
    /// gets the same filler as an answer that the recorded reply has in their place.
    pub fn blank(&self, value: &mut Value) {
        let filler = |word: &str| word.chars().map(|c| if c == '=' { c } else { 'A' }).collect();
        match value {
            Value::String(text) => self.replace(text, MAX_DEPTH, filler),
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.blank(field)),
            _ => {}
        }
    }

    fn replace(&self, text: &mut String, depth: usize, stand_in: fn(&str) -> String) {
        let Some(finder) = &self.0 else { return };
        let mut cleaned = String::with_capacity(text.len());
        finder.replace_all_with(text, &mut cleaned, |_, word, cleaned| {
            cleaned.push_str(&stand_in(word));
            true
        });
        text.clear();
        for piece in cleaned.split_inclusive(|c| !is_base64(c)) {
            let run = piece.trim_end_matches(|c| !is_base64(c));
            match decode(run).filter(|_| depth > 0) {
                Some(mut plain) => {
                    self.replace(&mut plain, depth - 1, stand_in);
                    BASE64_STANDARD.encode_string(plain, text);
                }
                None => text.push_str(run),
            }
            text.push_str(&piece[run.len()..]);
        }
    }
}

/// The token or the lines of a private key in an answer.
pub(crate) fn words_of(answer: &Answer) -> Vec<&str> {
    match answer {
        Answer::Token { result: Ok(token), .. } if token != PLACEHOLDER => vec![token],
        Answer::Tls { keys, .. } => {
            keys.iter().flat_map(|key| key.split(|c| !is_base64(c))).filter(|line| line.len() >= MIN_LENGTH).collect()
        }
        _ => Vec::new(),
    }
}

/// The decoder takes only the one canonical spelling, so a text that stays the same is encoded as it was.
fn decode(run: &str) -> Option<String> {
    if run.len() < MIN_LENGTH {
        return None;
    }
    String::from_utf8(BASE64_STANDARD.decode(run).ok()?).ok()
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=".contains(c)
}

#[cfg(test)]
mod tests {
    use pintle_model::credentials::TokenRequest;
    use serde_json::json;

    use super::*;

    const TOKEN: &str = "header-0123.payload_4567.signature";
    const LINES: [&str; 2] = ["bGluZSBvbmUgb2YgdGhlIGtleQ+/", "bGluZSB0d28gb2YgaXQ="];

    #[test]
    fn no_encoding_or_offset_keeps_a_key_or_a_token_in_a_recording() {
        let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", LINES.join("\n"));
        let request = TokenRequest { namespace: None, service_account: "a".into(), audiences: Vec::new() };
        let credentials = Credentials::of(&[
            Answer::Tls { keys: vec![key.clone()], result: Ok(()) },
            Answer::Token { request, result: Ok(TOKEN.into()) },
        ]);
        let wrap = |text: String| json!({"data": {"a": BASE64_STANDARD.encode(text)}, "kept": "as it was"}).to_string();
        for offset in 0..3 {
            for depth in 0..=MAX_DEPTH {
                let nest = |text: String| json!([(0..depth).fold(text, |text, _| wrap(text))]);
                let plain = format!("{} {key} Bearer {TOKEN}", "x".repeat(offset));
                let blanked = (plain.replace(LINES[0], &"A".repeat(28)))
                    .replace(LINES[1], &format!("{}=", "A".repeat(19)))
                    .replace(TOKEN, &"A".repeat(TOKEN.len()));
                let mut value = nest(plain);
                credentials.blank(&mut value);
                assert_eq!(value, nest(blanked), "offset {offset}, depth {depth}");
            }
        }
    }
}
