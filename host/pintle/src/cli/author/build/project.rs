//! A folder that holds a plugin, or a workspace of them.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::cargo;

pub struct Project {
    pub is_python: bool,
    /// The folder of its Cargo.toml or pyproject.toml.
    pub root: PathBuf,
    /// What the user named. In a workspace, only the plugins under it are meant.
    pub within: PathBuf,
}

impl Project {
    /// The nearest, from `dir` upwards.
    pub fn around(dir: &Path) -> anyhow::Result<Self> {
        let within = dir.canonicalize().with_context(|| format!("cannot open the folder {}", dir.display()))?;
        let at = |folder: &Path| {
            let is_python = !folder.join("Cargo.toml").is_file();
            let is_project = !is_python || folder.join("pyproject.toml").is_file();
            is_project.then(|| Self { is_python, root: folder.to_owned(), within: within.clone() })
        };
        within.ancestors().find_map(at).with_context(|| {
            let folder = within.display();
            format!("{folder} holds no plugin: it has no Cargo.toml or pyproject.toml; `pintle new NAME` makes one")
        })
    }

    /// Its own folder, then those of the local crates that it depends on.
    pub async fn source_folders(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut folders = vec![self.root.clone()];
        if !self.is_python {
            let workspaces = cargo::workspaces(&[self]).await?;
            folders.extend(workspaces.iter().flat_map(cargo::Workspace::local_dependencies));
        }
        Ok(folders)
    }
}
