//! Compiles Rust plugins, in one cargo run for each workspace.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde::Deserialize;
use tokio::process::Command;

use super::programs::{self, Compiler, WITHOUT_WASI};
use crate::{build::Project, toolchain::Compiled, tools::setting};

/// A profile of our own, so that a workspace's release settings neither change a plugin nor are changed for it.
/// Each is passed as `CARGO_PROFILE_PINTLE_<key>`, unless the user has set that.
const PROFILE: [(&str, &str); 10] = [
    ("INHERITS", "release"),
    ("OPT_LEVEL", "s"),
    // "fat" makes a component a seventh smaller, and every rebuild five times as slow.
    ("LTO", "off"),
    ("CODEGEN_UNITS", "16"),
    ("PANIC", "abort"),
    ("STRIP", "symbols"),
    ("DEBUG", "false"),
    ("DEBUG_ASSERTIONS", "false"),
    ("OVERFLOW_CHECKS", "false"),
    ("INCREMENTAL", "false"),
];

/// Has getrandom 0.3 and 0.4 use the SDK's backend. No cargo feature can choose that.
const GETRANDOM_BACKEND: &str = r#"--cfg=getrandom_backend="custom""#;

/// What `cargo metadata` says of a workspace, and which of its members to build.
#[derive(Deserialize)]
pub struct Workspace {
    workspace_root: PathBuf,
    target_directory: PathBuf,
    packages: Vec<Package>,
    #[serde(skip)]
    chosen: BTreeSet<usize>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    path: Option<PathBuf>,
    features: Vec<String>,
}

/// A `compiler-artifact` message.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    filenames: Vec<PathBuf>,
}

impl Package {
    fn has(&self, kind: &str) -> bool {
        self.targets.iter().flat_map(|target| &target.kind).any(|own| own == kind)
    }

    fn is_in(&self, dir: &Path) -> bool {
        self.manifest_path.parent() == Some(dir)
    }
}

/// Groups Rust projects by their workspace.
pub async fn group(projects: &[&Project]) -> anyhow::Result<Vec<Workspace>> {
    let mut workspaces: Vec<Workspace> = Vec::new();
    for project in projects {
        match workspaces.iter_mut().find(|workspace| workspace.holds(&project.root)) {
            Some(workspace) => workspace.choose(project)?,
            None => {
                let mut workspace = Workspace::read(&project.root).await?;
                workspace.choose(project)?;
                workspaces.push(workspace);
            }
        }
    }
    Ok(workspaces)
}

impl Workspace {
    async fn read(dir: &Path) -> anyhow::Result<Self> {
        let mut cargo = programs::cargo(dir)?;
        let json = programs::output(cargo.args(["metadata", "--no-deps", "--format-version=1"])).await?;
        serde_json::from_str(&json).context("cannot read the output of `cargo metadata`")
    }

    fn holds(&self, dir: &Path) -> bool {
        self.workspace_root == dir || self.packages.iter().any(|package| package.is_in(dir))
    }

    /// Chooses the project's own plugin, or if it is a workspace, all plugins under the folder that the user named.
    fn choose(&mut self, project: &Project) -> anyhow::Result<()> {
        let mut plugins = self.plugin_indexes(|package| package.is_in(&project.root));
        if plugins.is_empty() {
            plugins = self.plugin_indexes(|package| package.manifest_path.starts_with(&project.within));
        }
        if plugins.is_empty() {
            bail!(
                "{} holds no plugin: a plugin's Cargo.toml has `crate-type = [\"cdylib\"]` under [lib]",
                project.within.display()
            );
        }
        self.chosen.extend(plugins);
        Ok(())
    }

    fn plugin_indexes(&self, is_wanted: impl Fn(&Package) -> bool) -> Vec<usize> {
        let packages = self.packages.iter().enumerate();
        packages.filter(|(_, package)| package.has("cdylib") && is_wanted(package)).map(|(index, _)| index).collect()
    }

    fn plugins(&self) -> impl Iterator<Item = &Package> {
        self.chosen.iter().map(|&index| &self.packages[index])
    }

    /// The folders of the crates that the chosen plugins depend on by path, also through other members.
    pub fn local_dependencies(&self) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        let mut waiting: Vec<_> = self.plugins().collect();
        while let Some(package) = waiting.pop() {
            for path in package.dependencies.iter().filter_map(|dependency| dependency.path.as_ref()) {
                if folders.insert(path.clone()) {
                    waiting.extend(self.packages.iter().find(|member| member.is_in(path)));
                }
            }
        }
        folders
    }

    pub async fn compile(&self) -> anyhow::Result<Vec<Compiled>> {
        let compiler = Compiler::in_folder(&self.workspace_root).await?;
        let mut cargo = programs::cargo(&self.workspace_root)?;
        cargo.args(["build", "--lib", "--profile=pintle", "--message-format=json-render-diagnostics"]);
        cargo.arg("--target").arg(compiler.target).arg("--target-dir").arg(&self.target_directory);
        for package in self.plugins() {
            cargo.arg("--package").arg(&package.id);
        }
        for (key, value) in PROFILE {
            let name = format!("CARGO_PROFILE_PINTLE_{key}");
            cargo.env(&name, setting(&name).unwrap_or_else(|| value.into()));
        }
        let mut flags = self.remappings(&compiler);
        if compiler.target == WITHOUT_WASI && self.uses_random_feature() {
            flags.push(GETRANDOM_BACKEND.into());
        }
        add_rustflags(&mut cargo, compiler.target, flags)?;

        let messages = programs::output(&mut cargo).await?;
        let artifacts: Vec<Artifact> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let mut compiled = Vec::new();
        for package in self.plugins() {
            let wasm = artifacts
                .iter()
                .filter(|artifact| artifact.package_id == package.id)
                .flat_map(|artifact| &artifact.filenames)
                .find(|file| file.extension().is_some_and(|suffix| suffix == "wasm"))
                .with_context(|| format!("cargo made no Wasm file for {}", package.name))?;
            let target_dir = self.target_directory.clone();
            compiled.push(Compiled { name: package.name.clone(), wasm: wasm.clone(), target_dir });
        }
        Ok(compiled)
    }

    /// It asks of every member, chosen or not, for the reason given at `remappings`.
    fn uses_random_feature(&self) -> bool {
        let mut dependencies = self.packages.iter().flat_map(|package| &package.dependencies);
        dependencies.any(|dependency| dependency.name == "pintle-sdk" && dependency.features.contains(&"random".into()))
    }

    /// Flags that keep this machine's folders out of panic messages. Cargo already names the workspace's own files
    /// by relative paths. Any change to them rebuilds everything, so they do not depend on which plugins are chosen.
    fn remappings(&self, compiler: &Compiler) -> Vec<String> {
        let home = env::home_dir().filter(|home| home.parent().is_some());
        let cargo_home = setting("CARGO_HOME").map(PathBuf::from).or_else(|| Some(home.as_ref()?.join(".cargo")));
        // The last prefix that matches wins.
        let mut prefixes = vec![(home, "~"), (cargo_home, "cargo"), (Some(compiler.sysroot.clone()), "rust")];
        for package in self.packages.iter().filter(|package| package.has("cdylib")) {
            if package.has("custom-build") {
                prefixes.push((Some(self.target_directory.clone()), "target"));
            }
            for Dependency { name, path, .. } in &package.dependencies {
                prefixes.push((path.clone().filter(|path| !path.starts_with(&self.workspace_root)), name));
            }
        }
        let flag = |(from, to): (Option<PathBuf>, &str)| Some(format!("--remap-path-prefix={}={to}", from?.display()));
        prefixes.into_iter().filter_map(flag).collect()
    }
}

/// Cargo takes flags from only one place, so ours go where the user's are.
fn add_rustflags(cargo: &mut Command, target: &str, ours: Vec<String>) -> anyhow::Result<()> {
    let theirs: Vec<String> = match (env::var("CARGO_ENCODED_RUSTFLAGS"), env::var("RUSTFLAGS")) {
        (Ok(flags), _) => flags.split_terminator('\x1f').map(str::to_owned).collect(),
        (_, Ok(flags)) => flags.split_whitespace().map(str::to_owned).collect(),
        _ => {
            // A JSON array of strings is valid TOML. Cargo joins this list with that of the configuration files.
            cargo.arg("--config").arg(format!("target.{target}.rustflags={}", serde_json::to_string(&ours)?));
            return Ok(());
        }
    };
    cargo.env("CARGO_ENCODED_RUSTFLAGS", [theirs, ours].concat().join("\x1f"));
    Ok(())
}
