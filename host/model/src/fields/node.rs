//! One field of a live object, with what each of its managers holds of it.

use serde_json::Value;

use super::{
    KeyedItems, escape, is_leaf, member,
    record::{PathHash, is_identified},
};
use crate::input::FieldPath;

#[derive(Clone)]
pub(super) struct Node<'a> {
    pub value: &'a Value,
    pub path: FieldPath,
    /// The JSON pointer into the live object.
    pub pointer: String,
    pub hash: Option<PathHash>,
    /// For an item that `hash` does not tell from the others in its list, the hash of that list.
    pub ambiguous_in: Option<PathHash>,
    /// For each manager, its `fieldsV1` at this field, if it holds the field or a part of it.
    pub held: Vec<Option<&'a Value>>,
}

/// The fields directly inside a live map or list, set against those in a body's.
#[derive(Default)]
pub(super) struct Pairing<'a> {
    /// In the body's order.
    pub named: Vec<Named<'a>>,
    /// Those that the body does not name, each with its position.
    pub extra: Vec<(usize, Node<'a>)>,
}

pub(super) struct Named<'a> {
    /// `None` for an item of a list.
    pub key: Option<&'a str>,
    pub wanted: &'a Value,
    pub hash: Option<PathHash>,
    pub live: Option<Node<'a>>,
    /// As in a [`Node`], for a member of a map. A manager can hold one that is not live.
    pub held: Vec<Option<&'a Value>>,
}

impl<'a> Node<'a> {
    pub fn root(object: &'a Value, managers: impl Iterator<Item = &'a Value>) -> Self {
        let held = managers.map(Some).collect();
        Self {
            value: object,
            path: FieldPath::default(),
            pointer: String::new(),
            hash: Some(PathHash::default()),
            ambiguous_in: None,
            held,
        }
    }

    pub fn key(&self) -> &str {
        self.pointer.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the server merges this field part by part. If not, whoever writes it replaces it whole.
    pub fn is_granular(&self) -> bool {
        let is_held_in_parts = self.held.iter().flatten().any(|fields| !is_leaf(fields));
        let is_held = self.held.iter().any(Option::is_some);
        match self.value {
            Value::Object(_) => is_held_in_parts || !is_held,
            // With no manager to tell, a list of named things most likely merges by name.
            Value::Array(items) => is_held_in_parts || !is_held && items.iter().all(|item| item["name"].is_string()),
            _ => false,
        }
    }

    /// The fields directly inside a granular one.
    pub fn parts(&self) -> Vec<Self> {
        match self.value {
            _ if !self.is_granular() => Vec::new(),
            Value::Object(members) => members.iter().map(|(key, value)| self.member(key, value)).collect(),
            Value::Array(items) => {
                let held: Vec<_> = self.held.iter().map(|fields| fields.map(|it| KeyedItems::of(it, items))).collect();
                let key = self.sample_key();
                let item = |(index, value): (usize, &'a Value)| Self {
                    value,
                    path: self.path.index(index),
                    pointer: format!("{}/{index}", self.pointer),
                    hash: self.hash.and_then(|hash| hash.item(value)),
                    ambiguous_in: self.hash.filter(|_| !is_identified(value, &key)),
                    held: held.iter().map(|items| items.as_ref()?.find(value)).collect(),
                };
                items.iter().enumerate().map(item).collect()
            }
            _ => Vec::new(),
        }
    }

    fn member(&self, key: &str, value: &'a Value) -> Self {
        Self {
            value,
            path: self.path.key(key),
            pointer: format!("{}/{}", self.pointer, escape(key)),
            hash: self.hash.map(|hash| hash.member(key)),
            ambiguous_in: None,
            held: self.holds_on(key),
        }
    }

    fn holds_on(&self, key: &str) -> Vec<Option<&'a Value>> {
        self.held.iter().map(|fields| member((*fields)?, key)).collect()
    }

    /// `None` where `body` would replace this field whole.
    pub fn pair_with(&self, body: &'a Value) -> Option<Pairing<'a>> {
        let mut parts: Vec<_> = self.parts().into_iter().map(Some).collect();
        let named = match (self.value, body) {
            _ if !self.is_granular() => return None,
            (Value::Object(live), Value::Object(wanted)) => {
                let positions: foldhash::HashMap<_, _> = live.keys().zip(0..).collect();
                let named = wanted.iter().map(|(key, wanted)| Named {
                    key: Some(key),
                    wanted,
                    hash: self.hash.map(|hash| hash.member(key)),
                    live: positions.get(key).and_then(|&position: &usize| parts[position].take()),
                    held: self.holds_on(key),
                });
                named.collect()
            }
            (Value::Array(live), Value::Array(wanted)) => {
                let key = self.sample_key();
                let keyed = KeyedItems::new(item_keys(live, &key).into_iter().zip(0..).collect(), wanted);
                let hash_in =
                    |list: PathHash, item| if is_identified(item, &key) { list.item(item) } else { list.content(item) };
                let named = wanted.iter().map(|wanted| Named {
                    key: None,
                    wanted,
                    hash: self.hash.and_then(|list| hash_in(list, wanted)),
                    live: keyed.find(wanted).and_then(|position: usize| parts[position].take()),
                    held: Vec::new(),
                });
                named.collect()
            }
            _ => return None,
        };
        let extra = parts.into_iter().enumerate().filter_map(|(position, part)| Some((position, part?))).collect();
        Some(Pairing { named, extra })
    }

    /// The key of any one item, in the form that `managedFields` gives it.
    fn sample_key(&self) -> Value {
        let sample = self.held.iter().flatten().find_map(|fields| KeyedItems::of(fields, &[]).first_key());
        sample.unwrap_or_else(|| serde_json::json!({"name": ""}))
    }
}

/// What each item is known by, in a list whose keys are like `sample`.
fn item_keys(items: &[Value], sample: &Value) -> Vec<Value> {
    let key_of = |item: &Value| match sample.as_object() {
        Some(key_fields) => key_fields.keys().map(|field| (field, item[field].clone())).collect(),
        None => item.clone(),
    };
    items.iter().map(key_of).collect()
}
