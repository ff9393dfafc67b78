//! A folder that holds a plugin, or a workspace of them.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::cargo;

pub enum Project {
    Rust(PathBuf),
    Python(PathBuf),
}

impl Project {
    /// The nearest, from `dir` upwards.
    pub fn around(dir: &Path) -> anyhow::Result<Self> {
        let full = dir.canonicalize().with_context(|| format!("cannot open the folder {}", dir.display()))?;
        full.ancestors().find_map(Self::at).with_context(|| {
            format!(
                "{} holds no plugin: it has no Cargo.toml or pyproject.toml; `pintle new NAME` makes one",
                full.display()
            )
        })
    }

    fn at(folder: &Path) -> Option<Self> {
        if folder.join("Cargo.toml").is_file() {
            return Some(Self::Rust(folder.to_owned()));
        }
        folder.join("pyproject.toml").is_file().then(|| Self::Python(folder.to_owned()))
    }

    pub fn root(&self) -> &Path {
        let (Self::Rust(root) | Self::Python(root)) = self;
        root
    }

    /// Its own folder, then those of the local crates that it depends on.
    pub async fn source_folders(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut folders = vec![self.root().to_owned()];
        if let Self::Rust(_) = self {
            let workspaces = cargo::workspaces(&folders).await?;
            folders.extend(workspaces.iter().flat_map(cargo::Workspace::local_dependencies));
        }
        Ok(folders)
    }
}
