//! `managedFields`, shared between objects.
//!
//! It is often half of an object's bytes, yet the same for every child that one plugin makes of one kind.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::keys;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Manager {
    pub name: Box<str>,
    /// Whether it wrote by server-side apply.
    pub applies: bool,
    pub subresource: Box<str>,
    fields: Box<str>,
}

impl Manager {
    /// The entry's `fieldsV1`.
    pub fn fields(&self) -> Value {
        serde_json::from_str(&self.fields).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry<'a> {
    manager: Box<str>,
    operation: &'a str,
    subresource: Box<str>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

#[derive(Default)]
struct Shared {
    lists: HashSet<Arc<[Manager]>, foldhash::fast::RandomState>,
    sweep_at: usize,
}

static SHARED: LazyLock<Mutex<Shared>> = LazyLock::new(Mutex::default);

pub(super) fn parse(managed_fields: Option<&str>) -> Result<Arc<[Manager]>, serde_json::Error> {
    let entries: Option<Vec<Entry>> = serde_json::from_str(managed_fields.unwrap_or("null"))?;
    let managers: Vec<_> = (entries.into_iter().flatten())
        .filter(|entry| &*entry.subresource != "status" || entry.manager.starts_with(keys::MANAGER_PREFIX))
        .map(|entry| Manager {
            name: entry.manager,
            applies: entry.operation == "Apply",
            subresource: entry.subresource,
            fields: without_owner_uid(entry.fields_v1.map_or("{}", RawValue::get)),
        })
        .collect();

    let mut shared = SHARED.lock();
    if let Some(known) = shared.lists.get(managers.as_slice()) {
        return Ok(known.clone());
    }
    if shared.lists.len() >= shared.sweep_at {
        shared.lists.retain(|list| Arc::strong_count(list) > 1);
        shared.sweep_at = 2 * shared.lists.len() + 32;
    }
    let managers: Arc<[Manager]> = managers.into();
    shared.lists.insert(managers.clone());
    Ok(managers)
}

/// The owner's UID is all that differs between siblings, and ownership is read from `ownerReferences` itself.
fn without_owner_uid(fields: &str) -> Box<str> {
    const BEFORE_UID: &str = r#""f:ownerReferences":{"k:{\"uid\":\""#;
    let split = fields.split_once(BEFORE_UID).and_then(|(head, rest)| Some((head, &rest[rest.find('\\')?..])));
    match split {
        Some((head, tail)) => [head, BEFORE_UID, tail].concat().into(),
        None => fields.into(),
    }
}
