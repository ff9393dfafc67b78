//! Splits a source into tokens.

use crate::format;
use crate::value::runes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The lexer's `error` says why.
    Error,
    End,
    Text,
    Open,
    Close,
    Space,
    LeftParen,
    RightParen,
    Pipe,
    Assign,
    Declare,
    /// Any other ASCII sign, such as a comma.
    Sign,
    Bool,
    Character,
    Number,
    String,
    Field,
    Variable,
    Identifier,
    Dot,
    Keyword(Keyword),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    Block,
    Break,
    Continue,
    Define,
    Else,
    End,
    If,
    Nil,
    Range,
    Template,
    With,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    in_action: bool,
    open_parens: usize,
    pub error: String,
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// The offset of the next `{{` from `at` on.
pub(super) fn find_open(text: &[u8], at: usize) -> Option<usize> {
    memchr::memchr_iter(b'{', &text[at..]).map(|found| at + found).find(|found| text.get(found + 1) == Some(&b'{'))
}

/// The length of the `{{` or `{{- ` that starts `text`.
pub(super) fn open_length(text: &[u8]) -> usize {
    if matches!(text, [_, _, b'-', space, ..] if is_space(*space)) { 4 } else { 2 }
}

/// The length of the `}}` or ` -}}` that starts `text`, if one does.
pub(super) fn close_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'}', b'}', ..] => Some(2),
        [space, b'-', b'}', b'}', ..] if is_space(*space) => Some(4),
        _ => None,
    }
}

/// The length of the string or character constant that starts `text`, if it ends.
pub(super) fn quoted_length(text: &[u8]) -> Option<usize> {
    let quote = text[0];
    if quote == b'`' {
        return memchr::memchr(quote, &text[1..]).map(|found| found + 2);
    }
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' => return None,
            b'\\' if text.get(at + 1) != Some(&b'\n') => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

pub(super) fn keyword(word: &[u8]) -> Option<Keyword> {
    Some(match word {
        b"block" => Keyword::Block,
        b"break" => Keyword::Break,
        b"continue" => Keyword::Continue,
        b"define" => Keyword::Define,
        b"else" => Keyword::Else,
        b"end" => Keyword::End,
        b"if" => Keyword::If,
        b"nil" => Keyword::Nil,
        b"range" => Keyword::Range,
        b"template" => Keyword::Template,
        b"with" => Keyword::With,
        _ => return None,
    })
}

/// The length of the letters, digits and underscores that start `text`.
pub(crate) fn word_length(text: &[u8]) -> usize {
    let ascii = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    if text.get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    runes(text).take_while(|(rune, _)| rune.is_alphanumeric() || *rune == '_').map(|(_, bytes)| bytes.len()).sum()
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        Self { text, at, in_action: false, open_parens: 0, error: String::new() }
    }

    pub fn next(&mut self) -> Token {
        if self.in_action { self.in_action() } else { self.between_actions() }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    fn fail(&mut self, start: usize, error: String) -> Token {
        self.error = error;
        self.at = self.text.len();
        self.in_action = false;
        Token { kind: Kind::Error, start, end: start }
    }

    fn between_actions(&mut self) -> Token {
        loop {
            let start = self.at;
            let Some(open) = find_open(self.text, start) else {
                self.at = self.text.len();
                return Token { kind: if start < self.at { Kind::Text } else { Kind::End }, start, end: self.at };
            };
            let length = open_length(&self.text[open..]);
            let mut end = open;
            if length > 2 {
                end -= self.text[start..open].iter().rev().take_while(|byte| is_space(**byte)).count();
            }
            if start < end {
                self.at = open;
                return Token { kind: Kind::Text, start, end };
            }

            self.at = open + length;
            let Some(comment) = self.rest().strip_prefix(b"/*") else {
                self.in_action = true;
                self.open_parens = 0;
                return Token { kind: Kind::Open, start: open, end: open + 2 };
            };
            let Some(length) = memchr::memmem::find(comment, b"*/") else {
                return self.fail(self.at, "unclosed comment".into());
            };
            let Some(close) = close_length(&comment[length + 2..]) else {
                return self.fail(self.at, "comment ends before closing delimiter".into());
            };
            self.at += length + 4;
            self.close(close);
        }
    }

    fn close(&mut self, length: usize) -> Token {
        self.at += length;
        let token = Token { kind: Kind::Close, start: self.at - 2, end: self.at };
        if length > 2 {
            self.skip(is_space);
        }
        self.in_action = false;
        token
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|byte| wanted(**byte)).count();
    }

    fn accept(&mut self, any_of: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| any_of.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn in_action(&mut self) -> Token {
        let start = self.at;
        let kind = match close_length(self.rest()) {
            Some(length) if self.open_parens == 0 => return self.close(length),
            Some(_) => Err("unclosed left paren".into()),
            None => self.scan(),
        };
        match kind {
            Ok(kind) => Token { kind, start, end: self.at },
            Err(error) => self.fail(start, error),
        }
    }

    fn scan(&mut self) -> Result<Kind, String> {
        let rest = self.rest();
        let (kind, length) = match rest {
            [] => return Err("unclosed action".into()),
            [byte, ..] if is_space(*byte) => {
                let length = rest.iter().take_while(|byte| is_space(**byte)).count();
                // The last space may belong to a closing ` -}}`.
                (Kind::Space, length - usize::from(close_length(&rest[length - 1..]).is_some()))
            }
            [b'=', ..] => (Kind::Assign, 1),
            [b':', b'=', ..] => (Kind::Declare, 2),
            [b':', ..] => return Err("expected :=".into()),
            [b'|', ..] => (Kind::Pipe, 1),
            [b'"', ..] => (Kind::String, quoted_length(rest).ok_or("unterminated quoted string")?),
            [b'`', ..] => (Kind::String, quoted_length(rest).ok_or("unterminated raw quoted string")?),
            [b'\'', ..] => (Kind::Character, quoted_length(rest).ok_or("unterminated character constant")?),
            [b'+' | b'-' | b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] | [b'.'] => return self.number(),
            [b'$', ..] => return self.word(1).map(|_| Kind::Variable),
            [b'.', ..] => return self.word(1).map(|word| if word.is_empty() { Kind::Dot } else { Kind::Field }),
            [b'(', ..] => {
                self.open_parens += 1;
                (Kind::LeftParen, 1)
            }
            [b')', ..] => {
                self.open_parens = self.open_parens.checked_sub(1).ok_or("unexpected right paren")?;
                (Kind::RightParen, 1)
            }
            [byte, ..] if byte.is_ascii_alphabetic() || word_length(rest) > 0 => {
                return Ok(match self.word(0)? {
                    b"true" | b"false" => Kind::Bool,
                    word => keyword(word).map_or(Kind::Identifier, Kind::Keyword),
                });
            }
            [byte, ..] if byte.is_ascii_graphic() => (Kind::Sign, 1),
            _ => return Err(format!("unrecognized character in action: {}", self.describe_next())),
        };
        self.at += length;
        Ok(kind)
    }

    /// Reads the word after `prefix` bytes.
    fn word(&mut self, prefix: usize) -> Result<&'a [u8], String> {
        self.at += prefix;
        let word = &self.rest()[..word_length(self.rest())];
        self.at += word.len();
        match self.rest() {
            [] | [b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => Ok(word),
            [byte, ..] if is_space(*byte) => Ok(word),
            _ => Err(format!("bad character {}", self.describe_next())),
        }
    }

    fn describe_next(&self) -> String {
        runes(self.rest()).next().map(|(rune, _)| format::code_point(rune)).unwrap_or_default()
    }

    fn number(&mut self) -> Result<Kind, String> {
        let start = self.at;
        let mut is_valid = self.real_number();
        if is_valid && matches!(self.rest(), [b'+' | b'-', ..]) {
            is_valid = self.real_number() && self.text[self.at - 1] == b'i';
        }
        if !is_valid {
            return Err(format!("bad number syntax: {}", format::quote(&self.text[start..self.at])));
        }
        Ok(Kind::Number)
    }

    fn real_number(&mut self) -> bool {
        self.accept(b"+-");
        let (radix, exponent): (u32, &[u8]) = match self.rest() {
            [b'0', b'x' | b'X', ..] => (16, b"pP"),
            [b'0', b'o' | b'O', ..] => (8, b""),
            [b'0', b'b' | b'B', ..] => (2, b""),
            _ => (10, b"eE"),
        };
        if radix != 10 {
            self.at += 2;
        }
        let digits = |radix| move |byte: u8| byte == b'_' || char::from(byte).is_digit(radix);
        self.skip(digits(radix));
        if self.accept(b".") {
            self.skip(digits(radix));
        }
        if self.accept(exponent) {
            self.accept(b"+-");
            self.skip(digits(10));
        }
        self.accept(b"i");
        if word_length(self.rest()) == 0 {
            return true;
        }
        self.at += runes(self.rest()).next().map_or(0, |(_, bytes)| bytes.len());
        false
    }
}
