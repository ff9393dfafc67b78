//! Reads and checks `Chart.yaml`.

use std::collections::BTreeSet;

use go_template::semver::Version;
use serde_json::{Map, Value as Json};

use crate::{Dependency, ImportValue, Maintainer, Metadata, yaml};

/// Charts of `apiVersion: v1` have their dependencies in `requirements.yaml`.
pub(super) fn parse(chart_yaml: &[u8], requirements: Option<&[u8]>) -> Result<Metadata, String> {
    let mut fields = read(chart_yaml).map_err(|error| format!("Chart.yaml: {error}"))?;
    if let Some(requirements) = requirements {
        fields.extend(read(requirements).map_err(|error| format!("requirements.yaml: {error}"))?);
    }
    metadata(&Fields(&fields)).and_then(check).map_err(|error| format!("Chart.yaml: {error}"))
}

fn read(file: &[u8]) -> Result<Map<String, Json>, String> {
    match yaml::read(&yaml::decode(file)?)? {
        Json::Object(fields) => Ok(fields),
        Json::Null => Ok(Map::new()),
        _ => Err("the file must be a map".into()),
    }
}

fn metadata(fields: &Fields<'_>) -> Result<Metadata, String> {
    let annotations = match fields.get("annotations") {
        Json::Null => None,
        Json::Object(annotations) => {
            let entries = annotations.iter().map(|(key, value)| Some((key.clone(), yaml::as_text(value)?)));
            Some(entries.collect::<Option<_>>().ok_or("each of the annotations must be a string")?)
        }
        _ => return Err("annotations must be a map".into()),
    };
    let api_version = fields.text("apiVersion")?;
    Ok(Metadata {
        api_version: if api_version.is_empty() { "v1".into() } else { api_version },
        name: fields.text("name")?,
        version: fields.text("version")?,
        app_version: fields.text("appVersion")?,
        kube_version: fields.text("kubeVersion")?,
        chart_type: fields.text("type")?,
        description: fields.text("description")?,
        home: fields.text("home")?,
        icon: fields.text("icon")?,
        condition: fields.text("condition")?,
        tags: fields.text("tags")?,
        deprecated: *fields.get("deprecated") == true,
        sources: fields.texts("sources")?,
        keywords: fields.texts("keywords")?,
        maintainers: fields.maps("maintainers", maintainer)?,
        annotations,
        dependencies: fields.maps("dependencies", dependency)?,
    })
}

fn maintainer(fields: &Fields<'_>) -> Result<Maintainer, String> {
    Ok(Maintainer { name: fields.text("name")?, email: fields.text("email")?, url: fields.text("url")? })
}

fn dependency(fields: &Fields<'_>) -> Result<Dependency, String> {
    let mut import_values = Vec::new();
    for import in fields.list("import-values")? {
        match import {
            Json::String(name) => {
                import_values.push(ImportValue { child: format!("exports.{name}"), parent: ".".into() })
            }
            Json::Object(paths) => {
                let paths = Fields(paths);
                import_values.push(ImportValue { child: paths.text("child")?, parent: paths.text("parent")? });
            }
            _ => {}
        }
    }
    Ok(Dependency {
        name: fields.text("name")?,
        version: fields.text("version")?,
        repository: fields.text("repository")?,
        alias: fields.text("alias")?,
        condition: fields.text("condition")?,
        tags: fields.texts("tags")?,
        import_values,
    })
}

fn check(metadata: Metadata) -> Result<Metadata, String> {
    let Metadata { api_version, name, version, chart_type, .. } = &metadata;
    if !["v1", "v2"].contains(&api_version.as_str()) {
        return Err(format!("apiVersion {api_version:?} is not supported; use v2"));
    }
    if ["", ".", ".."].contains(&name.as_str()) || name.contains('/') {
        return Err(format!("name must be set and fit to name a folder, but is {name:?}"));
    }
    if Version::parse(version).is_err() {
        return Err(format!("version must be a semantic version such as 1.2.3, but is {version:?}"));
    }
    if !["", "application", "library"].contains(&chart_type.as_str()) {
        return Err(format!("type must be application or library, but is {chart_type:?}"));
    }
    let mut names = BTreeSet::new();
    for dependency in &metadata.dependencies {
        if !dependency.alias.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(format!("the alias {:?} may hold only letters, digits, - and _", dependency.alias));
        }
        if !names.insert(dependency.alias_or_name()) {
            return Err(format!("two dependencies are called {:?}; give one an alias", dependency.alias_or_name()));
        }
    }
    Ok(metadata)
}

/// A map, read as Go fills a struct: a key's case does not matter, and a number may stand for a string.
struct Fields<'a>(&'a Map<String, Json>);

impl Fields<'_> {
    fn get(&self, name: &str) -> &Json {
        self.0.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Json::Null, |(_, value)| value)
    }

    fn text(&self, name: &str) -> Result<String, String> {
        one_line(self.get(name)).ok_or_else(|| format!("{name} must be a string"))
    }

    fn list(&self, name: &str) -> Result<&[Json], String> {
        match self.get(name) {
            Json::Null => Ok(&[]),
            Json::Array(items) => Ok(items),
            _ => Err(format!("{name} must be a list")),
        }
    }

    fn texts(&self, name: &str) -> Result<Vec<String>, String> {
        let texts: Option<_> = self.list(name)?.iter().map(one_line).collect();
        texts.ok_or_else(|| format!("each of the {name} must be a string"))
    }

    fn maps<T>(&self, name: &str, read: fn(&Fields<'_>) -> Result<T, String>) -> Result<Vec<T>, String> {
        let not_a_map = || format!("each of the {name} must be a map");
        self.list(name)?.iter().map(|item| read(&Fields(item.as_object().ok_or_else(not_a_map)?))).collect()
    }
}

/// Helm turns all white space into spaces, and drops control characters.
fn one_line(value: &Json) -> Option<String> {
    Some(yaml::as_text(value)?.replace(char::is_whitespace, " ").replace(char::is_control, ""))
}
