//! Publishes a component in the CNCF Wasm OCI layout.

use std::{collections::BTreeMap, io};

use bytes::Bytes;
use pintle_model::reply::Problem;
use reqwest::Body;
use serde_json::json;

use crate::{
    Access, Reference,
    digest::Digest,
    failure::{Failure, Reason},
    layout::{self, Descriptor},
    registry::{Repository, within_transfer_limit},
};

/// The layout requires a time. A fixed one gives the same component the same digest on every push.
const CREATED: &str = "1970-01-01T00:00:00Z";
const CHUNK_BYTES: usize = 64 * 1024;

/// What an image says of its component.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The name under which `oras pull` saves it.
    pub file_name: String,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub annotations: BTreeMap<String, String>,
}

/// Returns the manifest's digest.
pub async fn push(
    image: &Reference,
    component: Vec<u8>,
    description: &Description,
    access: &Access,
) -> Result<String, Problem> {
    within_transfer_limit(upload(image, component.into(), description, access))
        .await
        .map_err(|failure| failure.about(image))
}

async fn upload(
    image: &Reference,
    component: Bytes,
    description: &Description,
    access: &Access,
) -> Result<String, Failure> {
    let (Some(tag), None) = (image.tag(), &image.digest) else {
        return Err(Reason::InvalidImage.because("a digest follows from the content; push to a tag"));
    };
    layout::check_size(component.len() as u64)?;
    layout::check_preamble(&component)?;
    let layer = Descriptor {
        annotations: Some([(layout::TITLE.to_owned(), description.file_name.clone())].into()),
        ..Descriptor::of(layout::WASM_LAYER, &component)
    };
    let config = json!({
        "created": CREATED,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer.digest],
        "component": {"imports": description.imports, "exports": description.exports},
    })
    .to_string();
    let config_descriptor = Descriptor::of(layout::WASM_CONFIG, config.as_bytes());
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": layout::IMAGE,
        "config": config_descriptor,
        "layers": [layer],
        "annotations": description.annotations,
    })
    .to_string();
    let digest = Digest::of(manifest.as_bytes());

    let mut repository = Repository::for_push(image, access)?;
    repository.upload(&config_descriptor, || config.clone().into()).await?;
    repository.upload(&layer, || reporting_body(component.clone(), access.clone())).await?;
    repository.put_manifest(tag, manifest.into()).await?;
    Ok(digest.to_string())
}

fn reporting_body(content: Bytes, access: Access) -> Body {
    let chunks = (0..content.len()).step_by(CHUNK_BYTES).map(move |start| {
        let end = content.len().min(start + CHUNK_BYTES);
        access.report(end as u64, content.len() as u64);
        io::Result::Ok(content.slice(start..end))
    });
    Body::wrap_stream(futures::stream::iter(chunks))
}
