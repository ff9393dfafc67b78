//! `pintle push`

use std::path::PathBuf;

use anyhow::bail;
use indicatif::HumanBytes;
use pintle_artifact::{Access, Description, Source};
use pintle_model::manifest::Manifest;
use serde_json::json;
use wit_component::DecodedWasm;

use super::{progress::Activity, target::RegistryOptions};
use crate::cli::format::Format;

const EXAMPLES: &str = "Examples:
  pintle push target/plugins/crontab.wasm registry.example.com/plugins/crontab:1.0.0

  # Sign exactly what was pushed
  cosign sign --key cosign.key \"$(pintle push crontab.wasm registry.example.com/plugins/crontab:1.0.0)\"";

/// Publish a plugin to an OCI registry
///
/// The file is loaded first, so only what a host can run is published. Prints the reference with its digest; the same
/// file always gets the same one. Logins come from `docker login` and its credential helpers.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(skip)]
pub struct Args {
    /// The component, as `pintle build` made it
    file: PathBuf,
    /// Where to publish it, such as registry.example.com/plugins/crontab:1.0.0
    #[arg(value_name = "REF")]
    image: String,
    /// Add an annotation to the image, such as org.opencontainers.image.source=URL
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::key_and_value)]
    annotation: Vec<(String, String)>,
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    registry: RegistryOptions,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<String> {
        // Docker would read either as a repository on Docker Hub.
        if self.image.ends_with(".wasm") || !self.image.contains('/') {
            bail!(
                "{:?} names no registry; give the file first, then such as registry.example.com/plugins/name:1.0.0",
                self.image
            );
        }
        let Source::Registry(image) = Source::parse(&self.image)? else {
            bail!("{:?} is a file; push to an image such as registry.example.com/plugins/name:1.0.0", self.image);
        };
        let access = self.registry.access()?;
        let loaded = self.registry.load_file(&self.file).await?;
        let manifest = loaded.plugin.manifest();
        let component = loaded.component()?;
        let size = component.len() as u64;
        let mut description = describe(manifest, &component);
        description.annotations.extend(self.annotation);

        let activity = Activity::start(format!("Pushing {image}"));
        let access = Access { progress: Some(activity.reporter()), ..access };
        let digest = pintle_artifact::push(&image, component, &description, &access).await?;
        drop(activity);

        let Manifest { name, version, .. } = manifest;
        Ok(match self.output {
            Format::Text => {
                eprintln!("Pushed {name} {version} ({})", HumanBytes(size));
                format!("{image}@{digest}")
            }
            Format::Json => format!(
                "{:#}",
                json!({"name": name, "version": version, "image": image.to_string(), "digest": digest, "size": size})
            ),
        })
    }
}

fn describe(manifest: &Manifest, component: &[u8]) -> Description {
    let facts = [("title", &manifest.name), ("version", &manifest.version), ("description", &manifest.description)];
    let annotations = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let mut description = Description {
        file_name: format!("{}.wasm", manifest.name),
        annotations: annotations
            .map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.clone()))
            .collect(),
        ..Description::default()
    };
    // These only help a registry's search, so a valid component that WIT cannot express is published without them.
    if let Ok(DecodedWasm::Component(resolve, world)) = wit_component::decode(component) {
        let world = &resolve.worlds[world];
        description.imports = world.imports.keys().map(|key| resolve.name_world_key(key)).collect();
        description.exports = world.exports.keys().map(|key| resolve.name_world_key(key)).collect();
    }
    description
}
