//! Fetches one digest from a registry into the cache.

use std::io::Write;

use crate::{
    Access, Reference, Store,
    cache::Cache,
    digest::Digest,
    failure::Failure,
    layout::{self, Descriptor, Document, Target},
    limits,
    registry::{Repository, within_transfer_limit},
    signature::Keys,
};

/// It connects to the registry only when the cache lacks something.
struct Pull<'a> {
    store: &'a Store,
    cache: Cache,
    image: &'a Reference,
    access: &'a Access,
    repository: Option<Repository<'a>>,
}

/// Returns the digest of the component that the manifest `digest` leads to.
pub async fn fetch(store: &Store, image: &Reference, digest: &Digest, access: &Access) -> Result<Digest, Failure> {
    let pull = Pull { store, cache: store.cache()?, image, access, repository: None };
    within_transfer_limit(pull.run(digest)).await
}

impl<'a> Pull<'a> {
    async fn run(mut self, digest: &Digest) -> Result<Digest, Failure> {
        let keys = self.access.public_key.as_deref().map(Keys::parse).transpose()?;
        let layer = self.find_layer(digest).await?;
        if let Some(keys) = keys
            && !keys.marker_names(digest).any(|marker| self.cache.verified.is_file(marker))
        {
            let marker = keys.verify(self.repository()?, digest).await?;
            self.cache.save(&self.cache.verified, &marker, b"")?;
        }
        let content = layer.digest()?;
        if !self.store.has_component(&content).await? {
            self.download(&layer).await?;
        }
        Ok(content)
    }

    async fn find_layer(&mut self, digest: &Digest) -> Result<Descriptor, Failure> {
        let mut digest = digest.clone();
        for _ in 0..limits::MANIFEST_DEPTH {
            let target = match self.cache.read_blob(&digest) {
                Some(manifest) => Document::parse(&manifest)?.target()?,
                None => {
                    let manifest = self.repository()?.manifest(&digest).await?;
                    let target = Document::parse(&manifest)?.target()?;
                    self.cache.save(&self.cache.blobs, digest.hex(), &manifest)?;
                    target
                }
            };
            match target {
                Target::Component(layer) => return Ok(layer),
                Target::Manifest(inner) => digest = inner,
            }
        }
        Err(layout::not_a_plugin(format_args!("its manifests are nested more than {} deep", limits::MANIFEST_DEPTH)))
    }

    async fn download(&mut self, layer: &Descriptor) -> Result<(), Failure> {
        let cache = self.store.cache()?;
        let mut staged = cache.stage().map_err(|error| cache.failed(error))?;
        let write = |chunk: &[u8]| staged.file.write_all(chunk).map_err(|error| cache.failed(error));
        self.repository()?.download(layer, write).await?;
        let expected = layer.digest()?;
        let commit = move || {
            expected.confirm(&staged.digest().map_err(|error| cache.failed(error))?)?;
            layout::check_component(&staged.file)?;
            staged.commit(&cache.blobs, expected.hex()).map_err(|error| cache.failed(error))
        };
        self.store.on_thread(commit).await?
    }

    fn repository(&mut self) -> Result<&mut Repository<'a>, Failure> {
        let repository = match self.repository.take() {
            Some(repository) => repository,
            None => Repository::for_pull(self.image, self.access)?,
        };
        Ok(self.repository.insert(repository))
    }
}
