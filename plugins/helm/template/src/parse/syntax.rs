//! The syntax tree. Each part displays as Go prints it in an error.

use std::fmt;

use crate::Str;

pub(crate) enum Node {
    Text { offset: usize, text: Str },
    Action(Pipeline),
    Control(Control),
    Template(TemplateCall),
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ControlKind {
    If,
    With,
    Range,
}

pub(crate) struct Control {
    pub kind: ControlKind,
    /// The first branch, then each `else if` or `else with`.
    pub branches: Vec<(Pipeline, Vec<Node>)>,
    pub otherwise: Vec<Node>,
}

pub(crate) struct TemplateCall {
    pub offset: usize,
    pub name: Str,
    pub data: Option<Pipeline>,
}

pub(crate) struct Pipeline {
    pub offset: usize,
    /// The variables before `:=` or `=`.
    pub variables: Vec<Str>,
    /// Whether the sign is `=`.
    pub assigns: bool,
    pub commands: Vec<Command>,
}

pub(crate) struct Command {
    pub offset: usize,
    /// Never empty.
    pub words: Vec<Expression>,
}

pub(crate) struct Expression {
    /// Where Go reports an error: at the first field that follows another token, if there is one.
    pub offset: usize,
    pub term: Term,
    /// The fields after the term as they are written, such as `.a.b`.
    pub fields: Str,
}

pub(crate) enum Term {
    Dot,
    Nil,
    Bool(bool),
    Number(Box<Number>),
    String { value: Str, written: Str },
    Variable(Str),
    Function { name: Str, position: usize },
    Pipeline(Box<Pipeline>),
}

/// An untyped constant, as each of the types that can hold it.
pub(crate) struct Number {
    pub written: Str,
    pub int: Option<i64>,
    pub uint: Option<u64>,
    pub float: f64,
    /// Whether it is a `float64` where any type would do.
    pub looks_like_float: bool,
}

pub(crate) fn field_names(fields: &[u8]) -> impl Iterator<Item = &[u8]> {
    fields.split(|byte| *byte == b'.').skip(1)
}

impl fmt::Display for TemplateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{{template {:?}", self.name)?;
        if let Some(data) = &self.data {
            write!(f, " {data}")?;
        }
        f.write_str("}}")
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.variables.is_empty() {
            join(f, &self.variables, ", ")?;
            f.write_str(if self.assigns { " = " } else { " := " })?;
        }
        join(f, &self.commands, " | ")
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        join(f, &self.words, " ")
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.term {
            Term::Dot if self.fields.is_empty() => f.write_str(".")?,
            Term::Dot => {}
            Term::Nil => f.write_str("nil")?,
            Term::Bool(value) => write!(f, "{value}")?,
            Term::Number(number) => write!(f, "{}", number.written)?,
            Term::String { written: name, .. } | Term::Variable(name) | Term::Function { name, .. } => {
                write!(f, "{name}")?;
            }
            Term::Pipeline(pipeline) => write!(f, "({pipeline})")?,
        }
        write!(f, "{}", self.fields)
    }
}

fn join(f: &mut fmt::Formatter<'_>, parts: &[impl fmt::Display], separator: &str) -> fmt::Result {
    for (position, part) in parts.iter().enumerate() {
        write!(f, "{}{part}", if position == 0 { "" } else { separator })?;
    }
    Ok(())
}
