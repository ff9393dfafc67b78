//! The files that a user names.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use pintle_model::input::{self, Document};

/// Reads files, folders and, once, standard input.
#[derive(Default)]
pub struct Files {
    stdin_used: bool,
}

impl Files {
    /// The bytes of a file or of `-`, and its name for messages. Too many bytes are for the parser to refuse.
    pub fn read(&mut self, path: &Path) -> anyhow::Result<(Vec<u8>, String)> {
        let (reader, name): (io::Result<Box<dyn Read>>, _) = if path == "-" {
            ensure!(!std::mem::replace(&mut self.stdin_used, true), "standard input (-) can be named only once");
            if io::stdin().is_terminal() {
                eprintln!("Reading standard input; end it with Ctrl-D.");
            }
            (Ok(Box::new(io::stdin())), "<stdin>".to_owned())
        } else {
            (File::open(path).map(|file| Box::new(file) as _), path.display().to_string())
        };
        let mut bytes = Vec::new();
        (reader.and_then(|reader| reader.take(input::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)))
            .with_context(|| format!("cannot read {name}"))?;
        Ok((bytes, name))
    }

    /// Every object in these files, and in the YAML and JSON files directly inside these folders.
    pub fn objects(&mut self, paths: &[PathBuf]) -> anyhow::Result<Vec<Document>> {
        let mut objects = Vec::new();
        for path in paths {
            for file in if path.is_dir() { manifests_in(path)? } else { vec![path.clone()] } {
                let (bytes, name) = self.read(&file)?;
                objects.extend(input::objects(&bytes, &name)?);
            }
        }
        Ok(objects)
    }

    /// A plugin's configuration, as JSON.
    pub fn config(&mut self, path: &Path) -> anyhow::Result<Option<std::sync::Arc<str>>> {
        let (bytes, name) = self.read(path)?;
        Ok(input::value(&bytes, &name)?.map(|config| config.to_string().into()))
    }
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
