//! The files of a new plugin, with the SDKs that it builds on. Nothing here touches the disk.

mod assets;
mod existing;
mod naming;
mod plugin;
mod sample;
mod types;
mod words;
mod workspace;

pub use assets::{TOOLS_SCRIPT, python_sdk};
pub use existing::ExistingCrd;
pub use naming::Naming;
pub use plugin::{Language, Plugin, Scaffold};
pub use workspace::Membership;

/// What is wrong with a request, and how to mend it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<pintle_model::input::Error> for Error {
    fn from(error: pintle_model::input::Error) -> Self {
        Self(error.to_string())
    }
}

#[derive(Hash)]
pub struct File {
    /// Relative to the plugin's folder.
    pub path: String,
    pub text: String,
}

impl File {
    fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into() }
    }
}
