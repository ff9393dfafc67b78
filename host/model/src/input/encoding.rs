//! From the bytes of a file to its text.

use super::{Error, NOT_TEXT};

/// Decodes UTF-8 or UTF-16. encoding_rs is not used here, because it knows UTF-16 only by a byte-order mark, which
/// YAML does not require (section 5.2 of its specification), and because it would not name the line of a bad byte.
pub fn decode(bytes: &[u8], source: &str) -> Result<String, Error> {
    let not_text = |before: &str| Error {
        source: source.to_owned(),
        line: Some(before.matches('\n').count() + 1),
        message: NOT_TEXT.to_owned(),
    };
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xFF, 0xFE, ..] | [1..0x80, 0, 1..0x80, 0, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] | [0, 1..0x80, 0, 1..0x80, ..] => u16::from_be_bytes,
        _ => {
            let text = str::from_utf8(bytes).map(str::to_owned);
            return text.map_err(|error| not_text(&String::from_utf8_lossy(&bytes[..error.valid_up_to()])));
        }
    };
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| not_text(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(not_text(&text)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_reads_as_utf8_does_with_or_without_a_byte_order_mark() {
        for text in ["a: é😀\n", "\u{FEFF}a: é😀\r\n"] {
            for unit in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(unit).collect();
                assert_eq!(decode(&bytes, "in.yaml").unwrap(), text);
            }
        }
    }

    #[test]
    fn a_byte_that_is_no_text_is_refused_with_its_line() {
        for bytes in [&b"a: 1\nb: caf\xE9\n"[..], b"\xFF\xFE\n\0\0\xD8a\0", b"\xFF\xFE\n\0a"] {
            assert_eq!(decode(bytes, "in.yaml").unwrap_err().to_string(), format!("in.yaml:2: {}", NOT_TEXT));
        }
    }
}
