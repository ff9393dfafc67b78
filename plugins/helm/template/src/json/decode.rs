//! Go's `json.Unmarshal` into an `interface{}`.

use crate::value::text;
use crate::{Error, MAX_VALUE_DEPTH, Map, Result, Str, Value, format};

/// Every number becomes a `float64`.
pub fn decode(json: &[u8]) -> Result<Value> {
    let mut decoder = Decoder { json, at: 0, too_large: None };
    let value = decoder.value(0)?;
    decoder.skip_space();
    if decoder.at < json.len() {
        return Err(decoder.invalid("after top-level value"));
    }
    match decoder.too_large {
        Some(number) => Err(format!("json: cannot unmarshal number {number} into Go value of type float64").into()),
        None => Ok(value),
    }
}

struct Decoder<'a> {
    json: &'a [u8],
    at: usize,
    /// Go reports this only if the syntax is right to the end.
    too_large: Option<String>,
}

impl Decoder<'_> {
    fn peek(&self) -> Option<u8> {
        self.json.get(self.at).copied()
    }

    fn accept(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn skip_space(&mut self) {
        while self.accept(b" \t\r\n") {}
    }

    fn accept_after_space(&mut self, byte: u8) -> bool {
        self.skip_space();
        self.accept(&[byte])
    }

    fn invalid(&self, context: &str) -> Error {
        if self.peek().is_none() { "unexpected end of JSON input".into() } else { self.invalid_in_token(context) }
    }

    /// Go ends the input with a space, which is wrong inside a token.
    fn invalid_in_token(&self, context: &str) -> Error {
        let character = match self.peek().unwrap_or(b' ') {
            b'\'' => "\"\\'\"".into(),
            b'"' => "\"\"\"".into(),
            byte => format::quote(char::from(byte).to_string().as_bytes()),
        };
        format!("invalid character '{}' {context}", &character[1..character.len() - 1]).into()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_VALUE_DEPTH {
            return Err(Error::limit(format!("the JSON nests more than {MAX_VALUE_DEPTH} levels deep")));
        }
        self.skip_space();
        match self.peek() {
            Some(b'{') => self.object(depth),
            Some(b'[') => self.array(depth),
            Some(b'"') => self.string().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.literal("true", true.into()),
            Some(b'f') => self.literal("false", false.into()),
            Some(b'n') => self.literal("null", Value::Nil),
            _ => Err(self.invalid("looking for beginning of value")),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Value> {
        self.at += 1;
        let map = Map::new();
        if self.accept_after_space(b'}') {
            return Ok(map.into());
        }
        loop {
            self.skip_space();
            if self.peek() != Some(b'"') {
                return Err(self.invalid("looking for beginning of object key string"));
            }
            let key = self.string()?;
            if !self.accept_after_space(b':') {
                return Err(self.invalid("after object key"));
            }
            map.insert(key, self.value(depth + 1)?);
            if self.accept_after_space(b'}') {
                return Ok(map.into());
            }
            if !self.accept(b",") {
                return Err(self.invalid("after object key:value pair"));
            }
        }
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        self.at += 1;
        let mut items = Vec::new();
        if self.accept_after_space(b']') {
            return Ok(items.into());
        }
        loop {
            items.push(self.value(depth + 1)?);
            if self.accept_after_space(b']') {
                return Ok(items.into());
            }
            if !self.accept(b",") {
                return Err(self.invalid("after array element"));
            }
        }
    }

    fn literal(&mut self, word: &str, value: Value) -> Result<Value> {
        for letter in word.chars() {
            if !self.accept(&[letter as u8]) {
                return Err(self.invalid_in_token(&format!("in literal {word} (expecting '{letter}')")));
            }
        }
        Ok(value)
    }

    fn digits(&mut self, context: &str) -> Result<()> {
        let count = self.json[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.invalid_in_token(context)) } else { Ok(()) }
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.at;
        self.accept(b"-");
        if !self.accept(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.accept(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.accept(b"eE") {
            self.accept(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        let written = text(&self.json[start..self.at]);
        let number = written.parse().unwrap_or(f64::INFINITY);
        if number.is_infinite() {
            self.too_large.get_or_insert(written.into_owned());
        }
        Ok(number.into())
    }

    fn string(&mut self) -> Result<Str> {
        self.at += 1;
        let mut out = String::new();
        loop {
            let rest = &self.json[self.at..];
            let plain = rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            out.push_str(&text(&rest[..plain]));
            self.at += plain;
            if self.accept(b"\"") {
                return Ok(out.into());
            }
            if !self.accept(b"\\") {
                return Err(self.invalid("in string literal"));
            }
            out.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char> {
        if self.accept(b"u") {
            let first = self.code_unit()?;
            let after_first = self.at;
            if self.accept(b"\\")
                && self.accept(b"u")
                && let Some(Ok(pair @ '\u{10000}'..)) = char::decode_utf16([first, self.code_unit()?]).next()
            {
                return Ok(pair);
            }
            self.at = after_first;
            return Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        let rune = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => byte.into(),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.invalid_in_token("in string escape code")),
        };
        self.at += 1;
        Ok(rune)
    }

    fn code_unit(&mut self) -> Result<u16> {
        let mut unit = 0;
        for _ in 0..4 {
            let digit = self.peek().and_then(|byte| char::from(byte).to_digit(16));
            unit =
                unit * 16 + digit.ok_or_else(|| self.invalid_in_token("in \\u hexadecimal character escape"))? as u16;
            self.at += 1;
        }
        Ok(unit)
    }
}
