//! `pintle diff`: what another build of a plugin would change in a cluster.

mod report;
mod text;
mod upgrade;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use pintle_artifact::Artifact;
use pintle_cluster::{
    pluginstatus::{PluginStatus, Running},
    survey::{children_by_parent, list_all},
};
use pintle_engine::preview::NOT_ALLOWED;
use pintle_model::{
    id::Kind, input::did_you_mean, manifest::Manifest, object::Object, registration::Registration,
    selection::ParentSelection,
};
use pintle_runtime::preview::Shadow;
use serde_json::Value;

use self::{
    report::Report,
    upgrade::{Definition, Upgrade},
};
use super::{live::Session, terminal};
use crate::cli::{
    cluster::{ClusterOptions, HostNamespace},
    format::Format,
    publish::target::{Loaded, Target},
};

/// As many as the sandbox of a command has room for.
const PARALLEL_PARENTS: usize = 16;

const EXAMPLES: &str = "\
Examples:
  pintle diff crontab registry.example.com/plugins/crontab:1.1.0
  pintle diff crontab target/plugins/crontab.wasm -o json
  pintle diff myapp target/plugins/myapp.wasm --set namespaces=shop --set 'config={tier: gold}'

Nothing is written, but the API server asks the same rights of a dry run as of a write.
Exit codes: 0 nothing would change, 1 something would, 2 error.";

/// Show what a build of a plugin would change for every live parent
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The registration. If there is none yet, this previews the plugin's first run
    name: String,
    #[command(flatten)]
    host: HostNamespace,
    /// Preview with this key of the registration changed
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Show the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Args {
    /// Returns whether anything would change.
    pub async fn run(self) -> anyhow::Result<bool> {
        let session = Session::open(&self.cluster, Some(&self.host.namespace)).await?;
        let Loaded { name: candidate, artifact, plugin, .. } = self.target.load().await?;
        let manifest = plugin.manifest();
        let plugins = session.plugins().await?;
        // The build that runs has written the statuses itself, so they differ only in what is new in every call.
        let runs_already = self.runs_already(plugins.get(&self.name), &artifact, manifest).await;
        let running = self.running(plugins, manifest)?;
        let mut registration = self.registration(&session, running.as_ref()).await?;
        let upgrade = Upgrade::examine(&session, manifest, &registration, running.as_ref()).await?;
        // Reads are made with the user's rights, so what an admin has not yet granted must not leave the machine.
        if upgrade.reads_more && !std::mem::take(&mut registration.allowed_hosts).is_empty() {
            terminal::note("this build may read more than the running one, so the preview allows it no HTTP request");
        }

        let definitions = upgrade.definitions.clone();
        let mut report = Report::new(&self.name, &candidate, &artifact.digest, upgrade);
        for (controller, Definition { live_crd, schema }) in plugin.controllers().into_iter().zip(definitions) {
            if controller.manifest().admit_only {
                continue;
            }
            let mut shadow = session.shadow(Arc::new(controller), artifact.clone(), registration.clone()).await?;
            shadow.schema = schema;
            shadow.show_secrets = self.show_secrets;
            add_parents(&mut report, &shadow, live_crd.as_ref(), runs_already).await?;
        }
        match self.output {
            Format::Json => terminal::print_json(&serde_json::json!(report))?,
            Format::Text => text::page(&report).print()?,
        }
        Ok(report.changes_anything())
    }

    /// Whether the candidate is the very component that runs, with the same settings.
    async fn runs_already(&self, status: Option<&PluginStatus>, candidate: &Artifact, manifest: &Manifest) -> bool {
        let Some(status) = status else { return false };
        if !self.set.is_empty() || status.version != manifest.version {
            return false;
        }
        if status.digest == candidate.digest {
            return true;
        }
        // A file and the image that was made of it have different digests, so the image has to be looked into.
        let running = self.target.options.load_digest(&status.image, &status.digest).await;
        running.is_ok_and(|running| running.artifact.content_digest == candidate.content_digest)
    }

    /// What runs under this name now, which the host would let the candidate replace.
    fn running(
        &self,
        mut all: BTreeMap<String, PluginStatus>,
        candidate: &Manifest,
    ) -> anyhow::Result<Option<Running>> {
        let Some(running) = all.remove(&self.name).and_then(|status| status.running) else {
            let is_candidate = |running: &Running| running.manifest.name == candidate.name;
            if let Some((other, _)) = all.iter().find(|(_, status)| status.running.as_ref().is_some_and(is_candidate)) {
                bail!("{} is registered as {other:?}, not as {:?}", candidate.name, self.name);
            }
            let advice = did_you_mean(&self.name, all.keys().map(String::as_str));
            terminal::note(format!(
                "nothing runs as {:?} in {}, so this previews a first run{advice}",
                self.name, self.host.namespace
            ));
            return Ok(None);
        };
        let (old, new) = (&running.manifest, candidate);
        ensure!(
            old.name == new.name && old.parents().any(|(parent, _)| new.serves(parent)),
            "{} runs the plugin {} for {}, and the host would refuse to replace it with {} for {}",
            self.name,
            old.name,
            old.parent,
            new.name,
            new.parent,
        );
        Ok(Some(running))
    }

    async fn registration(&self, session: &Session, running: Option<&Running>) -> anyhow::Result<Registration> {
        let stored = session.registration(&self.name).await?;
        let mut data: BTreeMap<_, _> =
            stored.or(running.map(|running| running.registration.clone())).unwrap_or_default();
        data.insert("image".into(), "candidate".into());
        for pair in &self.set {
            let (key, value) =
                pair.split_once('=').with_context(|| format!("--set {pair:?}: write it as KEY=VALUE"))?;
            data.insert(key.into(), value.into());
        }
        Registration::parse(&data).with_context(|| format!("the registration {}", self.name))
    }
}

/// Forecasts a pass over each parent of one controller.
async fn add_parents(
    report: &mut Report,
    shadow: &Shadow,
    live_crd: Option<&Value>,
    runs_already: bool,
) -> anyhow::Result<()> {
    let (parents, mut children) = tokio::try_join!(parents(shadow, live_crd), async {
        let children = children_by_parent(&shadow.api, shadow.program.manifest(), &shadow.scope).await;
        children.context("cannot list the children")
    })?;
    let (paused, parents): (Vec<_>, Vec<_>) = parents.into_iter().partition(|parent| parent.is_paused());
    report.summary.paused_parents += paused.len();

    let bar = ProgressBar::new(parents.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} parents")?);
    let families = parents.iter().map(|parent| (parent, children.remove(parent.name()).unwrap_or_default()));
    let forecasts = stream::iter(families).map(async |(parent, children)| shadow.forecast(parent, &children).await);
    let mut forecasts = forecasts.buffered(PARALLEL_PARENTS);
    while let Some(mut forecast) = forecasts.next().await {
        if let Some(obstacle) = forecast.obstacle() {
            bar.finish_and_clear();
            let advice =
                if obstacle.reason == NOT_ALLOWED { "; a dry run needs the same rights as a write" } else { "" };
            bail!(terminal::one_line(format_args!("cannot preview {}: {obstacle}{advice}", forecast.parent)));
        }
        if runs_already {
            forecast.status.clear();
        }
        report.add(forecast);
        bar.inc(1);
    }
    bar.finish_and_clear();
    Ok(())
}

async fn parents(shadow: &Shadow, live_crd: Option<&Value>) -> anyhow::Result<Vec<Arc<Object>>> {
    let (manifest, registration) = (shadow.program.manifest(), &shadow.program.registration);
    let selection = ParentSelection::new(manifest, registration, &shadow.scope.host_namespace);
    let kind = served_kind(&manifest.parent, live_crd);
    let listed = list_all(&shadow.api, &kind, &selection.scope, &selection.labels.to_string()).await;
    let mut parents = listed.with_context(|| format!("cannot list {}", kind.resource()))?;
    parents.retain(|parent| selection.includes(parent));
    Ok(parents)
}

/// A version that the candidate brings is not served yet, so its parents are read as they are stored.
fn served_kind(kind: &Kind, live_crd: Option<&Value>) -> Kind {
    let versions = live_crd.and_then(|crd| crd["spec"]["versions"].as_array()).into_iter().flatten();
    let served = versions.filter(|version| version["served"] == true);
    let best = served.max_by_key(|version| (version["name"] == kind.version(), version["storage"] == true));
    match best.and_then(|version| version["name"].as_str()) {
        Some(version) => Kind { api_version: format!("{}/{version}", kind.group()), ..kind.clone() },
        None => kind.clone(),
    }
}
