//! Objects as tests write them.

use serde_json::Value;

/// An object, or a patch for one: YAML or JSON text, or a [`Value`].
pub trait Document {
    /// The JSON that it stands for.
    fn into_value(self) -> Value;
}

impl Document for Value {
    fn into_value(self) -> Value {
        self
    }
}

impl Document for &Value {
    fn into_value(self) -> Value {
        self.clone()
    }
}

impl Document for &str {
    #[track_caller]
    fn into_value(self) -> Value {
        match serde_saphyr::from_str(self) {
            Ok(value) => value,
            Err(error) => panic!("this is not one YAML or JSON document: {error}"),
        }
    }
}

impl Document for &String {
    #[track_caller]
    fn into_value(self) -> Value {
        self.as_str().into_value()
    }
}

impl Document for String {
    #[track_caller]
    fn into_value(self) -> Value {
        self.as_str().into_value()
    }
}
