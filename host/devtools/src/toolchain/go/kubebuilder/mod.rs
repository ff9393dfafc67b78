//! Starts a plugin from a Kubebuilder project: its types, its samples, and the kinds that its RBAC markers name.

mod controller;
mod project;
mod rbac;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use pintle_model::{id::Kind, input, manifest::MAX_CONTROLLERS};
use regex::Regex;
use serde_json::Value;

use self::project::Project;
use super::{OLDEST_GO, scaffold};
use crate::{
    file::File,
    new::{self, ExistingCrd, Naming, Plugin},
};

const MAIN: &str = include_str!("../../../../templates/go-from-kubebuilder/main.go.in");
const TEST: &str = include_str!("../../../../templates/go-from-kubebuilder/main_test.go.in");
const SCENARIO: &str = include_str!("../../../../templates/go-from-kubebuilder/basic.yaml");

/// Gives the text of a YAML file, and its name for messages.
pub type ReadYaml<'a> = &'a mut dyn FnMut(&Path) -> anyhow::Result<(String, String)>;

pub struct Created {
    pub kinds: Vec<Kind>,
    /// What the author must still do or know.
    pub notes: Vec<String>,
}

/// Writes a plugin with a controller for each of the project's CRDs that fits `naming`. The project is only read.
pub fn create(folder: &Path, source: &Path, naming: &Naming, read: ReadYaml) -> anyhow::Result<Created> {
    let project = Project::read(source)?;
    let crds = crds(&project, source, naming, read)?;
    let kinds: Vec<Kind> = crds.iter().map(|crd| crd.kind.clone()).collect();

    let (mut files, mut notes, mut packages) = (Vec::new(), Vec::new(), BTreeSet::new());
    for kind in &kinds {
        let versions = project.versions_of(kind);
        let needs = rbac::needs(&project, kind, &kinds);
        files.push(controller::source(&project, kind, &kinds, &versions, &needs)?);
        packages.extend(versions.into_iter().map(|version| version.folder));
        notes.extend(needs.notes);
    }
    files.extend(project.with_imports(packages));
    if project.mentions("+kubebuilder:webhook") {
        notes.push("the webhooks are left behind; move their Default and Validate methods into Admit".into());
    }

    let folder = new::resolve(folder)?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let plugin = Plugin::new(&name, naming, crds.into_iter().next())?;
    let mut samples = samples(source, &kinds, read)?;
    if !samples.iter().any(|sample| is_of(sample, plugin.kind())) {
        samples.push(plugin.sample());
        notes.push(format!("config/samples has no {}, so sample.yaml has one made from its CRD", plugin.kind()));
        notes.extend(plugin.notes().into_iter().filter(|note| note.contains("sample.yaml")));
    }
    let controllers: Vec<_> = kinds.iter().map(|kind| controller::variable(kind, &kinds, "Controller")).collect();
    let test = TEST.replace("PLUGIN_KIND_VARIABLE", &controller::variable(&kinds[0], &kinds, "Kind"));
    files.extend([
        File::new("main.go", plugin.fill(MAIN).replace("PLUGIN_CONTROLLERS", &controllers.join(", "))),
        File::new("main_test.go", test),
        File::new("sample.yaml", input::to_yaml_documents(&samples)),
        File::new("tests/basic.yaml", plugin.fill(SCENARIO)),
        File::new("go.sum", fs::read_to_string(source.join("go.sum")).unwrap_or_default()),
    ]);
    let go_mod = go_mod(&project.go_mod, &source.canonicalize()?);
    let first_controller = files[0].path.clone();
    files.extend(scaffold::common_files(&plugin, &first_controller, &go_mod));

    new::write(&folder, &files)?;
    Ok(Created { kinds, notes })
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_yaml = |path: &PathBuf| path.extension().is_some_and(|it| it == "yaml" || it == "yml");
    paths.filter(is_yaml).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Each is at the version that its controller is to be called with.
fn crds(project: &Project, source: &Path, naming: &Naming, read: ReadYaml) -> anyhow::Result<Vec<ExistingCrd>> {
    let folder = source.join("config/crd/bases");
    let fits = |wanted: &Option<String>, own: &str| wanted.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(own));
    let (mut all, mut crds) = (Vec::new(), Vec::new());
    for path in yaml_files(&folder) {
        let (text, name) = read(&path)?;
        let kind = ExistingCrd::read(&text, &name, &Naming::default())?.kind;
        all.push(format!("{} in {}", kind.kind, kind.group()));
        if fits(&naming.kind, &kind.kind) && fits(&naming.group, kind.group()) {
            let hub = project.versions_of(&kind).into_iter().find(|version| version.is_hub);
            let version = naming.version.clone().or(hub.map(|hub| hub.name));
            crds.push(ExistingCrd::read(&text, &name, &Naming { version, ..Naming::default() })?);
        }
    }
    if all.is_empty() {
        bail!("{} has no CRD; run `make manifests` in that project", folder.display());
    }
    if crds.is_empty() || crds.len() > MAX_CONTROLLERS {
        bail!(
            "{} defines {}; choose up to {MAX_CONTROLLERS} with --kind and --group",
            source.display(),
            all.join(", ")
        );
    }
    Ok(crds)
}

fn is_of(object: &Value, kind: &Kind) -> bool {
    kind.is(object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default())
}

fn samples(source: &Path, kinds: &[Kind], read: ReadYaml) -> anyhow::Result<Vec<Value>> {
    let mut samples = Vec::new();
    for path in yaml_files(&source.join("config/samples")) {
        let (text, name) = read(&path)?;
        let documents = input::documents(&text, &name).context("cannot read the project's samples")?;
        let objects = documents.into_iter().map(|document| document.value);
        samples.extend(objects.filter(|object| kinds.iter().any(|kind| is_of(object, kind))));
    }
    // A project has the same sample at each version. The one at the controller's version stays.
    samples.sort_by_key(|sample| !kinds.iter().any(|kind| sample["apiVersion"] == kind.api_version.as_str()));
    let mut seen = BTreeSet::new();
    samples.retain(|sample| {
        let (kind, metadata) = (kinds.iter().position(|kind| is_of(sample, kind)), &sample["metadata"]);
        seen.insert((kind, metadata["namespace"].to_string(), metadata["name"].to_string()))
    });
    // Kubebuilder's own samples end with a `spec:` that has only a comment under it.
    for sample in samples.iter_mut().filter(|sample| sample.get("spec").is_some_and(Value::is_null)) {
        sample["spec"] = serde_json::json!({});
    }
    Ok(samples)
}

/// The project's go.mod, so that its packages keep their paths and the versions of what they import.
fn go_mod(original: &str, source: &Path) -> String {
    let too_old = Regex::new(r"(?m)^go 1\.(1?[0-9]|2[0-3])\b.*$").expect("the pattern is valid");
    let toolchain = Regex::new(r"(?m)^toolchain .*\n").expect("the pattern is valid");
    let relative = Regex::new(r"=>\s*(\.\.?(/\S*)?)").expect("the pattern is valid");
    let text = original.replace("\r\n", "\n");
    let text = too_old.replace(&text, format!("go {OLDEST_GO}.0"));
    let text = toolchain.replace(&text, "");
    let absolute = |found: &regex::Captures| format!("=> {}", Value::from(source.join(&found[1]).to_string_lossy()));
    relative.replace_all(&text, absolute).into_owned()
}
