//! `pintle dev`: a plugin that runs as it is written.

mod cluster;
mod host;
mod log_line;
mod rebuild;
mod samples;
mod session;
mod workdir;

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use anyhow::Context;
use pintle_model::input::Document;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use self::{samples::Samples, session::Session, workdir::Workdir};
use crate::{build::Project, report};

/// The namespace of the registration, unless the user names another.
pub const NAMESPACE: &str = "pintle-dev";

/// Reads every object in some files and folders.
pub type ReadObjects = fn(&[PathBuf]) -> anyhow::Result<Vec<Document>>;

pub struct Options {
    /// The plugin's folder.
    pub dir: PathBuf,
    /// Objects to apply. With none, a private cluster gets the plugin's `sample.yaml`.
    pub files: Vec<PathBuf>,
    pub read_objects: ReadObjects,
    /// Keys of the registration.
    pub settings: Vec<(String, String)>,
    /// The kube context to use in place of a private cluster.
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    /// The namespace of the registration.
    pub namespace: String,
    /// The host shares the cache of the other commands, where `explain` then finds the build that runs.
    pub cache_dir: PathBuf,
    pub log_level: String,
}

/// Runs until a signal or an error ends it. The host is this same executable, started as `pintle run`.
pub async fn run(options: &Options) -> anyhow::Result<()> {
    let project = Project::around(&options.dir)?;
    let samples = sample_files(options, &project.root)?;
    let workdir = Workdir::lock(&project.root)?;
    let (built, builds) = watch::channel(None);
    let building = AtomicBool::new(false);
    let mut session = None;
    let serve = async {
        let session = session.insert(Session::start(options, &workdir).await?);
        let samples = Samples::new(samples.clone(), options.read_objects, options.namespace.clone());
        session.serve(builds, &building, samples).await
    };
    let outcome = tokio::select! {
        // The signal handlers must be installed before anything starts that needs cleaning up.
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

fn sample_files(options: &Options, root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if options.files.is_empty() && options.context.is_none() {
        return Ok(root.join("sample.yaml").canonicalize().into_iter().collect());
    }
    let locate = |file: &PathBuf| file.canonicalize().with_context(|| format!("cannot read {}", file.display()));
    options.files.iter().map(locate).collect()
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
