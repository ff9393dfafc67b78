//! Reads the Helm project of the Operator SDK: its `watches.yaml`, and what `config/` says of the kinds and the operator.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, ensure};
use pintle_model::{id::Kind, text::one_line};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    MAX_MESSAGE_BYTES,
    fetch::{self, Files},
    settings::{Controller, deserialize, read_document, read_documents},
};
use crate::{
    new::{Naming, words::plural},
    report,
};

pub const WATCHES: &str = "watches.yaml";
/// Where the operator's image has the project.
const IMAGE_HOME: &str = "/opt/helm/";
/// An index in a key makes a list of that length.
const MAX_INDEX: usize = 1000;

/// Its other keys say when to reconcile, which the host decides.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Watch {
    group: String,
    version: String,
    kind: String,
    chart: String,
    #[serde(default)]
    override_values: BTreeMap<String, Value>,
    #[serde(default)]
    selector: Selector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize)]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

pub fn read(project: &Path) -> anyhow::Result<Vec<(Controller, Files)>> {
    let watches: Vec<Watch> = deserialize(&read_document(&project.join(WATCHES))?)?;
    ensure!(!watches.is_empty(), "{} lists no kind", project.join(WATCHES).display());
    let crds = objects_in(&project.join("config/crd/bases"))?;
    let environment = environment(&objects_in(&project.join("config/manager"))?);
    let mut controllers = Vec::new();
    for watch in watches {
        let naming = Naming { group: Some(watch.group), version: Some(watch.version), kind: Some(watch.kind) };
        let kind = as_its_crd_has_it(naming.new_kind("").context(WATCHES)?, &crds);
        let mut controller = Controller::new(format!("charts/{}", kind.kind.to_ascii_lowercase()), &kind);
        if !kind.namespaced {
            controller.namespace = Some("default".into());
            warn(&format!("{} is cluster-scoped; set the `namespace` of its releases in pintle-helm.yaml", kind.kind));
        }
        controller.selector = watch.selector.to_text();
        for (key, value) in watch.override_values {
            // The Operator SDK makes every overriding value a string.
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match expand(&text, &environment) {
                Some(text) => {
                    set(&mut controller.override_values, &key, text).with_context(|| format!("{WATCHES}: {key:?}"))?
                }
                None => warn(&format!(
                    "{WATCHES}: {key} is left out, since {text:?} depends on the operator's environment; set it under \
                     overrideValues"
                )),
            }
        }
        let chart = project.join(watch.chart.strip_prefix(IMAGE_HOME).unwrap_or(&watch.chart));
        controllers.push((controller, fetch::on_disk(&chart)?));
    }
    Ok(controllers)
}

fn warn(message: &str) {
    report::warning(one_line(message, MAX_MESSAGE_BYTES));
}

/// The documents of the YAML files in a folder, which need not exist.
fn objects_in(folder: &Path) -> anyhow::Result<Vec<Value>> {
    let mut objects = Vec::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == "yaml") {
            objects.extend(read_documents(&path)?.into_iter().map(|document| document.value));
        }
    }
    Ok(objects)
}

fn as_its_crd_has_it(kind: Kind, crds: &[Value]) -> Kind {
    let mut specs = crds.iter().map(|crd| &crd["spec"]);
    let Some(spec) = specs.find(|spec| spec["group"] == kind.group() && spec["names"]["kind"] == kind.kind) else {
        return kind;
    };
    let plural =
        spec["names"]["plural"].as_str().map_or_else(|| plural(&kind.kind.to_ascii_lowercase()), str::to_owned);
    Kind { plural, namespaced: spec["scope"] != "Cluster", ..kind }
}

/// The variables that the operator's Deployment gives a value.
fn environment(objects: &[Value]) -> BTreeMap<String, String> {
    let containers = objects.iter().filter_map(|object| object["spec"]["template"]["spec"]["containers"].as_array());
    let variables = containers.flatten().filter_map(|container| container["env"].as_array()).flatten();
    variables.filter_map(|it| Some((it["name"].as_str()?.to_owned(), it["value"].as_str()?.to_owned()))).collect()
}

/// `None` if the text is a template, or has a variable of unknown value.
fn expand(text: &str, environment: &BTreeMap<String, String>) -> Option<String> {
    let variable = Regex::new(r"\$(?:\{(\w+)\}|(\w+))").expect("the pattern is valid");
    let mut is_known = !text.contains("{{");
    let expanded = variable.replace_all(text, |found: &Captures| {
        let value = found.get(1).or(found.get(2)).and_then(|name| environment.get(name.as_str()));
        is_known &= value.is_some();
        value.cloned().unwrap_or_default()
    });
    is_known.then(|| expanded.into_owned())
}

/// Sets a value by a key as `helm --set` has it, such as `image.tag`, `hosts[0].name` or `labels.example\.com/tier`.
fn set(values: &mut Map<String, Value>, key: &str, text: String) -> anyhow::Result<()> {
    let step = Regex::new(r"((?:[^.\[\\]|\\.)+)|\[(\d+)\]").expect("the pattern is valid");
    let mut root = Value::Object(std::mem::take(values));
    let mut place = &mut root;
    ensure!(!key.is_empty() && !key.starts_with(['[', '.']), "a key begins with a name");
    for found in step.captures_iter(key) {
        if let Some(name) = found.get(1) {
            ensure!(place.is_object() || place.is_null(), "another key has made this no map");
            place = &mut place[name.as_str().replace('\\', "")];
        } else {
            let index =
                found[2].parse::<usize>().ok().filter(|&index| index <= MAX_INDEX).context("the index is too large")?;
            if place.is_null() {
                *place = Value::Array(Vec::new());
            }
            let items = place.as_array_mut().context("another key has made this no list")?;
            items.resize(items.len().max(index + 1), Value::Null);
            place = &mut items[index];
        }
    }
    *place = text.into();
    *values = root.as_object().cloned().context("a key begins with a name")?;
    Ok(())
}

impl Selector {
    fn to_text(&self) -> String {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(|Expression { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
        });
        labels.chain(expressions).collect::<Vec<_>>().join(",")
    }
}
