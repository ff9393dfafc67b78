//! Turns the FILE or REF of a command line into a loaded plugin.

use std::{
    path::{Path, PathBuf},
    slice,
};

use anyhow::{Context, bail};
use pintle_artifact::{Access, Artifact, Source, Store};
use pintle_model::reply::Problem;
use pintle_sandbox::Plugin;

use super::progress::Activity;
use crate::{cli::files, loader::Loader};

/// How many calls a command may run at once.
const SLOTS: u32 = 16;
/// The cache is trimmed to this size, because every build adds a component and its native code to it.
const CACHE_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub(crate) struct Target {
    /// A component's file, or an image such as registry.example.com/plugins/crontab:1.0.0
    #[arg(value_name = "FILE|REF")]
    pub plugin: String,
    #[command(flatten)]
    pub options: PullOptions,
}

#[derive(clap::Args)]
pub(crate) struct PullOptions {
    #[command(flatten)]
    pub registry: RegistryOptions,
    /// Refuse the image unless cosign signed it with this key
    #[arg(long, value_name = "FILE", help_heading = "Registry")]
    pub public_key: Option<PathBuf>,
}

/// Logins come from Docker's configuration and its credential helpers.
#[derive(clap::Args)]
pub(crate) struct RegistryOptions {
    /// Allow a registry without TLS (always allowed on loopback)
    #[arg(long, help_heading = "Registry")]
    pub plain_http: bool,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", env = "PINTLE_REGISTRY_CA", help_heading = "Registry")]
    pub registry_ca: Option<PathBuf>,
    /// Where to keep pulled and compiled plugins [default: ~/.cache/pintle/plugins]
    #[arg(long, value_name = "DIR", env = "PINTLE_CACHE_DIR", help_heading = "Registry")]
    pub cache_dir: Option<PathBuf>,
}

pub(crate) struct Loaded {
    /// The file's path or the complete reference, for messages.
    pub name: String,
    /// `None` for a file.
    pub source: Option<Source>,
    pub artifact: Artifact,
    pub plugin: Plugin,
    store: Store,
}

impl Target {
    pub async fn load(&self) -> anyhow::Result<Loaded> {
        self.options.load(&self.plugin).await
    }
}

impl PullOptions {
    pub async fn load(&self, target: &str) -> anyhow::Result<Loaded> {
        if let Some(path) = as_path(target) {
            if self.public_key.is_some() {
                bail!("{target}: a file carries no signature; leave out --public-key, or name an image");
            }
            return self.registry.load_file(path).await;
        }
        self.pull(target, None).await
    }

    /// Loads the build with this digest from a registration's `image`. A cached copy needs no network.
    pub async fn load_digest(&self, image: &str, digest: &str) -> anyhow::Result<Loaded> {
        match self.pull(image, Some(digest)).await {
            Err(_) if image.starts_with("file://") => {
                bail!(
                    "{image} is a file of the host's, and no copy with its digest is cached; `pintle inspect FILE` caches one"
                )
            }
            loaded => loaded,
        }
    }

    async fn pull(&self, image: &str, digest: Option<&str>) -> anyhow::Result<Loaded> {
        let source = Source::parse(image)?;
        let store = open_store(self.registry.cache_dir.as_deref())?;
        let activity = Activity::start(format!("Pulling {source}"));
        let access =
            Access { public_key: self.public_key()?, progress: Some(activity.reporter()), ..self.registry.access()? };
        let digest = match digest {
            Some(digest) => digest.to_owned(),
            None => store.resolve(&source, &access).await?,
        };
        let artifact = store.fetch(&source, &digest, &access).await?;
        drop(activity);
        Loaded::compile(source.to_string(), Some(source), artifact, store).await
    }

    pub fn public_key(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = &self.public_key else { return Ok(None) };
        let key = files::read_pem("--public-key", path)?;
        pintle_artifact::check_public_key(&key).with_context(|| format!("--public-key {}", path.display()))?;
        Ok(Some(key))
    }
}

impl RegistryOptions {
    pub async fn load_file(&self, path: &Path) -> anyhow::Result<Loaded> {
        Loaded::from_file(path.display().to_string(), path, self.cache_dir.as_deref()).await
    }

    pub fn access(&self) -> anyhow::Result<Access> {
        let read = |path: &PathBuf| files::read_pem("--registry-ca", path).map(String::into_bytes);
        let ca_pem = self.registry_ca.as_ref().map(read).transpose()?;
        Ok(Access { plain_http: self.plain_http, ca_pem, ..Access::of_user()? })
    }
}

fn open_store(cache_dir: Option<&Path>) -> Result<Store, Problem> {
    let store = Store::open(&cache_dir.map_or_else(pintle_artifact::default_cache_dir, Path::to_owned), None)?;
    if let Some(warning) = store.cache_warning() {
        eprintln!("warning: {warning}");
    }
    Ok(store)
}

impl Loaded {
    pub async fn from_file(name: String, path: &Path, cache_dir: Option<&Path>) -> anyhow::Result<Self> {
        let store = open_store(cache_dir)?;
        let artifact = store.import(path).await?;
        Self::compile(name, None, artifact, store).await
    }

    async fn compile(name: String, source: Option<Source>, artifact: Artifact, store: Store) -> anyhow::Result<Self> {
        let _activity = Activity::start(format!("Compiling {name}"));
        let plugin = Loader::new(store.clone(), SLOTS)?.load(&artifact).await.with_context(|| name.clone())?;
        store.trim(slice::from_ref(&artifact), CACHE_BYTES);
        Ok(Self { name, source, artifact, plugin, store })
    }

    /// The bytes that were loaded, even if the file has changed since.
    pub fn component(&self) -> Result<Vec<u8>, Problem> {
        self.store.read(&self.artifact)
    }
}

/// The path that `target` names, unless it is an image. What looks like a file is never looked up in a registry.
fn as_path(target: &str) -> Option<&Path> {
    if let Some((scheme, path)) = target.split_once("://") {
        return (scheme == "file").then_some(Path::new(path));
    }
    let looks_like_file = target.starts_with(['.', '/', '~']) || target.ends_with(".wasm") || !target.contains('/');
    Some(Path::new(target)).filter(|path| looks_like_file || path.exists())
}
