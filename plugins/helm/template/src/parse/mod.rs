//! From source text to trees.

mod lexer;
pub(crate) mod literal;
mod outline;
mod parser;
mod pipeline;
mod syntax;

use std::cell::OnceCell;
use std::rc::Rc;

use bstr::ByteSlice;

pub(crate) use lexer::word_length;
pub(crate) use outline::outline;
pub(crate) use parser::file;
pub(crate) use syntax::*;

use crate::value::text;
use crate::{Functions, Location, Result, Str};

pub(crate) struct Source {
    pub file: Str,
    pub text: Str,
}

impl Source {
    pub fn location(&self, offset: usize) -> Location {
        let before = &self.text[..offset];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let line = 1 + memchr::memchr_iter(b'\n', before).count();
        Location { file: self.file.to_string(), line, column: offset - line_start }
    }

    /// The text before the first action on the line of `offset`, or else the variable that is set at `offset`.
    pub fn line_start(&self, offset: usize) -> String {
        let before = &self.text[..offset];
        let line = &before[before.rfind_byte(b'\n').map_or(0, |newline| newline + 1)..];
        let start = line[..line.find("{{").unwrap_or(0)].trim_ascii();
        if !start.is_empty() {
            return text(start).into_owned();
        }
        let action = &before[before.rfind("{{").unwrap_or(0)..];
        let action = action.get(lexer::open_length(action)..).unwrap_or_default().trim_ascii_start();
        let Some(name) = action.strip_prefix(b"$") else { return String::new() };
        let (name, rest) = name.split_at(lexer::word_length(name));
        match rest.trim_ascii_start() {
            [b':' | b'=', ..] => format!("${}", text(name)),
            _ => String::new(),
        }
    }

    /// [`Self::location`] for many offsets.
    pub fn lines(&self) -> impl Fn(usize) -> Location {
        let starts: Vec<_> = [0].into_iter().chain(memchr::memchr_iter(b'\n', &self.text).map(|at| at + 1)).collect();
        move |offset| {
            let line = starts.partition_point(|start| *start <= offset);
            Location { file: self.file.to_string(), line, column: offset - starts[line - 1] }
        }
    }
}

/// One template: a file, or a `define` or `block` in it.
pub(crate) struct Tree {
    pub name: Str,
    pub source: Rc<Source>,
    /// Whether it holds only space and comments.
    pub is_empty: bool,
    /// Where the `define` action starts, for one that is yet to be parsed. A file has none.
    define_offset: Option<usize>,
    body: OnceCell<Vec<Node>>,
}

impl Tree {
    pub fn body(&self, functions: &Functions) -> Result<&[Node]> {
        if let Some(body) = self.body.get() {
            return Ok(body);
        }
        let body = parser::body(&self.source, self.define_offset, functions)?;
        Ok(self.body.get_or_init(|| body))
    }
}
