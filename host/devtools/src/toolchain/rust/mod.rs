//! Plugins in Rust, built with cargo.

mod membership;
mod programs;
pub(super) mod sdk;
pub(crate) mod types;
mod workspace;

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{Compiled, Toolchain};
use crate::{
    build::Project,
    file::File,
    new::{Plugin, types::require_defaulted},
};

const MANIFEST: &str = include_str!("../../../templates/rust/manifest.toml");
const SOURCE: &str = include_str!("../../../templates/rust/lib.rs");
const SOURCE_FROM_CRD: &str = include_str!("../../../templates/rust-from-crd/lib.rs");

pub struct Rust;

#[async_trait(?Send)]
impl Toolchain for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn project_file(&self) -> &'static str {
        "Cargo.toml"
    }

    fn new_files(&self, plugin: &Plugin, folder: &Path) -> anyhow::Result<Vec<File>> {
        let mut files = Vec::new();
        let mut manifest = plugin.fill(MANIFEST);
        if membership::joins_workspace(folder)? {
            manifest += "pintle-sdk.workspace = true\n";
            files.push(plugin.readme("src/lib.rs", "cargo test", None));
        } else {
            manifest += "pintle-sdk = { path = \"sdk\" }\n\n[workspace]\nexclude = [\"sdk\"]\n";
            files.extend(sdk::files());
            files.push(plugin.readme("src/lib.rs", "cargo test", Some("sdk")));
            files.push(File::new(".gitignore", "/target\n"));
        }
        files.push(File::new("Cargo.toml", manifest));
        // The Rust test kit applies a CRD's defaults, as the API server does, so a spec can count on them.
        match plugin.types(require_defaulted) {
            None => files.push(File::new("src/lib.rs", plugin.fill(SOURCE))),
            Some(types) => {
                let source = SOURCE_FROM_CRD.replace("PLUGIN_SPEC", types.spec_expression());
                files.push(File::new("src/lib.rs", plugin.fill(&source)));
                files.push(File::new("src/types.rs", types::module(&types, &plugin.type_name(), plugin.kind())));
            }
        }
        Ok(files)
    }

    async fn compile(&self, projects: &[&Project]) -> anyhow::Result<Vec<Compiled>> {
        let mut compiled = Vec::new();
        for workspace in workspace::group(projects).await? {
            compiled.extend(workspace.compile().await?);
        }
        Ok(compiled)
    }

    /// The project's own folder, then those of the local crates that it depends on.
    async fn source_folders(&self, project: &Project) -> anyhow::Result<Vec<PathBuf>> {
        let mut folders = vec![project.root.clone()];
        for workspace in workspace::group(&[project]).await? {
            folders.extend(workspace.local_dependencies());
        }
        Ok(folders)
    }
}
