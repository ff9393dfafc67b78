//! `pintle manifest`

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use pintle_artifact::Source;
use pintle_model::{crd, input, manifest::Manifest, registration::Registration, rights, text};
use pintle_sandbox::Plugin;
use serde_json::{Value, json};

use super::{
    rbac::Account,
    reach,
    target::{Loaded, Target},
};
use crate::cli::{
    cluster::{HostNamespaceInFull, dns_label},
    files,
    format::Syntax,
};

const EXAMPLES: &str = "Examples:
  pintle manifest registry.example.com/plugins/crontab:1.0.0 | kubectl apply -f -

  # Rights in two namespaces only, for a signed image in a private registry
  pintle manifest registry.example.com/plugins/crontab:1.0.0 --namespaces shop,billing \\
      --public-key cosign.pub --set pullSecret=registry-login

  # For GitOps, with the CRD in the repository too
  pintle manifest registry.example.com/plugins/crontab:1.0.0 --crd --pin > plugins/crontab.yaml";

/// Deleting a CRD deletes every object of its kind, so no tool may prune it.
const NO_PRUNE_ANNOTATIONS: [(&str, &str); 3] = [
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// Print the ServiceAccount, least-privilege RBAC and registration that install a plugin
///
/// It needs no cluster. The rights follow from what the plugin declares, so read them before you apply them.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    host: HostNamespaceInFull,
    /// Serve only these namespaces, with a Role in each [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = dns_label)]
    namespaces: Vec<String>,
    /// Print the CRDs too, and keep the host from installing them
    #[arg(long)]
    crd: bool,
    /// Register the image with its digest, so that a moved tag changes nothing
    #[arg(long)]
    pin: bool,
    /// Give the plugin to the hosts that run with this --shard
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    shard: Option<String>,
    /// Let a namespaced parent have children outside its namespace
    #[arg(long)]
    outside_children: bool,
    /// Further certificates to trust in the plugin's own HTTP requests
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
    /// How many HTTP requests one call may send
    #[arg(long, value_name = "N")]
    http_request_limit: Option<usize>,
    /// What becomes of a write while the admit hook cannot answer [default: Fail for its own kinds, Ignore for others]
    #[arg(long, value_name = "POLICY", value_parser = ["Fail", "Ignore"])]
    failure_policy: Option<String>,
    /// Add a key to the registration, such as pollInterval=5m
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::key_and_value)]
    set: Vec<(String, String)>,
    /// Grant this other version's rights too, as a staged rollout or a version that finalized needs
    #[arg(long, value_name = "FILE|REF")]
    also: Option<String>,
    /// The format of the result; json gives a List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<String> {
        let loaded = self.target.load().await?;
        let manifest = loaded.plugin.manifest();
        let account = Account { plugin: &manifest.name, namespace: &self.host.namespace };
        let data = self.registration_data(&loaded, &account)?;
        // The rights follow the registration as the host will read it, whichever flag set a key.
        let registration = Registration::parse(&data)?;
        if registration.namespaces.contains(&self.host.namespace) {
            bail!(
                "{} is the host's namespace, which no plugin can see; leave it out of --namespaces",
                self.host.namespace
            );
        }

        let mut objects = Vec::new();
        if self.crd {
            objects.extend(crds_that_are_never_pruned(&loaded.plugin)?);
        }
        let needs = |manifest: &Manifest| rights::needed(manifest, &registration.namespaces, registration.install_crd);
        let mut rights = BTreeSet::from_iter(needs(manifest));
        if let Some(other) = &self.also {
            rights.extend(needs(self.target.options.load(other).await?.plugin.manifest()));
        }
        objects.extend(account.objects(rights.into_iter().collect()));
        let mut metadata = account.metadata(Some(&self.host.namespace), &manifest.name);
        metadata["labels"]["pintle.dev/plugin"] = "true".into();
        if let Some(shard) = &self.shard {
            metadata["labels"]["pintle.dev/shard"] = shard.as_str().into();
        }
        objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));

        for warning in &manifest.warnings {
            eprintln!("warning: {}", text::one_line(warning, usize::MAX));
        }
        for warning in rights::missing_bind(manifest, &registration.namespaces) {
            eprintln!("warning: {warning}");
        }
        for note in notes(&loaded, &registration) {
            eprintln!("note: {note}");
        }
        Ok(match self.output {
            Syntax::Yaml => input::to_yaml_documents(&objects),
            Syntax::Json => format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        })
    }

    fn registration_data(&self, loaded: &Loaded, account: &Account) -> anyhow::Result<BTreeMap<String, String>> {
        let options = &self.target.options;
        let mut data = BTreeMap::new();
        data.insert("image".to_owned(), self.image(loaded)?);
        data.insert("serviceAccount".to_owned(), account.name());
        if !self.namespaces.is_empty() {
            data.insert("namespaces".to_owned(), self.namespaces.join(","));
        }
        if self.crd {
            data.insert("installCRD".to_owned(), "false".to_owned());
        }
        if self.outside_children {
            data.insert("outsideChildren".to_owned(), "true".to_owned());
        }
        if let Some(path) = &self.ca_bundle {
            data.insert("caBundle".to_owned(), files::read_pem("--ca-bundle", path)?);
        }
        if let Some(limit) = self.http_request_limit {
            data.insert("httpRequestLimit".to_owned(), limit.to_string());
        }
        if let Some(policy) = &self.failure_policy {
            data.insert("failurePolicy".to_owned(), policy.clone());
        }
        if options.registry.plain_http {
            data.insert("plainHTTP".to_owned(), "true".to_owned());
        }
        if let Some(key) = options.public_key()? {
            data.insert("publicKey".to_owned(), key);
        }
        for (key, value) in &self.set {
            // The image may be known to the cluster by another name, as behind a mirror or a forwarded port.
            if data.insert(key.clone(), value.clone()).is_some() && key != "image" {
                bail!("--set {key}: that key has a value already, from the plugin or another flag; leave it out");
            }
        }
        Ok(data)
    }

    fn image(&self, loaded: &Loaded) -> anyhow::Result<String> {
        Ok(match &loaded.source {
            Some(Source::Registry(image)) if self.pin && !image.is_pinned() => {
                format!("{image}@{}", loaded.artifact.digest)
            }
            Some(source) => source.to_string(),
            None if self.pin => bail!("--pin needs an image; publish {} with `pintle push` first", loaded.name),
            None => format!("file://{}", Path::new(&loaded.name).file_name().unwrap_or_default().display()),
        })
    }
}

fn crds_that_are_never_pruned(plugin: &Plugin) -> anyhow::Result<Vec<Value>> {
    let manifest = plugin.manifest();
    let mut crds = Vec::new();
    for controller in manifest.controllers() {
        crds.extend(crd::prepare(&controller)?);
    }
    for name in &manifest.crds {
        crds.push(plugin.further_crd(name)?);
    }
    for crd in &mut crds {
        for (key, value) in NO_PRUNE_ANNOTATIONS {
            crd["metadata"]["annotations"][key] = value.into();
        }
    }
    ensure!(!crds.is_empty(), "{} brings no CRD; leave out --crd", manifest.name);
    Ok(crds)
}

/// What the user must still do after applying the output.
fn notes(loaded: &Loaded, registration: &Registration) -> Vec<String> {
    let manifest = loaded.plugin.manifest();
    let mut notes = Vec::new();
    if let Some(file) = registration.image.strip_prefix("file://") {
        notes.push(format!("the host must have {file:?} in its --plugin-dir; or publish it with `pintle push`"));
    }
    notes.extend(reach::notes(manifest, registration));
    notes
}
