//! From YAML to JSON. Of two equal keys the later one wins. Messages are go-yaml's, since `fromYaml` returns them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use go_template::format;
use libyaml_safer::{EventData, ScalarStyle};
use serde_json::{Map, Value as Json};

use super::events::{self, Events};
use super::resolve::{Plain, resolve};

/// Less than the 128 levels that serde_json reads, so that whatever is read here can be stored as JSON.
const MAX_DEPTH: usize = 120;
/// About how many bytes the anchors and aliases of one document may copy.
const MAX_COPIED: usize = 16 << 20;

/// The text of a file in UTF-8 or, after a byte order mark, in UTF-16.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map(Cow::Owned).map_err(|_| "the text is not valid UTF-16".to_owned())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => std::str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            let line = rest[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            format!("line {line} is not valid UTF-8")
        }),
    }
}

/// Reads the first document, and ignores what follows it.
pub(crate) fn read(text: &str) -> Result<Json, String> {
    events::parse(text, |events| {
        let mut reader = Reader { events, anchors: BTreeMap::new(), copied: 0 };
        reader.document()
    })
}

/// A scalar as Go gives it to a field of type string: `appVersion: 1.10` is "1.1".
pub(crate) fn as_text(value: &Json) -> Option<String> {
    match value {
        Json::Null => Some(String::new()),
        Json::String(text) => Some(text.clone()),
        Json::Number(number) if number.is_f64() => {
            let shortened = (number.as_f64()? as f32).to_string().parse().ok()?;
            Some(format::float(shortened))
        }
        Json::Number(_) | Json::Bool(_) => Some(value.to_string()),
        Json::Array(_) | Json::Object(_) => None,
    }
}

struct Reader<'a, 'text> {
    events: &'a mut Events<'text>,
    anchors: BTreeMap<String, Json>,
    copied: usize,
}

impl Reader<'_, '_> {
    fn document(&mut self) -> Result<Json, String> {
        self.events.next()?;
        if self.events.next()? == EventData::StreamEnd {
            return Ok(Json::Null);
        }
        let first = self.events.next()?;
        let document = self.node(first, 0)?;
        self.events.next()?;
        Ok(document)
    }

    fn node(&mut self, event: EventData, depth: usize) -> Result<Json, String> {
        check_depth(depth)?;
        let (anchor, value) = match event {
            EventData::Scalar { anchor, tag, value, style, .. } => (anchor, scalar(value, tag.as_deref(), style)?),
            EventData::SequenceStart { anchor, .. } => (anchor, self.sequence(depth)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth)?),
            EventData::Alias { anchor } => {
                let value = self.anchors.get(&anchor).ok_or_else(|| format!("unknown anchor '{anchor}' referenced"))?;
                return copy(value, depth, &mut self.copied);
            }
            _ => return Err("did not find expected node content".into()),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, copy(&value, depth, &mut self.copied)?);
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Json, String> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                EventData::SequenceEnd => return Ok(Json::Array(items)),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Json, String> {
        let mut fields = Map::new();
        loop {
            let event = self.events.next()?;
            let is_merge = match &event {
                EventData::MappingEnd => return Ok(Json::Object(fields)),
                EventData::Scalar { value, style, .. } => value == "<<" && *style == ScalarStyle::Plain,
                _ => false,
            };
            let key = self.node(event, depth + 1)?;
            let event = self.events.next()?;
            let value = self.node(event, depth + 1)?;
            if is_merge {
                merge(&mut fields, value)?;
                continue;
            }
            let key = match key {
                Json::String(text) => text,
                Json::Null => return Err("a map key is null".into()),
                other => as_text(&other).ok_or_else(|| format!("invalid map key: {other}"))?,
            };
            fields.insert(key, value);
        }
    }
}

/// `<<` overrides the keys before it. Of several merged maps the first one wins.
fn merge(fields: &mut Map<String, Json>, value: Json) -> Result<(), String> {
    let sources = if let Json::Array(items) = value { items } else { vec![value] };
    for source in sources.into_iter().rev() {
        let Json::Object(source) = source else {
            return Err("map merge requires map or sequence of maps as the value".into());
        };
        fields.extend(source);
    }
    Ok(())
}

fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH { Err(format!("exceeded max depth of {MAX_DEPTH}")) } else { Ok(()) }
}

/// Copies within the limits, since a few lines of aliases can stand for gigabytes.
fn copy(value: &Json, depth: usize, copied: &mut usize) -> Result<Json, String> {
    check_depth(depth)?;
    *copied += size_of::<Json>() + value.as_str().map_or(0, str::len);
    if *copied > MAX_COPIED {
        return Err("document contains excessive aliasing".into());
    }
    match value {
        Json::Array(items) => items.iter().map(|item| copy(item, depth + 1, copied)).collect(),
        Json::Object(fields) => {
            *copied += fields.keys().map(String::len).sum::<usize>();
            fields.iter().map(|(key, value)| Ok((key.clone(), copy(value, depth + 1, copied)?))).collect()
        }
        scalar => Ok(scalar.clone()),
    }
}

fn scalar(text: String, tag: Option<&str>, style: ScalarStyle) -> Result<Json, String> {
    let tag = tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default());
    let plain = match tag {
        None if style == ScalarStyle::Plain => resolve(&text),
        Some(tag @ ("null" | "bool" | "int" | "float")) => match (tag, resolve(&text)) {
            ("null", plain @ Plain::Null)
            | ("bool", plain @ Plain::Bool(_))
            | ("int" | "float", plain @ Plain::Int(_))
            | ("float", plain @ Plain::Float(_)) => plain,
            _ => return Err(format!("cannot decode `{text}` as a !!{tag}")),
        },
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
            let bytes = bytes.map_err(|_| "!!binary value contains invalid base64 data")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => Plain::Text,
    };
    Ok(match plain {
        Plain::Null => Json::Null,
        Plain::Bool(value) => value.into(),
        Plain::Int(number) => i64::try_from(number).map_or_else(|_| (number as u64).into(), Json::from),
        Plain::Float(number) if !number.is_finite() => return Err(format!("JSON has no value for {text}")),
        // Go writes a whole float into JSON without a fraction, so `replicas: 1e+06` is an integer.
        Plain::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => (number as i64).into(),
        Plain::Float(number) => number.into(),
        Plain::Text => text.into(),
    })
}
