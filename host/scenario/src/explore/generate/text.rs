//! Strings for a field: awkward ones, and ones that a plugin is likely to accept.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use regex::Regex;
use serde_json::Value;

use super::{
    Random,
    pattern::{Repeats, matching},
};

/// The length of the longest text for a field that states no limit. It is too long for any name or label.
const LONG: usize = 300;
/// A greater `maxLength` is not tried.
const LONGEST: usize = 5000;

/// The first has characters of one to four bytes, so that hardly any fixed offset is a character's boundary.
const AWKWARD: [&str; 8] = [
    "é日本語のテキスト😀 Straße Ελληνικά 日本語のテキスト",
    "Two Words",
    "0",
    "a.b/c:d",
    "-1",
    "it's \"quoted\" $(and) {{braced}}\nover: two lines",
    " ",
    "null",
];

/// Valid values of each `format` that the API server checks on a string. The last is the most unusual.
const FORMATS: [(&str, &[&str]); 22] = [
    ("bsonobjectid", &["507f1f77bcf86cd799439011"]),
    ("byte", &["ZXhhbXBsZQ==", "/wD+"]),
    ("cidr", &["192.0.2.0/24", "2001:db8::/32", "0.0.0.0/0"]),
    ("creditcard", &["4111111111111111"]),
    ("date", &["2030-06-01", "2028-02-29", "1970-01-01"]),
    ("datetime", &["2030-06-01T12:00:00Z", "1970-01-01T00:00:00Z", "2028-02-29T23:59:59.999+05:30"]),
    ("duration", &["1h", "1h30m", "0s"]),
    ("email", &["someone@example.com", "first.last+tag@example.org"]),
    ("hexcolor", &["#336699", "#FFF"]),
    ("hostname", &["example.com", "localhost"]),
    ("ipv4", &["192.0.2.1", "255.255.255.255", "0.0.0.0"]),
    ("ipv6", &["2001:db8::1", "::"]),
    ("isbn", &["0321751043"]),
    ("isbn10", &["0321751043"]),
    ("isbn13", &["978-0321751041"]),
    ("mac", &["00:00:5e:00:53:01"]),
    ("rgbcolor", &["rgb(0,128,255)"]),
    ("uri", &["https://example.com", "https://user@example.com:8443/a%20b?c=d"]),
    ("uuid", &["123e4567-e89b-42d3-a456-426614174000", "00000000-0000-0000-0000-000000000000"]),
    ("uuid3", &["123e4567-e89b-32d3-a456-426614174000"]),
    ("uuid4", &["123e4567-e89b-42d3-a456-426614174000"]),
    ("uuid5", &["123e4567-e89b-52d3-a456-426614174000"]),
];

/// The calls in a CEL rule that ask for a format.
const PARSERS: [(&str, &str); 3] =
    [("duration(self)", "duration"), ("timestamp(self)", "datetime"), ("url(self)", "uri")];

/// A plugin often parses a string that its schema leaves free. These go by a word in the field's name.
const CUSTOMARY: [(&[&str], &[&str]); 9] = [
    (&["image"], &["example.com/app:1.0", "example.com/app:2.0"]),
    (&["cron", "schedule"], &["0 3 * * *", "*/15 * * * *"]),
    (&["timezone"], &["Europe/Paris", "Asia/Tokyo"]),
    (&["storage", "size", "memory", "capacity"], &["2Gi", "20Gi"]),
    (&["cpu"], &["500m", "2"]),
    (&["duration", "interval", "timeout", "period", "ttl", "before", "after"], &["30m", "24h"]),
    (&["url", "uri", "endpoint"], &["https://example.com", "https://example.org/a"]),
    (&["ipaddress", "address"], &["192.0.2.1", "192.0.2.2"]),
    (&["host", "domain", "dns"], &["example.com", "www.example.org"]),
];
const PLAIN: [&str; 3] = ["alpha", "beta", "gamma"];

/// The strings in the samples, by the name of the field that holds them.
#[derive(Default)]
pub struct Words(BTreeMap<String, Vec<String>>);

impl Words {
    pub fn learn(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.0.entry(name.into()).or_default().push(text.clone()),
            Value::Array(items) => items.iter().for_each(|item| self.learn(name, item)),
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.learn(name, value)),
            _ => {}
        }
    }

    /// A text that the schema allows and that a user might write. It is the best guess if none is found.
    pub fn likely(&self, name: &str, schema: &Value, random: &mut Random) -> String {
        let mut texts = self.0.get(name).cloned().unwrap_or_default();
        texts.extend(["default", "example"].iter().filter_map(|key| schema[key].as_str()).map(String::from));
        let name = name.to_lowercase();
        let customary = CUSTOMARY.iter().find(|(words, _)| words.iter().any(|word| name.contains(word)));
        let customary = customary.filter(|_| !name.ends_with("classname") && !name.ends_with("secret"));
        let usual = of_format(schema).or(customary.map(|(_, texts)| *texts)).unwrap_or(&PLAIN);
        texts.extend(usual.iter().map(|text| resized(text, text.len().clamp(shortest(schema), longest(schema)))));
        let mut texts = allowed(schema, texts);
        if texts.len() < 2 {
            let lengths = [Repeats::Few, Repeats::Few, Repeats::Few, Repeats::Most(shortest(schema) as u32)];
            texts.extend(allowed(schema, of_pattern(schema, &lengths, random)));
        }
        texts.choose(random).map_or(PLAIN[0], String::as_str).into()
    }
}

/// The shortest and longest texts that the schema allows, and then the awkward ones.
pub fn edges(schema: &Value, random: &mut Random) -> Vec<String> {
    if let Some(texts) = of_format(schema) {
        return allowed(schema, texts.iter().rev().map(|text| text.to_string()).collect());
    }
    let mut texts = vec![resized("a", shortest(schema)), resized("a", longest(schema))];
    let lengths = [Repeats::Fewest, Repeats::Most(longest(schema) as u32), Repeats::Most(8), Repeats::Few];
    texts.extend(of_pattern(schema, &lengths, random));
    let fitted = |text: &&str| resized(text, text.chars().count().clamp(shortest(schema), longest(schema)));
    texts.extend(AWKWARD.iter().map(fitted));
    allowed(schema, texts)
}

fn of_format(schema: &Value) -> Option<&'static [&'static str]> {
    // A rule that cannot parse its text goes unchecked here, whereas the API server refuses the object.
    let mut rules = super::list(&schema["x-kubernetes-validations"]).iter().filter_map(|rule| rule["rule"].as_str());
    let parsed = rules.find_map(|rule| PARSERS.iter().find(|(call, _)| rule.contains(call))).map(|(_, format)| *format);
    // The API server ignores the dashes in a format's name.
    let format = schema["format"].as_str().or(parsed)?.replace('-', "");
    FORMATS.iter().find(|(name, _)| *name == format).map(|(_, texts)| *texts)
}

fn of_pattern(schema: &Value, lengths: &[Repeats], random: &mut Random) -> Vec<String> {
    let Some(pattern) = schema["pattern"].as_str() else { return Vec::new() };
    lengths.iter().filter_map(|&repeats| matching(pattern, repeats, random)).collect()
}

fn allowed(schema: &Value, mut texts: Vec<String>) -> Vec<String> {
    let pattern = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
    texts.retain(|text| {
        (shortest(schema)..=longest(schema)).contains(&text.chars().count())
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
    });
    texts
}

fn shortest(schema: &Value) -> usize {
    schema["minLength"].as_u64().map_or(0, |length| length as usize).min(LONGEST)
}

fn longest(schema: &Value) -> usize {
    schema["maxLength"].as_u64().map_or(LONG, |length| length as usize).clamp(shortest(schema), LONGEST)
}

fn resized(text: &str, length: usize) -> String {
    text.chars().cycle().take(length).collect()
}
