//! Calls of a plugin, kept with every answer that it was given so that they can be run again.

mod format;
mod recorder;
mod reply;
mod tape;

pub use format::{Answer, RecordedCall, Recording};
pub use recorder::{RECORD, Recorder, is_wanted, secret_name, stored_calls};
pub use reply::{Function, Reply};
pub use tape::{Playback, Tap};
