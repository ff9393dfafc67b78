//! Makes other people's text fit for conditions, Events, logs and terminals.

/// Escapes control characters other than line breaks and tabs, and cuts the text to about `max_bytes`.
pub fn printable(text: &str, max_bytes: usize) -> String {
    let mut shown = String::with_capacity(text.len().min(max_bytes));
    for c in text.chars() {
        if shown.len() + c.len_utf8() > max_bytes {
            shown.push('…');
            break;
        }
        if c.is_control() && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// As [`printable`], for where a line break could pass for the start of another record.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    printable(text.trim_end(), max_bytes).replace('\n', "\\n")
}

/// A reason that the API server accepts in a condition, as close to the given one as possible.
pub fn reason(given: &str) -> String {
    let words = given.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let camel: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    let camel = camel.trim_start_matches(|c: char| c.is_ascii_digit());
    if camel.is_empty() { "Unspecified".into() } else { camel.chars().take(128).collect() }
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{}{separator}and {more} more", shown.join(separator)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_never_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\r\u{9b}\nb", 99), "a\\u{1b}[2J\\r\\u{9b}\nb");
        assert_eq!(one_line("a\nb\n", 99), "a\\nb");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(printable("ééé", 5), "éé…");
    }

    #[test]
    fn any_reason_becomes_a_legal_one() {
        assert_eq!([reason("BadSpec"), reason("no such-db!"), reason("404 ü")], ["BadSpec", "NoSuchDb", "Unspecified"]);
    }
}
