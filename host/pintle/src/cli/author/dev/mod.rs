//! `pintle dev`: a plugin that runs as it is written.

mod cluster;
mod host;
mod log_line;
mod rebuild;
mod session;
mod workdir;

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use anyhow::Context;
use pintle_model::id::is_dns_label;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use self::{session::Session, workdir::Workdir};
use super::{build::Project, report};

/// Run a plugin on a private cluster, and swap it in again on every save
///
/// The cluster is an API server with no node: objects are stored and checked, and no Pod runs. It ends with this
/// command. Your own kubeconfig is used only with --context.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle dev
  pintle dev plugins/shop -f shop.yaml --set 'config={region: eu}'
  pintle dev --context kind-kind --set namespaces=sandbox")]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// Objects to apply, and again when saved [default on the private cluster: the plugin's sample.yaml]
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A key of the registration, such as config or allowedHosts
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
    /// Use this context's cluster, with your rights there, in place of a private one
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    context: Option<String>,
    /// The file that holds --context
    #[arg(long, value_name = "FILE", requires = "context")]
    kubeconfig: Option<PathBuf>,
    /// The namespace of the registration. The plugin cannot see into it
    #[arg(long, value_name = "NAME", default_value = "pintle-dev", value_parser = namespace)]
    namespace: String,
    /// The least severe log lines to show
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["trace", "debug", "info"])]
    log_level: String,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some(("image", _)) => Err("the image is always the plugin being built"),
        Some((key, value)) => Ok((key.into(), value.into())),
        None => Err("write it as KEY=VALUE"),
    }
}

fn namespace(name: &str) -> Result<String, &'static str> {
    match name {
        "default" => Err("samples go there, and a plugin cannot see into its host's namespace"),
        _ if !is_dns_label(name) => Err("a namespace is up to 63 lower-case letters, digits and inner dashes"),
        _ => Ok(name.into()),
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let project = Project::around(&self.dir)?;
        let samples = self.samples(&project.root)?;
        let workdir = Workdir::claim(&project.root)?;
        let (built, builds) = watch::channel(None);
        let building = AtomicBool::new(false);
        let mut session = None;
        let serve = async {
            let session = session.insert(Session::start(&self, &workdir).await?);
            session.serve(builds, &building, &samples).await
        };
        let outcome = tokio::select! {
            // Listening must begin before anything starts that needs cleaning up.
            biased;
            outcome = interruption() => outcome,
            outcome = rebuild::on_every_save(&project, &samples, workdir.path(), built, &building) => outcome,
            outcome = serve => outcome,
        };
        if let Some(session) = session {
            tokio::select! {
                stopped = session.stop() => stopped.unwrap_or_else(|error| report::error(&error)),
                _ = interruption() => {}
            }
        }
        outcome
    }

    fn samples(&self, root: &Path) -> anyhow::Result<Vec<PathBuf>> {
        if self.files.is_empty() && self.context.is_none() {
            return Ok(root.join("sample.yaml").canonicalize().into_iter().collect());
        }
        let locate = |file: &PathBuf| file.canonicalize().with_context(|| format!("cannot read {}", file.display()));
        self.files.iter().map(locate).collect()
    }
}

async fn interruption() -> anyhow::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}
