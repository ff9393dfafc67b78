//! The body of a watch, in which each line is one event.

use std::sync::Arc;

use pintle_model::{id::Kind, object::Object};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::ApiError;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub(crate) struct WatchLines<'a> {
    kind: &'a Arc<Kind>,
    /// The beginning of a line whose end is still to come.
    partial: Vec<u8>,
}

impl<'a> WatchLines<'a> {
    pub fn new(kind: &'a Arc<Kind>) -> Self {
        Self { kind, partial: Vec::new() }
    }

    /// Hands over each event that ends in `data`. An event of the type `ERROR` becomes the error.
    pub fn read(&mut self, data: &[u8], mut deliver: impl FnMut(EventType, Arc<Object>)) -> Result<(), ApiError> {
        for piece in data.split_inclusive(|&byte| byte == b'\n') {
            if !piece.ends_with(b"\n") {
                self.partial.extend_from_slice(piece);
                continue;
            }
            let (event_type, object) = if self.partial.is_empty() {
                parse(self.kind, piece)?
            } else {
                self.partial.extend_from_slice(piece);
                parse(self.kind, &std::mem::take(&mut self.partial))?
            };
            deliver(event_type, object);
        }
        Ok(())
    }
}

fn parse(kind: &Arc<Kind>, line: &[u8]) -> Result<(EventType, Arc<Object>), ApiError> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: EventType,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let Line { r#type, object } = serde_json::from_slice(line).map_err(ApiError::malformed)?;
    if r#type == EventType::Error {
        return Err(ApiError::answered(500, object.get()));
    }
    Ok((r#type, Arc::new(Object::parse(kind, object.get()).map_err(ApiError::malformed)?)))
}
