//! `pintle build`: from a plugin's source to a component.

mod cargo;
mod component;
mod project;
mod python;
mod toolchain;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::bail;
use indicatif::HumanBytes;
pub use project::Project;

use super::report;
use crate::cli::format::Format;

/// Compile plugins to WebAssembly components
///
/// Prints the path of each component. A file is rewritten only when its content changes.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle build
  pintle build plugins/* --out-dir dist")]
pub struct Args {
    /// A plugin's folder, or one in a cargo workspace for all the plugins under it
    #[arg(value_name = "DIR", default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dirs: Vec<PathBuf>,
    /// Where to write <name>.wasm [default: "plugins" in the target folder]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out_dir: Option<PathBuf>,
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// A component on disk.
#[derive(serde::Serialize)]
pub struct Built {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub changed: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let projects = self.dirs.iter().map(|dir| Project::around(dir)).collect::<Result<Vec<_>, _>>()?;
        let built = build(&projects, self.out_dir.as_deref()).await?;
        match self.output {
            Format::Text => built.iter().for_each(|built| println!("{}", built.path.display())),
            Format::Json => println!("{:#}", serde_json::json!({"plugins": serde_json::to_value(built)?})),
        }
        Ok(())
    }
}

/// Progress and the compiler's own output go to standard error.
pub async fn build(projects: &[Project], out_dir: Option<&Path>) -> anyhow::Result<Vec<Built>> {
    let (python, rust): (Vec<_>, Vec<_>) = projects.iter().partition(|project| project.is_python);
    let python =
        python.into_iter().map(|Project { root, .. }| (root, root.file_name().unwrap_or_default().to_string_lossy()));
    let python: BTreeMap<_, _> = python.collect();
    let workspaces = cargo::workspaces(&rust).await?;
    if out_dir.is_some() {
        let names = workspaces.iter().flat_map(cargo::Workspace::plugin_names);
        refuse_namesakes(names.chain(python.values().map(|name| &**name)).collect())?;
    }
    let mut built = Vec::new();
    let mut publish = |name: &str, wasm: &Path, target_dir: &Path| {
        let plugin = component::publish(name, wasm, out_dir.unwrap_or(&target_dir.join("plugins")))?;
        let note = if plugin.changed { "" } else { ", unchanged" };
        report::step("Built", format_args!("{name} ({}{note})", HumanBytes(plugin.size)));
        built.push(plugin);
        anyhow::Ok(())
    };
    for workspace in &workspaces {
        for (name, module) in workspace.compile().await? {
            publish(&name, &module, workspace.target_dir())?;
        }
    }
    for (root, name) in &python {
        let target_dir = toolchain::setting("CARGO_TARGET_DIR").map_or_else(|| root.join("target"), PathBuf::from);
        publish(name, &python::compile(root, name, &target_dir).await?, &target_dir)?;
    }
    Ok(built)
}

fn refuse_namesakes(mut names: Vec<&str>) -> anyhow::Result<()> {
    names.sort_unstable();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!("two plugins would both be written to {}.wasm; rename one, or build them apart", pair[0]),
        None => Ok(()),
    }
}
