//! The cache on disk, which any number of processes may share.
//!
//! Every file is written aside and then renamed, never changed, and checked against its name when it is opened. So
//! there are no locks, and a crash or a bad disk costs only a fresh pull. Each name begins with the hexadecimal digest
//! of the manifest or component that it belongs to.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use cap_std::fs::{Dir, OpenOptions};

use crate::{
    cache_dir::{private_folder, unusable},
    digest::Digest,
    failure::Failure,
    layout, limits,
};

/// A file used this recently may be between another process's fetch and its read.
const IN_USE: Duration = Duration::from_secs(60);
/// A staged file this old was left by a process that died.
const ABANDONED: Duration = limits::TRANSFER.saturating_mul(6);

/// The cache's folders, opened for one operation.
pub struct Cache {
    path: PathBuf,
    /// Manifests and components, by digest.
    pub blobs: Dir,
    /// Native code, as `COMPONENT-FINGERPRINT-CHECKSUM`.
    pub compiled: Dir,
    /// Empty files, as `MANIFEST-KEY`, each for a signature that was verified.
    pub verified: Dir,
    staging: Dir,
}

/// A file being written, which vanishes unless it is committed.
pub struct Staged {
    folder: Dir,
    name: String,
    pub file: File,
}

impl Cache {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            blobs: private_folder(path, "blobs")?,
            compiled: private_folder(path, "compiled")?,
            verified: private_folder(path, "verified")?,
            staging: private_folder(path, "staging")?,
        })
    }

    pub fn failed(&self, error: io::Error) -> Failure {
        unusable(&self.path, &error)
    }

    pub fn stage(&self) -> io::Result<Staged> {
        let name = format!("{:032x}", rand::random::<u128>());
        let file = self.staging.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true))?;
        Ok(Staged { folder: self.staging.try_clone()?, name, file: file.into_std() })
    }

    pub fn save(&self, folder: &Dir, name: &str, content: &[u8]) -> Result<(), Failure> {
        let save = || {
            let mut staged = self.stage()?;
            staged.file.write_all(content)?;
            staged.commit(folder, name)
        };
        save().map_err(|error| self.failed(error))
    }

    /// Stores a component from a local file, and returns its digest.
    pub fn copy_in(&self, file: File) -> Result<Digest, Failure> {
        layout::check_size(file.metadata().map_err(|error| self.failed(error))?.len())?;
        self.copy_start_in(file, limits::COMPONENT_BYTES)
    }

    /// Stores the first `length` bytes of a file as a component, and returns their digest.
    pub fn copy_start_in(&self, mut file: File, length: u64) -> Result<Digest, Failure> {
        let failed = |error| self.failed(error);
        // A polled file is mostly unchanged, and then nothing need be written.
        let digest = Digest::of_reader((&file).take(length)).map_err(failed)?;
        if let Some(cached) = self.open_blob(&digest) {
            layout::check_component(cached)?;
            return Ok(digest);
        }
        let mut staged = self.stage().map_err(failed)?;
        file.rewind().map_err(failed)?;
        io::copy(&mut file.take(length), &mut staged.file).map_err(failed)?;
        layout::check_component(&staged.file)?;
        let digest = staged.digest().map_err(failed)?;
        staged.commit(&self.blobs, digest.hex()).map_err(failed)?;
        Ok(digest)
    }

    pub fn open_blob(&self, digest: &Digest) -> Option<File> {
        open_checked(&self.blobs, digest.hex(), digest.hex())
    }

    pub fn read_blob(&self, digest: &Digest) -> Option<Vec<u8>> {
        let mut content = Vec::new();
        self.open_blob(digest)?.read_to_end(&mut content).ok()?;
        Some(content)
    }

    /// The first intact file whose name is `prefix` followed by its checksum.
    pub fn open_compiled(&self, prefix: &str) -> Option<File> {
        let mut names =
            self.compiled.entries().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        names.find_map(|name| open_checked(&self.compiled, &name, name.strip_prefix(prefix)?))
    }

    /// Removes the files least recently used until the rest fit, but none that belongs to a digest in `keep`.
    /// Returns the bytes that remain.
    pub fn trim(&self, keep: &[Digest], max_bytes: u64) -> u64 {
        for file in list(&self.staging).filter(|file| file.age > ABANDONED) {
            file.remove();
        }
        let mut files: Vec<_> = [&self.blobs, &self.compiled, &self.verified].into_iter().flat_map(list).collect();
        let mut total = files.iter().map(|file| file.size).sum();
        files.retain(|file| file.age > IN_USE && !keep.iter().any(|digest| file.name.starts_with(digest.hex())));
        files.sort_by_key(|file| file.age);
        while total > max_bytes
            && let Some(oldest) = files.pop()
        {
            if oldest.remove() {
                total -= oldest.size;
            }
        }
        total
    }
}

impl Staged {
    pub fn digest(&mut self) -> io::Result<Digest> {
        self.file.rewind()?;
        Digest::of_reader(&self.file)
    }

    pub fn commit(self, folder: &Dir, name: &str) -> io::Result<()> {
        self.folder.rename(&self.name, folder, name)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // After a commit there is nothing by this name.
        let _ = self.folder.remove_file(&self.name);
    }
}

struct CachedFile<'a> {
    folder: &'a Dir,
    name: String,
    size: u64,
    age: Duration,
}

impl CachedFile<'_> {
    fn remove(&self) -> bool {
        self.folder.remove_file(&self.name).is_ok()
    }
}

fn list(folder: &Dir) -> impl Iterator<Item = CachedFile<'_>> {
    folder.entries().into_iter().flatten().flatten().filter_map(move |entry| {
        let metadata = entry.metadata().ok()?;
        let age = metadata.modified().ok()?.into_std().elapsed().unwrap_or_default();
        Some(CachedFile { folder, name: entry.file_name().into_string().ok()?, size: metadata.len(), age })
    })
}

/// Opens a file at its start and marks it used, or removes it if it does not match its checksum.
fn open_checked(folder: &Dir, name: &str, checksum: &str) -> Option<File> {
    let mut file = folder.open(name).ok()?.into_std();
    if !Digest::of_reader(&file).is_ok_and(|digest| digest.hex() == checksum) {
        let _ = folder.remove_file(name);
        return None;
    }
    // If this fails, the file is only evicted sooner.
    let _ = file.set_modified(SystemTime::now());
    file.rewind().ok()?;
    Some(file)
}
