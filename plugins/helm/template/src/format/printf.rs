//! Reads a format string.

use super::printer::{Printer, Spec};
use super::{push_rune, write_value};
use crate::value::runes;
use crate::{Result, Value};

/// Go takes no width or precision beyond this.
const MAX_NUMBER: usize = 1_000_000;

/// Go's `fmt.Sprintf`. As there, a wrong verb or count of arguments shows in the text and is no error.
pub fn sprintf(format: &[u8], args: &[Value]) -> Result<Vec<u8>> {
    let out = Vec::with_capacity(format.len() + 32);
    let mut state = Printf { rest: format, args, next: 0, out, reordered: false, bad_index: false };
    while let Some(percent) = memchr::memchr(b'%', state.rest) {
        state.out.extend_from_slice(&state.rest[..percent]);
        state.rest = &state.rest[percent + 1..];
        state.directive()?;
    }
    state.out.extend_from_slice(state.rest);
    if !state.reordered && state.next < args.len() {
        state.extra()?;
    }
    Ok(state.out)
}

struct Printf<'a> {
    rest: &'a [u8],
    args: &'a [Value],
    /// The position of the argument that comes next.
    next: usize,
    out: Vec<u8>,
    /// Whether the latest directive chose its argument, as `%[2]d` does.
    reordered: bool,
    bad_index: bool,
}

impl Printf<'_> {
    fn accept(&mut self, byte: u8) -> bool {
        let found = self.rest.first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn directive(&mut self) -> Result<()> {
        self.reordered = false;
        self.bad_index = false;
        let mut spec = self.spec();
        let Some((verb, bytes)) = runes(self.rest).next() else {
            self.out.extend(b"%!(NOVERB)");
            return Ok(());
        };
        self.rest = &self.rest[bytes.len()..];
        if verb == '%' {
            self.out.push(b'%');
            return Ok(());
        }
        let Some(arg) = self.args.get(self.next).filter(|_| !self.bad_index) else {
            self.out.extend(b"%!");
            push_rune(&mut self.out, verb);
            self.out.extend(if self.bad_index { "(BADINDEX)" } else { "(MISSING)" }.bytes());
            return Ok(());
        };
        self.next += 1;
        spec.verb = verb;
        if matches!(verb, 'v' | 'w') {
            spec.go_syntax = std::mem::take(&mut spec.sharp);
            spec.field_names = std::mem::take(&mut spec.plus);
        }
        Printer::new(&mut self.out, spec).argument(arg)
    }

    /// Reads all that stands between the `%` and the verb.
    fn spec(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            match self.rest.first() {
                Some(b'#') => spec.sharp = true,
                Some(b'0') => spec.zero = true,
                Some(b'+') => spec.plus = true,
                Some(b'-') => spec.minus = true,
                Some(b' ') => spec.space = true,
                _ => break,
            }
            self.rest = &self.rest[1..];
        }

        let mut after_index = self.index();
        if self.accept(b'*') {
            match self.number_argument() {
                Some(width) => {
                    spec.width = width.unsigned_abs() as usize;
                    spec.minus |= width < 0;
                }
                None => self.out.extend(b"%!(BADWIDTH)"),
            }
            after_index = false;
        } else if let Some(width) = number(&mut self.rest) {
            spec.width = width;
            self.bad_index |= after_index;
        }

        if self.rest.len() > 1 && self.accept(b'.') {
            self.bad_index |= after_index;
            after_index = self.index();
            if self.accept(b'*') {
                spec.precision = self.number_argument().and_then(|precision| precision.try_into().ok());
                if spec.precision.is_none() {
                    self.out.extend(b"%!(BADPREC)");
                }
                after_index = false;
            } else {
                spec.precision = Some(number(&mut self.rest).unwrap_or(0));
            }
        }
        if !after_index {
            self.index();
        }
        spec
    }

    /// Reads a `[n]`, and says whether a well-formed one was there.
    fn index(&mut self) -> bool {
        if !self.accept(b'[') {
            return false;
        }
        self.reordered = true;
        let Some(end) = memchr::memchr(b']', self.rest).filter(|_| self.rest.len() > 1) else {
            self.bad_index = true;
            return false;
        };
        let mut digits = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        let index = number(&mut digits).filter(|_| digits.is_empty());
        match index {
            Some(index) if (1..=self.args.len()).contains(&index) => self.next = index - 1,
            _ => self.bad_index = true,
        }
        index.is_some()
    }

    fn number_argument(&mut self) -> Option<i128> {
        let arg = self.args.get(self.next)?;
        self.next += 1;
        arg.integer().filter(|number| number.unsigned_abs() <= MAX_NUMBER as u128)
    }

    fn extra(&mut self) -> Result<()> {
        self.out.extend(b"%!(EXTRA ");
        for (position, arg) in self.args[self.next..].iter().enumerate() {
            if position > 0 {
                self.out.extend(b", ");
            }
            if !arg.is_nil() {
                self.out.extend(arg.type_name().bytes());
                self.out.push(b'=');
            }
            write_value(&mut self.out, arg)?;
        }
        self.out.push(b')');
        Ok(())
    }
}

/// Takes a number off `text`. One that is too large takes all the text with it, as in Go.
fn number(text: &mut &[u8]) -> Option<usize> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        if number > Some(MAX_NUMBER) {
            *text = &[];
            return None;
        }
        number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
        *text = rest;
    }
    number
}
