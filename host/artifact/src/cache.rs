//! The cache on disk, which any number of processes may share.
//!
//! Every file is written aside and then renamed, never changed, and checked against its name when it is opened. So
//! there are no locks, and a crash or a bad disk costs only a fresh pull. Each name begins with the hexadecimal digest
//! of the manifest or component that it belongs to.

use std::{
    env,
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, DirBuilder, DirBuilderExt, MetadataExt, OpenOptions},
};
use pintle_model::reply::Problem;

use crate::{digest::Digest, limits, reason::Reason};

/// A file used this recently may be between another process's fetch and its read.
const IN_USE: Duration = Duration::from_secs(60);
/// A staged file this old was left by a process that died.
const ABANDONED: Duration = limits::TRANSFER.saturating_mul(6);

/// `pintle/plugins` in the user's cache folder.
pub fn default_cache_dir() -> PathBuf {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    match configured.or_else(|| Some(env::home_dir()?.join(".cache"))) {
        Some(folder) => folder.join("pintle/plugins"),
        None => env::temp_dir().join(format!("pintle-{}", rustix::process::geteuid().as_raw())),
    }
}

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
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let open = || {
            std::fs::create_dir_all(path)?;
            let root = Dir::open_ambient_dir(path, ambient_authority())?;
            Ok(Self {
                path: path.to_owned(),
                blobs: private_folder(&root, "blobs")?,
                compiled: private_folder(&root, "compiled")?,
                verified: private_folder(&root, "verified")?,
                staging: private_folder(&root, "staging")?,
            })
        };
        open().map_err(|error| failure(path, &error))
    }

    pub fn failed(&self, error: io::Error) -> Problem {
        failure(&self.path, &error)
    }

    pub fn stage(&self) -> io::Result<Staged> {
        let name = format!("{:032x}", rand::random::<u128>());
        let file = self.staging.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true))?;
        Ok(Staged { folder: self.staging.try_clone()?, name, file: file.into_std() })
    }

    pub fn save(&self, folder: &Dir, name: &str, content: &[u8]) -> Result<(), Problem> {
        let save = || {
            let mut staged = self.stage()?;
            staged.file.write_all(content)?;
            staged.commit(folder, name)
        };
        save().map_err(|error| self.failed(error))
    }

    pub fn open_blob(&self, digest: &Digest) -> Option<File> {
        open_checked(&self.blobs, digest.hex(), digest.hex())
    }

    pub fn read_blob(&self, digest: &Digest) -> Option<Vec<u8>> {
        let mut content = Vec::new();
        self.open_blob(digest)?.read_to_end(&mut content).ok()?;
        Some(content)
    }

    /// The first sound file whose name is `prefix` followed by its checksum.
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
            total -= if oldest.remove() { oldest.size } else { 0 };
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

struct Listed<'a> {
    folder: &'a Dir,
    name: String,
    size: u64,
    age: Duration,
}

impl Listed<'_> {
    fn remove(&self) -> bool {
        self.folder.remove_file(&self.name).is_ok()
    }
}

fn list(folder: &Dir) -> impl Iterator<Item = Listed<'_>> {
    folder.entries().into_iter().flatten().flatten().filter_map(move |entry| {
        let metadata = entry.metadata().ok()?;
        let age = metadata.modified().ok()?.into_std().elapsed().unwrap_or_default();
        Some(Listed { folder, name: entry.file_name().into_string().ok()?, size: metadata.len(), age })
    })
}

/// Opens a file at its start and marks it used, or removes it if it does not match its checksum.
fn open_checked(folder: &Dir, name: &str, checksum: &str) -> Option<File> {
    let mut file = folder.open(name).ok()?.into_std();
    if !Digest::of_reader(&file).is_ok_and(|digest| digest.hex() == checksum) {
        let _ = folder.remove_file(name);
        return None;
    }
    // Failing to mark it only makes it go sooner.
    let _ = file.set_modified(SystemTime::now());
    file.rewind().ok()?;
    Some(file)
}

/// Whoever can write these folders can run native code in the host. The group is let be: a volume's `fsGroup` needs it.
fn private_folder(root: &Dir, name: &str) -> io::Result<Dir> {
    root.create_dir_with(name, DirBuilder::new().recursive(true).mode(0o700))?;
    let folder = root.open_dir(name)?;
    let metadata = folder.dir_metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o002 != 0 {
        return Err(io::Error::other(format!("another user owns its folder {name:?} or may write to it")));
    }
    Ok(folder)
}

fn failure(path: &Path, error: &io::Error) -> Problem {
    Reason::CacheFailed.because(format_args!(
        "cannot use the cache {}: {error}; give --cache-dir a private, writable folder with free space",
        path.display()
    ))
}
