//! Where the component is in an OCI image.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    failure::{Failure, Reason, excerpt},
    limits,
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

/// What a manifest or an index points to.
#[derive(Debug)]
pub enum Target {
    Manifest(Digest),
    Component(Descriptor),
}

impl Descriptor {
    pub fn of(media_type: &str, content: &[u8]) -> Self {
        let (digest, size) = (Digest::of(content).to_string(), content.len() as u64);
        Self { media_type: media_type.into(), digest, size, ..Self::default() }
    }

    pub fn digest(&self) -> Result<Digest, Failure> {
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
    pub fn parse(bytes: &[u8]) -> Result<Self, Failure> {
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

    pub fn target(&self) -> Result<Target, Failure> {
        if self.manifests.is_some() {
            return self.wasm_manifest()?.digest().map(Target::Manifest);
        }
        let layer = self.wasm_layer()?;
        check_size(layer.size)?;
        Ok(Target::Component(layer.clone()))
    }

    fn wasm_manifest(&self) -> Result<&Descriptor, Failure> {
        let on = |entry: &Descriptor, fits: fn(&Platform) -> bool| entry.platform.as_ref().is_some_and(fits);
        let preferences: [&dyn Fn(&Descriptor) -> bool; 3] = [
            &|entry| on(entry, |platform| platform.architecture == "wasm" && platform.os == "wasip2"),
            &|entry| on(entry, |platform| platform.architecture.starts_with("wasm")),
            &|entry| entry.platform.as_ref().is_none_or(|platform| platform.architecture.is_empty()),
        ];
        single_match(self.manifests(), &preferences).map_err(|count| match count {
            0 => not_a_plugin("it is an index of container images, with none for the platform wasip2/wasm"),
            _ => not_a_plugin(format_args!("it is an index with {count} entries that could be the component")),
        })
    }

    fn wasm_layer(&self) -> Result<&Descriptor, Failure> {
        // Unless told a type, `oras push` calls any file a tar archive and records its name.
        let is_named_wasm = |layer: &Descriptor| layer.annotation(TITLE).is_some_and(|name| name.ends_with(".wasm"));
        single_match(self.layers(), &[&Descriptor::has_wasm_type, &is_named_wasm]).map_err(|count| match count {
            0 => not_a_plugin("it has no application/wasm layer, so it is a container image or another artifact"),
            _ => not_a_plugin(format_args!("it has {count} WebAssembly layers, and a plugin has one")),
        })
    }
}

/// Applies the first preference that any entry meets. The error is the number of entries that meet it, unless that is one.
fn single_match<'a>(
    entries: &'a [Descriptor],
    preferences: &[&dyn Fn(&Descriptor) -> bool],
) -> Result<&'a Descriptor, usize> {
    let mut matches = preferences.iter().map(|fits| entries.iter().filter(|entry| fits(entry)).collect::<Vec<_>>());
    match matches.find(|found| !found.is_empty()).unwrap_or_default()[..] {
        [entry] => Ok(entry),
        ref others => Err(others.len()),
    }
}

pub fn check_size(bytes: u64) -> Result<(), Failure> {
    if bytes <= limits::COMPONENT_BYTES {
        return Ok(());
    }
    Err(Reason::TooLarge.because(format_args!(
        "the component is {bytes} bytes, and the limit is {} MiB; build it in release mode, without debug information",
        limits::COMPONENT_BYTES >> 20
    )))
}

pub fn check_component(mut file: impl Read + Seek) -> Result<(), Failure> {
    let mut preamble = [0; 8];
    let complete = file.rewind().and_then(|()| file.read_exact(&mut preamble)).is_ok();
    check_preamble(if complete { &preamble } else { &[] })
}

/// Tells a component from a core module and from anything else by its first eight bytes.
pub fn check_preamble(content: &[u8]) -> Result<(), Failure> {
    match content {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err(Reason::NotAPlugin
            .because("it is a core WebAssembly module, not a component; build it with `pintle build`")),
        _ => Err(Reason::NotAPlugin.because("it is not a WebAssembly component; build one with `pintle build`")),
    }
}

pub fn not_a_plugin(why: impl std::fmt::Display) -> Failure {
    Reason::NotAPlugin.because(format_args!("{why}; publish a plugin with `pintle push`"))
}
