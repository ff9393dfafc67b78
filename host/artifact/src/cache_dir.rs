//! Where the cache lies.
//!
//! Whoever can write the cache can run native code in the host, so its folders must be private. If those in the
//! configured folder are not, as on a volume that other users share, a private place is used instead.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, DirBuilder, DirBuilderExt, MetadataExt},
};
use parking_lot::Mutex;

use crate::{
    cache::Cache,
    failure::{Failure, Reason},
};

/// `pintle/plugins` in the user's cache folder.
pub fn default_cache_dir() -> PathBuf {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    match configured.or_else(|| Some(env::home_dir()?.join(".cache"))) {
        Some(folder) => folder.join("pintle/plugins"),
        None => temporary_dir(),
    }
}

fn temporary_dir() -> PathBuf {
    env::temp_dir().join(format!("pintle-{}", user_id()))
}

fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub struct CacheDir {
    configured: PathBuf,
    /// Why the cache was last opened somewhere else, if it was.
    warning: Mutex<Option<String>>,
}

impl CacheDir {
    pub fn new(configured: &Path) -> Self {
        Self { configured: configured.to_owned(), warning: Mutex::default() }
    }

    pub fn warning(&self) -> Option<String> {
        self.warning.lock().clone()
    }

    /// Opens the cache, and makes the folders that are missing. Each operation does so anew, since the folder may be
    /// emptied or get another mode while the host runs.
    pub fn open(&self) -> Result<Cache, Failure> {
        let error = match Cache::open(&self.configured) {
            Ok(cache) => return Ok(cache),
            Err(error) => error,
        };
        if error.kind() == io::ErrorKind::PermissionDenied {
            // The first lasts as long as the volume. Some network volumes make every folder public, hence the second.
            for path in [self.configured.join(format!("private-{}", user_id())), temporary_dir()] {
                if let Ok(cache) = Cache::open(&path) {
                    self.warn_of(&path, &error);
                    return Ok(cache);
                }
            }
        }
        Err(unusable(&self.configured, &error))
    }

    fn warn_of(&self, used: &Path, cause: &io::Error) {
        let warning = format!("the cache is in {} and not in {}: {cause}", used.display(), self.configured.display());
        let previous = self.warning.lock().replace(warning.clone());
        if previous.as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
        }
    }
}

/// Opens a folder under `root` that only this user may write. Its group may too, since a volume's `fsGroup` needs that.
pub fn private_folder(root: &Path, name: &str) -> io::Result<Dir> {
    fs::create_dir_all(root)?;
    let root = Dir::open_ambient_dir(root, ambient_authority())?;
    root.create_dir_with(name, DirBuilder::new().recursive(true).mode(0o700))?;
    let folder = root.open_dir(name)?;
    let metadata = folder.dir_metadata()?;
    if metadata.uid() != user_id() || metadata.mode() & 0o002 != 0 {
        let cause = format!("another user owns its folder {name:?} or may write to it");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    Ok(folder)
}

pub fn unusable(path: &Path, error: &io::Error) -> Failure {
    Reason::CacheFailed.because(format_args!(
        "cannot use the cache {}: {error}; give --cache-dir a private, writable folder with free space",
        path.display()
    ))
}
