//! Gets the files of a chart. What is not on disk is fetched by `helm`, with the user's repositories and logins.

use std::{
    fs,
    io::Read,
    net::IpAddr,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail, ensure};
use helm_chart::Chart;
use pintle_model::text::printable;
use tokio::process::Command;

use super::MAX_MESSAGE_BYTES;
use crate::{report, tools};

/// That of a chart when it is unpacked.
const MAX_ARCHIVE_BYTES: u64 = 100 << 20;

pub struct Source {
    /// A path, an `oci://` reference, a URL, `REPO/CHART`, or with `repository` a chart's name.
    pub chart: String,
    pub repository: Option<String>,
    pub version: Option<String>,
}

/// Contents by path within the chart.
pub type Files = Vec<(String, Vec<u8>)>;

impl Source {
    /// `None` if the chart is to be fetched.
    pub(super) fn path(&self) -> anyhow::Result<Option<&Path>> {
        let path = Path::new(&self.chart);
        if self.repository.is_none() && path.exists() {
            ensure!(self.version.is_none(), "{} is on disk, and has one version; leave out --helm-version", self.chart);
            return Ok(Some(path));
        }
        let is_in_a_repository = self.chart.split('/').count() == 2 && !self.chart.starts_with(['.', '/']);
        let is_remote = self.chart.contains("://") || (is_in_a_repository && !self.chart.ends_with(".tgz"));
        if !is_remote && self.repository.is_none() {
            bail!("there is no {}; for a chart in a repository, write REPO/CHART or give --helm-repo", self.chart);
        }
        Ok(None)
    }

    pub(super) async fn files(&self) -> anyhow::Result<Files> {
        if let Some(path) = self.path()? {
            return on_disk(path);
        }
        report::step("Pulling", &self.chart);
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut args = vec!["pull".to_owned(), format!("--destination={}", folder.path().display())];
        args.extend(self.repository.as_ref().map(|url| format!("--repo={url}")));
        args.extend(self.version.as_ref().map(|version| format!("--version={version}")));
        if self.chart.strip_prefix("oci://").is_some_and(is_on_this_machine) {
            args.push("--plain-http".into());
        }
        args.extend(["--".to_owned(), self.chart.clone()]);
        helm(&args).await.with_context(|| format!("cannot pull {}", self.chart))?;
        let archive = fs::read_dir(&folder)?.next().context("helm pulled no file")??.path();
        unpack(&archive).with_context(|| self.chart.clone())
    }
}

/// As for a plugin, a registry on this machine is spoken to without TLS.
fn is_on_this_machine(reference: &str) -> bool {
    let registry = reference.split('/').next().unwrap_or_default();
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub fn on_disk(path: &Path) -> anyhow::Result<Files> {
    if !path.is_dir() {
        return unpack(path).with_context(|| path.display().to_string());
    }
    let chart = Chart::load(path)?;
    let files = helm_chart::read_folder(path)?;
    let is_there = |name: &str| chart.subcharts().iter().any(|subchart| subchart.metadata().name == name);
    if chart.metadata().dependencies.iter().all(|dependency| is_there(&dependency.name)) {
        return Ok(files);
    }
    bail!("{0} lacks some of its dependencies; run `helm dependency build {0}` first", path.display())
}

fn unpack(archive: &Path) -> anyhow::Result<Files> {
    let mut bytes = Vec::new();
    fs::File::open(archive)?.take(MAX_ARCHIVE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_ARCHIVE_BYTES, "it is larger than {} MiB", MAX_ARCHIVE_BYTES >> 20);
    Ok(helm_chart::read_archive(&bytes)?)
}

async fn helm(args: &[String]) -> anyhow::Result<()> {
    let [helm]: [PathBuf; 1] = tools::locate(["helm"]).await?;
    let output = Command::new(&helm).args(args).stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {}", helm.display()))?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", printable(message.trim().trim_start_matches("Error: "), MAX_MESSAGE_BYTES));
    Ok(())
}
