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
        Ok((decode_yaml(&bytes, &name)?, name))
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

/// Decodes UTF-8 or UTF-16. encoding_rs is not used here, because it knows UTF-16 only by a byte-order mark, which
/// YAML does not require (section 5.2 of its specification), and because it would not name the line of a bad byte.
fn decode_yaml(bytes: &[u8], source: &str) -> Result<String, input::Error> {
    let not_text = |before: &str| input::Error {
        source: source.to_owned(),
        line: Some(before.matches('\n').count() + 1),
        message: input::NOT_TEXT.to_owned(),
    };
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xFF, 0xFE, ..] | [1..0x80, 0, 1..0x80, 0, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] | [0, 1..0x80, 0, 1..0x80, ..] => u16::from_be_bytes,
        _ => {
            let text = str::from_utf8(bytes).map(str::to_owned);
            return text.map_err(|error| not_text(&String::from_utf8_lossy(&bytes[..error.valid_up_to()])));
        }
    };
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| not_text(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(not_text(&text)) }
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
    fn utf16_reads_as_utf8_does_with_or_without_a_byte_order_mark() {
        for text in ["a: é😀\n", "\u{FEFF}a: é😀\r\n"] {
            for unit in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(unit).collect();
                assert_eq!(decode_yaml(&bytes, "in.yaml").unwrap(), text);
            }
        }
    }

    #[test]
    fn a_byte_that_is_no_text_is_refused_with_its_line() {
        for bytes in [&b"a: 1\nb: caf\xE9\n"[..], b"\xFF\xFE\n\0\0\xD8a\0", b"\xFF\xFE\n\0a"] {
            assert_eq!(
                decode_yaml(bytes, "in.yaml").unwrap_err().to_string(),
                format!("in.yaml:2: {}", input::NOT_TEXT)
            );
        }
    }

    #[test]
    fn the_limit_itself_is_read_and_a_byte_more_is_not() {
        assert_eq!(read_bounded(io::repeat(0).take(MAX_BYTES as u64)).unwrap().len(), MAX_BYTES);
        assert!(read_bounded(io::repeat(0).take(MAX_BYTES as u64 + 1)).is_err());
    }
}
