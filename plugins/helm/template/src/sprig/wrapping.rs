//! Fits text to a width, which Sprig counts in bytes.

use bstr::ByteSlice;

use super::string;
use crate::Type::{Int, String as Text};
use crate::{Function, Result, Value, format};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("abbrev", &[Int, Text], |_, args| abbreviate_between(0, args[0].int(), &args[1])),
    Function::new("abbrevboth", &[Int, Int, Text], |_, args| {
        abbreviate_between(args[0].int(), args[1].int(), &args[2])
    }),
    Function::new("wrap", &[Int, Text], |_, args| wrap(args[1].bytes(), args[0].int(), b"\n", LongWords::Keep)),
    Function::new("wrapWith", &[Int, Text, Text], |_, args| {
        let line_break = if args[1].bytes().is_empty() { b"\n" } else { args[1].bytes() };
        wrap(args[2].bytes(), args[0].int(), line_break, LongWords::Cut)
    }),
];

const ELLIPSIS: &[u8] = b"...";

fn abbreviate_between(start: i64, width: i64, text: &Value) -> Result<Value> {
    let least = if start > 0 { 7 } else { 4 };
    let length = text.bytes().len() as i64;
    if width < least || length <= width {
        return Ok(text.clone());
    }
    string(abbreviate(text.bytes(), start.clamp(0, length) as usize, width as usize))
}

fn abbreviate(text: &[u8], start: usize, width: usize) -> Vec<u8> {
    let kept = width - ELLIPSIS.len();
    let start = start.min(text.len() - kept);
    if start <= 4 {
        [&text[..kept], ELLIPSIS].concat()
    } else if start + kept < text.len() {
        [ELLIPSIS, &text[start..start + kept - ELLIPSIS.len()], ELLIPSIS].concat()
    } else {
        [ELLIPSIS, &text[start..]].concat()
    }
}

#[derive(PartialEq)]
enum LongWords {
    Keep,
    Cut,
}

fn wrap(mut rest: &[u8], width: i64, line_break: &[u8], long_words: LongWords) -> Result<Value> {
    let width = usize::try_from(width.max(1)).unwrap_or(usize::MAX);
    let mut out = Vec::new();
    while rest.len() > width {
        if let Some(after) = rest.strip_prefix(b" ") {
            rest = after;
            continue;
        }
        let (end, next) = match rest[..=width].rfind_byte(b' ') {
            Some(space) => (space, space + 1),
            None if long_words == LongWords::Cut => (width, width),
            None => match rest.find_byte(b' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend_from_slice(&rest[..end]);
        out.extend_from_slice(line_break);
        format::check_length(&out)?;
        rest = &rest[next..];
    }
    out.extend_from_slice(rest);
    string(out)
}
