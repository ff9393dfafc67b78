//! The value of `pintle.dev/fields`: which fields the body last applied names.
//!
//! `managedFields` says that too, until someone edits a field or a restore drops the entry. Only this record then
//! tells a field that the plugin has dropped from one that somebody added. It is a stored format: a sorted run of short
//! hashes, one for each field's path.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::keys;

/// With 36 bits, a foreign field is taken for one of 4,096 recorded ones once in 17 million times.
const HASH_CHARS: usize = 6;
/// A larger body gets no record, so that the annotation stays within a tenth of the 256 KiB that all may take.
const MAX_FIELDS: usize = 4096;
/// The members that tell the items of a list apart. The first that an item has counts.
const ITEM_KEYS: [&str; 9] =
    ["mountPath", "devicePath", "containerPort", "port", "name", "ip", "topologyKey", "type", "id"];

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
            Value::Object(members) => ITEM_KEYS.iter().find_map(|key| members.get(*key))?,
            scalar => scalar,
        };
        // The server adds TCP where a port names no protocol, so only the others may count.
        let protocol = item["protocol"].as_str().filter(|protocol| *protocol != "TCP").unwrap_or_default();
        Some(self.member(&format!("[{identity}]{protocol}")))
    }

    fn text(self) -> String {
        let mut text = BASE64_URL_SAFE_NO_PAD.encode(self.0);
        text.truncate(HASH_CHARS);
        text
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
    fn a_port_is_known_again_with_the_protocol_that_the_server_gave_it() {
        let record = FieldRecord::parse(&FieldRecord::of(&json!({"ports": [{"port": 53}]})).to_annotation().unwrap());
        let has =
            |protocol| record.has(PathHash::default().member("ports").item(&json!({"port": 53, "protocol": protocol})));
        assert_eq!([has("TCP"), has("UDP")], [true, false]);
    }
}
