//! A cluster and a host, kept in step with the latest build and the sample files.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Options,
    cluster::{Cluster, flag},
    host::Host,
    log_line::LogLine,
    workdir::Workdir,
};
use crate::{localstack::Scratch, report, sources::Snapshot};

const POLL: Duration = Duration::from_millis(50);
/// How long the error for a refused sample is held back. The author may be saving a change to the types as well, and
/// the build with that change may accept the sample.
const GRACE_FOR_A_SAVE: Duration = Duration::from_millis(500);
const GRACE_FOR_A_SWAP: Duration = Duration::from_secs(5);
/// The host loads a registration again when this annotation changes.
const RELOAD: &str = "pintle.dev/reload";

pub struct Session {
    host: Host,
    cluster: Cluster,
    scratch: Scratch,
    namespace: String,
    settings: BTreeMap<String, String>,
    registration: Option<String>,
}

impl Session {
    pub async fn start(options: &Options, workdir: &Workdir) -> anyhow::Result<Self> {
        let cluster = match &options.context {
            Some(context) => Cluster::of_context(context, options.kubeconfig.as_deref()).await?,
            None => Cluster::private().await?,
        };
        let namespace = options.namespace.clone();
        prepare_namespace(&cluster, &namespace)
            .await
            .with_context(|| format!("cannot use the namespace {namespace}"))?;
        let scratch = Scratch::new()?;
        let flags = [cluster.flags(), &[flag("namespace", &namespace), flag("log-level", &options.log_level)]].concat();
        let host = Host::start(&scratch, workdir.path(), &flags)?;
        match cluster.control_plane() {
            Some(plane) => {
                let kubeconfig = workdir.link_kubeconfig(plane.kubeconfig())?;
                report::step("Started", "a private cluster, in which no Pod runs; Ctrl-C deletes it");
                report::step(
                    "Try",
                    format_args!("{} --kubeconfig {kubeconfig:?} get plugins -A", kubectl_name(&cluster)),
                );
            }
            None => {
                report::step("Using", format_args!("the context {}", options.context.as_deref().unwrap_or_default()))
            }
        }
        let settings = options.settings.iter().cloned().collect();
        Ok(Self { host, cluster, scratch, namespace, settings, registration: None })
    }

    /// Returns only on an error.
    pub async fn serve(
        &mut self,
        mut builds: watch::Receiver<Option<String>>,
        building: &AtomicBool,
        samples: &[PathBuf],
    ) -> anyhow::Result<()> {
        // None until the plugin first runs: before that the samples' kind does not exist.
        let mut applied = None;
        let mut refusal = None;
        let mut quiet_until = Instant::now();
        loop {
            tokio::time::sleep(POLL).await;
            let exited = self.host.exited();
            let swapped = self.show_log()?;
            if let Some(status) = exited {
                bail!("the host ended ({status})");
            }
            if builds.has_changed()? {
                let name = builds.borrow_and_update().clone().unwrap_or_default();
                self.register(&name).await.context("cannot register the plugin")?;
            }
            let saved = Snapshot::of(samples)?;
            // A new build may accept what the last one's schema refused.
            if swapped || applied.as_ref().is_some_and(|applied| *applied != saved) {
                refusal = self.apply(samples).await.err();
                let save = Instant::now() + GRACE_FOR_A_SAVE;
                quiet_until = if swapped { save } else { quiet_until.max(save) };
                let is_first_run = applied.is_none();
                applied = Some(saved);
                if is_first_run && let Some(plane) = self.cluster.control_plane().cloned() {
                    // The garbage collector would otherwise take up to 30 seconds to learn of the new CRD.
                    let restart =
                        move || plane.restart_controller_manager().map_err(|error| report::error(&error.into()));
                    tokio::task::spawn_blocking(restart);
                }
            }
            if building.load(Ordering::Relaxed) {
                quiet_until = Instant::now() + GRACE_FOR_A_SWAP;
            }
            if Instant::now() >= quiet_until
                && let Some(error) = refusal.take()
            {
                report::error(&error);
            }
        }
    }

    /// Returns whether a build has begun to run.
    fn show_log(&mut self) -> anyhow::Result<bool> {
        let lines = self.host.new_lines()?;
        lines.iter().filter(|line| line.concerns_the_author()).for_each(report::print);
        if self.cluster.control_plane().is_some() && lines.iter().any(LogLine::refuses_an_upgrade) {
            report::note("start `pintle dev` again to try this build on an empty cluster");
        }
        Ok(lines.iter().any(LogLine::announces_a_swap))
    }

    async fn register(&mut self, plugin: &str) -> anyhow::Result<()> {
        let name = self.registration.get_or_insert_with(|| plugin.to_ascii_lowercase().replace('_', "-"));
        self.settings.insert("image".into(), format!("file://{plugin}.wasm"));
        let registration = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": name,
                "namespace": self.namespace,
                "labels": {"pintle.dev/plugin": "true"},
                "annotations": {RELOAD: jiff::Timestamp::now()},
            },
            "data": self.settings,
        });
        self.cluster.apply(&[self.scratch.write("registration.json", registration.to_string())?]).await?;
        Ok(())
    }

    async fn apply(&self, samples: &[PathBuf]) -> anyhow::Result<()> {
        if !samples.is_empty() {
            let lines = self.cluster.apply(samples).await?;
            lines.lines().filter(|line| !line.ends_with(" unchanged")).for_each(|line| report::step("Applied", line));
        }
        Ok(())
    }

    /// On a cluster that stays, unregisters the plugin while the host can still release its finalizers.
    pub async fn stop(self) -> anyhow::Result<()> {
        let (Some(name), None) = (&self.registration, self.cluster.control_plane()) else { return Ok(()) };
        let namespace = format!("--namespace={}", self.namespace);
        let status = format!("pluginstatuses.pintle.dev/{name}");
        let unregister = async {
            self.cluster.kubectl(["delete", "configmap", name, &namespace, "--ignore-not-found"]).await?;
            self.cluster.kubectl(["wait", "--for=delete", &status, &namespace, "--timeout=30s"]).await
        };
        unregister.await.with_context(|| format!("cannot unregister {name}; `pintle release` frees its parents"))?;
        report::step("Unregistered", format_args!("{name}; its CRD, parents and children stay"));
        Ok(())
    }
}

/// Creates the namespace if need be. It refuses one that a real host uses, because our host would run that host's
/// plugins too, and our registration might replace one of theirs.
async fn prepare_namespace(cluster: &Cluster, namespace: &str) -> anyhow::Result<()> {
    let Err(error) = cluster.kubectl(["create", "namespace", namespace]).await else { return Ok(()) };
    // The namespace may exist already, and the user may have no rights outside it.
    let list =
        ["get", "configmaps", "--selector=pintle.dev/plugin", "--output=json", &format!("--namespace={namespace}")];
    let registrations: Value = serde_json::from_str(&cluster.kubectl(list).await.map_err(|_| error)?)?;
    let is_ours = |registration: &&Value| {
        let is_local = registration["data"]["image"].as_str().is_some_and(|image| image.starts_with("file://"));
        is_local && registration["metadata"]["annotations"][RELOAD].is_string()
    };
    match registrations["items"].as_array().into_iter().flatten().find(|registration| !is_ours(registration)) {
        Some(other) => bail!(
            "it holds another host's registration {}; give --namespace one of your own",
            other["metadata"]["name"]
        ),
        None => Ok(()),
    }
}

/// What the user must type for kubectl, which may have been installed for them.
fn kubectl_name(cluster: &Cluster) -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let kubectl = cluster.kubectl_path();
    let is_on_path = std::env::split_paths(&path).any(|folder| Some(&*folder) == kubectl.parent());
    if is_on_path { "kubectl".into() } else { format!("{kubectl:?}") }
}
