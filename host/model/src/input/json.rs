//! JSON values one after another, as kubectl and jq print them.

use serde_json::{Value, value::RawValue};

use super::{MAX_DEPTH, MAX_VALUES, ParseError, document::Place, newlines, scalar};

/// `None` if the text does not begin as JSON does.
pub(super) fn read(text: &str) -> Option<Result<Vec<(Value, Place)>, ParseError>> {
    text.trim_start().starts_with(['{', '[']).then(|| values(text))
}

fn values(text: &str) -> Result<Vec<(Value, Place)>, ParseError> {
    check_size(text)?;
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut values, mut counted, mut lines_before) = (Vec::new(), 0, 0);
    while let Some(raw) = stream.next() {
        let raw = raw.map_err(|error| parse_error(&error, 0))?.get();
        let bytes = stream.byte_offset() - raw.len()..stream.byte_offset();
        lines_before += newlines(&text[counted..bytes.start]);
        counted = bytes.start;
        let mut value = serde_json::from_str(raw).map_err(|error| parse_error(&error, lines_before))?;
        floats_to_integers(&mut value);
        values.push((value, Place { bytes, lines_before, document: 0 }));
    }
    Ok(values)
}

fn parse_error(error: &serde_json::Error, lines_before: usize) -> ParseError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    ParseError::at(lines_before + error.line(), format!("invalid JSON in column {}: {cause}", error.column()))
}

/// Enforces the limits before any value is built.
fn check_size(text: &str) -> Result<(), ParseError> {
    let (mut line, mut depth, mut values, mut in_string) = (1, 0_usize, 0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' => line += 1,
            b'"' => in_string = !in_string,
            b'\\' if in_string => _ = bytes.next(),
            _ if in_string => {}
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ if depth == 0 && !byte.is_ascii_whitespace() => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(ParseError::too_deep(line));
        }
        if values > MAX_VALUES {
            return Err(ParseError::too_many(line));
        }
    }
    Ok(())
}

/// About how many bytes the text takes as a [`Value`]. That can be a hundred times its length, as for `[{"":0},{"":0}]`.
pub fn parsed_size(json: &str) -> usize {
    // A map takes a whole node of a B-tree for its first member, and a list has room for up to twice its items.
    const MAP: usize = 640;
    const MEMBER: usize = 48;
    const ITEM: usize = 2 * size_of::<Value>();
    const ALLOCATION: usize = 16;
    let (mut size, mut in_string) = (json.len(), false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if in_string => in_string = false,
            b'\\' if in_string => _ = bytes.next(),
            _ if in_string => {}
            b'"' => (in_string, size) = (true, size + ALLOCATION),
            b'{' => size += MAP,
            b':' => size += MEMBER,
            b'[' => size += 2 * ITEM,
            b',' => size += ITEM,
            _ => {}
        }
    }
    size
}

fn floats_to_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(floats_to_integers),
        Value::Object(fields) => fields.values_mut().for_each(floats_to_integers),
        Value::Number(number) if number.is_f64() => *value = number.as_f64().map_or(Value::Null, scalar::number),
        _ => {}
    }
}
