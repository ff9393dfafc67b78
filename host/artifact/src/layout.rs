//! Where the component is in an OCI image.

use std::collections::BTreeMap;

use pintle_model::reply::Problem;
use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    limits,
    reason::{Reason, excerpt},
};

pub const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
pub const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
pub const WASM_LAYER: &str = "application/wasm";
pub const TITLE: &str = "org.opencontainers.image.title";
/// Docker's types are accepted so that an ordinary image is refused as such, and not as missing.
pub const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json, */*";

/// An image manifest or an index: the first has layers, the second manifests.
#[derive(Deserialize)]
pub struct Document {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing)]
    pub artifact_type: Option<String>,
    #[serde(skip_serializing)]
    pub platform: Option<Platform>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Platform {
    architecture: String,
    os: String,
}

/// Where a document leads.
#[derive(Debug)]
pub enum Step {
    Manifest(Digest),
    Component(Descriptor),
}

impl Descriptor {
    pub fn of(media_type: &str, content: &[u8]) -> Self {
        let (digest, size) = (Digest::of(content).to_string(), content.len() as u64);
        Self { media_type: media_type.into(), digest, size, ..Self::default() }
    }

    pub fn digest(&self) -> Result<Digest, Problem> {
        Digest::parse(&self.digest)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn has_wasm_type(&self) -> bool {
        self.media_type == WASM_LAYER || self.media_type.ends_with("+wasm")
    }
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        serde_json::from_slice(bytes).map_err(|error| {
            Reason::NotAPlugin.because(format_args!("its manifest is not valid: {}", excerpt(&error.to_string())))
        })
    }

    pub fn layers(&self) -> &[Descriptor] {
        self.layers.as_deref().unwrap_or_default()
    }

    pub fn manifests(&self) -> &[Descriptor] {
        self.manifests.as_deref().unwrap_or_default()
    }

    pub fn step(&self) -> Result<Step, Problem> {
        if self.manifests.is_some() {
            return self.wasm_manifest()?.digest().map(Step::Manifest);
        }
        let layer = self.wasm_layer()?;
        check_size(layer.size)?;
        Ok(Step::Component(layer.clone()))
    }

    fn wasm_manifest(&self) -> Result<&Descriptor, Problem> {
        let on = |entry: &Descriptor, fits: fn(&Platform) -> bool| entry.platform.as_ref().is_some_and(fits);
        let preferences: [&dyn Fn(&Descriptor) -> bool; 3] = [
            &|entry| on(entry, |platform| platform.architecture == "wasm" && platform.os == "wasip2"),
            &|entry| on(entry, |platform| platform.architecture.starts_with("wasm")),
            &|entry| entry.platform.as_ref().is_none_or(|platform| platform.architecture.is_empty()),
        ];
        only(self.manifests(), &preferences).map_err(|count| match count {
            0 => not_a_plugin("it is an index of container images, with none for the platform wasip2/wasm"),
            _ => not_a_plugin(format_args!("it is an index with {count} entries that could be the component")),
        })
    }

    fn wasm_layer(&self) -> Result<&Descriptor, Problem> {
        // Unless told a type, `oras push` calls any file a tar archive and records its name.
        let is_named_wasm = |layer: &Descriptor| layer.annotation(TITLE).is_some_and(|name| name.ends_with(".wasm"));
        only(self.layers(), &[&Descriptor::has_wasm_type, &is_named_wasm]).map_err(|count| match count {
            0 => not_a_plugin("it has no application/wasm layer, so it is a container image or another artifact"),
            _ => not_a_plugin(format_args!("it has {count} WebAssembly layers, and a plugin has one")),
        })
    }
}

/// The one entry that meets the first preference that any meets; else how many do.
fn only<'a>(entries: &'a [Descriptor], preferences: &[&dyn Fn(&Descriptor) -> bool]) -> Result<&'a Descriptor, usize> {
    let mut matches = preferences.iter().map(|fits| entries.iter().filter(|entry| fits(entry)).collect::<Vec<_>>());
    match matches.find(|found| !found.is_empty()).unwrap_or_default()[..] {
        [entry] => Ok(entry),
        ref others => Err(others.len()),
    }
}

pub fn check_size(bytes: u64) -> Result<(), Problem> {
    if bytes <= limits::COMPONENT_BYTES {
        return Ok(());
    }
    Err(Reason::TooLarge.because(format_args!(
        "the component is {bytes} bytes, and the limit is {} MiB; build it in release mode, without debug information",
        limits::COMPONENT_BYTES >> 20
    )))
}

/// Tells a component from a core module and from anything else by its first eight bytes.
pub fn check_preamble(content: &[u8]) -> Result<(), Problem> {
    match content {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err(Reason::NotAPlugin
            .because("it is a core WebAssembly module, not a component; build it with `pintle build`")),
        _ => Err(Reason::NotAPlugin.because("it is not a WebAssembly component; build one with `pintle build`")),
    }
}

pub fn not_a_plugin(why: impl std::fmt::Display) -> Problem {
    Reason::NotAPlugin.because(format_args!("{why}; publish a plugin with `pintle push`"))
}
