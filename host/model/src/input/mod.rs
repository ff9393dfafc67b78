//! Parses YAML and JSON text as kubectl would, and writes YAML. Callers read the files.

mod document;
mod emit;
mod encoding;
mod json;
mod path;
mod scalar;
mod spelling;
#[cfg(test)]
mod tests;
mod yaml;

use std::{fmt, sync::Arc};

pub use document::Document;
pub use emit::{to_yaml, to_yaml_documents};
pub use encoding::decode;
pub use json::parsed_size;
pub use path::{FieldPath, Step};
use serde_json::Value;
pub use spelling::{did_you_mean, is_dns_subdomain};

/// The largest input file. Whoever reads a file enforces this.
pub const MAX_BYTES: usize = 32 * 1024 * 1024;
/// The deepest nesting of lists and maps.
pub const MAX_DEPTH: usize = 100;
/// The most values in one input, counting those that aliases repeat.
pub const MAX_VALUES: usize = 2_000_000;
/// The message for bytes that are no text.
pub const NOT_TEXT: &str = "this is not UTF-8 or UTF-16 text; save the file as UTF-8";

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
struct ParseError {
    line: Option<usize>,
    message: String,
}

impl ParseError {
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
pub fn documents(text: &str, source: &str) -> Result<Vec<Document>, Error> {
    let read = || {
        let text: Arc<str> = normalize(text)?.into();
        let values = match json::read(&text) {
            Some(Ok(values)) => values,
            // What looks like JSON may be YAML in flow style. If it is neither, it was meant as JSON.
            Some(Err(json_error)) => yaml::read(&text).map_err(|_| json_error)?,
            None => yaml::read(&text)?,
        };
        let source: Arc<str> = source.into();
        let filled = values.into_iter().filter(|(value, _)| !value.is_null());
        Ok(filled.map(|(value, place)| Document::new(value, source.clone(), text.clone(), place)).collect())
    };
    read().map_err(|ParseError { line, message }| Error { source: source.to_owned(), line, message })
}

/// Every Kubernetes object, with each list replaced by its items. Each has an `apiVersion` and a `kind`.
pub fn objects(text: &str, source: &str) -> Result<Vec<Document>, Error> {
    let mut objects = Vec::new();
    for document in documents(text, source)? {
        document.flatten_into(&mut objects)?;
    }
    Ok(objects)
}

/// The one document of an input such as a configuration, or `None` if it is empty.
pub fn value(text: &str, source: &str) -> Result<Option<Value>, Error> {
    let mut documents = documents(text, source)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(second.error(&FieldPath::default(), "a second document starts here; give only one")),
        (first, None) => Ok(first.map(|document| document.value)),
    }
}

/// Ends every line with `\n`, and removes a byte-order mark from the start of any line. Decoding does not remove
/// these: files joined with `cat` have one each, and `kubectl create configmap --from-file` keeps a file's.
fn normalize(text: &str) -> Result<String, ParseError> {
    // A NUL is a sign of a binary file or of another encoding, which a syntax error would not tell the user.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(ParseError::at(newlines(before) + 1, NOT_TEXT));
    }
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{FEFF}", "\n"))
}

fn newlines(text: &str) -> usize {
    text.matches('\n').count()
}
