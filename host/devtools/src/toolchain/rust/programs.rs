//! Finds cargo, and the Wasm target that its compiler has.

use std::{
    env,
    ffi::OsStr,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use tokio::process::Command;

use crate::tools::setting;

pub const WITHOUT_WASI: &str = "wasm32-unknown-unknown";
/// In order of preference: without WASI a component is smaller and starts sooner.
const TARGETS: [&str; 2] = [WITHOUT_WASI, "wasm32-wasip2"];

/// The Rust compiler in effect in a folder, which rustup lets differ from one folder to the next.
pub struct Compiler {
    pub sysroot: PathBuf,
    pub target: &'static str,
}

impl Compiler {
    pub async fn in_folder(dir: &Path) -> anyhow::Result<Self> {
        let mut rustc = command(setting("RUSTC").unwrap_or_else(|| "rustc".into()), dir)?;
        let sysroot = PathBuf::from(output(rustc.args(["--print", "sysroot"])).await?.trim_end());
        let installed = |target: &&str| sysroot.join("lib/rustlib").join(target).join("lib").is_dir();
        match TARGETS.into_iter().find(installed) {
            Some(target) => Ok(Self { sysroot, target }),
            None => bail!("this Rust cannot compile to WebAssembly yet; run `{}`", install_command(&sysroot)),
        }
    }
}

/// The command that adds the target, for whichever tool installed this Rust.
fn install_command(sysroot: &Path) -> String {
    let target = TARGETS[0];
    if sysroot.join("conda-meta").is_dir() {
        format!("conda install -c conda-forge rust-std-{target}")
    } else if sysroot == Path::new("/usr") && Path::new("/etc/debian_version").exists() {
        "apt install libstd-rust-dev-wasm32".into()
    } else if sysroot == Path::new("/usr") && Path::new("/etc/redhat-release").exists() {
        format!("dnf install rust-std-static-{target}")
    } else {
        format!("rustup target add {target}")
    }
}

/// `$PINTLE_CARGO`, or else `cargo`, to be run in `dir`.
pub fn cargo(dir: &Path) -> anyhow::Result<Command> {
    command(chosen_cargo()?.map_or_else(|| "cargo".into(), PathBuf::into_os_string), dir)
}

fn chosen_cargo() -> anyhow::Result<Option<PathBuf>> {
    let Some(cargo) = setting("PINTLE_CARGO").map(PathBuf::from) else { return Ok(None) };
    let is_bare_name = cargo.parent() == Some(Path::new(""));
    Ok(Some(if is_bare_name { cargo } else { std::path::absolute(cargo)? }))
}

fn command(program: impl AsRef<OsStr>, dir: &Path) -> anyhow::Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(dir).kill_on_drop(true);
    // Cargo finds rustc on PATH, and must find the one that came with it.
    if let Some(folder) = chosen_cargo()?.as_deref().and_then(Path::parent).filter(|folder| folder.is_absolute()) {
        let path = env::var_os("PATH").unwrap_or_default();
        command.env("PATH", env::join_paths([folder.to_owned()].into_iter().chain(env::split_paths(&path)))?);
    }
    // A relative path is relative to the user's working directory, and cargo runs in the plugin's folder.
    if let Some(target_dir) = setting("CARGO_TARGET_DIR") {
        command.env("CARGO_TARGET_DIR", std::path::absolute(target_dir)?);
    }
    Ok(command)
}

/// Runs a program of the toolchain and returns what it printed. Its diagnostics go to standard error.
pub async fn output(command: &mut Command) -> anyhow::Result<String> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let child = command.stdout(std::process::Stdio::piped()).spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            anyhow!("cannot find {program}; install Rust with rustup, or set PINTLE_CARGO to a cargo")
        }
        _ => anyhow!("cannot run {program}: {error}"),
    })?;
    let output = child.wait_with_output().await?;
    if !output.status.success() {
        bail!("{program} failed ({}); its messages are above", output.status);
    }
    String::from_utf8(output.stdout).with_context(|| format!("{program} printed something other than UTF-8"))
}
