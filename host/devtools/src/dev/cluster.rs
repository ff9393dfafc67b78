//! The cluster that a plugin is tried on. kubectl is always told which, so it never uses the user's current context.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context, ensure};
use tokio::process::Command;

use crate::{
    localstack::{ControlPlane, Options, Programs},
    tools,
};

pub struct Cluster {
    kubectl: PathBuf,
    /// Flags that kubectl and `pintle run` both take.
    flags: Vec<OsString>,
    private: Option<Arc<ControlPlane>>,
}

impl Cluster {
    pub async fn private() -> anyhow::Result<Self> {
        let [etcd, api_server, controller_manager, kubectl] =
            tools::locate(["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]).await?;
        let programs = Programs { etcd, api_server, controller_manager };
        let start = move || ControlPlane::start(&programs, &Options::default().with_workloads());
        let plane = tokio::task::spawn_blocking(start).await??;
        Ok(Self { kubectl, flags: vec![flag("kubeconfig", plane.kubeconfig())], private: Some(plane.into()) })
    }

    pub async fn of_context(context: &str, kubeconfig: Option<&Path>) -> anyhow::Result<Self> {
        let [kubectl] = tools::locate(["kubectl"]).await?;
        let flags = kubeconfig.map(|file| flag("kubeconfig", file)).into_iter().chain([flag("context", context)]);
        Ok(Self { kubectl, flags: flags.collect(), private: None })
    }

    pub fn control_plane(&self) -> Option<&Arc<ControlPlane>> {
        self.private.as_ref()
    }

    pub fn kubectl_path(&self) -> &Path {
        &self.kubectl
    }

    pub fn flags(&self) -> &[OsString] {
        &self.flags
    }

    /// Returns what kubectl printed.
    pub async fn kubectl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> anyhow::Result<String> {
        let mut kubectl = Command::new(&self.kubectl);
        kubectl.args(args).args(&self.flags).arg("--request-timeout=30s").stdin(Stdio::null()).kill_on_drop(true);
        // Every private cluster has a new port, and would leave one more folder in the user's cache.
        kubectl.args(self.private.as_ref().map(|plane| flag("cache-dir", plane.scratch().path().join("kubectl"))));
        let output = kubectl.output().await.with_context(|| format!("cannot run {}", self.kubectl.display()))?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ")
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Returns a line that says what became of the file's object.
    pub async fn apply(&self, file: &Path) -> anyhow::Result<String> {
        self.kubectl(["apply".into(), flag("filename", file)]).await
    }
}

/// `--name=value` as one argument, so that a value which starts with a dash is not taken for a flag.
pub fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value);
    flag
}
