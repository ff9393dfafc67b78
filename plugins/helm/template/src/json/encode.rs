//! Go's `json.Marshal`.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::value::{Walk, runes};
use crate::{Result, Value, format};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `json.Marshal`.
    Compact,
    /// `json.MarshalIndent` with two spaces.
    Indented,
    /// Compact, with `<`, `>` and `&` left as they are.
    Raw,
}

pub fn encode(value: &Value) -> Result<Vec<u8>> {
    encode_with(value, Style::Compact)
}

pub fn encode_with(value: &Value, style: Style) -> Result<Vec<u8>> {
    let mut encoder = Encoder { out: Vec::new(), style, walk: Walk::default() };
    encoder.value(value, 0)?;
    Ok(encoder.out)
}

struct Encoder {
    out: Vec<u8>,
    style: Style,
    walk: Walk,
}

impl Encoder {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.walk.visit(depth)?;
        match value {
            Value::Nil => self.out.extend(b"null"),
            Value::List(list) if list.is_nil() => self.out.extend(b"null"),
            Value::Map(map) if map.is_nil() => self.out.extend(b"null"),
            Value::Float(number) => self.float(*number)?,
            Value::String(string) => self.string(string),
            Value::Bytes(bytes) => self.string(BASE64_STANDARD.encode(bytes).as_bytes()),
            Value::List(list) => self.group(*b"[]", list.iter().map(|item| (None, item)), depth)?,
            Value::Map(map) => {
                self.group(*b"{}", map.borrow().iter().map(|(key, item)| (Some(&**key), item)), depth)?
            }
            Value::Object(object) => {
                let fields = object.json_fields().unwrap_or_else(|| object.fields());
                match object.to_json() {
                    // A struct keeps the order of its fields, which a map has lost.
                    Value::Map(map) if map.len() == fields.len() && fields.iter().all(|f| map.contains_key(f.0)) => {
                        self.group(*b"{}", fields.iter().map(|(name, item)| (Some(name.as_bytes()), item)), depth)?;
                    }
                    other => self.value(&other, depth)?,
                }
            }
            _ => format::write_value(&mut self.out, value)?,
        }
        format::check_length(&self.out)
    }

    fn group<'a>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl Iterator<Item = (Option<&'a [u8]>, &'a Value)>,
        depth: usize,
    ) -> Result<()> {
        self.out.push(open);
        let mut is_empty = true;
        for (key, item) in items {
            if !is_empty {
                self.out.push(b',');
            }
            is_empty = false;
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(key);
                self.out.extend(if self.style == Style::Indented { ": " } else { ":" }.bytes());
            }
            self.value(item, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Indented {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn float(&mut self, number: f64) -> Result<()> {
        let text = match number.abs() {
            size if !size.is_finite() => {
                return Err(format!("json: unsupported value: {}", format::float(number)).into());
            }
            1e21.. => format!("{number:e}").replace('e', "e+"),
            0.0 | 1e-6.. => number.to_string(),
            _ => format!("{number:e}"),
        };
        self.out.extend(text.bytes());
        Ok(())
    }

    fn string(&mut self, string: &[u8]) {
        self.out.push(b'"');
        for (rune, bytes) in runes(string) {
            match rune {
                '"' | '\\' => self.out.extend([b'\\', bytes[0]]),
                '\x08' => self.out.extend(b"\\b"),
                '\x0c' => self.out.extend(b"\\f"),
                '\n' => self.out.extend(b"\\n"),
                '\r' => self.out.extend(b"\\r"),
                '\t' => self.out.extend(b"\\t"),
                '<' | '>' | '&' if self.style == Style::Raw => self.out.push(bytes[0]),
                char::REPLACEMENT_CHARACTER if bytes.len() == 1 => self.out.extend(b"\\ufffd"),
                ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    self.out.extend(format!("\\u{:04x}", u32::from(rune)).bytes());
                }
                _ => self.out.extend_from_slice(bytes),
            }
        }
        self.out.push(b'"');
    }
}
