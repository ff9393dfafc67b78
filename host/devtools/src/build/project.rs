//! A folder that holds a plugin, or a workspace of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::toolchain::{self, Toolchain};

pub struct Project {
    pub toolchain: &'static dyn Toolchain,
    /// The folder of its project file, such as Cargo.toml.
    pub root: PathBuf,
    /// The folder that the user named. In a workspace, only the plugins under it are built.
    pub within: PathBuf,
}

impl Project {
    /// The nearest project, from `dir` upwards.
    pub fn around(dir: &Path) -> anyhow::Result<Self> {
        let within = dir.canonicalize().with_context(|| format!("cannot open the folder {}", dir.display()))?;
        for folder in within.ancestors() {
            for &toolchain in toolchain::ALL {
                if folder.join(toolchain.project_file()).is_file() {
                    return Ok(Self { toolchain, root: folder.to_owned(), within });
                }
            }
        }
        let files: Vec<_> = toolchain::ALL.iter().map(|toolchain| toolchain.project_file()).collect();
        bail!("{} holds no plugin: it has no {}; `pintle new NAME` makes one", within.display(), files.join(" or "))
    }
}
