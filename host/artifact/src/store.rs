//! Brings plugins to disk, verified.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::{ambient_authority, fs::Dir};
use pintle_model::reply::Problem;
use tokio::sync::Semaphore;

use crate::{
    Access, Reference, Source,
    cache::Cache,
    digest::Digest,
    layout::{self, Descriptor, Document, Step},
    limits,
    reason::{Reason, about},
    registry::{Repository, within_transfer_limit},
    signature::Keys,
};

/// Files being read or written at once. Each takes a thread, and each thread a heap of its own.
const PARALLEL_FILES: usize = 4;

/// A component in the cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Artifact {
    /// Of the manifest or index, which is what a signature covers. For a file it is `content_digest`.
    pub digest: String,
    /// Of the component itself.
    pub content_digest: String,
}

/// The cache and the plugin folder, held as handles that no name can lead out of. Clones share them.
///
/// The methods that are not `async` read whole files to check them, so they block for as long: see [`Store::blocking`].
#[derive(Clone)]
pub struct Store {
    cache: Arc<Cache>,
    plugins: Option<Arc<(Dir, PathBuf)>>,
    threads: Arc<Semaphore>,
}

impl Store {
    pub fn open(cache_dir: &Path, plugin_dir: Option<&Path>) -> Result<Self, Problem> {
        let open = |path: &Path| match Dir::open_ambient_dir(path, ambient_authority()) {
            Ok(folder) => Ok(Arc::new((folder, path.to_owned()))),
            Err(error) => Err(Reason::ImageNotFound.because(format_args!("--plugin-dir {}: {error}", path.display()))),
        };
        Ok(Self {
            plugins: plugin_dir.map(open).transpose()?,
            cache: Arc::new(Cache::open(cache_dir)?),
            threads: Arc::new(Semaphore::new(PARALLEL_FILES)),
        })
    }

    /// The digest that `source` stands for now. A file is cached as it is read, so that [`Store::fetch`] gives these
    /// very bytes even if it changes.
    pub async fn resolve(&self, source: &Source, access: &Access) -> Result<String, Problem> {
        let digest = match source {
            Source::File(name) => self.import_plugin(name).await,
            Source::Registry(Reference { digest: Some(digest), .. }) => Ok(digest.clone()),
            Source::Registry(image) => {
                let tag = image.tag().unwrap_or("latest");
                within_transfer_limit(async { Repository::for_pull(image, access)?.digest_of(tag).await }).await
            }
        };
        digest.map(|digest| digest.to_string()).map_err(about(source))
    }

    /// Makes sure that the component behind `digest` is in the cache and sound, and signed if `access` has a key.
    /// The signature is checked before the component is downloaded. What is cached needs no network.
    pub async fn fetch(&self, source: &Source, digest: &str, access: &Access) -> Result<Artifact, Problem> {
        let fetch = async {
            let digest = Digest::parse(digest)?;
            let content = match source {
                Source::File(name) => self.fetch_file(name, &digest, access).await?,
                Source::Registry(image) => {
                    let pull = Pull { store: self, image, access, repository: None };
                    within_transfer_limit(pull.run(&digest)).await?
                }
            };
            Ok(Artifact { digest: digest.to_string(), content_digest: content.to_string() })
        };
        fetch.await.map_err(about(source))
    }

    /// Caches a file that the user named at the command line.
    pub async fn import(&self, path: &Path) -> Result<Artifact, Problem> {
        let owned = path.to_owned();
        let import = self.blocking(move |store| {
            let unreadable = |error| Reason::ImageNotFound.because(format_args!("cannot read it: {error}"));
            check_regular(std::fs::metadata(&owned).map_err(unreadable)?.is_file())?;
            store.copy_in(File::open(&owned).map_err(unreadable)?)
        });
        let digest = import.await.map_err(about(path.display()))?.to_string();
        Ok(Artifact { digest: digest.clone(), content_digest: digest })
    }

    /// The component, checked against its digest.
    pub fn read(&self, artifact: &Artifact) -> Result<Vec<u8>, Problem> {
        self.cache.read_blob(&Digest::parse(&artifact.content_digest)?).ok_or_else(|| lost(artifact))
    }

    /// The component, checked against its digest, to be read from its start.
    pub fn open_component(&self, artifact: &Artifact) -> Result<File, Problem> {
        self.cache.open_blob(&Digest::parse(&artifact.content_digest)?).ok_or_else(|| lost(artifact))
    }

    /// The native code saved for this component and compiler, if it still matches its checksum.
    pub fn compiled(&self, artifact: &Artifact, fingerprint: &str) -> Option<File> {
        self.cache.open_compiled(&compiled_prefix(artifact, fingerprint).ok()?)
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
        let mut staged = self.cache.stage().map_err(|error| self.cache.failed(error))?;
        write(staged.file.try_clone().map_err(|error| self.cache.failed(error))?).await?;
        self.blocking(move |Self { cache, .. }| {
            let commit = || {
                let name = format!("{prefix}{}", staged.digest()?.hex());
                staged.commit(&cache.compiled, &name)?;
                Ok(cache.compiled.open(name)?.into_std())
            };
            commit().map_err(|error| cache.failed(error))
        })
        .await
    }

    /// Shrinks the cache towards `max_bytes`, least recently used first, and returns its size. It spares all that
    /// `keep` needs to load with no network, and whatever was used in the last minute.
    pub fn trim(&self, keep: &[Artifact], max_bytes: u64) -> u64 {
        let inner = |digest: &Digest| match Document::parse(&self.cache.read_blob(digest)?).ok()?.step() {
            Ok(Step::Manifest(inner)) => Some(inner),
            _ => None,
        };
        let mut digests = Vec::new();
        for artifact in keep {
            digests.extend(Digest::parse(&artifact.content_digest));
            if artifact.digest != artifact.content_digest {
                digests.extend(std::iter::successors(Digest::parse(&artifact.digest).ok(), inner));
            }
        }
        self.cache.trim(&digests, max_bytes)
    }

    async fn fetch_file(&self, name: &str, digest: &Digest, access: &Access) -> Result<Digest, Problem> {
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

    async fn import_plugin(&self, name: &str) -> Result<Digest, Problem> {
        let plugins = self.plugins.clone().ok_or_else(|| {
            Reason::ImageNotFound
                .because("the host has no plugin folder; start it with --plugin-dir, or use a registry")
        })?;
        let name = name.to_owned();
        self.blocking(move |store| {
            let (folder, path) = &*plugins;
            let unreadable =
                |error| Reason::ImageNotFound.because(format_args!("cannot read it in {}: {error}", path.display()));
            check_regular(folder.metadata(&name).map_err(unreadable)?.is_file())?;
            store.copy_in(folder.open(&name).map_err(unreadable)?.into_std())
        })
        .await
    }

    fn copy_in(&self, mut file: File) -> Result<Digest, Problem> {
        let failed = |error| self.cache.failed(error);
        layout::check_size(file.metadata().map_err(failed)?.len())?;
        // A polled file is mostly unchanged, and then nothing need be written.
        let digest = Digest::of_reader((&file).take(limits::COMPONENT_BYTES)).map_err(failed)?;
        if let Some(cached) = self.cache.open_blob(&digest) {
            return check_component(cached).map(|()| digest);
        }
        let mut staged = self.cache.stage().map_err(failed)?;
        file.rewind()
            .and_then(|()| io::copy(&mut file.take(limits::COMPONENT_BYTES), &mut staged.file))
            .map_err(failed)?;
        check_component(&staged.file)?;
        let digest = staged.digest().map_err(failed)?;
        staged.commit(&self.cache.blobs, digest.hex()).map_err(failed)?;
        Ok(digest)
    }

    async fn has_component(&self, digest: &Digest) -> Result<bool, Problem> {
        let digest = digest.clone();
        self.blocking(move |store| Ok(store.cache.open_blob(&digest).map(check_component).transpose()?.is_some())).await
    }

    /// Runs `work` on a thread that may block, once one of the few is free.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (store, _turn) = (self.clone(), self.threads.acquire().await);
        tokio::task::spawn_blocking(|| work(store)).await.map_err(|error| self.cache.failed(error.into()))?
    }
}

/// One fetch from a registry, which makes a client only when the cache lacks something.
struct Pull<'a> {
    store: &'a Store,
    image: &'a Reference,
    access: &'a Access,
    repository: Option<Repository<'a>>,
}

impl<'a> Pull<'a> {
    /// Returns the component's digest.
    async fn run(mut self, digest: &Digest) -> Result<Digest, Problem> {
        let keys = self.access.public_key.as_deref().map(Keys::parse).transpose()?;
        let layer = self.find_layer(digest).await?;
        let cache = &self.store.cache;
        if let Some(keys) = keys
            && !keys.receipts(digest).any(|receipt| cache.verified.is_file(receipt))
        {
            let receipt = keys.verify(self.repository()?, digest).await?;
            cache.save(&cache.verified, &receipt, b"")?;
        }
        let content = layer.digest()?;
        if !self.store.has_component(&content).await? {
            self.download(&layer).await?;
        }
        Ok(content)
    }

    async fn find_layer(&mut self, digest: &Digest) -> Result<Descriptor, Problem> {
        let cache = &self.store.cache;
        let mut digest = digest.clone();
        for _ in 0..limits::MANIFEST_DEPTH {
            let step = match cache.read_blob(&digest) {
                Some(manifest) => Document::parse(&manifest)?.step()?,
                None => {
                    let manifest = self.repository()?.manifest(&digest).await?;
                    let step = Document::parse(&manifest)?.step()?;
                    cache.save(&cache.blobs, digest.hex(), &manifest)?;
                    step
                }
            };
            match step {
                Step::Component(layer) => return Ok(layer),
                Step::Manifest(inner) => digest = inner,
            }
        }
        Err(layout::not_a_plugin(format_args!("its manifests are nested more than {} deep", limits::MANIFEST_DEPTH)))
    }

    async fn download(&mut self, layer: &Descriptor) -> Result<(), Problem> {
        let store = self.store;
        let failed = |error| store.cache.failed(error);
        let mut staged = store.cache.stage().map_err(failed)?;
        self.repository()?.download(layer, |chunk| staged.file.write_all(chunk).map_err(failed)).await?;
        let expected = layer.digest()?;
        let commit = move |Store { cache, .. }| {
            expected.confirm(&staged.digest().map_err(|error| cache.failed(error))?)?;
            check_component(&staged.file)?;
            staged.commit(&cache.blobs, expected.hex()).map_err(|error| cache.failed(error))
        };
        store.blocking(commit).await
    }

    fn repository(&mut self) -> Result<&mut Repository<'a>, Problem> {
        let repository = self.repository.take().map_or_else(|| Repository::for_pull(self.image, self.access), Ok)?;
        Ok(self.repository.insert(repository))
    }
}

fn check_component(mut file: impl Read + Seek) -> Result<(), Problem> {
    let mut preamble = [0; 8];
    let complete = file.rewind().and_then(|()| file.read_exact(&mut preamble)).is_ok();
    layout::check_preamble(if complete { &preamble } else { &[] })
}

/// Checked before opening, since opening a pipe would wait for ever.
fn check_regular(is_file: bool) -> Result<(), Problem> {
    if is_file {
        Ok(())
    } else {
        Err(Reason::NotAPlugin.because("it is not a regular file; name the .wasm file itself"))
    }
}

fn compiled_prefix(artifact: &Artifact, fingerprint: &str) -> Result<String, Problem> {
    let (content, compiler) = (Digest::parse(&artifact.content_digest)?, Digest::of(fingerprint.as_bytes()));
    Ok(format!("{}-{}-", content.hex(), compiler.hex()))
}

fn lost(artifact: &Artifact) -> Problem {
    Reason::CacheFailed.because(format_args!(
        "the cached copy of {} is gone or damaged; the next try pulls it afresh",
        artifact.digest
    ))
}
