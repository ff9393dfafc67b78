//! Asks Go which packages a plugin is made of.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::Deserialize;

use super::go;
use crate::file::File;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Package {
    pub import_path: String,
    pub name: String,
    pub dir: PathBuf,
    go_files: Vec<String>,
    /// All that it imports, directly or not.
    pub deps: Vec<String>,
    pub module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Module {
    pub path: String,
    pub dir: PathBuf,
    version: String,
    main: bool,
    replace: Option<Box<Module>>,
}

impl Module {
    /// Whether it is a folder that the author can edit, and not a download.
    fn is_local(&self) -> bool {
        self.main || self.replace.as_ref().is_some_and(|folder| folder.version.is_empty())
    }
}

impl Package {
    /// Its files, each with its path in the module.
    pub fn sources(&self) -> anyhow::Result<Vec<File>> {
        let folder = self.dir.strip_prefix(&self.module.dir).unwrap_or(Path::new(""));
        let read = |name: &String| {
            let path = self.dir.join(name);
            let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            Ok(File::new(folder.join(name).to_string_lossy(), text))
        };
        self.go_files.iter().map(read).collect()
    }
}

/// The local packages that the one in `folder` needs, and last that one itself.
pub async fn list(folder: &Path) -> anyhow::Result<Vec<Package>> {
    let fields = "-json=ImportPath,Name,Dir,GoFiles,Deps,Module";
    let listing = go(folder, &["list", "-buildvcs=false", "-deps", fields, "."]).await?;
    let packages = serde_json::Deserializer::from_slice(&listing).into_iter().collect::<Result<Vec<Package>, _>>();
    let mut packages = packages.context("cannot read the output of go list")?;
    packages.retain(|package| package.module.is_local());
    Ok(packages)
}
