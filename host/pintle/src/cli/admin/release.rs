//! `pintle release`.

use std::sync::Arc;

use anyhow::{Context, bail};
use pintle_cluster::{Api, api::Request, crd, parent, pluginstatus, watch::Watched};
use pintle_model::{id::Kind, keys, object::Object, selector::Selector};

use super::status::{self, Listed};
use crate::cli::cluster::{ClusterOptions, HostNamespace};

/// Drop a plugin's finalizers without running its finalize, so that its parents can be deleted
///
/// Whatever finalize would have done is left undone, and after-finalize children stay. While the plugin is
/// registered, the host puts the finalizer back on parents that are not being deleted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle release sampledb shop/orders    # one parent that is stuck
  pintle release sampledb --dry-run      # list every parent that holds the finalizer
  pintle release sampledb --all --resource sampledbs.example.com    # when the PluginStatus is gone")]
pub struct Release {
    /// The plugin's name, or its registration's
    #[arg(value_name = "PLUGIN")]
    plugin: String,
    /// The parents, as NAMESPACE/NAME, or NAME for a cluster-scoped kind
    #[arg(value_name = "PARENT")]
    parents: Vec<String>,
    /// Every parent that holds the finalizer
    #[arg(long, conflicts_with = "parents")]
    all: bool,
    /// The parents' CRD, as PLURAL.GROUP [default: from the PluginStatus]
    #[arg(long, value_name = "CRD")]
    resource: Option<String>,
    /// Only list the parents
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    host: HostNamespace,
    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Release {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.parents.is_empty() && !self.all && !self.dry_run {
            bail!("name the parents to release, or give --all; --dry-run lists them");
        }
        let (_, api) = self.cluster.connect().await?;
        let (plugin, kind) = match &self.resource {
            Some(resource) => (self.plugin.clone(), kind_defined_by(&api, resource).await?),
            None => self.registered(&api).await?,
        };
        let everywhere = Watched {
            kind: Arc::new(kind),
            namespaces: vec![String::new()],
            labels: Selector::default(),
            fields: String::new(),
            idle_timeout: Default::default(),
        };
        let finalizer = keys::finalizer(&plugin);
        let mut held = parent::marked_by(&api, &everywhere, &plugin).await.context("cannot list the parents")?;
        let is_named = |parent: &Object, named: &String| parent.name().to_string() == *named;
        held.retain(|parent| parent.meta().has_finalizer(&finalizer));
        if let Some(unknown) = self.parents.iter().find(|named| !held.iter().any(|parent| is_named(parent, named))) {
            bail!(
                "no {} {unknown:?} holds the finalizer {finalizer}; --dry-run lists those that do",
                everywhere.kind.kind
            );
        }
        held.retain(|parent| self.parents.is_empty() || self.parents.iter().any(|named| is_named(parent, named)));
        if held.is_empty() {
            eprintln!("No {} holds the finalizer {finalizer}.", everywhere.kind.kind);
        }
        for parent in held {
            if !self.dry_run {
                parent::release(&api, parent.clone(), &plugin, |_| true)
                    .await
                    .with_context(|| format!("{parent} cannot be released"))?;
            }
            println!("{parent} {}", if self.dry_run { "would be released" } else { "released" });
        }
        if self.all && !self.dry_run && self.resource.is_none() {
            // The parents are free, so someone who may not write the PluginStatus has still succeeded.
            if let Err(error) = self.clear_pending_releases(&api, &plugin).await {
                eprintln!("The PluginStatus may go on naming these parents, since it cannot be updated: {error:#}");
            }
        }
        Ok(())
    }

    /// A host that has lost the right to list these parents would otherwise wait for them for ever.
    async fn clear_pending_releases(&self, api: &Api, plugin: &str) -> anyhow::Result<()> {
        for Listed { object, shard, mut status, .. } in status::list(api, &self.host.namespace).await? {
            let Some(running) = &mut status.running else { continue };
            if running.manifest.name == plugin && !running.pending_releases.is_empty() {
                running.pending_releases.clear();
                pluginstatus::write(api, object.name(), Some(&object), &shard.unwrap_or_default(), &status).await?;
            }
        }
        Ok(())
    }

    async fn registered(&self, api: &Api) -> anyhow::Result<(String, Kind)> {
        let mut plugins = status::list(api, &self.host.namespace).await?;
        plugins.retain(|listed| listed.status.plugin == self.plugin || listed.name == self.plugin);
        plugins.sort_by_key(|listed| listed.status.plugin != self.plugin);
        let running = plugins.into_iter().find_map(|listed| listed.status.running).with_context(|| {
            let namespace = &self.host.namespace;
            format!(
                "no plugin {:?} has run from the namespace {namespace}; if it is gone, name its CRD with --resource",
                self.plugin
            )
        })?;
        Ok((running.manifest.name, running.manifest.parent))
    }
}

/// At the storage version, which needs no converter.
async fn kind_defined_by(api: &Api, resource: &str) -> anyhow::Result<Kind> {
    let (definitions, name) = (crd::kind(), pintle_model::id::Name::new("", resource));
    let definition =
        api.value(&Request::get(&definitions, &name)).await.with_context(|| format!("--resource {resource}"))?;
    let spec = &definition["spec"];
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let mut versions = spec["versions"].as_array().into_iter().flatten();
    let stored = versions.find(|version| version["storage"] == true).context("the CRD has no storage version")?;
    let api_version = format!("{}/{}", text(&spec["group"]), text(&stored["name"]));
    Ok(Kind::new(
        &api_version,
        &text(&spec["names"]["kind"]),
        &text(&spec["names"]["plural"]),
        spec["scope"] == "Namespaced",
    ))
}
