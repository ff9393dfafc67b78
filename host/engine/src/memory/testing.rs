//! What scenarios and the SDK's test kit agree on, so that a plugin meets the same in both.

use jiff::Timestamp;
use pintle_model::{keys, object::Object};
use serde_json::Value;

/// Where a test's clock starts: 2030-01-01T00:00:00Z.
pub const START: Timestamp = Timestamp::constant(1_893_456_000, 0);
/// More passes than this mean that the plugin and the host would never come to rest.
pub const MAX_PASSES: usize = 200;

/// An object without the host's labels, annotations, finalizer and owner reference, which a test never asked for.
pub fn without_marks(object: &Object, parent_uid: &str) -> Value {
    let mut value = object.value();
    let Some(metadata) = value["metadata"].as_object_mut() else { return value };
    metadata.retain(|field, value| match (field.as_str(), value) {
        ("labels" | "annotations", Value::Object(entries)) => {
            entries.retain(|key, _| !keys::is_reserved(key) || key == keys::PAUSED);
            !entries.is_empty()
        }
        ("finalizers" | "ownerReferences", Value::Array(items)) => {
            items.retain(|item| !item.as_str().is_some_and(keys::is_reserved) && item["uid"] != parent_uid);
            !items.is_empty()
        }
        _ => true,
    });
    value
}
