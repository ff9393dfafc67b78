//! Base64, base32 and JSON.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;

use super::string;
use crate::Type::{Any, String as Text};
use crate::json::{self, Style};
use crate::{ErrorKind, Function, Result, Value};

const TO_RAW_JSON: Function = Function::new("toRawJson", &[Any], |_, args| to_json(&args[0], Style::Raw));

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("b64enc", &[Text], |_, args| string(BASE64_STANDARD.encode(args[0].bytes()))),
    Function::new("b32enc", &[Text], |_, args| string(data_encoding::BASE32.encode(args[0].bytes()))),
    // Sprig returns the error of a decoder as if it were the result.
    Function::new("b64dec", &[Text], |_, args| {
        string(decode_base64(args[0].bytes()).unwrap_or_else(String::into_bytes))
    }),
    Function::new("b32dec", &[Text], |_, args| {
        string(decode_base32(args[0].bytes()).unwrap_or_else(String::into_bytes))
    }),
    Function::new("toJson", &[Any], |_, args| or_else(to_json(&args[0], Style::Compact), "".into())),
    Function::new("mustToJson", &[Any], |_, args| to_json(&args[0], Style::Compact)),
    Function::new("toPrettyJson", &[Any], |_, args| or_else(to_json(&args[0], Style::Indented), "".into())),
    Function::new("mustToPrettyJson", &[Any], |_, args| to_json(&args[0], Style::Indented)),
    TO_RAW_JSON,
    TO_RAW_JSON.named("mustToRawJson"),
    Function::new("fromJson", &[Text], |_, args| or_else(json::decode(args[0].bytes()), Value::Nil)),
    Function::new("mustFromJson", &[Text], |_, args| json::decode(args[0].bytes())),
];

fn to_json(value: &Value, style: Style) -> Result<Value> {
    string(json::encode_with(value, style)?)
}

/// Hides the errors that Sprig hides. A limit is none of those.
fn or_else(result: Result<Value>, default: Value) -> Result<Value> {
    result.or_else(|error| if error.kind() == ErrorKind::Limit { Err(error) } else { Ok(default) })
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Go's decoder, which skips line breaks and allows stray bits in the last digit.
pub(super) fn decode_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireCanonical);
    const DECODER: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG);
    let digits: Vec<u8> = text.iter().copied().filter(|byte| !is_line_break(byte)).collect();
    DECODER.decode(digits).map_err(|_| format!("illegal base64 data at input byte {}", base64_fault(text)))
}

/// The offset that Go blames in a text that is not base64.
fn base64_fault(text: &[u8]) -> usize {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let mut bytes = text.iter().enumerate().filter(|(_, byte)| !is_line_break(byte)).peekable();
    let in_group = std::iter::from_fn(|| bytes.next_if(|(_, byte)| is_digit(byte))).count() % 4;
    match (bytes.next(), in_group) {
        (None, _) => text.len() - in_group,
        (Some((_, b'=')), 2) => match bytes.next() {
            None => text.len(),
            Some((_, b'=')) => bytes.next().map_or(text.len(), |(offset, _)| offset),
            Some((offset, _)) => offset - 1,
        },
        (Some((_, b'=')), 3) => bytes.next().map_or(text.len(), |(offset, _)| offset),
        (Some((offset, _)), _) => offset,
    }
}

/// Go's decoder, which also overlooks a few bytes after the padding.
fn decode_base32(text: &[u8]) -> Result<Vec<u8>, String> {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !is_line_break(byte)).collect();
    let count = text.iter().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).count();
    let (digits, rest) = text.split_at(count);
    let (in_group, padding) = (count % 8, 8 - count % 8);
    let fault = if rest.is_empty() {
        (in_group > 0).then_some(count - in_group)
    } else if rest[0] != b'=' || in_group < 2 || rest.len() > 8 {
        Some(count)
    } else if rest.len() < padding {
        Some(text.len())
    } else if let Some(stray) = rest[..padding].iter().position(|byte| *byte != b'=') {
        Some(count + stray - 1)
    } else {
        matches!(in_group, 3 | 6).then_some(count)
    };
    if let Some(offset) = fault {
        return Err(format!("illegal base32 data at input byte {offset}"));
    }
    // Zeros fill the last group, and the bytes that they add are dropped with any stray bits.
    let whole = [digits, &b"AAAAAAA"[..padding % 8]].concat();
    let mut bytes = data_encoding::BASE32.decode(&whole).map_err(|error| error.to_string())?;
    bytes.truncate(count * 5 / 8);
    Ok(bytes)
}
