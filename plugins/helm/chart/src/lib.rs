//! Loads Helm charts and renders them as Helm 4.2 does.
//!
//! A chart is loaded once, from a folder or an archive (feature `load`), and can be packed into bytes that are quick
//! to open again. [`Chart::render`] takes a release, its values and a [`Cluster`], and gives the objects and hooks.

mod capabilities;
mod chart;
#[cfg(feature = "load")]
mod check;
mod cluster;
mod dependencies;
mod error;
mod files;
mod functions;
mod glob;
mod hooks;
mod json;
#[cfg(feature = "load")]
mod load;
mod manifest;
mod metadata;
mod pack;
mod render;
mod schema;
mod toml;
mod values;
mod yaml;

pub use chart::Chart;
#[cfg(feature = "load")]
pub use check::Unsupported;
pub use cluster::{Cluster, KubeVersion, Offline};
pub use error::{Error, FieldError};
pub use go_template::{Call, Entropy, Frame, Seeded, Unrepeatable};
pub use hooks::{DeletePolicy, Hook, HookEvent};
#[cfg(feature = "load")]
pub use load::{read_archive, read_folder};
pub use manifest::{Object, parse_objects};
pub use metadata::{Dependency, ImportValue, Maintainer, Metadata};
pub use render::{Release, Rendered};
pub use values::parse_values;
