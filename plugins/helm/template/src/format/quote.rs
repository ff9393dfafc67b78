//! Strings and characters in Go's syntax.

use crate::value::runes;

/// What `%q` prints.
pub fn quote(bytes: &[u8]) -> String {
    quote_with(bytes, '"', false)
}

pub(super) fn quote_with(bytes: &[u8], quote: char, only_ascii: bool) -> String {
    let mut out = String::with_capacity(bytes.len() + 2);
    out.push(quote);
    for (rune, encoded) in runes(bytes) {
        let code = u32::from(rune);
        match rune {
            _ if rune == quote || rune == '\\' => out.extend(['\\', rune]),
            ' '..='~' => out.push(rune),
            '\x07' => out.push_str("\\a"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x0b' => out.push_str("\\v"),
            _ if encoded.len() == 1 => out.push_str(&format!("\\x{:02x}", encoded[0])),
            _ if !only_ascii && is_printable(rune) => out.push(rune),
            _ if code < 0x10000 => out.push_str(&format!("\\u{code:04x}")),
            _ => out.push_str(&format!("\\U{code:08x}")),
        }
    }
    out.push(quote);
    out
}

/// Whether the string can stand between backquotes on one line.
pub(super) fn can_backquote(bytes: &[u8]) -> bool {
    let fits = |rune: char| rune == '\t' || !(rune.is_ascii_control() || rune == '`' || rune == '\u{FEFF}');
    str::from_utf8(bytes).is_ok_and(|text| text.chars().all(fits))
}

/// Go's `unicode.IsPrint`.
pub(crate) fn is_printable(rune: char) -> bool {
    if rune.is_ascii() {
        return !rune.is_ascii_control();
    }
    // Rust escapes the same categories, and also a combining mark that nothing stands before.
    String::from_iter(['a', rune]).escape_debug().count() == 2
}

/// What `%#U` prints.
pub(crate) fn code_point(rune: char) -> String {
    let code = u32::from(rune);
    if is_printable(rune) { format!("U+{code:04X} '{rune}'") } else { format!("U+{code:04X}") }
}
