//! Reads the files that a user names on the command line. Each is at most [`MAX_BYTES`] long.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use pintle_model::input::{self, Document, MAX_BYTES};

/// The bytes of the file that `flag` names.
pub fn read(flag: &str, path: &Path) -> anyhow::Result<Vec<u8>> {
    File::open(path).and_then(read_bounded).with_context(|| format!("{flag}: cannot read {}", path.display()))
}

/// The text of a key or of certificates.
pub fn read_pem(flag: &str, path: &Path) -> anyhow::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(flag, path)?).0.into_owned())
}

/// Stops one byte past the limit, since a device or a pipe has no size to check and may never end.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}

/// Reads YAML and JSON from files, folders and, once, standard input.
#[derive(Default)]
pub struct Files {
    stdin_used: bool,
}

impl Files {
    /// The text of a file or of `-`, and its name for messages.
    pub fn text(&mut self, flag: &str, path: &Path) -> anyhow::Result<(String, String)> {
        let (bytes, name) = if path == "-" {
            (self.stdin(flag)?, "<stdin>".to_owned())
        } else {
            (read(flag, path)?, path.display().to_string())
        };
        Ok((input::decode(&bytes, &name)?, name))
    }

    fn stdin(&mut self, flag: &str) -> anyhow::Result<Vec<u8>> {
        ensure!(!self.stdin_used, "standard input (-) can be named only once");
        self.stdin_used = true;
        if io::stdin().is_terminal() {
            eprintln!("Reading standard input; end it with Ctrl-D.");
        }
        read_bounded(io::stdin()).with_context(|| format!("{flag}: cannot read <stdin>"))
    }

    /// Every object in these files, and in the YAML and JSON files directly inside these folders.
    pub fn objects(&mut self, flag: &str, paths: &[PathBuf]) -> anyhow::Result<Vec<Document>> {
        let mut objects = Vec::new();
        for path in paths {
            for file in expand(path)? {
                let (text, name) = self.text(flag, &file)?;
                objects.extend(input::objects(&text, &name)?);
            }
        }
        Ok(objects)
    }

    /// The plugin's configuration from `--config`, as JSON.
    pub fn config(&mut self, path: &Path) -> anyhow::Result<Option<Arc<str>>> {
        let (text, name) = self.text("--config", path)?;
        Ok(input::value(&text, &name)?.map(|config| config.to_string().into()))
    }
}

/// A file itself, or the YAML and JSON files directly inside a folder.
pub fn expand(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if path.is_dir() { manifests_in(path) } else { Ok(vec![path.to_owned()]) }
}

fn manifests_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    files.retain(|file| {
        let hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let named = |known: &&str| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known));
        !hidden && file.is_file() && ["yaml", "yml", "json"].iter().any(named)
    });
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_read_and_a_byte_more_is_not() {
        assert_eq!(read_bounded(io::repeat(0).take(MAX_BYTES as u64)).unwrap().len(), MAX_BYTES);
        assert!(read_bounded(io::repeat(0).take(MAX_BYTES as u64 + 1)).is_err());
    }
}
