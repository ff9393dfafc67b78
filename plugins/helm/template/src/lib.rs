//! Go's `text/template` language and the Sprig functions, as Helm runs them.
//!
//! Add sources to a [`Templates`] set, then execute one on a [`Value`]. Results and the wording of errors follow Go.
//! The crate reads no clock, file or source of randomness: those come from the caller's [`Unrepeatable`].

mod builtins;
mod error;
mod execute;
pub mod format;
mod functions;
pub mod json;
mod parse;
pub mod regex;
pub mod semver;
mod sprig;
mod templates;
mod time;
mod unrepeatable;
mod uses;
mod value;

pub use error::{Error, ErrorKind, Location};
pub use execute::{Context, Frame};
pub use functions::{Function, Functions, Type};
pub use templates::{Limits, Templates};
pub use unrepeatable::{Call, Entropy, Seeded, Unrepeatable};
pub use uses::{Use, Used};
pub use value::{Element, List, MAX_VALUE_DEPTH, Map, MapType, Object, Str, Value};

type Result<T, E = Error> = std::result::Result<T, E>;
