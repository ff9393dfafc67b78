//! Compiles Rust plugins, in one cargo run for each workspace.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde::Deserialize;
use tokio::process::Command;

use super::{
    Project,
    toolchain::{self, Toolchain, setting},
};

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
pub async fn workspaces(projects: &[&Project]) -> anyhow::Result<Vec<Workspace>> {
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
        let mut cargo = toolchain::cargo(dir)?;
        let json = toolchain::output(cargo.args(["metadata", "--no-deps", "--format-version=1"])).await?;
        serde_json::from_str(&json).context("cannot read the output of `cargo metadata`")
    }

    fn holds(&self, dir: &Path) -> bool {
        self.workspace_root == dir || self.packages.iter().any(|package| package.is_in(dir))
    }

    fn choose(&mut self, Project { root, within, .. }: &Project) -> anyhow::Result<()> {
        let plugins = |is_meant: &dyn Fn(&Package) -> bool| -> Vec<_> {
            (0..self.packages.len())
                .filter(|&at| self.packages[at].has("cdylib") && is_meant(&self.packages[at]))
                .collect()
        };
        let own = plugins(&|package| package.is_in(root));
        let plugins = if own.is_empty() { plugins(&|package| package.manifest_path.starts_with(within)) } else { own };
        if plugins.is_empty() {
            bail!(
                "{} holds no plugin: a plugin's Cargo.toml has `crate-type = [\"cdylib\"]` under [lib]",
                within.display()
            );
        }
        self.chosen.extend(plugins);
        Ok(())
    }

    fn plugins(&self) -> impl Iterator<Item = &Package> {
        self.chosen.iter().map(|&index| &self.packages[index])
    }

    pub fn plugin_names(&self) -> impl Iterator<Item = &str> {
        self.plugins().map(|package| package.name.as_str())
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

    pub fn target_dir(&self) -> &Path {
        &self.target_directory
    }

    /// Returns each plugin's name and the Wasm file that cargo made of it.
    pub async fn compile(&self) -> anyhow::Result<Vec<(String, PathBuf)>> {
        let toolchain = Toolchain::in_folder(&self.workspace_root).await?;
        let mut cargo = toolchain::cargo(&self.workspace_root)?;
        cargo.args(["build", "--lib", "--profile=pintle", "--message-format=json-render-diagnostics"]);
        cargo.arg("--target").arg(toolchain.target).arg("--target-dir").arg(&self.target_directory);
        for package in self.plugins() {
            cargo.arg("--package").arg(&package.id);
        }
        for (key, value) in PROFILE {
            let name = format!("CARGO_PROFILE_PINTLE_{key}");
            cargo.env(&name, setting(&name).unwrap_or_else(|| value.into()));
        }
        add_rustflags(&mut cargo, toolchain.target, self.remappings(&toolchain))?;

        let messages = toolchain::output(&mut cargo).await?;
        let artifacts: Vec<Artifact> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let module_of = |package: &Package| {
            let files = artifacts.iter().filter(|made| made.package_id == package.id).flat_map(|made| &made.filenames);
            let module = files.into_iter().find(|file| file.extension().is_some_and(|suffix| suffix == "wasm"));
            let module = module.with_context(|| format!("cargo made no Wasm file for {}", package.name))?;
            Ok((package.name.clone(), module.clone()))
        };
        self.plugins().map(module_of).collect()
    }

    /// Flags that keep this machine's folders out of panic messages. Cargo already names the workspace's own files
    /// by relative paths. Any change to them rebuilds everything, so they do not depend on which plugins are chosen.
    fn remappings(&self, toolchain: &Toolchain) -> Vec<String> {
        let home = env::home_dir().filter(|home| home.parent().is_some());
        let cargo_home = setting("CARGO_HOME").map(PathBuf::from).or_else(|| Some(home.as_ref()?.join(".cargo")));
        // The last prefix that matches wins.
        let mut prefixes = vec![(home, "~"), (cargo_home, "cargo"), (Some(toolchain.sysroot.clone()), "rust")];
        for package in self.packages.iter().filter(|package| package.has("cdylib")) {
            if package.has("custom-build") {
                prefixes.push((Some(self.target_directory.clone()), "target"));
            }
            for Dependency { name, path } in &package.dependencies {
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
            // JSON's strings are TOML's too. Cargo joins this list with that of the configuration files.
            cargo.arg("--config").arg(format!("target.{target}.rustflags={}", serde_json::to_string(&ours)?));
            return Ok(());
        }
    };
    cargo.env("CARGO_ENCODED_RUSTFLAGS", [theirs, ours].concat().join("\x1f"));
    Ok(())
}
