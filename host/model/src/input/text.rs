//! From bytes to text, whichever editor or shell saved them.

use super::{Flaw, MAX_BYTES};

/// The text in `bytes`, with every line ended by `\n` and no byte-order mark.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Flaw> {
    if bytes.len() > MAX_BYTES {
        return Err(Flaw { line: None, message: format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20) });
    }
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..0x80, 0, 1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..0x80, 0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map_err(|error| not_text(&bytes[..error.valid_up_to()]))?.to_owned(),
    };
    if let Some(position) = text.find('\0') {
        return Err(not_text(&text.as_bytes()[..position]));
    }
    // Files joined with `cat` have a mark at the start of each.
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{FEFF}", "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Flaw> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| not_text(text.as_bytes()))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(not_text(text.as_bytes())) }
}

fn not_text(before: &[u8]) -> Flaw {
    Flaw::at(newlines(before) + 1, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
}

pub(super) fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
