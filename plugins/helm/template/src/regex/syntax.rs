//! Rewrites a pattern from Go's syntax into the `regex` crate's, and refuses what Go refuses.
//!
//! The two differ in small ways: in Go, `\d` and `\w` are ASCII, a `{` that starts no count is a literal, a class has
//! no nested classes or set operations, and `\Q…\E` quotes.

use std::fmt::Write;

use crate::{Error, Result};

const MAX_REPEAT: u32 = 1000;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

pub(super) struct Translated {
    pub pattern: String,
    pub names: Vec<String>,
}

pub(super) fn error(problem: &str, part: &str) -> Error {
    format!("error parsing regexp: {problem}: `{part}`").into()
}

pub(super) fn translate(pattern: &str) -> Result<Translated> {
    let mut translator = Translator { rest: pattern, out: String::new(), names: Vec::new(), open_groups: 0 };
    let mut before = Before::Nothing;
    while !translator.rest.is_empty() {
        before = translator.item(before, pattern)?;
    }
    if translator.open_groups > 0 {
        return Err(error("missing closing )", pattern));
    }
    Ok(Translated { pattern: translator.out, names: translator.names })
}

/// What a repetition would apply to.
#[derive(Clone, Copy)]
enum Before<'a> {
    Nothing,
    Atom,
    /// Such as `(?i)` after an atom, which Go would repeat.
    Flags,
    /// With the pattern from its start on.
    Repetition(&'a str),
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    names: Vec<String>,
    open_groups: usize,
}

impl<'a> Translator<'a> {
    fn take(&mut self) -> Option<char> {
        let rune = self.rest.chars().next()?;
        self.rest = &self.rest[rune.len_utf8()..];
        Some(rune)
    }

    fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    /// What has been read since the rest was `start`.
    fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn literal(&mut self, rune: char) {
        if rune.is_ascii_alphanumeric() {
            self.out.push(rune);
        } else {
            let _ = write!(self.out, "\\x{{{:x}}}", u32::from(rune));
        }
    }

    fn item(&mut self, before: Before<'a>, pattern: &str) -> Result<Before<'a>> {
        let start = self.rest;
        if let Some(is_valid) = self.repetition() {
            if !is_valid {
                return Err(error("invalid repeat count", self.since(start)));
            }
            self.accept("?");
            return match before {
                Before::Repetition(first) => Err(error("invalid nested repetition operator", self.since(first))),
                Before::Flags => {
                    Err(Error::limit(format!("a repetition right after flags is not supported: `{pattern}`")))
                }
                Before::Nothing => Err(error("missing argument to repetition operator", self.since(start))),
                Before::Atom => {
                    self.out.push_str(self.since(start));
                    Ok(Before::Repetition(start))
                }
            };
        }
        if self.accept("\\Q") {
            let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            quoted.chars().for_each(|rune| self.literal(rune));
            return Ok(if quoted.is_empty() { before } else { Before::Atom });
        }
        for (go, rust) in [("\\A", "\\A"), ("\\z", "\\z"), ("\\b", "(?-u:\\b)"), ("\\B", "(?-u:\\B)")] {
            if self.accept(go) {
                self.out.push_str(rust);
                return Ok(Before::Atom);
            }
        }
        if self.named_class()? {
            return Ok(Before::Atom);
        }
        match self.take().unwrap_or_default() {
            '(' => {
                let outer_groups = self.open_groups;
                self.group(start)?;
                let follows_atom = self.open_groups == outer_groups && !matches!(before, Before::Nothing);
                return Ok(if follows_atom { Before::Flags } else { Before::Nothing });
            }
            '|' => {
                self.out.push('|');
                return Ok(Before::Nothing);
            }
            ')' => {
                self.open_groups = self.open_groups.checked_sub(1).ok_or_else(|| error("unexpected )", pattern))?;
                self.out.push(')');
            }
            '[' => self.class(start)?,
            '\\' => self.escape(start).map(|rune| self.literal(rune))?,
            sign @ ('.' | '^' | '$') => self.out.push(sign),
            rune => self.literal(rune),
        }
        Ok(Before::Atom)
    }

    /// Reads a repetition if one is next, and says whether its counts are valid.
    fn repetition(&mut self) -> Option<bool> {
        let mut is_valid = true;
        if !(self.accept("*") || self.accept("+") || self.accept("?")) {
            let (counts, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
            let count = |digits: &str| {
                let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
                (is_number && (digits == "0" || !digits.starts_with('0'))).then(|| digits.parse().unwrap_or(u32::MAX))
            };
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let (least, most) = (count(least)?, count(if most.is_empty() { least } else { most })?);
            is_valid = least <= most && most <= MAX_REPEAT;
            self.rest = rest;
        }
        Some(is_valid)
    }

    fn group(&mut self, start: &'a str) -> Result<()> {
        let mut name = "";
        if (self.rest.len() > 3 && self.accept("?P<")) || (self.rest.len() > 2 && self.accept("?<")) {
            (name, self.rest) = self.rest.split_once('>').ok_or_else(|| error("invalid named capture", start))?;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(error("invalid named capture", self.since(start)));
            }
        } else if self.accept("?") {
            return self.flags(start);
        }
        self.names.push(name.into());
        self.open_groups += 1;
        self.out.push('(');
        Ok(())
    }

    fn flags(&mut self, start: &'a str) -> Result<()> {
        let mut has_minus = false;
        let mut last = '?';
        loop {
            last = match self.take() {
                Some(flag @ ('i' | 'm' | 's' | 'U')) => flag,
                Some('-') if !std::mem::replace(&mut has_minus, true) => '-',
                Some(')') if last == '?' => return Ok(()),
                Some(end @ (':' | ')')) if last != '-' => {
                    self.open_groups += usize::from(end == ':');
                    self.out.push_str(self.since(start));
                    return Ok(());
                }
                _ => return Err(error("invalid or unsupported Perl syntax", self.since(start))),
            };
        }
    }

    /// Translates a class such as `\d` or `\p{Greek}` if one is next.
    fn named_class(&mut self) -> Result<bool> {
        let start = self.rest;
        let [b'\\', letter, ..] = *start.as_bytes() else { return Ok(false) };
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => r"\t\n\f\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => "",
            _ => return Ok(false),
        };
        self.rest = &start[2..];
        let mut is_negated = letter.is_ascii_uppercase();
        let mut members = members.to_owned();
        if members.is_empty() {
            let invalid = |part| error("invalid character class range", part);
            let name = if self.accept("{") {
                is_negated ^= self.accept("^");
                let (name, rest) = self.rest.split_once('}').ok_or_else(|| invalid(start))?;
                self.rest = rest;
                name.to_owned()
            } else {
                self.take().map(String::from).unwrap_or_default()
            };
            members = format!("\\p{{{name}}}");
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_ -".contains(&byte));
            if !is_word || regex_automata::util::syntax::parse(&members).is_err() {
                return Err(invalid(self.since(start)));
            }
        }
        let _ = write!(self.out, "[{}{members}]", if is_negated { "^" } else { "" });
        Ok(true)
    }

    fn class(&mut self, start: &'a str) -> Result<()> {
        self.out.push('[');
        if self.accept("^") {
            self.out.push('^');
        }
        // A `]` that comes first is a member.
        loop {
            self.class_member(start)?;
            if self.accept("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self, class: &'a str) -> Result<()> {
        let start = self.rest;
        if let Some((name, rest)) = start.strip_prefix("[:").and_then(|inner| inner.split_once(":]")) {
            self.rest = rest;
            if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err(error("invalid character class range", self.since(start)));
            }
            self.out.push_str(self.since(start));
            return Ok(());
        }
        if self.named_class()? {
            return Ok(());
        }
        let low = self.class_character(class)?;
        self.literal(low);
        if self.rest.len() > 1 && !self.rest.starts_with("-]") && self.accept("-") {
            let high = self.class_character(class)?;
            if high < low {
                return Err(error("invalid character class range", self.since(start)));
            }
            self.out.push('-');
            self.literal(high);
        }
        Ok(())
    }

    fn class_character(&mut self, class: &str) -> Result<char> {
        let start = self.rest;
        match self.take() {
            None => Err(error("missing closing ]", class)),
            Some('\\') => self.escape(start),
            Some(rune) => Ok(rune),
        }
    }

    /// The character that an escape stands for. Its backslash has been read.
    fn escape(&mut self, start: &'a str) -> Result<char> {
        let first = self.take().ok_or_else(|| error("trailing backslash at end of expression", ""))?;
        let octal_digits = self.rest.bytes().take(2).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let code = match first {
            'a' => Some(7),
            'f' => Some(12),
            'n' => Some(10),
            'r' => Some(13),
            't' => Some(9),
            'v' => Some(11),
            'x' => self.hexadecimal(),
            // One digit alone would be a backreference.
            '0'..='7' if first == '0' || octal_digits > 0 => {
                self.rest = &self.rest[octal_digits..];
                u32::from_str_radix(&self.since(start)[1..], 8).ok()
            }
            _ => (first.is_ascii() && !first.is_ascii_alphanumeric()).then_some(first.into()),
        };
        code.and_then(char::from_u32).ok_or_else(|| error("invalid escape sequence", self.since(start)))
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        if !self.accept("{") {
            let (high, low) = (self.take()?, self.take()?);
            return Some(high.to_digit(16)? * 16 + low.to_digit(16)?);
        }
        let mut code = self.take()?.to_digit(16)?;
        while code <= char::MAX.into() && !self.accept("}") {
            code = code * 16 + self.take()?.to_digit(16)?;
        }
        Some(code)
    }
}
