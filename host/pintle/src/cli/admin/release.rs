//! `pintle release`.

use std::sync::Arc;

use anyhow::{Context, bail};
use pintle_cluster::{Api, api::Request, crd, parent, pluginstatus, watch::Watched};
use pintle_model::{id::Kind, keys, object::Object, selector::Selector};

use super::status::{self, Listed};
use crate::cli::cluster::{ClusterOptions, HostNamespace};

/// Drop a plugin's finalizers without running its finalize, so that its parents can be deleted
///
/// Whatever finalize would have done is left undone, and after-finalize children stay, as do those outside a
/// parent's namespace. While the plugin is registered, the host puts the finalizer back on parents that are not being deleted.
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
    /// The parents' kind, as PLURAL.GROUP [default: all that the PluginStatus names]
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
        let (plugin, kinds) = self.plugin_and_kinds(&api).await?;
        let held = self.choose(holding(&api, &plugin, &kinds).await?, &plugin, &kinds)?;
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
                running.former_controllers.clear();
                pluginstatus::write(api, object.name(), Some(&object), &shard.unwrap_or_default(), &status).await?;
            }
        }
        Ok(())
    }

    /// The parents that the command line names, or all.
    fn choose(&self, mut held: Vec<Arc<Object>>, plugin: &str, kinds: &[Kind]) -> anyhow::Result<Vec<Arc<Object>>> {
        let finalizer = keys::finalizer(plugin);
        let kinds = kinds.iter().map(|kind| kind.kind.as_str()).collect::<Vec<_>>().join(" or ");
        for named in &self.parents {
            let found = held.iter().filter(|parent| parent.name().to_string() == *named);
            let resources: Vec<_> = found.map(|parent| parent.kind().resource()).collect();
            match resources.len() {
                0 => bail!("no {kinds} {named:?} holds the finalizer {finalizer}; --dry-run lists those that do"),
                1 => {}
                _ => bail!("{named:?} is the name of several parents; add --resource {}", resources.join(" or ")),
            }
        }
        held.retain(|parent| self.parents.is_empty() || self.parents.contains(&parent.name().to_string()));
        if held.is_empty() {
            eprintln!("No {kinds} holds the finalizer {finalizer}.");
        }
        Ok(held)
    }

    async fn plugin_and_kinds(&self, api: &Api) -> anyhow::Result<(String, Vec<Kind>)> {
        let registered = self.registered(api).await;
        let Some(resource) = &self.resource else { return registered };
        let (plugin, kinds) = registered.unwrap_or_else(|_gone| (self.plugin.clone(), Vec::new()));
        // A built-in kind is known only from the PluginStatus. A CRD also says which version needs no converter.
        let kind = match (kind_defined_by(api, resource).await, kinds.into_iter().find(|it| it.resource() == *resource))
        {
            (Err(_), Some(built_in)) => built_in,
            (defined, _) => defined?,
        };
        Ok((plugin, vec![kind]))
    }

    /// The plugin's name, and every kind whose objects may hold its finalizer.
    async fn registered(&self, api: &Api) -> anyhow::Result<(String, Vec<Kind>)> {
        let mut plugins = status::list(api, &self.host.namespace).await?;
        plugins.retain(|listed| listed.status.plugin == self.plugin || listed.name == self.plugin);
        plugins.sort_by_key(|listed| listed.status.plugin != self.plugin);
        let ran = plugins.into_iter().find_map(|listed| Some((listed.status.running?, listed.status.rollout)));
        let (running, rollout) = ran.with_context(|| {
            let namespace = &self.host.namespace;
            format!(
                "no plugin {:?} has run from the namespace {namespace}; if it is gone, name its CRD with --resource",
                self.plugin
            )
        })?;
        let added = rollout.into_iter().flat_map(|rollout| rollout.added_controllers);
        let mut kinds: Vec<Kind> = Vec::new();
        for controller in running.controllers_with_former().into_iter().chain(added) {
            if !controller.admit_only && !kinds.iter().any(|kind| controller.serves(kind)) {
                kinds.push(controller.parent);
            }
        }
        Ok((running.manifest.name, kinds))
    }
}

/// The objects of these kinds, in every namespace, that hold the plugin's finalizer.
async fn holding(api: &Api, plugin: &str, kinds: &[Kind]) -> anyhow::Result<Vec<Arc<Object>>> {
    let mut held = Vec::new();
    for kind in kinds {
        let everywhere = Watched {
            kind: Arc::new(kind.clone()),
            namespaces: vec![String::new()],
            labels: Selector::default(),
            fields: String::new(),
            idle_timeout: Default::default(),
        };
        let marked = parent::marked_by(api, &everywhere, plugin).await;
        held.extend(marked.with_context(|| format!("cannot list the parents, {}", kind.resource()))?);
    }
    held.retain(|parent| parent.has_finalizer(&keys::finalizer(plugin)));
    Ok(held)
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
