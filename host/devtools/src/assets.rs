//! The parts of the repository that the binary carries. `build.rs` lists them.

use crate::file::File;

const ALL: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The files under `assets/<name>/`, each with `destination` in place of that prefix.
pub fn folder(name: &str, destination: &str) -> Vec<File> {
    let prefix = format!("assets/{name}/");
    let mut files = Vec::new();
    for (path, text) in ALL {
        if let Some(path) = path.strip_prefix(&prefix) {
            files.push(File::new(format!("{destination}{path}"), *text));
        }
    }
    files
}
