//! Reading and writing JSON text.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};

/// Where and why some JSON does not fit a type.
pub(crate) struct Misfit {
    /// Such as `spec.ports[0].name`; empty at the top.
    pub path: String,
    pub cause: String,
}

impl Misfit {
    fn new(path: &serde_path_to_error::Path, error: &serde_json::Error) -> Self {
        let path = if path.iter().next().is_some() { path.to_string() } else { String::new() };
        let text = error.to_string();
        // A position in text that the user never sees would only mislead.
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        match cause.strip_prefix('.').and_then(|nested| nested.split_once(": ")) {
            Some((rest, cause)) => Self { path: rest.into(), cause: cause.into() }.under(&path),
            None => Self { path, cause: cause.into() },
        }
    }

    /// The same misfit, seen from the object that holds the JSON at `outer`.
    pub fn under(mut self, outer: &str) -> Self {
        let dot = if outer.is_empty() || self.path.is_empty() { "" } else { "." };
        self.path = format!("{outer}{dot}{}", self.path);
        self
    }

    /// As the error of a `Deserialize` impl that parsed a part by itself. [`parse`] joins the two paths.
    pub fn nested<E: serde::de::Error>(&self) -> E {
        E::custom(format_args!(".{}: {}", self.path, self.cause))
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.cause),
            path => write!(f, "{path}: {}", self.cause),
        }
    }
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Misfit> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| Misfit::new(error.path(), error.inner()))
}

#[track_caller]
pub(crate) fn text(value: &(impl Serialize + ?Sized)) -> String {
    // Most objects fit, which spares growing the buffer step by step.
    let mut bytes = Vec::with_capacity(512);
    if let Err(error) = serde_json::to_writer(&mut bytes, value) {
        panic!("this value cannot be written as JSON: {error}");
    }
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// Text that this crate or the host wrote.
pub(crate) fn tree(json: &str) -> Value {
    serde_json::from_str(json).expect("the text is JSON")
}

/// The unescaped steps of a JSON pointer.
#[track_caller]
pub(crate) fn steps(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    assert!(pointer.is_empty() || pointer.starts_with('/'), "write {pointer:?} as a JSON pointer, like /spec/replicas");
    pointer.split('/').skip(1).map(|step| match step.contains('~') {
        true => step.replace("~1", "/").replace("~0", "~").into(),
        false => step.into(),
    })
}

/// A key as one step of a JSON pointer.
pub(crate) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The text at a JSON pointer, found without building a tree. A null counts as absent.
#[track_caller]
pub(crate) fn find<'a>(json: &'a str, pointer: &str) -> Option<&'a str> {
    let step = |json: &'a str, step: Cow<str>| {
        let found = if json.starts_with('[') {
            serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(step.parse::<usize>().ok()?).copied()
        } else {
            serde_json::Deserializer::from_str(json).deserialize_map(Member(&step)).ok()?
        };
        found.map(RawValue::get)
    };
    steps(pointer).try_fold(json, step).filter(|&found| found != "null")
}

/// The string at a JSON pointer.
#[track_caller]
pub(crate) fn string(json: &str, pointer: &str) -> Option<String> {
    parse(find(json, pointer)?).ok()
}

struct Member<'k>(&'k str);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(Key(key)) = map.next_key()? {
            if key == self.0 {
                found = Some(map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

/// The place at a JSON pointer, with the objects on the way made as needed.
#[track_caller]
pub(crate) fn place<'a>(root: &'a mut Value, pointer: &str) -> &'a mut Value {
    steps(pointer).fold(root, |value, step| match step.parse::<usize>() {
        Ok(index) if value.is_array() => &mut value[index],
        _ => &mut value[&*step],
    })
}

pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub(crate) fn without_nulls(json: String) -> String {
    if !json.contains(":null") {
        return json;
    }
    let mut value = tree(&json);
    drop_nulls(&mut value);
    text(&value)
}

pub(crate) type Members = Map<String, Value>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointers_reach_through_objects_lists_and_escapes() {
        let json = r#"{"a": {"b/c": [1, {"d~\n": 9007199254740993}], "none": null}, "z": 0}"#;
        assert_eq!(find(json, "/a/b~1c/1/d~0\n"), Some("9007199254740993"));
        assert_eq!(find(json, ""), Some(json));
        for absent in ["/a/none", "/a/none/x", "/a/b~1c/2", "/a/b~1c/x", "/z/x", "/y"] {
            assert_eq!(find(json, absent), None, "{absent}");
        }
    }
}
