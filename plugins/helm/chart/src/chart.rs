use bytes::Bytes;

use crate::Metadata;

/// A chart with its subcharts. Clones share the files.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Chart {
    pub(crate) metadata: Metadata,
    /// `values.yaml` as a JSON object, which is far quicker to read.
    pub(crate) values: Bytes,
    /// `values.schema.json`, known to be JSON.
    pub(crate) schema: Option<Bytes>,
    pub(crate) templates: Vec<File>,
    /// When no template has a syntax error, a render parses only the ones that it runs.
    pub(crate) has_syntax_error: bool,
    pub(crate) files: Vec<File>,
    pub(crate) subcharts: Vec<Chart>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct File {
    /// The path from the chart's folder.
    pub name: String,
    pub data: Bytes,
}

impl Chart {
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The `values.yaml` of this chart alone.
    pub fn default_values(&self) -> serde_json::Value {
        serde_json::from_slice(&self.values).unwrap_or_default()
    }

    /// The `values.schema.json` of this chart alone.
    pub fn schema(&self) -> Option<serde_json::Value> {
        serde_json::from_slice(self.schema.as_ref()?).ok()
    }

    /// The charts in `charts/`, before aliases and conditions apply.
    pub fn subcharts(&self) -> &[Chart] {
        &self.subcharts
    }

    /// The path, such as `templates/service.yaml`, and the source of each template of this chart alone.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.templates.iter().map(|file| (file.name.as_str(), &file.data[..]))
    }

    /// What `.Files` holds.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|file| (file.name.as_str(), &file.data[..]))
    }

    /// The templates that Helm parses. Of a library chart it takes only the partials.
    pub(crate) fn used_templates(&self) -> impl Iterator<Item = &File> {
        self.templates.iter().filter(|file| !self.metadata.is_library() || is_partial(&file.name))
    }

    /// Why no values could make this chart install, if that is so.
    pub(crate) fn why_not_installable(&self) -> Option<String> {
        let name = &self.metadata.name;
        if self.metadata.is_library() {
            return Some(format!(
                "{name} is a library chart, which cannot be installed; use a chart that depends on it"
            ));
        }
        let is_present = |name: &&str| self.subcharts.iter().any(|subchart| subchart.metadata.name == *name);
        let needed = self.metadata.dependencies.iter().map(|dependency| dependency.name.as_str());
        let missing: Vec<&str> = needed.filter(|name| !is_present(name)).collect();
        if missing.is_empty() {
            return None;
        }
        Some(format!("{name} depends on {}, which charts/ lacks; run `helm dependency build`", missing.join(", ")))
    }
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// A partial only defines templates, and prints nothing itself.
pub(crate) fn is_partial(path: &str) -> bool {
    base_name(path).starts_with('_')
}
