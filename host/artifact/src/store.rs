//! Brings plugins to disk, verified.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::{ambient_authority, fs::Dir};
use pintle_model::reply::Problem;
use tokio::sync::Semaphore;

use crate::{
    Access, Reference, Source,
    backoff::{Backoff, Key},
    cache::Cache,
    cache_dir::CacheDir,
    digest::Digest,
    failure::{Failure, Reason},
    layout::{self, Document, Target},
    pull,
    registry::{Repository, within_transfer_limit},
};

/// How many files may be read or written at once. Each takes a thread, and each thread has a heap of its own.
const PARALLEL_FILES: usize = 4;

/// A component in the cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Artifact {
    /// The digest of the manifest or index, which is what a signature covers. For a file it is `content_digest`.
    pub digest: String,
    /// The digest of the component itself.
    pub content_digest: String,
}

/// The cache and the plugin folder. No name or link can lead out of either. Clones share their state.
///
/// The methods that are not `async` read whole files to check them, so call them through [`Store::blocking`].
#[derive(Clone)]
pub struct Store {
    cache_dir: Arc<CacheDir>,
    plugins: Option<Arc<(Dir, PathBuf)>>,
    backoff: Arc<Backoff>,
    threads: Arc<Semaphore>,
}

impl Store {
    pub fn open(cache_dir: &Path, plugin_dir: Option<&Path>) -> Result<Self, Problem> {
        let open = |path: &Path| match Dir::open_ambient_dir(path, ambient_authority()) {
            Ok(folder) => Ok(Arc::new((folder, path.to_owned()))),
            Err(error) => Err(Reason::ImageNotFound.because(format_args!("--plugin-dir {}: {error}", path.display()))),
        };
        let store = Self {
            plugins: plugin_dir.map(open).transpose()?,
            cache_dir: Arc::new(CacheDir::new(cache_dir)),
            backoff: Arc::default(),
            threads: Arc::new(Semaphore::new(PARALLEL_FILES)),
        };
        store.cache()?;
        Ok(store)
    }

    /// Says where the cache is and why, if that is not the folder that was asked for. It is also logged.
    pub fn cache_warning(&self) -> Option<String> {
        self.cache_dir.warning()
    }

    /// The digest that `source` stands for now. A file is cached as it is read, so that [`Store::fetch`] gives these
    /// very bytes even if it changes.
    pub async fn resolve(&self, source: &Source, access: &Access) -> Result<String, Problem> {
        let digest = match source {
            Source::File(name) => self.import_plugin(name).await,
            Source::Registry(Reference { digest: Some(digest), .. }) => Ok(digest.clone()),
            Source::Registry(image) => {
                let tag = image.tag().unwrap_or("latest");
                let look_up =
                    within_transfer_limit(async { Repository::for_pull(image, access)?.digest_of(tag).await });
                self.backoff.run(Key::new(image, None, access), look_up).await
            }
        };
        digest.map(|digest| digest.to_string()).map_err(|failure| failure.about(source))
    }

    /// Makes sure that the component behind `digest` is in the cache and intact, and signed if `access` has a key.
    /// The signature is checked before the component is downloaded. What is cached needs no network.
    pub async fn fetch(&self, source: &Source, digest: &str, access: &Access) -> Result<Artifact, Problem> {
        let digest = Digest::parse(digest).map_err(|failure| failure.about(source))?;
        let content = match source {
            Source::File(name) => self.fetch_file(name, &digest, access).await,
            Source::Registry(image) => {
                let pull = pull::fetch(self, image, &digest, access);
                self.backoff.run(Key::new(image, Some(&digest), access), pull).await
            }
        };
        let content = content.map_err(|failure| failure.about(source))?;
        Ok(Artifact { digest: digest.to_string(), content_digest: content.to_string() })
    }

    /// Caches a file that the user named at the command line.
    pub async fn import(&self, path: &Path) -> Result<Artifact, Problem> {
        let (cache, owned) = (self.cache()?, path.to_owned());
        let import = self.on_thread(move || {
            let unreadable = |error| Reason::ImageNotFound.because(format_args!("cannot read it: {error}"));
            check_regular(std::fs::metadata(&owned).map_err(unreadable)?.is_file())?;
            cache.copy_in(File::open(&owned).map_err(unreadable)?)
        });
        let digest = import.await?.map_err(|failure| failure.about(path.display()))?.to_string();
        Ok(Artifact { digest: digest.clone(), content_digest: digest })
    }

    /// The component, checked against its digest.
    pub fn read(&self, artifact: &Artifact) -> Result<Vec<u8>, Problem> {
        self.cache()?.read_blob(&Digest::parse(&artifact.content_digest)?).ok_or_else(|| lost(artifact))
    }

    /// The component, checked against its digest, to be read from its start.
    pub fn open_component(&self, artifact: &Artifact) -> Result<File, Problem> {
        self.cache()?.open_blob(&Digest::parse(&artifact.content_digest)?).ok_or_else(|| lost(artifact))
    }

    /// Caches the first `length` bytes of a component as one of its own, which is how its code is parted from its
    /// attachments.
    pub fn shortened(&self, artifact: &Artifact, length: u64) -> Result<Artifact, Problem> {
        let digest = self.cache()?.copy_start_in(self.open_component(artifact)?, length)?.to_string();
        Ok(Artifact { digest: digest.clone(), content_digest: digest })
    }

    /// The native code saved for this component and compiler, if it still matches its checksum.
    pub fn compiled(&self, artifact: &Artifact, fingerprint: &str) -> Option<File> {
        self.cache().ok()?.open_compiled(&compiled_prefix(artifact, fingerprint).ok()?)
    }

    /// Has `write` fill an empty file with native code, and returns it opened for reading. If `write` fails or is
    /// dropped, nothing is saved.
    pub async fn save_compiled<F: Future<Output = Result<(), Problem>>>(
        &self,
        artifact: &Artifact,
        fingerprint: &str,
        write: impl FnOnce(File) -> F,
    ) -> Result<File, Problem> {
        let prefix = compiled_prefix(artifact, fingerprint)?;
        let cache = self.cache()?;
        let mut staged = cache.stage().map_err(|error| cache.failed(error))?;
        write(staged.file.try_clone().map_err(|error| cache.failed(error))?).await?;
        self.blocking(move |_| {
            let commit = || {
                let name = format!("{prefix}{}", staged.digest()?.hex());
                staged.commit(&cache.compiled, &name)?;
                Ok(cache.compiled.open(name)?.into_std())
            };
            Ok(commit().map_err(|error| cache.failed(error))?)
        })
        .await
    }

    /// Shrinks the cache towards `max_bytes`, least recently used first, and returns its size. It keeps all that
    /// `keep` needs to load with no network, and whatever was used in the last minute.
    pub fn trim(&self, keep: &[Artifact], max_bytes: u64) -> u64 {
        let Ok(cache) = self.cache() else { return 0 };
        let inner_manifest = |digest: &Digest| match Document::parse(&cache.read_blob(digest)?).ok()?.target() {
            Ok(Target::Manifest(inner)) => Some(inner),
            _ => None,
        };
        let mut digests = Vec::new();
        for artifact in keep {
            digests.extend(Digest::parse(&artifact.content_digest));
            if artifact.digest != artifact.content_digest {
                digests.extend(std::iter::successors(Digest::parse(&artifact.digest).ok(), inner_manifest));
            }
        }
        cache.trim(&digests, max_bytes)
    }

    /// Runs `work` on a thread that may block, once one is free.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let store = self.clone();
        self.on_thread(|| work(store)).await?
    }

    pub(crate) async fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let _permit = self.threads.acquire().await;
        tokio::task::spawn_blocking(work).await.map_err(|error| Reason::CacheFailed.because(error))
    }

    pub(crate) fn cache(&self) -> Result<Cache, Failure> {
        self.cache_dir.open()
    }

    pub(crate) async fn has_component(&self, digest: &Digest) -> Result<bool, Failure> {
        let (cache, digest) = (self.cache()?, digest.clone());
        let check = move || match cache.open_blob(&digest) {
            Some(file) => layout::check_component(file).map(|()| true),
            None => Ok(false),
        };
        self.on_thread(check).await?
    }

    async fn fetch_file(&self, name: &str, digest: &Digest, access: &Access) -> Result<Digest, Failure> {
        if access.public_key.is_some() {
            return Err(Reason::SignatureMissing
                .because("a file carries no signature; push it to a registry and sign it there with cosign"));
        }
        if self.has_component(digest).await? || self.import_plugin(name).await? == *digest {
            return Ok(digest.clone());
        }
        Err(Reason::DigestMismatch.because(format_args!(
            "the file is no longer {digest}, and the cache has no copy; edit the registration to load it as it is now"
        )))
    }

    async fn import_plugin(&self, name: &str) -> Result<Digest, Failure> {
        let plugins = self.plugins.clone().ok_or_else(|| {
            Reason::ImageNotFound
                .because("the host has no plugin folder; start it with --plugin-dir, or use a registry")
        })?;
        let (cache, name) = (self.cache()?, name.to_owned());
        self.on_thread(move || {
            let (folder, path) = &*plugins;
            let unreadable =
                |error| Reason::ImageNotFound.because(format_args!("cannot read it in {}: {error}", path.display()));
            check_regular(folder.metadata(&name).map_err(unreadable)?.is_file())?;
            cache.copy_in(folder.open(&name).map_err(unreadable)?.into_std())
        })
        .await?
    }
}

/// This is checked before the file is opened, since opening a pipe would wait for ever.
fn check_regular(is_file: bool) -> Result<(), Failure> {
    if is_file {
        Ok(())
    } else {
        Err(Reason::NotAPlugin.because("it is not a regular file; name the .wasm file itself"))
    }
}

fn compiled_prefix(artifact: &Artifact, fingerprint: &str) -> Result<String, Failure> {
    let (content, compiler) = (Digest::parse(&artifact.content_digest)?, Digest::of(fingerprint.as_bytes()));
    Ok(format!("{}-{}-", content.hex(), compiler.hex()))
}

fn lost(artifact: &Artifact) -> Problem {
    let message = format!("the cached copy of {} is gone or damaged; the next try pulls it afresh", artifact.digest);
    Reason::CacheFailed.because(message).into()
}
