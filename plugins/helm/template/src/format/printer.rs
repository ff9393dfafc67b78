//! Prints one value under one verb.

use super::quote::{can_backquote, is_printable, quote_with};
use super::{check_length, number, push_rune};
use crate::value::{Walk, runes};
use crate::{List, Map, Object, Result, Value};

/// A verb with its flags, such as `%-8.2f`.
#[derive(Clone, Copy)]
pub(super) struct Spec {
    pub verb: char,
    pub width: usize,
    pub precision: Option<usize>,
    pub plus: bool,
    pub minus: bool,
    pub sharp: bool,
    pub space: bool,
    pub zero: bool,
    /// `%+v`.
    pub field_names: bool,
    /// `%#v`.
    pub go_syntax: bool,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            verb: 'v',
            width: 0,
            precision: None,
            plus: false,
            minus: false,
            sharp: false,
            space: false,
            zero: false,
            field_names: false,
            go_syntax: false,
        }
    }
}

impl Spec {
    pub fn pads_with_zeros(&self) -> bool {
        self.zero && !self.minus
    }

    pub fn is_plain(&self) -> bool {
        self.width == 0 && self.precision.is_none() && !self.plus && !self.space
    }
}

pub(super) struct Printer<'a> {
    out: &'a mut Vec<u8>,
    spec: Spec,
    walk: Walk,
}

impl<'a> Printer<'a> {
    pub fn new(out: &'a mut Vec<u8>, spec: Spec) -> Self {
        Self { out, spec, walk: Walk::default() }
    }

    pub fn argument(&mut self, value: &Value) -> Result<()> {
        match (value, self.spec.verb) {
            (Value::Nil, 'v' | 'T') => self.pad(b"<nil>"),
            (_, 'T') => self.pad(self.truncated(value.type_name().as_bytes())),
            (Value::List(_) | Value::Map(_), 'p') => return Err("%p is not supported: values have no address".into()),
            (Value::Nil, _) | (_, 'p' | 'w') => self.bad_verb(value)?,
            (Value::Object(object), _) if value.kind() == "ptr" && !self.uses_string_method(&**object) => {
                self.write("&");
                self.value(value, 0)?;
            }
            _ => self.value(value, 0)?,
        }
        Ok(())
    }

    /// Prints what a pointer points at, or else the value.
    pub fn pointee(&mut self, value: &Value) -> Result<()> {
        self.value(value, 0)
    }

    fn write(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn pad(&mut self, text: &[u8]) {
        self.pad_with(text, if self.spec.pads_with_zeros() { b'0' } else { b' ' });
    }

    fn pad_with(&mut self, text: &[u8], filler: u8) {
        let missing = self.spec.width - runes(text).take(self.spec.width).count();
        let (before, after) = if self.spec.minus { (0, missing) } else { (missing, 0) };
        self.out.resize(self.out.len() + before, filler);
        self.out.extend_from_slice(text);
        self.out.resize(self.out.len() + after, filler);
    }

    fn truncated<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        let Some(count) = self.spec.precision else { return text };
        &text[..runes(text).take(count).map(|(_, bytes)| bytes.len()).sum()]
    }

    fn bad_verb(&mut self, value: &Value) -> Result<()> {
        let verb = std::mem::replace(&mut self.spec.verb, 'v');
        self.write("%!");
        push_rune(self.out, verb);
        self.write("(");
        self.write(value.type_name());
        if !value.is_nil() {
            self.write("=");
            self.argument(value)?;
        }
        self.write(")");
        self.spec.verb = verb;
        Ok(())
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.walk.visit(depth)?;
        match (value, self.spec.verb) {
            (Value::Nil, _) => self.write(if self.spec.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            (Value::Bool(value), 'v' | 't') => self.pad(if *value { b"true" } else { b"false" }),
            (Value::String(text), 'v' | 's' | 'q' | 'x' | 'X') | (Value::Bytes(text), 's' | 'q' | 'x' | 'X') => {
                self.string(text);
            }
            (Value::Float(float), 'v' | 'b' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X') => {
                self.pad_with(number::float(*float, &self.spec).as_bytes(), b' ');
            }
            (Value::Bytes(bytes), 'v') if self.spec.is_plain() && !self.spec.go_syntax => self.plain_bytes(bytes),
            (Value::Bytes(bytes), _) => {
                let type_name = if depth == 0 { "[]byte" } else { "[]uint8" };
                self.list(&List::typed(type_name, bytes.iter().copied().map(Value::Uint8).collect()), depth)?;
            }
            (Value::List(list), _) => self.list(list, depth)?,
            (Value::Map(map), _) => self.map(map, depth)?,
            (Value::Object(object), _) => self.object(&**object, depth)?,
            _ => match value.integer() {
                Some(integer) if "vdboOxXcqU".contains(self.spec.verb) => self.integer(value, integer),
                _ => self.bad_verb(value)?,
            },
        }
        check_length(self.out)
    }

    fn string(&mut self, text: &[u8]) {
        let Spec { verb, sharp, plus, go_syntax, .. } = self.spec;
        if matches!(verb, 'x' | 'X') {
            return self.hex(&text[..text.len().min(self.spec.precision.unwrap_or(usize::MAX))]);
        }
        let text = self.truncated(text);
        if verb != 'q' && !go_syntax {
            self.pad(text);
        } else if sharp && can_backquote(text) {
            self.pad(&[b"`", text, b"`"].concat());
        } else {
            self.pad(quote_with(text, '"', plus).as_bytes());
        }
    }

    /// A template that prints its whole context prints every file of its chart this way, which can be megabytes.
    fn plain_bytes(&mut self, bytes: &[u8]) {
        self.out.push(b'[');
        for (position, &byte) in bytes.iter().enumerate() {
            if position > 0 {
                self.out.push(b' ');
            }
            if byte >= 100 {
                self.out.push(b'0' + byte / 100);
            }
            if byte >= 10 {
                self.out.push(b'0' + byte / 10 % 10);
            }
            self.out.push(b'0' + byte % 10);
        }
        self.out.push(b']');
    }

    fn hex(&mut self, bytes: &[u8]) {
        let mut text = String::new();
        for (position, byte) in bytes.iter().enumerate() {
            if self.spec.space && position > 0 {
                text.push(' ');
            }
            if self.spec.sharp && (self.spec.space || position == 0) {
                text.push_str("0x");
            }
            text.push_str(&hex::encode([*byte]));
        }
        if self.spec.verb == 'X' {
            text.make_ascii_uppercase();
        }
        self.pad(text.as_bytes());
    }

    fn integer(&mut self, value: &Value, integer: i128) {
        let rune = u32::try_from(integer).ok().and_then(char::from_u32);
        let character = || rune.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let text = match self.spec.verb {
            'c' => return self.pad(character().as_bytes()),
            'q' => return self.pad(quote_with(character().as_bytes(), '\'', self.spec.plus).as_bytes()),
            'U' => {
                let digits = format!("{:04X}", integer as u64);
                let zeros = "0".repeat(self.spec.precision.unwrap_or(0).saturating_sub(digits.len()));
                match rune {
                    Some(rune) if self.spec.sharp && is_printable(rune) => format!("U+{zeros}{digits} '{rune}'"),
                    _ => format!("U+{zeros}{digits}"),
                }
            }
            _ if self.spec.go_syntax && matches!(value, Value::Uint8(_) | Value::Uint64(_)) => {
                number::integer(integer, &Spec { verb: 'x', sharp: true, ..self.spec })
            }
            _ => number::integer(integer, &self.spec),
        };
        self.pad_with(text.as_bytes(), b' ');
    }

    /// Writes the items of a list, map or struct between `brackets`, or else in Go's syntax.
    fn group<T>(
        &mut self,
        type_name: &str,
        brackets: [&str; 2],
        items: Option<impl IntoIterator<Item = T>>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let [open, separator, close] = match items {
            _ if !self.spec.go_syntax => [brackets[0], " ", brackets[1]],
            Some(_) => ["{", ", ", "}"],
            None => ["(nil", "", ")"],
        };
        if self.spec.go_syntax {
            self.write(type_name);
        }
        self.write(open);
        for (position, item) in items.into_iter().flatten().enumerate() {
            if position > 0 {
                self.write(separator);
            }
            write(self, item)?;
        }
        self.write(close);
        Ok(())
    }

    fn list(&mut self, list: &List, depth: usize) -> Result<()> {
        let items = (!list.is_nil()).then(|| list.iter());
        self.group(list.type_name(), ["[", "]"], items, |printer, item| printer.value(item, depth + 1))
    }

    fn map(&mut self, map: &Map, depth: usize) -> Result<()> {
        let entries = (!map.is_nil()).then(|| map.entries());
        self.group(map.map_type().name, ["map[", "]"], entries, |printer, (key, value)| {
            printer.value(&Value::String(key), depth + 1)?;
            printer.write(":");
            printer.value(&value, depth + 1)
        })
    }

    fn uses_string_method(&self, object: &dyn Object) -> bool {
        "vsqxX".contains(self.spec.verb) && !self.spec.go_syntax && object.string().is_some()
    }

    fn object(&mut self, object: &dyn Object, depth: usize) -> Result<()> {
        if self.uses_string_method(object) {
            self.string(&object.string().unwrap_or_default());
            return Ok(());
        }
        if let Some(value) = object.underlying() {
            return self.value(&value, depth + 1);
        }
        let type_name = object.type_name().trim_start_matches('*');
        self.group(type_name, ["{", "}"], Some(object.fields()), |printer, (name, value)| {
            if printer.spec.field_names || printer.spec.go_syntax {
                printer.write(name);
                printer.write(":");
            }
            printer.value(&value, depth + 1)
        })
    }
}
