//! `pintle build`: from a plugin's source to a component.

pub(crate) mod component;
mod project;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use indicatif::HumanBytes;
pub use project::Project;

use crate::{report, toolchain};

/// A component on disk.
#[derive(serde::Serialize)]
pub struct Built {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub changed: bool,
}

/// Builds every plugin in the projects. Progress and the compilers' own output go to standard error.
///
/// `check` is given the name of each plugin that has changed, and a temporary file with its component. If it fails,
/// the last good component stays in place. So a component that is in place has passed, and is not checked again.
pub async fn build(
    projects: &[Project],
    out_dir: Option<&Path>,
    check: impl AsyncFn(&str, &Path) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Built>> {
    let mut outputs = Vec::new();
    let mut paths = BTreeSet::new();
    for toolchain in toolchain::ALL {
        let own: Vec<_> = projects.iter().filter(|project| project.toolchain.name() == toolchain.name()).collect();
        for compiled in toolchain.compile(&own).await? {
            let folder = out_dir.map_or_else(|| compiled.target_dir.join("plugins"), Path::to_owned);
            let path = folder.join(format!("{}.wasm", compiled.name));
            if !paths.insert(path.clone()) {
                bail!("two plugins would both be written to {}.wasm; rename one, or build them apart", compiled.name);
            }
            outputs.push((compiled, path));
        }
    }
    let mut built = Vec::new();
    for (compiled, path) in outputs {
        let bytes = component::encode(&compiled)?;
        let changed = !fs::read(&path).is_ok_and(|old| old == bytes);
        if changed {
            let candidate = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
            fs::write(&candidate, &bytes).context("cannot write a temporary file")?;
            check(&compiled.name, candidate.path()).await?;
            component::replace(&path, &bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let size = bytes.len() as u64;
        let note = if changed { "" } else { ", unchanged" };
        report::step("Built", format_args!("{} ({}{note})", compiled.name, HumanBytes(size)));
        built.push(Built { name: compiled.name, path, size, changed });
    }
    Ok(built)
}
