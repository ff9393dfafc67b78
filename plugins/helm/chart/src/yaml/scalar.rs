//! How a string is written: which quotes it gets, and where its lines are folded.

use super::Style;
use super::resolve::needs_quotes;

/// A text is folded at the first space past this column.
const WIDTH: usize = 80;

pub(super) struct Output {
    pub text: String,
    /// In characters.
    pub column: usize,
    pub style: Style,
}

impl Output {
    pub fn push(&mut self, char: char) {
        self.text.push(char);
        self.column = if is_break(char) { 0 } else { self.column + 1 };
    }

    /// Takes text without line breaks.
    pub fn push_str(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    /// Goes to this column of a new line, unless the current one is still empty.
    pub fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.text.push('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    /// Writes a string whose further lines start at `indent`. Without one, as for a key, it stays on its line.
    pub fn string(&mut self, text: &str, indent: Option<usize>) {
        let fold = indent.filter(|_| self.style == Style::Compact);
        let has_special =
            text.chars().any(|char| !is_printable(char) && (char != '\t' || self.style == Style::Compact));
        let has_break = text.contains(is_break);
        let has_pair = |first: fn(char) -> bool, second: fn(char) -> bool| {
            has_break && text.chars().zip(text.chars().skip(1)).any(|(a, b)| first(a) && second(b))
        };
        let needs_escapes = has_special || has_pair(is_space, is_break);

        if text.contains('\n') {
            match indent {
                Some(indent) if !needs_escapes && !text.ends_with(' ') => self.literal(text, indent),
                _ => self.double_quoted(text, fold),
            }
        } else if needs_escapes || text.contains('\t') || has_pair(is_break, is_space) || needs_quotes(text) {
            self.double_quoted(text, fold);
        } else if has_break || looks_like_syntax(text) {
            self.push('\'');
            self.folded(&text.replace('\'', "''"), indent.unwrap_or(0), fold.is_some());
            self.push('\'');
        } else {
            self.folded(text, indent.unwrap_or(0), fold.is_some());
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.push('|');
        if text.starts_with(|first| is_space(first) || is_break(first)) {
            self.push('2');
        }
        match text.strip_suffix(is_break) {
            None => self.push('-'),
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.push('+'),
            Some(_) => {}
        }
        self.push('\n');
        self.folded(text, indent, false);
    }

    /// Writes the text as it is, with each line indented. A single space may become a line break if `may_fold`.
    fn folded(&mut self, text: &str, indent: usize, may_fold: bool) {
        let mut previous = None;
        let mut chars = text.chars().peekable();
        while let Some(char) = chars.next() {
            let is_between_words = char == ' '
                && previous.is_some_and(|char| char != ' ')
                && chars.peek().is_some_and(|char| *char != ' ');
            if may_fold && is_between_words && self.column > WIDTH {
                self.start_line(indent);
            } else {
                let starts_line = self.column == 0 && !self.text.is_empty();
                if starts_line && !is_break(char) {
                    self.start_line(indent);
                }
                self.push(char);
            }
            previous = Some(char);
        }
    }

    fn double_quoted(&mut self, text: &str, fold: Option<usize>) {
        // go-yaml looks for a byte order mark at the start of the text where it means the current character.
        let escapes_all = text.starts_with('\u{FEFF}');
        self.push('"');
        let mut previous = None;
        let mut chars = text.chars().peekable();
        while let Some(char) = chars.next() {
            let is_first_inner_space =
                char == ' ' && previous.is_some_and(|char| char != ' ') && chars.peek().is_some();
            if escapes_all || !is_printable(char) || is_break(char) || char == '"' || char == '\\' {
                self.push_str(&escape(char));
            } else if let Some(indent) = fold.filter(|_| is_first_inner_space && self.column > WIDTH) {
                self.start_line(indent);
                if chars.peek() == Some(&' ') {
                    self.push('\\');
                }
            } else {
                self.push(char);
            }
            previous = Some(char);
        }
        self.push('"');
    }
}

/// Whether a reader would take some of the text, without quotes, for YAML's own syntax, or drop it.
fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || ["-", "?"].contains(&text)
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

fn escape(char: char) -> String {
    let letter = match char {
        '\0' => '0',
        '\u{7}' => 'a',
        '\u{8}' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\u{B}' => 'v',
        '\u{C}' => 'f',
        '\r' => 'r',
        '\u{1B}' => 'e',
        '"' | '\\' => char,
        '\u{85}' => 'N',
        '\u{A0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{FF}' => return format!("\\x{:02X}", char as u32),
        '\u{100}'..='\u{FFFF}' => return format!("\\u{:04X}", char as u32),
        _ => return format!("\\U{:08X}", char as u32),
    };
    format!("\\{letter}")
}

fn is_space(char: char) -> bool {
    char == ' '
}

pub(super) fn is_break(char: char) -> bool {
    matches!(char, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// To go-yaml, nothing past U+FFFD is printable, so it escapes emoji.
fn is_printable(char: char) -> bool {
    matches!(char, '\n' | ' '..='~' | '\u{A0}'..='\u{FFFD}') && char != '\u{FEFF}'
}
