//! `pintle new`: the folder of a small working plugin.

mod existing;
mod naming;
mod plugin;
mod sample;
pub(crate) mod types;
pub(crate) mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use pintle_model::input::to_yaml;

pub use self::{existing::ExistingCrd, naming::Naming, plugin::Plugin};
use crate::{
    file::{self, File},
    toolchain::{self, Toolchain},
};

/// A toolchain whose template makes something other than a ConfigMap brings its own.
const SCENARIO: &str = "tests/basic.yaml";

/// Writes a plugin that is named after its folder. Its kind is that of `crd`, or else a new one. It overwrites nothing.
pub fn create(
    folder: &Path,
    toolchain: &dyn Toolchain,
    naming: &Naming,
    crd: Option<ExistingCrd>,
) -> anyhow::Result<Plugin> {
    let folder = resolve(folder)?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let plugin = Plugin::new(&name, naming, crd)?;
    let mut files = toolchain.new_files(&plugin, &folder)?;
    files.push(File::new("sample.yaml", to_yaml(&plugin.sample())));
    if !files.iter().any(|file| file.path == SCENARIO) {
        files.push(File::new(SCENARIO, plugin.scenario()));
    }
    if let Some(existing) = &plugin.existing {
        files.push(File::new("crd.json", format!("{:#}\n", existing.crd)));
    }
    write(&folder, &files)?;
    Ok(plugin)
}

/// Writes all the files, or none if any is in the way.
pub(crate) fn write(folder: &Path, files: &[File]) -> anyhow::Result<()> {
    refuse_to_overwrite(folder, files)?;
    file::write_all(folder, files)
}

/// An absolute path with no `..` or link in the part that exists.
pub(crate) fn resolve(folder: &Path) -> anyhow::Result<PathBuf> {
    let full = std::path::absolute(folder).context("the plugin needs a name")?;
    for ancestor in full.ancestors() {
        if let Ok(mut resolved) = ancestor.canonicalize() {
            resolved.extend(full.strip_prefix(ancestor)?);
            return Ok(resolved);
        }
    }
    bail!("cannot open {}", folder.display())
}

pub(crate) fn refuse_to_overwrite(folder: &Path, files: &[File]) -> anyhow::Result<()> {
    // With another language's project file, the folder would hold two plugins.
    let project_files = toolchain::ALL.iter().map(|toolchain| toolchain.project_file());
    for name in project_files.map(Path::new).chain(files.iter().map(|file| Path::new(&file.path))) {
        let path = folder.join(name);
        if path.symlink_metadata().is_ok() {
            bail!("{} exists already; choose another name, or move it away", path.display());
        }
    }
    Ok(())
}
