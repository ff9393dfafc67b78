//! The value of `patched.pintle.dev/<plugin>` on a parent: the targets from which its fields must one day be removed.
//!
//! It is a stored format: a sorted JSON list of `group/Kind/namespace/name`, with `/status` after a status. The
//! parent's author can edit it, so it grants nothing. Each entry is checked as a reply's patch is, and all that follows
//! from one is the removal of fields that this parent's own manager holds.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Bounds, MAX_PATCHES, Target};
use crate::{id::ObjectKey, keys, manifest::Subresource, object::Object, text};

/// A record holds the targets of two replies while one takes the place of the other.
const MAX_ENTRIES: usize = 2 * MAX_PATCHES;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(BTreeMap<String, Target>);

impl Record {
    /// The parent's record, and why each entry that is not in it was refused.
    pub fn of(bounds: &Bounds) -> (Self, Vec<String>) {
        let key = keys::patched(&bounds.manifest.name);
        let Some(stored) = bounds.parent.annotation(&key) else { return Default::default() };
        let Ok(entries) = serde_json::from_str::<Vec<String>>(&stored) else {
            return (Self::default(), vec![format!("the annotation {key} is not a JSON list of targets")]);
        };
        Self::from_entries(bounds, entries.iter())
    }

    /// Adds what an earlier record had and is still within bounds.
    pub fn restore(&mut self, bounds: &Bounds, earlier: &Self) {
        self.0.extend(Self::from_entries(bounds, earlier.0.keys()).0.0);
    }

    fn from_entries<'a>(bounds: &Bounds, entries: impl Iterator<Item = &'a String>) -> (Self, Vec<String>) {
        let (mut record, mut refused) = (Self::default(), Vec::new());
        for entry in entries {
            match parse_entry(bounds, entry) {
                Ok(target) if record.0.len() >= MAX_ENTRIES => {
                    refused.push(format!("{target} is past the limit of {MAX_ENTRIES} targets"));
                }
                Ok(target) => record.insert(&target),
                Err(cause) => refused.push(text::one_line(&cause, 512)),
            }
        }
        (record, refused)
    }

    /// `None` for an empty record, which is not stored.
    pub fn to_annotation(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| json!(self.0.keys().collect::<Vec<_>>()).to_string())
    }

    pub fn insert(&mut self, target: &Target) {
        self.0.insert(entry_for(target), target.clone());
    }

    pub fn remove(&mut self, target: &Target) {
        self.0.remove(&entry_for(target));
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is too long to be read back.
    pub fn is_overfull(&self) -> bool {
        self.0.len() > MAX_ENTRIES
    }

    /// Whether any of its fields would outlive the parent, which must then wait for their removal.
    pub fn needs_finalizer(&self, parent: &Object) -> bool {
        self.targets().any(|target| target.key != parent.key())
    }
}

fn entry_for(target: &Target) -> String {
    match target.subresource {
        None => target.key.path(),
        Some(subresource) => format!("{}/{}", target.key.path(), subresource.as_str()),
    }
}

/// A scale is never recorded, so an entry that names one is refused for the slash in its name.
fn parse_entry(bounds: &Bounds, entry: &str) -> Result<Target, String> {
    let mut key = ObjectKey::from_path(entry).ok_or_else(|| format!("{entry:?} names no object"))?;
    let Some(name) = key.name.strip_suffix("/status") else { return bounds.target(key, None) };
    key.name = name.to_owned();
    bounds.target(key, Some(Subresource::Status))
}
