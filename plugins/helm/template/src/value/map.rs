//! Go's maps with string keys.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::{Str, Value, dismantle};
use crate::Function;

/// The type of a map's values, which decides what a missing key gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Any,
    String,
    Bytes,
}

/// A Go map type, such as `map[string]string` or a named type with methods.
pub struct MapType {
    pub name: &'static str,
    pub element: Element,
    /// Each gets the map as its first argument.
    pub methods: &'static [Function],
}

impl MapType {
    pub const ANY: &'static Self = &Self { name: "map[string]interface {}", element: Element::Any, methods: &[] };
    pub const STRINGS: &'static Self = &Self { name: "map[string]string", element: Element::String, methods: &[] };
}

/// A handle to shared entries: as in Go, a change shows through every clone.
#[derive(Clone)]
pub struct Map {
    entries: Rc<Entries>,
    map_type: &'static MapType,
}

struct Entries {
    is_nil: bool,
    sorted: RefCell<BTreeMap<Str, Value>>,
}

impl Map {
    pub fn new() -> Self {
        BTreeMap::new().into()
    }

    /// A nil map, which is empty, and `null` in JSON.
    pub fn nil() -> Self {
        Self { entries: Rc::new(Entries { is_nil: true, sorted: RefCell::default() }), map_type: MapType::ANY }
    }

    pub fn is_nil(&self) -> bool {
        self.entries.is_nil && self.is_empty()
    }

    /// The same entries under another type.
    pub fn with_type(&self, map_type: &'static MapType) -> Self {
        Self { entries: self.entries.clone(), map_type }
    }

    pub fn map_type(&self) -> &'static MapType {
        self.map_type
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.borrow().get(key.as_ref()).cloned()
    }

    /// Go's `m[key]`.
    pub(crate) fn get_or_zero(&self, key: &[u8]) -> Value {
        self.get(key).unwrap_or_else(|| match self.map_type.element {
            Element::Any => Value::Nil,
            Element::String => Value::String(Str::default()),
            Element::Bytes => Value::Bytes(Str::default()),
        })
    }

    pub fn contains_key(&self, key: impl AsRef<[u8]>) -> bool {
        self.borrow().contains_key(key.as_ref())
    }

    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) {
        let (key, value) = (key.into(), value.into());
        self.entries.sorted.borrow_mut().insert(key, value);
    }

    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.entries.sorted.borrow_mut().remove(key.as_ref())
    }

    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.borrow().is_empty()
    }

    /// The entries as they are now, in order of key.
    pub fn entries(&self) -> Vec<(Str, Value)> {
        self.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The entries in place. The map must not be changed until this is dropped.
    pub fn borrow(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.entries.sorted.borrow()
    }

    pub fn ptr_eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.entries, &other.entries)
    }

    /// Moves the nested values out if nothing else holds the map.
    pub(super) fn release(mut self, pending: &mut Vec<Value>) {
        if let Some(entries) = Rc::get_mut(&mut self.entries) {
            pending.extend(entries.take_nested());
        }
    }
}

impl Entries {
    fn take_nested(&mut self) -> impl Iterator<Item = Value> {
        self.sorted.take().into_values().filter(|value| matches!(value, Value::List(_) | Value::Map(_)))
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        dismantle(self.take_nested().collect());
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl From<BTreeMap<Str, Value>> for Map {
    fn from(entries: BTreeMap<Str, Value>) -> Self {
        Self { entries: Rc::new(Entries { is_nil: false, sorted: RefCell::new(entries) }), map_type: MapType::ANY }
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<BTreeMap<_, _>>().into()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A map can hold itself, and `to_text` stops where a derived `Debug` would not.
        match Value::Map(self.clone()).to_text() {
            Ok(text) => write!(f, "{text}"),
            Err(error) => write!(f, "map[{error}]"),
        }
    }
}
