//! The host's JSON log.

use std::{fs, path::Path};

use serde_json::Value;

use crate::cluster::items;

/// One line. One that is not JSON, such as a panic's, is a JSON string.
#[derive(Clone, Debug)]
pub struct LogLine(pub Value);

impl LogLine {
    pub(crate) fn parse(line: &str) -> Self {
        Self(serde_json::from_str(line).unwrap_or_else(|_| line.into()))
    }

    /// A field of the event or of a span around it, or null.
    pub fn field(&self, name: &str) -> &Value {
        let places = [&self.0, &self.0["fields"], &self.0["span"]].into_iter().chain(items(&self.0["spans"]));
        places.filter_map(|place| place.get(name)).next().unwrap_or(&Value::Null)
    }

    pub fn message(&self) -> &str {
        self.0.as_str().or(self.field("message").as_str()).unwrap_or_default()
    }
}

pub(crate) fn tail(path: &Path) -> String {
    let log = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let lines: Vec<String> = log.lines().rev().take(40).map(|line| line.chars().take(600).collect()).collect();
    lines.into_iter().rev().collect::<Vec<_>>().join("\n")
}
