//! The events of libyaml-safer, mended where that parser panics or differs from go-yaml's.

use std::borrow::Cow;
use std::io::BufReader;

use libyaml_safer::{ErrorKind, EventData, Parser, ScalarStyle};

/// The parser panics on a block scalar that ends without a line break. This character is a line break to it that,
/// unlike `\n`, can be told from the scalar's own and be removed again.
const END_MARK: char = '\u{2028}';

/// A character from a private range, which is plain text to the parser.
const MASK: &str = "\u{10FFFD}";
const MAX_MASKED_COLONS: usize = 100;

pub(super) struct Events<'a> {
    parser: Parser<BufReader<&'a [u8]>>,
    end_mark_at: Option<u64>,
    has_masks: bool,
    /// Where in the text the parser stopped, if that was at a colon to be masked.
    refused_colon: Option<usize>,
}

/// Runs `read` on the events of the text, perhaps more than once.
///
/// The parser refuses a colon right before a bracket or comma, as in `[fd00::]`, where go-yaml reads it as text. Such
/// a colon is masked, and the text is read again.
pub(super) fn parse<T>(text: &str, read: impl Fn(&mut Events<'_>) -> Result<T, String>) -> Result<T, String> {
    let mut text = Cow::Borrowed(text.trim_start_matches('\u{FEFF}'));
    if !text.ends_with('\n') {
        text.to_mut().push(END_MARK);
    }
    let mut masked_colons = 0;
    loop {
        refuse_comma_after_tag(&text)?;
        let mut events = Events::new(&text, masked_colons > 0);
        let result = read(&mut events);
        match events.refused_colon {
            Some(at) if masked_colons < MAX_MASKED_COLONS => text.to_mut().replace_range(at..=at, MASK),
            _ => return result,
        }
        masked_colons += 1;
    }
}

/// The parser panics on a comma right after a tag, as in `[!a, b]`. With a mask before each comma that may be such a
/// one, it gives an error instead, while a `!` in ordinary text does no harm.
fn refuse_comma_after_tag(text: &str) -> Result<(), String> {
    let is_in_tag = |char: char| char.is_ascii_alphanumeric() || "-_;/?:@&=+$.%!~*'()<>[]".contains(char);
    let (mut masked, mut copied, mut scanned) = (String::new(), 0, 0);
    while let Some(offset) = text[scanned..].find('!') {
        scanned = text.len() - text[scanned + offset..].trim_start_matches(is_in_tag).len();
        if text[scanned..].starts_with(',') {
            masked.extend([&text[copied..scanned], MASK]);
            copied = scanned;
        }
    }
    if masked.is_empty() {
        return Ok(());
    }
    masked.push_str(&text[copied..]);
    // Only the scanner runs, since a mask after a closing quote is a fault to the parser.
    let mut scanner = libyaml_safer::Scanner::new();
    scanner.set_input(BufReader::with_capacity(CHUNK_BYTES, masked.as_bytes()));
    match scanner.find_map(Result::err) {
        Some(error) if error.context().is_some_and(|context| context.ends_with("a tag")) => Err(describe(&error, None)),
        _ => Ok(()),
    }
}

/// The parser takes all that it is offered into a buffer of four bytes a character.
const CHUNK_BYTES: usize = 2048;

impl<'a> Events<'a> {
    fn new(text: &'a str, has_masks: bool) -> Self {
        let mut parser = Parser::new();
        parser.set_input(BufReader::with_capacity(CHUNK_BYTES, text.as_bytes()));
        let end_mark_at = text.ends_with(END_MARK).then_some(text.len() as u64);
        Events { parser, end_mark_at, has_masks, refused_colon: None }
    }

    pub fn next(&mut self) -> Result<EventData, String> {
        let mut event = self.parser.parse().map_err(|error| {
            if error.problem() == "found unexpected ':'" {
                self.refused_colon = error.problem_mark().map(|mark| mark.index as usize);
            }
            describe(&error, self.end_mark_at)
        })?;
        if let EventData::Scalar { value, style, .. } = &mut event.data {
            let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
            if is_block && Some(event.end_mark.index) == self.end_mark_at && value.ends_with(END_MARK) {
                value.pop();
            }
            if self.has_masks {
                *value = value.replace(MASK, ":");
            }
        }
        Ok(event.data)
    }
}

/// go-yaml counts lines from 0 for one kind of error and from 1 for the other, and leaves out line 0.
fn describe(error: &libyaml_safer::Error, end_mark_at: Option<u64>) -> String {
    let mark = error.problem_mark().unwrap_or_default();
    let line = match error.kind() {
        ErrorKind::Scanner => match mark.line - u64::from(Some(mark.index) == end_mark_at) {
            0 => 0,
            line => line + 1,
        },
        _ => mark.line,
    };
    if line == 0 { error.problem().to_owned() } else { format!("line {line}: {}", error.problem()) }
}
