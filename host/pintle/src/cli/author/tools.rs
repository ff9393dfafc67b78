//! Finds the outside programs that authoring needs, and installs those that are missing.

use std::{path::PathBuf, process::Stdio};

use anyhow::{Context, anyhow};
use tokio::process::Command;

/// The path of each program: the one on PATH, or else a pinned one in the user's cache.
pub async fn locate<const N: usize>(names: [&str; N]) -> anyhow::Result<[PathBuf; N]> {
    let mut bash = Command::new("bash");
    bash.args(["-c", pintle_scaffold::TOOLS_SCRIPT, "pintle"]).args(names);
    bash.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    let output = bash.spawn().context("cannot run bash")?.wait_with_output().await?;
    let paths: Vec<PathBuf> = String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).collect();
    // The script stops at the first that it cannot get, and has said what to install.
    paths.try_into().map_err(|found: Vec<_>| anyhow!("{} is missing", names[found.len().min(N - 1)]))
}
