//! `pintle build`.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use pintle_devtools::{
    build::{Project, build},
    report,
};
use pintle_model::{crd, reply::Problem, rights};

use crate::cli::{format::Format, publish::target::Loaded};

/// The reasons for a failed load that lie with this machine, and say nothing about the plugin.
const LOCAL_FAILURES: [&str; 4] = ["CacheFailed", "CompilerFailed", "CorruptCache", "SandboxFailed"];

/// Compile plugins to WebAssembly components
///
/// Prints the path of each component. A file is rewritten only when its content changes, and a plugin that no host
/// would load is refused.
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
    /// Where to keep compiled plugins [default: ~/.cache/pintle/plugins]
    #[arg(long, value_name = "DIR", env = "PINTLE_CACHE_DIR", value_hint = clap::ValueHint::DirPath)]
    cache_dir: Option<PathBuf>,
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let projects = self.dirs.iter().map(|dir| Project::around(dir)).collect::<Result<Vec<_>, _>>()?;
        let loads = async |name: &str, component: &Path| check(name, component, self.cache_dir.as_deref()).await;
        let built = build(&projects, self.out_dir.as_deref(), loads).await?;
        match self.output {
            Format::Text => built.iter().for_each(|built| println!("{}", built.path.display())),
            Format::Json => println!("{:#}", serde_json::json!({"plugins": serde_json::to_value(built)?})),
        }
        Ok(())
    }
}

/// Loads a component as the host does. Its native code stays in the cache for the commands that follow.
pub async fn check(name: &str, component: &Path, cache_dir: Option<&Path>) -> anyhow::Result<()> {
    let is_local = |problem: &Problem| LOCAL_FAILURES.contains(&problem.reason.as_str());
    let loaded = match Loaded::from_file(name.to_owned(), component, cache_dir).await {
        Ok(loaded) => loaded,
        Err(error) if error.downcast_ref().is_some_and(is_local) => {
            report::warning(format_args!("cannot check that a host would load {name}: {}", error.root_cause()));
            return Ok(());
        }
        Err(error) => bail!("no host would load {name}: {}", error.root_cause()),
    };
    let manifest = loaded.plugin.manifest();
    for controller in manifest.controllers() {
        crd::prepare(&controller).with_context(|| format!("no host would load {name}"))?;
    }
    for crd in &manifest.crds {
        loaded.plugin.further_crd(crd).with_context(|| format!("no host would load {name}"))?;
    }
    for warning in rights::missing_bind(manifest, &[]) {
        report::warning(format_args!("{name}: {warning}"));
    }
    Ok(())
}
