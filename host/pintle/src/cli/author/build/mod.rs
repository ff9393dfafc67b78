//! `pintle build`: from a plugin's source to a component.

mod cargo;
mod component;
mod toolchain;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use indicatif::HumanBytes;

/// Compile plugins to WebAssembly components
///
/// Prints the path of each component. A file is rewritten only when its content changes.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle build
  pintle build plugins/* --out-dir dist")]
pub struct Args {
    /// A plugin's folder, or a workspace's for all its plugins
    #[arg(value_name = "DIR", default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dirs: Vec<PathBuf>,
    /// Where to write <name>.wasm [default: "plugins" in cargo's target folder]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out_dir: Option<PathBuf>,
}

/// A component on disk.
pub struct Built {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub changed: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        for built in build(&self.dirs, self.out_dir.as_deref()).await? {
            let note = if built.changed { "" } else { ", unchanged" };
            eprintln!("{:>12} {} ({}{note})", "Built", built.name, HumanBytes(built.size));
            println!("{}", built.path.display());
        }
        Ok(())
    }
}

/// Builds the plugins in `dirs`. The compiler's own output goes to standard error.
pub async fn build(dirs: &[PathBuf], out_dir: Option<&Path>) -> anyhow::Result<Vec<Built>> {
    let roots = dirs.iter().map(|dir| project_root(dir)).collect::<Result<Vec<_>, _>>()?;
    let workspaces = cargo::workspaces(&roots).await?;
    if out_dir.is_some() {
        refuse_namesakes(workspaces.iter().flat_map(cargo::Workspace::plugin_names).collect())?;
    }
    let mut built = Vec::new();
    for workspace in &workspaces {
        let out_dir = out_dir.map_or_else(|| workspace.target_dir().join("plugins"), Path::to_owned);
        for (name, module) in workspace.compile().await? {
            built.push(component::publish(&name, &module, &out_dir)?);
        }
    }
    Ok(built)
}

/// The nearest folder, from `dir` upwards, that holds a project.
fn project_root(dir: &Path) -> anyhow::Result<PathBuf> {
    let full = dir.canonicalize().with_context(|| format!("cannot open the folder {}", dir.display()))?;
    match full.ancestors().find(|folder| folder.join("Cargo.toml").is_file()) {
        Some(root) => Ok(root.to_owned()),
        None => bail!("{} holds no plugin: it has no Cargo.toml; `pintle new NAME` makes one", full.display()),
    }
}

fn refuse_namesakes(mut names: Vec<&str>) -> anyhow::Result<()> {
    names.sort_unstable();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!("two plugins would both be written to {}.wasm; rename one, or build them apart", pair[0]),
        None => Ok(()),
    }
}
