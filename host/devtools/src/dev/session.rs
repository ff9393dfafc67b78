//! A cluster and a host, kept in step with the latest build and the sample files.

use std::{
    collections::BTreeMap,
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
    samples::{Samples, Stage},
    workdir::Workdir,
};
use crate::{
    localstack::{Scratch, free_port},
    report,
};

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
        let mut flags = cluster.flags().to_vec();
        flags.push(flag("namespace", &namespace));
        flags.extend([flag("log-level", &options.log_level), flag("cache-dir", &options.cache_dir)]);
        // Any other API server could not reach this address, and would be left with CRDs that point to it.
        if cluster.control_plane().is_some() {
            let address = format!("127.0.0.1:{}", free_port()?);
            flags.extend([flag("webhook-url", format!("https://{address}")), flag("webhook-addr", address)]);
        }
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
                let context = options.context.as_deref().unwrap_or_default();
                report::step("Using", format_args!("the context {context}, with no webhooks"));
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
        mut samples: Samples,
    ) -> anyhow::Result<()> {
        let mut stage = Stage::Starting;
        let mut refusals = Vec::new();
        let mut quiet_until = Instant::now();
        loop {
            tokio::time::sleep(POLL).await;
            let exited = self.host.exited();
            let swapped = self.show_log()?;
            if let Some(status) = exited {
                bail!("the host ended ({status})");
            }
            if swapped && stage == Stage::Starting {
                stage = Stage::Running;
                self.wake_garbage_collector();
            }
            // A new build may accept what the last one refused.
            if samples.were_saved()? || swapped {
                refusals = samples.apply(stage, &self.cluster, &self.scratch).await;
                let save = Instant::now() + GRACE_FOR_A_SAVE;
                quiet_until = if swapped { save } else { quiet_until.max(save) };
            }
            if builds.has_changed()? {
                let name = builds.borrow_and_update().clone().unwrap_or_default();
                self.register(&name).await.context("cannot register the plugin")?;
            }
            if building.load(Ordering::Relaxed) {
                quiet_until = Instant::now() + GRACE_FOR_A_SWAP;
            }
            if Instant::now() >= quiet_until {
                refusals.drain(..).for_each(|error| report::error(&error));
            }
        }
    }

    /// It would otherwise take up to 30 seconds to learn of the new CRDs.
    fn wake_garbage_collector(&self) {
        if let Some(plane) = self.cluster.control_plane().cloned() {
            let restart = move || plane.restart_controller_manager().map_err(|error| report::error(&error.into()));
            tokio::task::spawn_blocking(restart);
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
        self.cluster.apply(&self.scratch.write("registration.json", registration.to_string())?).await?;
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
