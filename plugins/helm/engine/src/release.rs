//! One parent as a release of its chart.

use std::{collections::BTreeMap, rc::Rc};

use helm_chart::Chart;
use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::{
    cluster::Cluster,
    memory::Memory,
    objects::{Key, Live, Rendered},
    settings::Settings,
    state::Progress,
};

/// Charts count on Helm's limit when they make names.
const MAX_NAME_BYTES: usize = 53;
/// A condition's message is cut at some length, and the first fields are enough to begin with.
const MAX_FIELD_ERRORS: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parent {
    api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    spec: Option<Map<String, Value>>,
    #[serde(default)]
    pub status: Value,
}

#[derive(Deserialize)]
pub struct Metadata {
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

pub struct Release<'a> {
    pub parent: &'a Parent,
    pub name: String,
    pub namespace: String,
    pub settings: Settings,
    pub chart: Chart,
    /// The spec with the overriding values.
    pub values: Value,
    pub live: Live<'a>,
    pub cluster: Rc<Cluster>,
}

impl<'a> Release<'a> {
    pub fn new(parent: &'a Parent, cx: &'a Context) -> Result<Self> {
        let settings = Settings::of(&parent.api_version, &parent.kind)?;
        let namespace = settings.namespace.clone().unwrap_or_else(|| parent.metadata.namespace.clone());
        let live: Live = cx.all_children().map(|child| (Key::of(&child.id()), child)).collect();
        let cluster = Rc::new(Cluster::new(cx, &settings, &namespace, &live)?);
        let mut values = parent.spec.clone().unwrap_or_default();
        override_with(&mut values, &settings.override_values);
        override_with(&mut values, &cluster.config.override_values);
        let (name, chart) = (parent.metadata.name.clone(), settings.chart()?);
        Ok(Self { parent, name, namespace, settings, chart, values: values.into(), live, cluster })
    }

    /// A change in this begins a new revision.
    pub fn inputs(&self, values: &Value) -> String {
        crate::digest([&*self.settings.chart_digest, &values.to_string()])
    }

    pub fn render(&self, values: &Value, progress: &Progress, memory: &mut Memory) -> Result<Rendered> {
        if self.name.len() > MAX_NAME_BYTES {
            let cause = format_args!("the name of a release has at most {MAX_NAME_BYTES} characters");
            return Err(Error::invalid_field("metadata.name", cause));
        }
        let release = helm_chart::Release {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            revision: progress.revision,
            is_upgrade: progress.is_upgrade,
        };
        memory.begin_render();
        self.cluster.not_found.replace(progress.not_found.clone());
        let rendered = self.chart.render(&release, values, self.cluster.clone(), memory);
        Rendered::place(rendered.map_err(|error| self.failure(error))?, self, progress.revision)
    }

    fn failure(&self, error: helm_chart::Error) -> Error {
        match error {
            _ if self.cluster.was_refused.get() => Error::retry("LookupRefused", error),
            helm_chart::Error::Values(errors) => {
                let describe = |error: &helm_chart::FieldError| match error.path.as_str() {
                    "" => format!("spec: {}", error.message),
                    path => format!("spec.{path}: {}", error.message),
                };
                let fields: Vec<_> = errors.iter().take(MAX_FIELD_ERRORS).map(describe).collect();
                Error::invalid("InvalidSpec", fields.join("; "))
            }
            helm_chart::Error::KubeVersion { .. } => Error::invalid("UnsupportedKubernetes", error),
            helm_chart::Error::Manifest { .. } => Error::invalid("InvalidManifest", error),
            _ => Error::invalid("TemplateFailed", error),
        }
    }

    /// The plugin's own part of the parent's status.
    pub fn status(&self, progress: &Progress) -> Value {
        let chart = self.chart.metadata();
        json!({
            "chart": format!("{}-{}", chart.name, chart.version),
            "appVersion": Some(&chart.app_version).filter(|version| !version.is_empty()),
            "revision": progress.revision,
            "phase": progress.phase,
        })
    }
}

/// Real randomness and the call's time, for a value that is made for the first time.
pub fn entropy(cx: &Context) -> go_template::Entropy {
    let seed = cx.random_bytes(32).try_into().expect("the host gives as many bytes as it is asked for");
    go_template::Entropy { seed, unix_nanos: cx.now().0.as_nanosecond() as i64 }
}

/// Maps are merged, and any other value replaces the one there, as with a second `--values`.
fn override_with(values: &mut Map<String, Value>, overrides: &Map<String, Value>) {
    for (key, value) in overrides {
        match (values.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(overrides)) => override_with(inner, overrides),
            _ => drop(values.insert(key.clone(), value.clone())),
        }
    }
}
