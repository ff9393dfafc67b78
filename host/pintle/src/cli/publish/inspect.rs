//! `pintle inspect`

use anstyle::Style;
use indicatif::HumanBytes;
use pintle_model::{
    manifest::{Manifest, Rule},
    rights,
};
use serde_json::json;

use super::{
    rbac,
    reach::{self, Row},
    target::Target,
};
use crate::cli::format::Format;

const EXAMPLES: &str = "Examples:
  pintle inspect target/plugins/crontab.wasm
  pintle inspect registry.example.com/plugins/crontab:1.0.0 --public-key cosign.pub
  pintle inspect registry.example.com/plugins/crontab:1.0.0 -o json | jq .manifest.crd";

const HEADING: Style = Style::new().bold();

/// Show a plugin's manifest, its digest and the rights that it needs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(skip)]
pub struct Args {
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<String> {
        let loaded = self.target.load().await?;
        let manifest = loaded.plugin.manifest();
        let artifact = &loaded.artifact;
        let size = loaded.component()?.len() as u64;
        let verified = self.target.options.public_key.is_some();
        let rules = rbac::merge(rights::needed(manifest, &[], true).into_iter().map(|right| right.rule));
        if let Format::Json = self.output {
            let report = json!({
                "source": loaded.name,
                "digest": artifact.digest,
                "contentDigest": artifact.content_digest,
                "size": size,
                "signatureVerified": verified,
                "manifest": manifest,
                "rules": rules,
                "registrationKeys": reach::needed_keys(manifest),
            });
            return Ok(format!("{report:#}"));
        }
        let signature = if verified { "verified" } else { "not checked; give --public-key" };
        let origin = [
            ("Source", vec![loaded.name.clone()]),
            ("Digest", vec![artifact.digest.clone()]),
            ("Size", vec![HumanBytes(size).to_string()]),
            ("Signature", if loaded.source.is_some() { vec![signature.to_owned()] } else { Vec::new() }),
        ];
        let rows = manifest_rows(manifest).into_iter().chain(origin).chain([("Rights", rights_table(&rules))]);
        Ok(rows.flat_map(|(heading, lines)| row(heading, lines)).collect())
    }
}

fn manifest_rows(manifest: &Manifest) -> Vec<Row> {
    let mut rows = vec![
        ("Plugin", vec![format!("{} {}", manifest.name, manifest.version)]),
        ("About", manifest.description.lines().map(str::to_owned).collect()),
    ];
    rows.extend(manifest.controllers().iter().flat_map(reach::of_controller));
    rows.extend(reach::of_plugin(manifest));
    rows.push(("Gauges", manifest.gauges.iter().map(|gauge| format!("{}  {}", gauge.name, gauge.help)).collect()));
    rows
}

fn rights_table(rules: &[Rule]) -> Vec<String> {
    let mut rows = Vec::new();
    for rule in rules {
        let group = rule.api_groups.iter().filter(|group| !group.is_empty()).map(|group| format!(".{group}"));
        let group: String = group.collect();
        let names = match &rule.resource_names[..] {
            [] => String::new(),
            names => format!(" (only {})", names.join(", ")),
        };
        for resource in &rule.resources {
            let (resource, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
            rows.push((format!("{resource}{group}{subresource}"), format!("{}{names}", rule.verbs.join(", "))));
        }
    }
    rows.sort();
    let width = rows.iter().map(|(resource, _)| resource.len()).max().unwrap_or(0).min(60);
    rows.into_iter().map(|(resource, verbs)| format!("{resource:width$}  {verbs}")).collect()
}

/// A heading with no lines is left out. Control characters are replaced, so that text from a plugin cannot move the
/// cursor and hide a right.
fn row(heading: &str, lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().enumerate().map(move |(index, line)| {
        let heading = if index == 0 { heading } else { "" };
        format!("{HEADING}{heading:10}{HEADING:#} {}\n", line.replace(char::is_control, "\u{fffd}").trim_end())
    })
}
