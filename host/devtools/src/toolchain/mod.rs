//! All that differs between the languages that a plugin can be written in.
//!
//! To add a language, implement [`Toolchain`] in a module here, and list it in [`ALL`].

mod go;
pub mod helm;
mod python;
pub(crate) mod rust;

use std::path::{Path, PathBuf};

use async_trait::async_trait;

pub use self::go::kubebuilder;
pub use crate::file::File;
use crate::{build::Project, new::Plugin};

/// The first is the default of `pintle new`. In a folder with several project files, the earlier toolchain wins.
pub const ALL: &[&dyn Toolchain] = &[&rust::Rust, &python::Python, &go::Go, &helm::Helm];

#[async_trait(?Send)]
pub trait Toolchain: Sync {
    /// The value of `--lang`.
    fn name(&self) -> &'static str;

    /// The file that marks a folder as a project in this language, such as `Cargo.toml`.
    fn project_file(&self) -> &'static str;

    /// The source, tests, README and SDK of a new plugin that is to be written to `folder`.
    fn new_files(&self, plugin: &Plugin, folder: &Path) -> anyhow::Result<Vec<File>>;

    /// Compiles every plugin in the projects. They come together so that one compiler run can build several.
    async fn compile(&self, projects: &[&Project]) -> anyhow::Result<Vec<Compiled>>;

    /// The folders in which a change calls for a new build.
    async fn source_folders(&self, project: &Project) -> anyhow::Result<Vec<PathBuf>> {
        Ok(vec![project.root.clone()])
    }
}

/// A compiler's output for one plugin.
pub struct Compiled {
    pub name: String,
    /// A core module or a component.
    pub wasm: PathBuf,
    /// The project's build folder. The component goes to `plugins` in it, unless the user names another folder.
    pub target_dir: PathBuf,
}

/// The toolchain that `--lang` names, in any case.
pub fn named(name: &str) -> Option<&'static dyn Toolchain> {
    ALL.iter().copied().find(|toolchain| toolchain.name().eq_ignore_ascii_case(name))
}
