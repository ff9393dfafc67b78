//! Finds the outside programs that authoring needs, and installs those that are missing.

use std::{env, ffi::OsString, path::PathBuf, process::Stdio};

use anyhow::{Context, anyhow};
use tokio::process::Command;

/// A bash script that prints the path of each program named, after installing a pinned version if it is missing.
const TOOLS_SCRIPT: &str = include_str!("../assets/tools");

/// The path of each program: the one on PATH, or else a pinned one in the user's cache.
pub async fn locate<const N: usize>(names: [&str; N]) -> anyhow::Result<[PathBuf; N]> {
    let mut bash = Command::new("bash");
    bash.args(["-c", TOOLS_SCRIPT, "pintle"]).args(names);
    bash.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    let output = bash.spawn().context("cannot run bash")?.wait_with_output().await?;
    let paths: Vec<PathBuf> = String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).collect();
    // The script stops at the first program that it cannot get, after printing how to install it.
    paths.try_into().map_err(|found: Vec<_>| anyhow!("{} is missing", names[found.len().min(N - 1)]))
}

/// An environment variable, unless it is empty.
pub fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
