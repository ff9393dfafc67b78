//! What `Chart.yaml` says, and how templates see it as `.Chart`.

use std::collections::BTreeMap;

use go_template::{List, Map, MapType, Value};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub api_version: String,
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub kube_version: String,
    /// `application`, `library` or empty.
    pub chart_type: String,
    pub description: String,
    pub home: String,
    pub icon: String,
    pub condition: String,
    pub tags: String,
    pub deprecated: bool,
    pub sources: Vec<String>,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
    pub annotations: Option<BTreeMap<String, String>>,
    pub dependencies: Vec<Dependency>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Maintainer {
    pub name: String,
    pub email: String,
    pub url: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub name: String,
    pub version: String,
    pub repository: String,
    pub alias: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub import_values: Vec<ImportValue>,
}

/// Copies the table at the path `child` of a subchart's values to the path `parent`, where `.` is the top.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImportValue {
    pub child: String,
    pub parent: String,
}

impl Metadata {
    pub fn is_library(&self) -> bool {
        self.chart_type == "library"
    }

    /// `.Chart`, for a chart that goes by `name` and has these dependencies enabled.
    pub(crate) fn to_value(&self, name: &str, dependencies: &[&Dependency], is_root: bool) -> Value {
        let annotations = match &self.annotations {
            Some(annotations) => annotations.iter().map(|(key, value)| (key.as_str(), text(value))).collect(),
            None => Map::nil(),
        };
        table([
            ("APIVersion", text(&self.api_version)),
            ("Name", text(name)),
            ("Version", text(&self.version)),
            ("AppVersion", text(&self.app_version)),
            ("KubeVersion", text(&self.kube_version)),
            ("Type", text(&self.chart_type)),
            ("Description", text(&self.description)),
            ("Home", text(&self.home)),
            ("Icon", text(&self.icon)),
            ("Condition", text(&self.condition)),
            ("Tags", text(&self.tags)),
            ("Deprecated", self.deprecated.into()),
            ("Sources", list(&self.sources, |source| text(source))),
            ("Keywords", list(&self.keywords, |keyword| text(keyword))),
            ("Maintainers", list(&self.maintainers, Maintainer::to_value)),
            ("Annotations", annotations.with_type(MapType::STRINGS).into()),
            ("Dependencies", list(dependencies, |dependency| dependency.to_value())),
            ("IsRoot", is_root.into()),
        ])
    }
}

impl Maintainer {
    fn to_value(&self) -> Value {
        table([("Name", text(&self.name)), ("Email", text(&self.email)), ("URL", text(&self.url))])
    }
}

impl Dependency {
    /// The name that the subchart has in the parent's values and templates.
    pub fn alias_or_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    fn to_value(&self) -> Value {
        table([
            ("Name", text(self.alias_or_name())),
            ("Version", text(&self.version)),
            ("Repository", text(&self.repository)),
            ("Alias", text(&self.alias)),
            ("Condition", text(&self.condition)),
            ("Tags", list(&self.tags, |tag| text(tag))),
            ("Enabled", true.into()),
            ("ImportValues", list(&self.import_values, ImportValue::to_value)),
        ])
    }
}

impl ImportValue {
    fn to_value(&self) -> Value {
        let paths = Map::from_iter([("child", text(&self.child)), ("parent", text(&self.parent))]);
        paths.with_type(MapType::STRINGS).into()
    }
}

fn text(text: &str) -> Value {
    text.into()
}

fn list<T>(items: &[T], to_value: impl Fn(&T) -> Value) -> Value {
    items.iter().map(to_value).collect::<List>().into()
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Map::from_iter(entries).into()
}
