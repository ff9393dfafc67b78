//! Reads the record that Helm, or the Operator SDK, keeps of a release.

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::release::Release;

/// A Secret holds 1 MiB, which no real release unpacks to this much from.
const MAX_BYTES: usize = 32 * 1024 * 1024;
/// The start of a gzip file that has no optional field, as Helm writes it. Six more bytes end the header.
const GZIP_START: [u8; 4] = [0x1f, 0x8b, 8, 0];
const GZIP_HEADER_BYTES: usize = 10;

#[derive(Deserialize)]
pub struct StoredRelease {
    /// Its revision.
    pub version: u32,
    pub info: Info,
    pub chart: StoredChart,
    /// The values that the user gave.
    pub config: Option<Map<String, Value>>,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<StoredHook>>,
}

#[derive(Deserialize)]
pub struct Info {
    pub status: String,
}

#[derive(Deserialize)]
pub struct StoredChart {
    pub metadata: ChartMetadata,
}

#[derive(Deserialize)]
pub struct ChartMetadata {
    pub name: String,
    pub version: String,
}

#[derive(Deserialize)]
struct StoredHook {
    manifest: String,
}

impl StoredRelease {
    /// The last revision of a release with this name, namespace and chart.
    pub fn find(release: &Release, cx: &Context) -> Result<Option<Self>> {
        let labels = format!("owner=helm,name={},status notin (superseded,uninstalled)", release.name);
        let secrets =
            cx.dynamic_reads().list("v1", "Secret", Query::new().in_namespace(&release.namespace).labels(labels))?;
        let revision = |secret: &&Value| secret["metadata"]["labels"]["version"].as_str()?.parse::<u32>().ok();
        let Some(last) = secrets.iter().max_by_key(revision) else { return Ok(None) };
        let stored = last["data"]["release"].as_str().and_then(decode).ok_or_else(|| {
            let name = &last["metadata"]["name"];
            Error::invalid(
                "UnreadableRelease",
                format_args!("the Secret {name} holds no Helm release; mend or delete it"),
            )
        })?;
        Ok(Some(stored).filter(|stored| stored.chart.metadata.name == release.chart.metadata().name))
    }

    /// Its objects and hooks.
    pub fn objects(&self) -> Result<Vec<helm_chart::Object>> {
        let mut objects = Vec::new();
        for manifest in self.hooks.iter().flatten().map(|hook| &hook.manifest).chain([&self.manifest]) {
            // The parser's message could quote a password.
            let unreadable = |_| Error::invalid("UnreadableRelease", "the manifest of Helm's release is not YAML");
            objects.extend(helm_chart::parse_objects("Helm's release", manifest).map_err(unreadable)?);
        }
        Ok(objects)
    }
}

/// The Secret encodes in base64 what Helm has already.
fn decode(data: &str) -> Option<StoredRelease> {
    let mut bytes = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data).ok()?).ok()?;
    if bytes.starts_with(&GZIP_START) {
        bytes = miniz_oxide::inflate::decompress_to_vec_with_limit(bytes.get(GZIP_HEADER_BYTES..)?, MAX_BYTES).ok()?;
    }
    serde_json::from_slice(&bytes).ok()
}
