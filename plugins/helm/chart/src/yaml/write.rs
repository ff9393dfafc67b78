//! `toYaml`. Charts take checksums of its output, so one different byte would restart Pods after a takeover.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use go_template::{Error, List, MAX_VALUE_DEPTH, Map, Str, Value, format, json};

use super::scalar::{Output, is_break};
use super::{order, read};

/// A longer key is written after a `?`.
const MAX_SIMPLE_KEY: usize = 128;
/// Maps that share their entries can stand for far more text than they take memory.
const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `toYaml`: the value goes through JSON first, lists are not indented, and long lines are folded.
    Compact,
    /// `toYamlPretty`.
    Pretty,
}

/// What stands before a value on its line, with the indent of that line's map or list.
#[derive(Clone, Copy)]
enum After {
    Nothing,
    Key(usize),
    /// A `-`, or the `:` of a key that was written after a `?`.
    Indicator(usize),
}

pub(crate) fn write(value: &Value, style: Style) -> Result<String, Error> {
    let mut output = Output { text: String::new(), column: 0, style };
    output.value(value, After::Nothing, 0)?;
    output.start_line(0);
    Ok(output.text)
}

pub(crate) fn check_limits(depth: usize, written: &str) -> Result<(), Error> {
    if depth > MAX_VALUE_DEPTH {
        return Err(Error::limit(format!("a value nests deeper than {MAX_VALUE_DEPTH} levels, or contains itself")));
    }
    if written.len() > MAX_BYTES {
        return Err(Error::limit(format!("a value takes more than {} MiB to write", MAX_BYTES >> 20)));
    }
    Ok(())
}

impl Output {
    fn value(&mut self, value: &Value, after: After, depth: usize) -> Result<(), Error> {
        check_limits(depth, &self.text)?;
        let is_compact = self.style == Style::Compact;
        let word: Cow<str> = match value {
            Value::Object(object) => return self.value(&object.to_json(), after, depth + 1),
            Value::Bytes(bytes) if is_compact => {
                return self.value(&BASE64_STANDARD.encode(&bytes[..]).into(), after, depth);
            }
            Value::Bytes(bytes) => {
                return self.value(
                    &bytes.iter().map(|byte| Value::Uint8(*byte)).collect::<List>().into(),
                    after,
                    depth,
                );
            }
            Value::String(text) => {
                let text = self.text_of(text)?;
                let indent = self.start_scalar(after);
                self.string(&text, Some(indent));
                return Ok(());
            }
            Value::Map(map) if !map.is_empty() => return self.map(map, after, depth),
            Value::List(items) if !items.is_empty() => return self.list(items, after, depth),
            Value::Map(map) => if is_compact && map.is_nil() { "null" } else { "{}" }.into(),
            Value::List(items) => if is_compact && items.is_nil() { "null" } else { "[]" }.into(),
            Value::Nil => "null".into(),
            Value::Float(number) => float(*number, self.style)?.into(),
            other => other.to_text()?.to_string().into(),
        };
        self.start_scalar(after);
        self.push_str(&word);
        Ok(())
    }

    /// Returns the indent of the scalar's further lines.
    fn start_scalar(&mut self, after: After) -> usize {
        match after {
            After::Nothing => 2,
            After::Key(indent) | After::Indicator(indent) => {
                self.push(' ');
                indent + 2
            }
        }
    }

    /// The first entry after an indicator shares its line.
    fn start_entry(&mut self, index: usize, after: After, indent: usize) {
        if index == 0 && matches!(after, After::Indicator(_)) { self.push(' ') } else { self.start_line(indent) }
    }

    fn list(&mut self, items: &List, after: After, depth: usize) -> Result<(), Error> {
        let indent = match after {
            After::Nothing => 0,
            After::Key(indent) if self.style == Style::Compact => indent,
            After::Key(indent) | After::Indicator(indent) => indent + 2,
        };
        for (index, item) in items.iter().enumerate() {
            self.start_entry(index, after, indent);
            self.push('-');
            self.value(item, After::Indicator(indent), depth + 1)?;
        }
        Ok(())
    }

    fn map(&mut self, map: &Map, after: After, depth: usize) -> Result<(), Error> {
        let indent = match after {
            After::Nothing => 0,
            After::Key(indent) | After::Indicator(indent) => indent + 2,
        };
        let mut entries = Vec::with_capacity(map.len());
        for (key, value) in map.entries() {
            entries.push((self.text_of(&key)?.into_owned(), value));
        }
        order::sort(&mut entries, self.style);
        for (index, (key, value)) in entries.iter().enumerate() {
            self.start_entry(index, after, indent);
            if key.len() <= MAX_SIMPLE_KEY && !key.contains(is_break) {
                self.string(key, None);
                self.push(':');
                self.value(value, After::Key(indent), depth + 1)?;
            } else {
                self.push_str("? ");
                self.string(key, Some(indent + 2));
                self.start_line(indent);
                self.push(':');
                self.value(value, After::Indicator(indent), depth + 1)?;
            }
        }
        Ok(())
    }

    /// Helm writes JSON and reads that as YAML, which changes or refuses a few characters.
    fn text_of<'a>(&self, string: &'a Str) -> Result<Cow<'a, str>, Error> {
        let is_affected = |char| matches!(char, '\u{7F}'..='\u{9F}' | '\u{FFFE}' | '\u{FFFF}');
        match (std::str::from_utf8(string), self.style) {
            (Ok(text), Style::Pretty) => Ok(text.into()),
            (Err(_), Style::Pretty) => Err(Error::limit("toYamlPretty does not support binary data; use b64enc")),
            (Ok(text), Style::Compact) if !text.contains(is_affected) => Ok(text.into()),
            (_, Style::Compact) => {
                let encoded = json::encode(&Value::String(string.clone()))?;
                let reread = read(&String::from_utf8_lossy(&encoded)).map_err(|error| format!("yaml: {error}"))?;
                Ok(reread.as_str().unwrap_or_default().to_owned().into())
            }
        }
    }
}

fn float(number: f64, style: Style) -> Result<String, Error> {
    if style == Style::Pretty {
        return Ok(format::float(number).replace("+Inf", ".inf").replace("-Inf", "-.inf").replace("NaN", ".nan"));
    }
    if !number.is_finite() {
        return Err(format!("json: unsupported value: {}", format::float(number)).into());
    }
    // JSON has a whole number without a fraction, and YAML reads that as an integer if it fits in 64 bits.
    let digits = number.to_string();
    match digits.parse::<i128>() {
        Ok(whole) if (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&whole) => Ok(whole.to_string()),
        _ => Ok(format::float(number)),
    }
}
