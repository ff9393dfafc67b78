//! Calls of a plugin, kept with every answer that it was given so that they can be run again.

mod format;
mod replay;
mod tape;

pub use format::{Answer, RecordedCall, Recording};
pub use tape::{Playback, Tap};
