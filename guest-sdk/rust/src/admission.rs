//! The reply of the admission hook.

use serde_json::Value;

use crate::json;

/// Accepts an object, perhaps with warnings and defaults. To refuse it, return an [`Error`](crate::Error).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Admitted {
    pub(crate) warnings: Vec<String>,
    changes: Vec<(String, Value)>,
}

impl Admitted {
    /// Accepts the object as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a warning, which `kubectl` prints.
    pub fn warn(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// Sets the field at a JSON pointer. All others stay as they are, also those that the plugin's types lack.
    pub fn set(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        self.changes.push((pointer.into(), value.into()));
        self
    }

    /// Sets a label.
    pub fn label(self, key: &str, value: impl Into<String>) -> Self {
        self.set(&format!("/metadata/labels/{}", json::escape(key)), value.into())
    }

    /// Sets an annotation.
    pub fn annotation(self, key: &str, value: impl Into<String>) -> Self {
        self.set(&format!("/metadata/annotations/{}", json::escape(key)), value.into())
    }

    /// The object with the changes made, if there are any.
    pub(crate) fn changed(&self, object: &str) -> Option<String> {
        if self.changes.is_empty() {
            return None;
        }
        let mut object = json::tree(object);
        for (pointer, value) in &self.changes {
            *json::place(&mut object, pointer) = value.clone();
        }
        Some(json::text(&object))
    }
}
