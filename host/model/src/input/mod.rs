//! Reads YAML and JSON as people save them, and as kubectl would.

mod document;
mod emit;
mod json;
mod path;
mod scalar;
mod spelling;
#[cfg(test)]
mod tests;
mod text;
mod yaml;

use std::{fmt, sync::Arc};

pub use document::Document;
pub use emit::{to_yaml, to_yaml_documents};
pub use path::{FieldPath, Step};
use serde_json::Value;
pub use spelling::{did_you_mean, is_dns_subdomain};

/// The largest input. Callers should read one byte more at most.
pub const MAX_BYTES: usize = 32 * 1024 * 1024;
/// The deepest nesting of lists and maps.
pub const MAX_DEPTH: usize = 100;
/// The most values in one input, counting those that aliases repeat.
pub const MAX_VALUES: usize = 2_000_000;

/// What is wrong with an input, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub source: String,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.source, self.message),
            None => write!(f, "{}: {}", self.source, self.message),
        }
    }
}

impl std::error::Error for Error {}

/// An [`Error`] before it is given its source.
struct Flaw {
    line: Option<usize>,
    message: String,
}

impl Flaw {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    fn too_deep(line: usize) -> Self {
        Self::at(line, format!("lists and maps are nested more than {MAX_DEPTH} deep"))
    }

    fn too_many(line: usize) -> Self {
        Self::at(line, format!("it holds more than {MAX_VALUES} values; split it"))
    }
}

/// Every document that is not empty, whatever it holds. `source` names the input in errors.
pub fn documents(bytes: &[u8], source: &str) -> Result<Vec<Document>, Error> {
    let read = || {
        let text: Arc<str> = text::decode(bytes)?.into();
        let values = match json::read(&text) {
            Some(Ok(values)) => values,
            // What looks like JSON may be YAML in flow style. If it is neither, it was meant as JSON.
            Some(Err(flaw)) => yaml::read(&text).map_err(|_| flaw)?,
            None => yaml::read(&text)?,
        };
        let source: Arc<str> = source.into();
        let filled = values.into_iter().filter(|(value, _)| !value.is_null());
        Ok(filled.map(|(value, place)| Document::new(value, source.clone(), text.clone(), place)).collect())
    };
    read().map_err(|Flaw { line, message }| Error { source: source.to_owned(), line, message })
}

/// Every Kubernetes object, with lists taken apart. Each has an `apiVersion` and a `kind`.
pub fn objects(bytes: &[u8], source: &str) -> Result<Vec<Document>, Error> {
    let mut objects = Vec::new();
    for document in documents(bytes, source)? {
        document.flatten_into(&mut objects)?;
    }
    Ok(objects)
}

/// The one document of an input such as a configuration, or `None` if it is empty.
pub fn value(bytes: &[u8], source: &str) -> Result<Option<Value>, Error> {
    let mut documents = documents(bytes, source)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(second.error(&FieldPath::default(), "a second document starts here; give only one")),
        (first, None) => Ok(first.map(|document| document.value)),
    }
}
