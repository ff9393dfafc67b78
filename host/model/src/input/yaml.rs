//! Builds JSON values from YAML events, within the limits.
//!
//! The events come from serde-saphyr's parser. Its deserializer is not used, because no option makes it read as kubectl
//! does. It takes `yEs` and `tRUE` for booleans, keeps the keys `on` and `0x10` as they are spelt, and lets a key win
//! over a `<<` below it. `pintle render` would then show another object than the one that `kubectl apply` sends.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value};

use super::{MAX_BYTES, MAX_DEPTH, MAX_VALUES, ParseError, document::Place, scalar};

/// Each event with its line.
pub(super) fn events(text: &str) -> impl Iterator<Item = Result<(Event<'_>, usize), ParseError>> {
    let mut options = granit_parser::Options::default();
    options.set_emit_comments(false);
    Parser::new_from_str_with_options(text, options).map(|event| match event {
        Ok((event, span)) => Ok((event, span.start.line())),
        Err(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) => {
            Err(ParseError::too_deep(error.marker().line()))
        }
        Err(error) => {
            let line = error.marker().line();
            Err(ParseError::at(line, format!("invalid YAML: {}{}", error.info(), hint(text, line))))
        }
    })
}

/// The usual causes of a syntax error that cannot be seen, or that the parser does not name.
fn hint(text: &str, line: usize) -> &'static str {
    // An error may show only on the line after its cause.
    if text.lines().take(line).skip(line.saturating_sub(2)).any(|line| line.contains(":\u{A0}")) {
        return "; a colon here or just above is followed by a no-break space, so replace that with a plain one";
    }
    let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    match line {
        _ if indent.contains('\t') => "; indent with spaces, not tabs",
        _ if line.contains(": *") || line.contains(": @") => "; put a value that starts with * or @ in quotes",
        _ if line.starts_with("```") => "; remove the Markdown fence around the YAML",
        _ if line.contains("{{") => "; this looks like a template, so render it first",
        _ => "",
    }
}

pub(super) fn read(text: &str) -> Result<Vec<(Value, Place)>, ParseError> {
    // Such a line parses, as a key that nobody meant.
    if let Some(index) = text.lines().position(|line| line.starts_with('\u{A0}')) {
        return Err(ParseError::at(
            index + 1,
            "this line is indented with no-break spaces; replace them with plain ones",
        ));
    }
    let mut builder = Builder { events: events(text), anchors: HashMap::new(), spent: Cost::default() };
    let mut values = Vec::new();
    while let Some((event, _)) = builder.events.next().transpose()? {
        if let Event::DocumentStart(..) = event {
            builder.anchors.clear();
            let (event, line) = builder.next()?;
            let place = Place { bytes: 0..text.len(), lines_before: 0, document: values.len() };
            values.push((builder.node(event, line, 0)?, place));
        }
    }
    Ok(values)
}

#[derive(Clone, Copy, Default)]
struct Cost {
    values: usize,
    bytes: usize,
}

struct Builder<I> {
    events: I,
    anchors: HashMap<usize, (Value, Cost)>,
    spent: Cost,
}

impl<'a, I: Iterator<Item = Result<(Event<'a>, usize), ParseError>>> Builder<I> {
    fn next(&mut self) -> Result<(Event<'a>, usize), ParseError> {
        self.events.next().unwrap_or_else(|| Err(ParseError { line: None, message: "the YAML ends too early".into() }))
    }

    fn charge(&mut self, cost: Cost, line: usize) -> Result<(), ParseError> {
        self.spent = Cost { values: self.spent.values + cost.values, bytes: self.spent.bytes + cost.bytes };
        match self.spent {
            Cost { values, .. } if values > MAX_VALUES => Err(ParseError::too_many(line)),
            Cost { bytes, .. } if bytes > 2 * MAX_BYTES => {
                Err(ParseError::at(line, "its aliases repeat too much text"))
            }
            _ => Ok(()),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Value, ParseError> {
        let (before, anchor) = (self.spent, event.anchor_id());
        self.charge(Cost { values: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, line)?;
        let value = match event {
            Event::Scalar(text, style, _, tag) => {
                scalar_value(&text, style, tag.as_deref()).map_err(|message| ParseError::at(line, message))?
            }
            Event::Alias(anchor) => self.alias(anchor, line, depth)?,
            _ if depth == MAX_DEPTH => return Err(ParseError::too_deep(line)),
            Event::SequenceStart(..) => self.sequence(depth + 1)?,
            Event::MappingStart(..) => self.mapping(depth + 1)?,
            _ => return Err(ParseError::at(line, "invalid YAML: expected a value")),
        };
        if let Some(anchor) = anchor {
            let cost = Cost { values: self.spent.values - before.values, bytes: self.spent.bytes - before.bytes };
            self.charge(cost, line)?;
            self.anchors.insert(anchor, (value.clone(), cost));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Value, ParseError> {
        let &(_, cost) =
            self.anchors.get(&anchor).ok_or_else(|| ParseError::at(line, "an alias is inside its own anchor"))?;
        self.charge(cost, line)?;
        let (value, _) = &self.anchors[&anchor];
        if depth + height(value) > MAX_DEPTH { Err(ParseError::too_deep(line)) } else { Ok(value.clone()) }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items.into()),
                (event, line) => items.push(self.node(event, line, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, ParseError> {
        let (mut fields, mut written) = (Map::new(), HashSet::new());
        loop {
            let (event, line) = self.next()?;
            if event == Event::MappingEnd {
                return Ok(fields.into());
            }
            let merges = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = key_text(self.node(event, line, depth)?, line)?;
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth)?;
            if merges {
                merge(&mut fields, value, line)?;
            } else if written.insert(key.clone()) {
                fields.insert(key, value);
            } else {
                let advice = if depth == 1 { "remove one, or part two objects with ---" } else { "remove one" };
                return Err(ParseError::at(line, format!("the key {key:?} is here for the second time; {advice}")));
            }
        }
    }
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

fn key_text(key: Value, line: usize) -> Result<String, ParseError> {
    match key {
        Value::String(key) => Ok(key),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        Value::Object(_) => {
            Err(ParseError::at(line, "a key must be text; if this is a {{ template }}, render it first"))
        }
        _ => Err(ParseError::at(line, "a key must be text; put it in quotes")),
    }
}

/// As in kubectl, `<<` overwrites the keys above it, and the first of several maps wins.
fn merge(fields: &mut Map<String, Value>, value: Value, line: usize) -> Result<(), ParseError> {
    let maps = if let Value::Array(maps) = value { maps } else { vec![value] };
    for map in maps.into_iter().rev() {
        let Value::Object(map) = map else { return Err(ParseError::at(line, "<< takes a map or a list of maps")) };
        fields.extend(map);
    }
    Ok(())
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let tag = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
    match tag.as_deref() {
        None if style == ScalarStyle::Plain => Ok(scalar::resolve(text)?.unwrap_or_else(|| text.into())),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace('\n', "")).map_err(|_| "!!binary needs base64")?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, scalar::resolve(text)?) {
            ("null", Some(value @ Value::Null))
            | ("bool", Some(value @ Value::Bool(_)))
            | ("int" | "float", Some(value @ Value::Number(_))) => Ok(value),
            _ => Err(format!("the value is not a !!{tag}")),
        },
        _ => Ok(text.into()),
    }
}
