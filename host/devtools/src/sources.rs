//! Tells when a plugin's files have changed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::ensure;

/// `pintle dev` checks every file several times a second, so their number is limited.
const MAX_FILES: usize = 20_000;

/// The size and time of each of some files. Comparing two works on every file system, and however an editor saves.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Snapshot(BTreeMap<PathBuf, (u64, SystemTime)>);

impl Snapshot {
    /// Covers the given files, and the sources in the given folders. A file that is deleted meanwhile is left out.
    pub fn of(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut files = BTreeMap::new();
        let mut waiting = paths.to_vec();
        while let Some(path) = waiting.pop() {
            let Ok(metadata) = fs::metadata(&path) else { continue };
            if metadata.is_dir() {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                waiting.extend(entries.map(|entry| entry.path()).filter(|entry| is_source(entry)));
            } else {
                files.insert(path, (metadata.len(), metadata.modified()?));
            }
            ensure!(files.len() <= MAX_FILES, "{} holds more than {MAX_FILES} files", paths[0].display());
        }
        Ok(Self(files))
    }

    pub fn without(mut self, files: &[PathBuf]) -> Self {
        self.0.retain(|file, _| !files.contains(file));
        self
    }
}

/// Leaves out what builds and editors write, and links to folders, which could form a cycle.
fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_temporary = name.starts_with(['.', '#']) || name.ends_with('~') || name.ends_with(".wasm");
    let is_output = matches!(&*name, "target" | "__pycache__" | "node_modules" | "Cargo.lock");
    let is_marked = || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| path.join(marker).exists());
    !(is_temporary || is_output || (path.is_dir() && (path.is_symlink() || is_marked())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_count_as_changes_and_what_tools_leave_behind_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        let snapshot = || Snapshot::of(&[folder.path().to_owned()]).unwrap();
        write("src/lib.rs", "a");
        let before = snapshot();

        for litter in ["target/a", "src/.lib.rs.swp", "src/lib.rs~", "Cargo.lock", "env/pyvenv.cfg", "env/a.py"] {
            write(litter, "a");
        }
        std::os::unix::fs::symlink(".", folder.path().join("loop")).unwrap();
        assert_eq!(snapshot(), before);

        write("src/lib.rs", "ab");
        assert_ne!(snapshot(), before);
    }
}
