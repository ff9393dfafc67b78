//! Reads a `.tgz` into memory. Nothing is written to disk.

use std::cell::Cell;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

use super::{Files, Totals};

/// How much may stand between the contents of two files. The tar reader takes a long name into memory whole.
const MAX_HEADER_BYTES: u64 = 16 << 10;

pub(super) fn read(tgz: impl Read, totals: &mut Totals) -> Result<Files, String> {
    let damaged = |error: io::Error| format!("this is no chart archive (.tgz), or a damaged one: {error}");
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Limited { inner: MultiGzDecoder::new(tgz), allowance: &allowance });
    let mut files = Files::new();
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        totals.add(&name, entry.size())?;
        allowance.set(entry.size() + MAX_HEADER_BYTES);
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Regular => {
                let path = path_within_chart(&name)?;
                let mut data = Vec::new();
                entry.read_to_end(&mut data).map_err(damaged)?;
                if data.len() as u64 != entry.size() {
                    return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
                }
                files.insert(path, data);
            }
            _ => return Err(format!("{name:?} in the archive is a link or a special file; use `helm package`")),
        }
    }
    // The checksum comes last, after the padding.
    let mut rest = archive.into_inner();
    allowance.set(1 << 20);
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    Ok(files)
}

/// The path without the archive's top folder. Archives made on Windows may have backslashes.
fn path_within_chart(name: &str) -> Result<String, String> {
    let parts: Vec<&str> = name.split(['/', '\\']).collect();
    let inner: Vec<&str> = parts[1..].iter().copied().filter(|part| !matches!(*part, "" | ".")).collect();
    let is_absolute = parts.iter().take(2).any(|part| part.is_empty() || part.ends_with(':'));
    if is_absolute || parts.contains(&"..") || inner.is_empty() {
        return Err(format!("{name:?} in the archive lies outside the chart's folder"));
    }
    Ok(inner.join("/"))
}

/// Fails once more has been read than was allowed.
struct Limited<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("it holds too much that is in no file"))?);
        Ok(count)
    }
}
