//! `pintle render`: a plugin's desired state for objects in files, with no cluster.

mod admit;
mod output;
mod renderer;
mod scene;
mod served;
mod share;
mod stored;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{anyhow, bail, ensure};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use pintle_engine::{
    memory::{MemoryCluster, Surroundings},
    redact::is_secret,
};
use pintle_model::{
    call::User,
    credentials,
    hosts::AllowedHosts,
    registration::{Registration, values},
};
use pintle_runtime::outbound;
use serde_json::json;

use self::{
    admit::Admission,
    output::Output,
    renderer::Renderer,
    scene::{Scene, Setting},
    served::Served,
    share::Share,
};
use super::terminal;
use crate::cli::{cluster::dns_label, files::Files, format::Syntax, publish::target::Target};

const EXAMPLES: &str = "\
Examples:
  pintle render target/plugins/crontab.wasm -f examples/crontab.yaml
  kubectl get crontabs -o yaml | pintle render registry.example.com/plugins/crontab:1.1.0 -f - -o json
  pintle render target/plugins/myapp.wasm -f app.yaml -f configmap.yaml --observed children.yaml

The same input gives the same output: the time and the random bytes are fixed, so never use a password from it.";

/// Print the children that a plugin wants for objects in files, with no cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Parents, and objects that the plugin may read: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// Children that exist already. The plugin is then called once, instead of until its children stop changing
    #[arg(long, value_name = "FILE")]
    observed: Vec<PathBuf>,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default", value_parser = dns_label)]
    namespace: String,
    /// The time of the call: 2026-03-01T12:00:00Z, 2026-03-01 or now
    #[arg(long, value_name = "TIME", default_value = "2026-01-01T00:00:00Z", value_parser = parse_time)]
    now: Timestamp,
    /// Print each parent too, defaulted and with the plugin's status, before its children
    #[arg(long)]
    with_parents: bool,
    /// Show the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Syntax,

    /// The registration's config, as YAML or JSON
    #[arg(long, value_name = "FILE", help_heading = "Registration")]
    config: Option<PathBuf>,
    /// A Secret that stands for the registration's configSecret
    #[arg(long, value_name = "FILE", help_heading = "Registration")]
    config_secret: Option<PathBuf>,
    /// Hosts that the plugin may GET from
    #[arg(long, value_name = "HOSTS", help_heading = "Registration", value_parser = parse_hosts)]
    allowed_hosts: Option<AllowedHosts>,
    /// The authorities, in PEM, that those hosts' certificates must come from [default: the system's]
    #[arg(long, value_name = "FILE", help_heading = "Registration")]
    ca_bundle: Option<PathBuf>,
    /// The limit on each call's HTTP requests [default: 32]
    #[arg(long, value_name = "COUNT", help_heading = "Registration", value_parser = Registration::parse_http_request_limit)]
    http_request_limit: Option<usize>,
    /// The limit on each call's time [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = "Registration", value_parser = Registration::parse_timeout)]
    timeout: Option<Duration>,
    /// The limit on each call's memory [default: 128Mi]
    #[arg(long, value_name = "SIZE", help_heading = "Registration", value_parser = Registration::parse_memory_limit)]
    memory_limit: Option<usize>,

    /// The user whom an admit hook is told of
    #[arg(long = "as", value_name = "USER", help_heading = "Admission")]
    user: Option<String>,
    /// A group of that user; repeatable
    #[arg(long = "as-group", value_name = "GROUP", requires = "user", help_heading = "Admission")]
    groups: Vec<String>,
    #[command(flatten)]
    served: Served,
    #[command(flatten)]
    target: Target,
}

fn parse_hosts(text: &str) -> Result<AllowedHosts, String> {
    AllowedHosts::parse(values::list(text))
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let midnight = || text.parse::<Date>().ok().filter(|_| text.len() == 10)?.to_zoned(TimeZone::UTC).ok();
    let time = if text == "now" {
        Some(Timestamp::now())
    } else {
        text.parse().ok().or_else(|| Some(midnight()?.timestamp()))
    };
    time.filter(|time| *time >= Timestamp::UNIX_EPOCH)
        .ok_or("write a time after 1970 with its offset, such as 2026-03-01T12:00:00Z")
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut files = Files::default();
        let (given, observed) =
            (files.objects("--filename", &self.filename)?, files.objects("--observed", &self.observed)?);
        let surroundings = self.surroundings(&mut files)?;
        if given.is_empty() {
            let names: Vec<_> = self.filename.iter().map(|path| path.display().to_string()).collect();
            bail!("there is no object in {}", names.join(" or "));
        }
        let plugin = self.target.load().await?.plugin;

        let mut output = Output::default();
        let mut errors = Vec::new();
        for share in share::among(&plugin, given, observed)? {
            errors.extend(self.render(share, surroundings.clone(), &mut output).await?);
        }
        // Half an answer could be taken for the whole, and the rest be pruned.
        ensure!(errors.is_empty(), errors.join("\nerror: "));
        Ok(match self.output {
            Syntax::Json => terminal::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": output.objects})),
            Syntax::Yaml => terminal::print(&output.yaml),
        }?)
    }

    /// Renders the parents of one controller, and returns the error of each that fails.
    async fn render(
        &self,
        share: Share,
        surroundings: Surroundings,
        output: &mut Output,
    ) -> anyhow::Result<Vec<String>> {
        let Share { controller: plugin, given, observed } = share;
        let setting = Setting { manifest: plugin.manifest(), namespace: &self.namespace, now: self.now };
        let scene = Scene::new(&setting, given, observed)?;
        let admission = Admission::new(&plugin)?;
        let schema = admission.schema(&plugin.manifest().parent.api_version);
        let mut cluster = MemoryCluster::new(Arc::new(plugin.manifest().clone()), schema, self.now);
        cluster.discovery = self.served.discovery();
        scene.readable.values().for_each(|object| cluster.restore(object.clone(), None));
        let renderer = Renderer { args: self, plugin: &plugin, admission, scene: &scene, cluster, surroundings };

        let mut errors = Vec::new();
        for (key, parent) in &scene.parents {
            if let Err(error) = renderer.render(key, parent.clone(), output).await {
                errors.push(format!("{error:#}"));
            }
        }
        Ok(errors)
    }

    fn requester(&self) -> Option<User> {
        Some(User { name: self.user.clone()?, uid: String::new(), groups: self.groups.clone() })
    }

    fn surroundings(&self, files: &mut Files) -> anyhow::Result<Surroundings> {
        let mut registration = Registration::new("");
        registration.allowed_hosts = self.allowed_hosts.clone().unwrap_or_default();
        registration.limits.timeout = self.timeout.unwrap_or(registration.limits.timeout);
        registration.limits.memory = self.memory_limit.unwrap_or(registration.limits.memory);
        registration.limits.http_requests = self.http_request_limit.unwrap_or(registration.limits.http_requests);
        if let Some(path) = &self.ca_bundle {
            let (text, name) = files.text("--ca-bundle", path)?;
            let pem = credentials::ca_bundle(&text).map_err(|cause| anyhow!("--ca-bundle: {name}: {cause}"))?;
            registration.ca_bundle = Some(pem.into());
        }
        Ok(Surroundings {
            scope: Default::default(),
            config: self.config.as_ref().map(|path| files.config(path)).transpose()?.flatten(),
            secrets: self.secrets(files)?.into_iter().collect(),
            limits: registration.limits,
            dry_run: true,
            requester: None,
            http: Some(Arc::new(move |request| {
                let registration = registration.clone();
                Box::pin(async move { outbound::send(&registration, true, request).await })
            })),
        })
    }

    fn secrets(&self, files: &mut Files) -> anyhow::Result<Vec<(String, Vec<u8>)>> {
        let Some(path) = &self.config_secret else { return Ok(Vec::new()) };
        match &files.objects("--config-secret", std::slice::from_ref(path))?[..] {
            [secret] if is_secret(&secret.value) => Ok(stored::secret_values(secret)?),
            _ => bail!("--config-secret: {} must hold one Secret", path.display()),
        }
    }
}
