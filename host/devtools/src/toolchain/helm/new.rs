//! `pintle new --helm`.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use pintle_model::{
    input::{to_yaml, to_yaml_documents},
    text::one_line,
};
use serde_json::{Value, json};

use super::{
    MAX_MESSAGE_BYTES, assemble,
    fetch::{Files, Source},
    operator_sdk,
    settings::{self, Controller, Scope, Settings},
};
use crate::{
    file::{self, File},
    new::{Naming, Plugin, refuse_to_overwrite, resolve},
    report,
};

const README: &str = include_str!("../../../templates/helm/README.md");
const SCENARIO: &str = include_str!("../../../templates/helm/scenario.yaml");
const STARTER_CHART: [(&str, &str); 3] = [
    ("chart/Chart.yaml", include_str!("../../../templates/helm/chart/Chart.yaml")),
    ("chart/values.yaml", include_str!("../../../templates/helm/chart/values.yaml")),
    ("chart/templates/configmap.yaml", include_str!("../../../templates/helm/chart/templates/configmap.yaml")),
];

/// What `--lang helm` makes.
pub fn with_starter_chart(plugin: &Plugin) -> anyhow::Result<Vec<File>> {
    ensure!(plugin.types(|_| {}).is_none(), "a Helm plugin's CRD follows from its chart; leave out --from-crd");
    let mut files = project_files(plugin, &[Controller::new("chart", plugin.kind())]);
    files.extend(STARTER_CHART.map(|(path, text)| File::new(path, plugin.fill(text))));
    Ok(files)
}

/// Writes a plugin of a chart, or of all those of an Operator SDK project. It overwrites nothing.
pub async fn create(named: &Path, source: &Source, naming: &Naming) -> anyhow::Result<()> {
    let folder = resolve(named)?;
    let plugin = Plugin::new(&folder.file_name().unwrap_or_default().to_string_lossy(), naming, None)?;
    let (controllers, charts): (Vec<Controller>, Vec<Files>) = match source.path()? {
        Some(path) if path.join(operator_sdk::WATCHES).is_file() => {
            let is_named = naming.group.is_some() || naming.version.is_some() || naming.kind.is_some();
            ensure!(!is_named, "watches.yaml names the kinds; leave out --group, --version and --kind");
            operator_sdk::read(path)?.into_iter().unzip()
        }
        _ => (vec![Controller::new("chart", plugin.kind())], vec![source.files().await?]),
    };

    let mut files = project_files(&plugin, &controllers);
    let sample = |controller: &Controller| json!({"apiVersion": controller.api_version, "kind": controller.kind, "metadata": {"name": "sample"}, "spec": {}});
    files.push(File::new("sample.yaml", to_yaml_documents(&controllers.iter().map(sample).collect::<Vec<_>>())));
    let chart_folders: Vec<_> = controllers.iter().map(|it| File::new(it.chart.to_string_lossy(), "")).collect();
    refuse_to_overwrite(&folder, &files)?;
    refuse_to_overwrite(&folder, &chart_folders)?;

    // It is tried in another place first, so that a chart which is refused leaves nothing behind.
    let write = |root: &Path| {
        file::write_all(root, &files)?;
        controllers
            .iter()
            .zip(&charts)
            .try_for_each(|(controller, chart)| write_chart(&root.join(&controller.chart), chart))
    };
    let trial = tempfile::tempdir().context("cannot make a temporary folder")?;
    write(trial.path())?;
    let assembly = assemble::assemble(trial.path(), &Settings::read(trial.path())?)?;
    write(&folder)?;

    let kinds: Vec<_> = controllers.iter().map(|controller| controller.parent().to_string()).collect();
    report::step("Created", format_args!("{}, the operator of {}", named.display(), kinds.join(" and ")));
    for note in &assembly.notes {
        report::note(one_line(note, MAX_MESSAGE_BYTES));
    }
    let grant = if assembly.leaves_namespace { " --set outsideChildren=true" } else { "" };
    report::step("Next", format_args!("run `pintle dev{grant}` in that folder; its README.md has the other commands"));
    Ok(())
}

fn write_chart(folder: &Path, files: &Files) -> anyhow::Result<()> {
    for (name, data) in files {
        let path = folder.join(name);
        let context = || format!("cannot write {path:?}");
        fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(context)?;
        fs::write(&path, data).with_context(context)?;
    }
    Ok(())
}

fn project_files(plugin: &Plugin, controllers: &[Controller]) -> Vec<File> {
    vec![
        File::new(settings::FILE, settings_text(plugin.name(), controllers)),
        File::new("README.md", plugin.fill(README)),
        File::new("tests/basic.yaml", SCENARIO.replace("PluginKind", &controllers[0].kind)),
        File::new(".gitignore", "/target\n"),
    ]
}

fn settings_text(name: &str, controllers: &[Controller]) -> String {
    let mut text = to_yaml(&json!({"name": name})) + "controllers:\n";
    for controller in controllers {
        let mut lines = String::new();
        let mut add = |key: &str, value: Value| lines += &to_yaml(&json!({key: value}));
        add("chart", json!(controller.chart));
        add("apiVersion", json!(controller.api_version));
        add("kind", json!(controller.kind));
        add("plural", json!(controller.plural));
        add("scope", json!(controller.scope));
        if controller.scope == Scope::Cluster {
            add("namespace", json!(controller.namespace));
        }
        if !controller.selector.is_empty() {
            add("selector", json!(controller.selector));
        }
        lines += "# Values that no parent can change.\n";
        lines += &to_yaml(&json!({"overrideValues": controller.override_values}));
        lines += "# Kinds that only values bring in, such as {apiVersion: batch/v1, kind: CronJob}.\nchildren: []\n";
        for (index, line) in lines.lines().enumerate() {
            text += &format!("{} {line}\n", if index == 0 { '-' } else { ' ' });
        }
    }
    text
}
