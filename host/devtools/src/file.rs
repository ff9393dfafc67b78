//! A text file that is yet to be written.

use std::{fs, path::Path};

use anyhow::Context;

#[derive(Hash)]
pub struct File {
    /// Relative to the plugin's folder.
    pub path: String,
    pub text: String,
}

impl File {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into() }
    }
}

pub fn write_all(folder: &Path, files: &[File]) -> anyhow::Result<()> {
    for file in files {
        let path = folder.join(&file.path);
        let context = || format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(context)?;
        fs::write(&path, &file.text).with_context(context)?;
    }
    Ok(())
}
