//! A value that remembers where it was written.

use std::{fmt, ops::Range, sync::Arc};

use granit_parser::Event;
use serde_json::Value;

use super::{Error, FieldPath, Step, did_you_mean, yaml};

/// Which YAML document, in which part of a text.
#[derive(Clone)]
pub(super) struct Place {
    pub bytes: Range<usize>,
    pub lines_before: usize,
    pub document: usize,
}

#[derive(Clone)]
pub struct Document {
    pub value: Value,
    source: Arc<str>,
    text: Arc<str>,
    place: Place,
    /// The path from the document's root to `value`, which may be an item of a list.
    root: FieldPath,
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("source", &self.source).field("value", &self.value).finish_non_exhaustive()
    }
}

impl Document {
    pub(super) fn new(value: Value, source: Arc<str>, text: Arc<str>, place: Place) -> Self {
        Self { value, source, text, place, root: FieldPath::default() }
    }

    /// The line of a field, or of the nearest one around it that is written. This reads the text again,
    /// so that input without errors pays nothing for it.
    pub fn line(&self, field: &FieldPath) -> usize {
        let mut events = yaml::events(&self.text[self.place.bytes.clone()]).map_while(Result::ok);
        events.by_ref().filter(|(event, _)| matches!(event, Event::DocumentStart(..))).nth(self.place.document);
        let mut found = events.next();
        let mut line = found.as_ref().map_or(1, |(_, line)| *line);
        for step in self.root.0.iter().chain(&field.0) {
            found = found.and_then(|(start, _)| enter(&mut events, &start, step));
            line = found.as_ref().map_or(line, |(_, line)| *line);
        }
        self.place.lines_before + line
    }

    /// An error that names the file, the line and the field.
    pub fn error(&self, field: &FieldPath, message: impl fmt::Display) -> Error {
        let message = if field.0.is_empty() { message.to_string() } else { format!("{field}: {message}") };
        Error { source: self.source.to_string(), line: Some(self.line(field)), message }
    }

    pub(super) fn flatten_into(mut self, objects: &mut Vec<Self>) -> Result<(), Error> {
        let text = |field: &str| self.value[field].as_str().unwrap_or_default().to_owned();
        let (api_version, kind) = (text("apiVersion"), text("kind"));
        let (items, root) = match (&mut self.value, kind.strip_suffix("List")) {
            (Value::Array(items), _) => (std::mem::take(items), self.root.clone()),
            (Value::Object(list), Some(of)) if of.is_empty() || list.contains_key("items") => {
                match list.remove("items") {
                    Some(Value::Array(items)) => (items, self.root.key("items")),
                    Some(Value::Null) | None => return Ok(()),
                    Some(_) => return Err(self.error(&FieldPath::of(&["items"]), "must be a list of objects")),
                }
            }
            _ => {
                self.check_object()?;
                objects.push(self);
                return Ok(());
            }
        };
        self.value = Value::Null;
        for (index, mut value) in items.into_iter().enumerate() {
            // The API server leaves these out of the items of a list such as a PodList.
            if let (Some(item), Some(kind)) = (value.as_object_mut(), kind.strip_suffix("List"))
                && !kind.is_empty()
            {
                item.entry("apiVersion").or_insert(api_version.as_str().into());
                item.entry("kind").or_insert(kind.into());
            }
            Self { value, root: root.index(index), ..self.clone() }.flatten_into(objects)?;
        }
        Ok(())
    }

    fn check_object(&self) -> Result<(), Error> {
        let Some(fields) = self.value.as_object() else {
            return Err(self.error(&FieldPath::default(), "expected a Kubernetes object, with apiVersion and kind"));
        };
        for name in ["apiVersion", "kind"] {
            if self.value[name].as_str().is_some_and(|text| !text.is_empty()) {
                continue;
            }
            let mut others = fields.keys().filter(|key| *key != name).map(|key| (key, did_you_mean(key, [name])));
            return Err(match others.find(|(_, advice)| !advice.is_empty()) {
                Some((key, advice)) => self.error(&FieldPath::of(&[key]), format!("unknown field{advice}")),
                None => self.error(&FieldPath::of(&[name]), "every Kubernetes object needs this, as text"),
            });
        }
        Ok(())
    }
}

/// Moves into the collection that `start` opened. Returns the first event of the value at `step`,
/// with the line of its key.
fn enter<'a>(
    events: &mut impl Iterator<Item = (Event<'a>, usize)>,
    start: &Event,
    step: &Step,
) -> Option<(Event<'a>, usize)> {
    match (start, step) {
        (Event::SequenceStart(..), Step::Index(index)) => {
            for _ in 0..*index {
                let (item, _) = events.next()?;
                skip(events, item)?;
            }
            events.next().filter(|(event, _)| event.is_node())
        }
        (Event::MappingStart(..), Step::Key(wanted)) => loop {
            let (key, line) = events.next().filter(|(event, _)| event.is_node())?;
            let (value, _) = events.next()?;
            if key.scalar().is_some_and(|(key, _)| key == wanted) {
                return Some((value, line));
            }
            skip(events, value)?;
        },
        _ => None,
    }
}

/// Passes over the rest of the value that `event` begins.
fn skip<'a>(events: &mut impl Iterator<Item = (Event<'a>, usize)>, mut event: Event<'a>) -> Option<()> {
    let mut depth = 0_usize;
    loop {
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return Some(());
        }
        event = events.next()?.0;
    }
}
