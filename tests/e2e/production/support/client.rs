//! The store as the host uses it, with an empty cache of its own.

use std::{fs, path::PathBuf};

use pintle_artifact::{Access, Artifact, Description, Source, Store};
use pintle_harness::{Scratch, block_on};
use pintle_model::reply::Problem;

/// An empty component, made distinct by a custom section.
pub fn component(mark: &str) -> Vec<u8> {
    wat::parse_str(format!("(component (@custom \"mark\" \"{mark}\"))")).unwrap()
}

pub struct Client {
    pub store: Store,
    pub access: Access,
    /// Holds `cache` and `plugins`.
    pub folder: Scratch,
}

impl Client {
    pub fn new() -> Self {
        Self::with(Access::default())
    }

    pub fn with(access: Access) -> Self {
        let folder = super::scratch();
        let plugins = folder.path().join("plugins");
        fs::create_dir(&plugins).unwrap();
        Self { store: Store::open(&folder.path().join("cache"), Some(&plugins)).unwrap(), access, folder }
    }

    pub fn pull(&self, image: &str) -> Result<Artifact, Problem> {
        let (store, access, source) = (self.store.clone(), self.access.clone(), Source::parse(image)?);
        block_on(async move { store.fetch(&source, &store.resolve(&source, &access).await?, &access).await })
    }

    pub fn fetch(&self, image: &str, digest: &str) -> Result<Artifact, Problem> {
        let (store, access, source) = (self.store.clone(), self.access.clone(), Source::parse(image)?);
        let digest = digest.to_owned();
        block_on(async move { store.fetch(&source, &digest, &access).await })
    }

    /// The component of an image.
    #[track_caller]
    pub fn content(&self, image: &str) -> Vec<u8> {
        self.store.read(&self.pull(image).unwrap()).unwrap()
    }

    /// Demands that a pull fails for `reason`, naming the image and leaving nothing half-written. Returns the message.
    #[track_caller]
    pub fn refuses(&self, image: &str, reason: &str) -> String {
        let problem = self.pull(image).expect_err("the pull should fail");
        assert_eq!(problem.reason, reason, "{problem}");
        assert!(problem.message.starts_with(image), "{problem}");
        assert_eq!(self.cached("staging"), Vec::<PathBuf>::new());
        problem.message
    }

    pub fn push(&self, image: &str, component: &[u8]) -> Result<String, Problem> {
        let Source::Registry(image) = Source::parse(image)? else { panic!("{image} is a file") };
        let (access, component) = (self.access.clone(), component.to_vec());
        let description = Description { file_name: "plugin.wasm".into(), ..Description::default() };
        block_on(async move { pintle_artifact::push(&image, component, &description, &access).await })
    }

    /// The files in one folder of the cache.
    pub fn cached(&self, section: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.folder.path().join("cache").join(section)).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}
