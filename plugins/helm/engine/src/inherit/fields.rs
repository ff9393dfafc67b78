//! Pairs the texts in the objects of one render with those at the same places in other objects.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::Objects;
use crate::objects::Rendered;

pub struct Field<'a> {
    /// Its key, or that of the list that it is in.
    name: &'a str,
    pub ours: &'a str,
    pub theirs: &'a str,
}

impl Field<'_> {
    pub fn pin(&self) -> String {
        pin(self.name, self.ours)
    }

    pub fn is_checksum(&self) -> bool {
        let is_digest = |text: &str| text.len() >= 32 && text.bytes().all(|c| c.is_ascii_hexdigit());
        is_digest(self.ours) && is_digest(self.theirs)
    }
}

/// A pin has no path, so that it also holds for a copy of the field, such as the `caBundle` of one more webhook.
fn pin(name: &str, ours: &str) -> String {
    crate::digest([name, ours])
}

pub fn paired<'a>(rendered: &'a Rendered, others: &'a Objects) -> Vec<Field<'a>> {
    let mut fields = Vec::new();
    for object in rendered.all() {
        if let Some(other) = others.get(&object.key) {
            pair("", &object.body, other, &mut fields);
        }
    }
    fields
}

fn pair<'a>(name: &'a str, ours: &'a Value, theirs: &'a Value, fields: &mut Vec<Field<'a>>) {
    match (ours, theirs) {
        (Value::String(ours), Value::String(theirs)) => fields.push(Field { name, ours, theirs }),
        (Value::Object(members), _) => members.iter().for_each(|(key, ours)| pair(key, ours, &theirs[key], fields)),
        (Value::Array(ours), Value::Array(theirs)) => {
            for (index, item) in ours.iter().enumerate() {
                let counterpart = match item.get("name") {
                    Some(item_name) => theirs.iter().find(|other| other["name"] == *item_name),
                    None => theirs.get(index),
                };
                if let Some(counterpart) = counterpart {
                    pair(name, item, counterpart, fields);
                }
            }
        }
        _ => {}
    }
}

pub fn replace_pinned(name: &str, value: &mut Value, pins: &BTreeMap<String, String>) {
    match value {
        Value::String(text) => {
            if let Some(pinned) = pins.get(&pin(name, text)) {
                text.clone_from(pinned);
            }
        }
        Value::Object(members) => members.iter_mut().for_each(|(key, value)| replace_pinned(key, value, pins)),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_pinned(name, item, pins)),
        _ => {}
    }
}

pub fn from_base64(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

/// The first line of the data of a key or certificate in a text, which may be in base64. No two have the same.
pub fn pem_in(text: &str) -> Option<String> {
    let decoded = from_base64(text);
    let mut lines = decoded.as_deref().unwrap_or(text).lines().skip_while(|line| !line.contains("-----BEGIN "));
    lines.nth(1).map(|line| line.trim().to_owned()).filter(|line| !line.is_empty())
}
