//! Writes YAML that kubectl, and YAML 1.2 readers too, read back as the same value.

use std::fmt::Write;

use serde_json::Value;

use super::scalar;

/// YAML allows 1024 characters in a key that is not introduced by `?`.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document with sorted keys, in kubectl's layout and with no `---`. It holds no control character.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0);
    out
}

/// Several documents, parted by `---`.
pub fn to_yaml_documents<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

/// Writes from the cursor to the end of a line. Further lines start at `indent`.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            for (index, (key, value)) in fields.into_iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                write_field(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && suits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&inline(text), "\n"]),
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

fn write_field(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let below = match value {
        Value::Object(fields) if !fields.is_empty() => Some(indent + 2),
        Value::Array(items) if !items.is_empty() => Some(indent),
        _ => None,
    };
    out.push_str(if below.is_some() { ":\n" } else { ": " });
    pad(out, below.unwrap_or(0));
    write_value(out, value, below.unwrap_or(indent + 2));
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

/// Control characters, what YAML 1.1 takes for a line break, and what reorders text on a terminal.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.split('\n').any(|line| line.ends_with(char::is_whitespace) || line.contains(needs_escape))
}

fn suits_plain(text: &str) -> bool {
    // Other readers take more for a number or a date than kubectl does, so only `10Gi` and its like go bare.
    let starts_well = match text.as_bytes() {
        [b'0'..=b'9', ..] => {
            text.bytes().all(|c| c.is_ascii_alphanumeric()) && !text.starts_with('0') && !text.contains(['e', 'E'])
        }
        [b'-', b'-', first, ..] | [first, ..] => first.is_ascii_alphabetic() || *first == b'/',
        [] => false,
    };
    starts_well
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(|c: char| needs_escape(c) || (c.is_whitespace() && c != ' '))
        && scalar::resolve(text) == Ok(None)
}

fn inline(text: &str) -> String {
    if suits_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if needs_escape(c) => _ = write!(quoted, "\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
