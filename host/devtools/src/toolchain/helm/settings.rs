//! `pintle-helm.yaml`.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use pintle_model::{
    id::{Kind, is_dns_label},
    input::{self, Document, FieldPath},
    manifest::Rule,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use crate::new::words::plural;

pub const FILE: &str = "pintle-helm.yaml";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub name: String,
    /// Left out, it is the first chart's.
    pub version: Option<String>,
    pub controllers: Vec<Controller>,
    #[serde(default)]
    pub rules: Vec<Rule>,
}

/// A kind, and the chart of which each of its objects is a release.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Controller {
    pub chart: PathBuf,
    pub api_version: String,
    pub kind: String,
    pub plural: Option<String>,
    #[serde(default)]
    pub scope: Scope,
    /// That of the releases, for the scope `Cluster`.
    pub namespace: Option<String>,
    #[serde(default)]
    pub selector: String,
    #[serde(default)]
    pub override_values: Map<String, Value>,
    #[serde(default)]
    pub children: Vec<FurtherKind>,
    #[serde(default)]
    pub reads: Vec<FurtherKind>,
    /// The names of kinds that the chart has, and that the plugin is to have no right to.
    #[serde(default)]
    pub exclude: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    #[default]
    Namespaced,
    Cluster,
}

/// A kind that the build does not find in the chart, or is wrong about.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FurtherKind {
    pub api_version: String,
    pub kind: String,
    pub plural: Option<String>,
    pub scope: Option<Scope>,
    /// Whether its objects may be outside the release's namespace.
    #[serde(default)]
    pub elsewhere: bool,
}

impl Settings {
    pub fn read(root: &Path) -> anyhow::Result<Self> {
        let document = read_document(&root.join(FILE))?;
        let settings: Self = deserialize(&document)?;
        let refuse = |path: FieldPath, message: &str| Err(document.error(&path, message).into());
        if !is_dns_label(&settings.name) {
            return refuse(FieldPath::of(&["name"]), "must be 1 to 63 lower-case letters, digits and inner dashes");
        }
        if settings.controllers.is_empty() {
            return refuse(FieldPath::of(&["controllers"]), "must name a chart and its kind");
        }
        for (index, controller) in settings.controllers.iter().enumerate() {
            let path = FieldPath::of(&["controllers"]).index(index);
            match (controller.scope, &controller.namespace) {
                (Scope::Cluster, None) => {
                    return refuse(path, "the scope Cluster needs a `namespace` for the releases");
                }
                (Scope::Namespaced, Some(_)) => {
                    return refuse(
                        path.key("namespace"),
                        "is only for the scope Cluster; a release is in its parent's",
                    );
                }
                (_, Some(namespace)) if !is_dns_label(namespace) => {
                    return refuse(path.key("namespace"), "cannot be the name of a namespace");
                }
                _ => {}
            }
        }
        Ok(settings)
    }
}

impl Controller {
    pub fn new(chart: impl Into<PathBuf>, kind: &Kind) -> Self {
        Self {
            chart: chart.into(),
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            plural: Some(kind.plural.clone()),
            scope: if kind.namespaced { Scope::Namespaced } else { Scope::Cluster },
            namespace: None,
            selector: String::new(),
            override_values: Map::new(),
            children: Vec::new(),
            reads: Vec::new(),
            exclude: Vec::new(),
        }
    }

    pub fn parent(&self) -> Kind {
        let plural = self.plural.clone().unwrap_or_else(|| plural(&self.kind.to_ascii_lowercase()));
        Kind::new(&self.api_version, &self.kind, &plural, self.scope == Scope::Namespaced)
    }
}

pub fn read_documents(path: &Path) -> anyhow::Result<Vec<Document>> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(input::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= input::MAX_BYTES, "{name} is larger than the limit of {} MiB", input::MAX_BYTES >> 20);
    Ok(input::documents(&input::decode(&bytes, &name)?, &name)?)
}

pub fn read_document(path: &Path) -> anyhow::Result<Document> {
    let mut documents = read_documents(path)?;
    ensure!(documents.len() == 1, "{} must hold one YAML document", path.display());
    Ok(documents.remove(0))
}

/// An error has the line of the field at fault.
pub fn deserialize<T: DeserializeOwned>(document: &Document) -> Result<T, input::Error> {
    serde_path_to_error::deserialize(&document.value).map_err(|error| {
        let step = |path: FieldPath, segment: &Segment| match segment {
            Segment::Seq { index } => path.index(*index),
            Segment::Map { key } => path.key(key),
            _ => path,
        };
        document.error(&error.path().iter().fold(FieldPath::default(), step), error.inner())
    })
}
