//! The value of `pintle.dev/fields`: which fields the body last applied names.
//!
//! `managedFields` says that too, until someone edits a field or a restore drops the entry. Only this record then
//! tells a field that the plugin has dropped from one that somebody added. It is a stored format: a sorted run of short
//! hashes, one for each field's path and, in a kind that a CRD may define, one for each list item's content.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{id::group_of, keys};

/// With 36 bits, a foreign hash is taken for one of 4,096 recorded ones once in 17 million times.
const HASH_CHARS: usize = 6;
/// A larger body gets no record, so that the annotation stays within a tenth of the 256 KiB that all may take.
const MAX_FIELDS: usize = 4096;
/// The members that tell the items of a list apart. The first that an item has counts.
const ITEM_KEYS: [&str; 9] =
    ["mountPath", "devicePath", "containerPort", "port", "name", "ip", "topologyKey", "type", "id"];
/// The members that a built-in list's key may have beside one of [`ITEM_KEYS`], as a port's key has `protocol`.
const SECOND_KEYS: [&str; 2] = ["protocol", "whenUnsatisfiable"];
/// An item is looked up by each subset of its scalar members, so one with more than these is not looked up.
const MAX_SCALARS: usize = 12;

/// The hash of a field's path.
#[derive(Clone, Copy, Default)]
pub(super) struct PathHash([u8; 8]);

impl PathHash {
    pub fn member(self, key: &str) -> Self {
        let hash = Sha256::new().chain_update(self.0).chain_update(key).finalize();
        Self(std::array::from_fn(|index| hash[index]))
    }

    /// `None` for an item that has nothing to know it by.
    pub fn item(self, item: &Value) -> Option<Self> {
        let identity = match item {
            Value::Object(_) => &item[identity_member(item)?],
            scalar => scalar,
        };
        // The server adds TCP where a port names no protocol, so only the others may count.
        let protocol = item["protocol"].as_str().filter(|protocol| *protocol != "TCP").unwrap_or_default();
        Some(self.member(&format!("[{identity}]{protocol}")))
    }

    /// An item of this list by its scalar members. `None` if it has none.
    pub fn content(self, item: &Value) -> Option<Self> {
        let scalars = scalars(item);
        (!scalars.is_empty()).then(|| self.of_scalars(scalars.into_iter()))
    }

    fn of_scalars<'a>(self, scalars: impl Iterator<Item = (&'a String, &'a Value)>) -> Self {
        self.member(&scalars.map(|(key, value)| format!("[{key:?}={value}]")).collect::<String>())
    }

    /// The items that `live` may have been in a body, before the server added its defaults.
    pub fn possible_contents(self, live: &Value) -> Vec<Self> {
        let scalars = scalars(live);
        if scalars.len() > MAX_SCALARS {
            return Vec::new();
        }
        let subset = |mask: usize| {
            let chosen = scalars.iter().enumerate().filter(|(index, _)| mask & (1 << index) != 0);
            self.of_scalars(chosen.map(|(_, (key, value))| (*key, *value)))
        };
        (1..1 << scalars.len()).map(subset).collect()
    }

    fn text(self) -> String {
        let mut text = BASE64_URL_SAFE_NO_PAD.encode(self.0);
        text.truncate(HASH_CHARS);
        text
    }
}

/// Whether a CRD may define the body's kind. The group of one always has a dot.
pub(super) fn records_contents(body: &Value) -> bool {
    group_of(body["apiVersion"].as_str().unwrap_or_default()).contains('.')
}

fn identity_member(item: &Value) -> Option<&'static str> {
    ITEM_KEYS.into_iter().find(|key| item.get(key).is_some())
}

/// Whether [`PathHash::item`] tells `item` from all others in a list whose items have keys like `key`.
///
/// It need not in a custom kind. A Gateway's listeners are known by their names, and several may share a port.
pub(super) fn is_identified(item: &Value, key: &Value) -> bool {
    let mut key_members = key.as_object().into_iter().flat_map(|members| members.keys());
    key_members.all(|member| SECOND_KEYS.contains(&member.as_str()) || Some(member.as_str()) == identity_member(item))
}

fn scalars(item: &Value) -> BTreeMap<&String, &Value> {
    let members = item.as_object().into_iter().flatten();
    members.filter(|(_, value)| value.is_string() || value.is_number() || value.is_boolean()).collect()
}

fn collect_contents(path: PathHash, value: &Value, contents: &mut Vec<PathHash>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        collect_contents(path.member(key), member, contents);
    }
    for item in value.as_array().into_iter().flatten() {
        contents.extend(path.content(item));
        if let Some(path) = path.item(item) {
            collect_contents(path, item, contents);
        }
    }
}

#[derive(Default)]
pub struct FieldRecord(BTreeSet<String>);

impl FieldRecord {
    pub fn of(body: &Value) -> Self {
        let mut record = Self::default();
        for (key, value) in body.as_object().into_iter().flatten() {
            let path = PathHash::default().member(key);
            match key.as_str() {
                "apiVersion" | "kind" => {}
                "metadata" => record.add_metadata(path, value),
                _ => record.add(path, value),
            }
        }
        if records_contents(body) {
            let mut contents = Vec::new();
            for (key, value) in body.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata") {
                collect_contents(PathHash::default().member(key), value, &mut contents);
            }
            // The paths alone are better than no record.
            if record.0.len() + contents.len() <= MAX_FIELDS {
                record.0.extend(contents.into_iter().map(PathHash::text));
            }
        }
        record
    }

    /// The fields that these JSON pointers name through maps alone.
    pub(super) fn of_pointers(pointers: &[String]) -> Self {
        let hash = |pointer: &String| super::steps(pointer).fold(PathHash::default(), |path, key| path.member(&key));
        Self(pointers.iter().map(|pointer| hash(pointer).text()).collect())
    }

    fn add_metadata(&mut self, path: PathHash, metadata: &Value) {
        for map in ["labels", "annotations"] {
            let entries = metadata[map].as_object().into_iter().flatten();
            for (key, value) in entries.filter(|(key, _)| !keys::is_reserved(key)) {
                self.add(path.member(map).member(key), value);
            }
        }
        if let Some(finalizers) = metadata.get("finalizers") {
            self.add(path.member("finalizers"), finalizers);
        }
    }

    fn add(&mut self, path: PathHash, value: &Value) {
        self.0.insert(path.text());
        for (key, member) in value.as_object().into_iter().flatten() {
            self.add(path.member(key), member);
        }
        for item in value.as_array().into_iter().flatten() {
            if let Some(path) = path.item(item) {
                self.add(path, item);
            }
        }
    }

    pub fn parse(annotation: &str) -> Self {
        Self(annotation.as_bytes().chunks(HASH_CHARS).map(|hash| String::from_utf8_lossy(hash).into_owned()).collect())
    }

    pub fn to_annotation(&self) -> Option<String> {
        (1..=MAX_FIELDS).contains(&self.0.len()).then(|| self.0.iter().map(String::as_str).collect())
    }

    pub(super) fn has(&self, path: Option<PathHash>) -> bool {
        path.is_some_and(|path| self.0.contains(&path.text()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// If this fails, a new host would misread the records of the one before. Mend the code, never the text.
    #[test]
    fn the_record_of_a_body_never_changes() {
        let metadata = json!({"name": "a", "labels": {"app": "a", "pintle.dev/managed-by": "p"}});
        let body =
            json!({"kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 53, "protocol": "UDP"}]}});
        assert_eq!(FieldRecord::of(&body).to_annotation().unwrap(), "-TRk93032Ob6KXQjNreGN7zAg0H_jUq_jSnc");
    }

    #[test]
    fn an_item_is_known_again_by_its_content_although_the_server_added_to_it() {
        // Like the one above, this text is stored on children.
        let stored = "9hdPhXadcthvcUlhRtj7xKd1jHw7gfpGuLDN";
        let body = json!({"apiVersion": "example.com/v1", "listeners": [{"name": "a", "port": 443}, {"host": "b"}]});
        assert_eq!(FieldRecord::of(&body).to_annotation().unwrap(), stored);
        let record = FieldRecord::parse(stored);
        let has = |live| {
            let contents = PathHash::default().member("listeners").possible_contents(&live);
            contents.into_iter().any(|content| record.has(Some(content)))
        };
        assert!(has(json!({"name": "a", "port": 443, "mode": "default", "tls": {}})));
        assert!(has(json!({"host": "b"})));
        assert!(!has(json!({"name": "theirs", "port": 443})));
    }

    #[test]
    fn a_body_with_no_room_for_its_items_contents_still_has_its_paths_recorded() {
        let items: Vec<_> = (0..MAX_FIELDS / 2 - 1).map(|id| json!({"id": id})).collect();
        let record = FieldRecord::of(&json!({"apiVersion": "example.com/v1", "items": items}));
        assert_eq!(record.to_annotation().unwrap().len() / HASH_CHARS, MAX_FIELDS - 1);
    }

    #[test]
    fn a_port_is_known_again_with_the_protocol_that_the_server_gave_it() {
        let record = FieldRecord::parse(&FieldRecord::of(&json!({"ports": [{"port": 53}]})).to_annotation().unwrap());
        let has =
            |protocol| record.has(PathHash::default().member("ports").item(&json!({"port": 53, "protocol": protocol})));
        assert_eq!([has("TCP"), has("UDP")], [true, false]);
    }
}
