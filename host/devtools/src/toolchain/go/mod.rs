//! Plugins in Go, built with the standard Go compiler.

mod compile;
mod component;
mod crds;
pub mod kubebuilder;
mod packages;
mod scaffold;
mod types;

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use tokio::process::Command;

use super::{Compiled, Toolchain};
use crate::{build::Project, file::File, new::Plugin};

/// The import path of the SDK.
const SDK: &str = "pintle.dev/pintle";
/// The first release that can export functions from Wasm.
const OLDEST_GO: &str = "1.24";

pub struct Go;

#[async_trait(?Send)]
impl Toolchain for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn project_file(&self) -> &'static str {
        "go.mod"
    }

    fn new_files(&self, plugin: &Plugin, _folder: &Path) -> anyhow::Result<Vec<File>> {
        Ok(scaffold::files(plugin))
    }

    async fn compile(&self, projects: &[&Project]) -> anyhow::Result<Vec<Compiled>> {
        let mains: BTreeSet<_> = projects.iter().map(|project| main_folder(project)).collect();
        let mut compiled = Vec::new();
        for main in mains {
            compiled.push(compile::plugin(main).await?);
        }
        Ok(compiled)
    }

    async fn source_folders(&self, project: &Project) -> anyhow::Result<Vec<PathBuf>> {
        let packages = packages::list(main_folder(project)).await?;
        let modules = packages.iter().map(|package| package.module.dir.clone()).chain([project.root.clone()]);
        Ok(modules.collect::<BTreeSet<_>>().into_iter().collect())
    }
}

/// The nearest folder with a main.go, so that a module can keep its plugin in one such as `cmd/plugin`.
fn main_folder(project: &Project) -> &Path {
    let mut folders = project.within.ancestors().take_while(|folder| folder.starts_with(&project.root));
    folders.find(|folder| folder.join("main.go").is_file()).unwrap_or(&project.root)
}

/// Runs `go` for Wasm, and returns its standard output. Its messages go to standard error.
async fn go(folder: &Path, arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
    let mut command = Command::new("go");
    command.args(arguments).current_dir(folder).env("GOOS", "wasip1").env("GOARCH", "wasm");
    let child = match command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("go is not on PATH; install Go {OLDEST_GO} or later, from https://go.dev/dl")
        }
        other => other.context("cannot run go")?,
    };
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "go {} failed ({}); its messages are above", arguments[0], output.status);
    Ok(output.stdout)
}
