//! The folder `.pintle` beside a plugin's source, which one `pintle dev` holds at a time.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

const KUBECONFIG: &str = "kubeconfig";

pub struct Workdir {
    path: PathBuf,
    _lock: File,
}

impl Workdir {
    pub fn lock(root: &Path) -> anyhow::Result<Self> {
        let path = root.join(".pintle");
        let prepare = || {
            fs::create_dir_all(&path)?;
            fs::write(path.join(".gitignore"), "*\n")?;
            File::create(path.join("lock"))
        };
        let lock = prepare().with_context(|| format!("cannot write in {}", path.display()))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("`pintle dev` is running in {} already; stop that one first", root.display());
        }
        let workdir = Self { path, _lock: lock };
        workdir.unlink_kubeconfig();
        Ok(workdir)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the cluster's kubeconfig a name that is the same for every run, so that other terminals keep working.
    pub fn link_kubeconfig(&self, kubeconfig: &Path) -> anyhow::Result<PathBuf> {
        let link = self.path.join(KUBECONFIG);
        std::os::unix::fs::symlink(kubeconfig, &link).with_context(|| format!("cannot write {}", link.display()))?;
        Ok(link)
    }

    fn unlink_kubeconfig(&self) {
        let _ = fs::remove_file(self.path.join(KUBECONFIG));
    }
}

impl Drop for Workdir {
    fn drop(&mut self) {
        self.unlink_kubeconfig();
    }
}
