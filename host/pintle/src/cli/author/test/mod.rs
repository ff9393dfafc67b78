//! `pintle test`.

mod explore;
mod report;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, anyhow, bail, ensure};
use pintle_cluster::{Api, connect};
use pintle_devtools::{
    build::{Project, build},
    localstack::{ControlPlane, Options, Programs},
    tools,
};
use pintle_engine::recording::Recording;
use pintle_model::input;
use pintle_sandbox::Plugin;
use pintle_scenario::{
    Loaded, Outcome, PlayOptions, Server, Subject, explore::SETTING_FILE, from_recording, junit, load, play,
};

use crate::cli::{
    EXIT_ERROR,
    files::{self, Files},
    preview::terminal,
    publish::target::PullOptions,
};

const EXIT_FAILED: u8 = 1;

/// Run a plugin's scenarios
///
/// Builds the plugin, and runs the YAML files in its tests folder on the component, the host's own engine and a cluster
/// in memory. Exits with 1 if a scenario fails, and with 2 if one cannot be run.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle test
  pintle test plugins/crontab --filter suspend --junit report.xml
  pintle test --cluster
  pintle test --explore --cases 1000 --seed 7
  pintle test --from-recording outage.json > tests/outage.yaml")]
pub struct Args {
    /// The plugin's folder
    #[arg(value_name = "DIR", default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// Test this component's file or image, and build nothing
    #[arg(long, value_name = "FILE|REF")]
    plugin: Option<String>,
    /// Run the scenarios in this file or folder [default: DIR/tests]
    #[arg(long, value_name = "PATH")]
    scenarios: Vec<PathBuf>,
    /// Run only the scenarios whose name or file's name contains this text, in any case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write the snapshots that differ or are missing
    #[arg(short, long)]
    update: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Use a private API server, which also validates the children
    #[arg(long, conflicts_with = "update")]
    cluster: bool,
    /// Run nothing, and print a scenario for each call in this file from `pintle explain --save-recording`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["plugin", "scenarios", "filter", "update", "junit", "cluster"])]
    from_recording: Option<PathBuf>,
    #[command(flatten)]
    exploring: explore::Args,
    #[command(flatten)]
    pull: PullOptions,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        if let Some(file) = &self.from_recording {
            return print_recording(file).await.map(|()| ExitCode::SUCCESS);
        }
        let outcomes = if self.exploring.explore {
            let setting = explore::Setting::read(&self.dir)?;
            vec![self.exploring.run(&self.subject().await?, setting).await?]
        } else {
            self.run_scenarios().await?
        };
        if let Some(file) = &self.junit {
            let written = fs::write(file, junit::report(&outcomes));
            written.with_context(|| format!("--junit: cannot write {}", file.display()))?;
        }
        let failures = outcomes.iter().filter_map(|outcome| outcome.failure.as_ref());
        let codes = failures.map(|failure| if failure.cause.is_error() { EXIT_ERROR } else { EXIT_FAILED });
        Ok(codes.max().map_or(ExitCode::SUCCESS, ExitCode::from))
    }

    async fn run_scenarios(&self) -> anyhow::Result<Vec<Outcome>> {
        // A slip in a file shows at once, and not after the build.
        let scenarios = self.read_scenarios()?;
        let subject = self.subject().await?;
        let cluster = if self.cluster { Some(start_server().await?) } else { None };
        let server = cluster.as_ref().map(|(server, _)| server);

        let mut outcomes = Vec::new();
        for scenario in &scenarios {
            let outcome = play(&subject, scenario, PlayOptions { server, update_snapshots: self.update, read: &read });
            outcomes.push(outcome.await);
            report::last(&outcomes)?;
        }
        report::summary(&outcomes)?;
        Ok(outcomes)
    }

    fn read_scenarios(&self) -> anyhow::Result<Vec<Loaded>> {
        let default = [self.dir.join("tests")];
        let paths = if self.scenarios.is_empty() { &default[..] } else { &self.scenarios };
        let mut scenarios = Vec::new();
        for path in paths {
            let path = path.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(path);
            let mut files = if path.exists() { files::expand(path)? } else { Vec::new() };
            // That file holds the exceptions for `--explore`.
            files.retain(|file| !file.ends_with(SETTING_FILE));
            ensure!(!files.is_empty(), "there is no scenario in {}; write one in a .yaml file there", path.display());
            for file in files {
                scenarios.extend(load(&file, &read).map_err(|error| anyhow!(terminal::one_line(error)))?);
            }
        }
        if let Some(filter) = &self.filter {
            let has_text = |text: &str| text.to_lowercase().contains(&filter.to_lowercase());
            let all = terminal::counted(scenarios.len(), "scenario");
            scenarios.retain(|loaded| {
                has_text(&loaded.scenario.name)
                    || has_text(&loaded.file.file_name().unwrap_or_default().to_string_lossy())
            });
            ensure!(!scenarios.is_empty(), "--filter: {filter:?} matches none of {all}");
        }
        Ok(scenarios)
    }

    async fn subject(&self) -> anyhow::Result<Subject<Plugin>> {
        let loaded = match &self.plugin {
            Some(plugin) => self.pull.load(plugin).await?,
            None => self.pull.registry.load_file(&self.build().await?).await?,
        };
        Subject::new(loaded.plugin.controllers()).map_err(|cause| anyhow!("{}: {cause}", loaded.name))
    }

    async fn build(&self) -> anyhow::Result<PathBuf> {
        let cache_dir = self.pull.registry.cache_dir.as_deref();
        let check = async |name: &str, component: &Path| super::build::check(name, component, cache_dir).await;
        match build(&[Project::around(&self.dir)?], None, check).await?.as_slice() {
            [only] => Ok(only.path.clone()),
            all => bail!("{} holds {} plugins; name the folder of one", self.dir.display(), all.len()),
        }
    }
}

fn read(path: &Path) -> Result<String, String> {
    let text = Files::default().text("", path);
    text.map(|(text, _)| text).map_err(|error| error.root_cause().to_string())
}

/// The server lives as long as its control plane.
async fn start_server() -> anyhow::Result<(Server, ControlPlane)> {
    let [etcd, api_server] = tools::locate(["etcd", "kube-apiserver"]).await?;
    let programs = Programs { etcd, api_server, controller_manager: PathBuf::new() };
    let options =
        Options { controllers: Vec::new(), api_server_flags: vec![Server::FLAG.into()], ..Options::default() };
    let plane = tokio::task::spawn_blocking(move || ControlPlane::start(&programs, &options)).await??;
    let api = Api::connect(&connect::Server::find(Some(plane.kubeconfig()), None).await?)?;
    Ok((Server::new(api), plane))
}

async fn print_recording(file: &Path) -> anyhow::Result<()> {
    let (text, source) = Files::default().text("--from-recording", file)?;
    let value = input::value(&text, &source).context("the recording is damaged")?.unwrap_or_default();
    let calls = Recording::from_value(value, &source).map_err(anyhow::Error::msg)?.calls;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let mut documents = Vec::new();
    for (number, call) in (1..).zip(&calls) {
        let made = from_recording(format!("{stem}, call {number}"), call).await;
        let (scenario, gaps) =
            made.map_err(|cause| anyhow!("{source}: call {number}: {}", terminal::one_line(cause)))?;
        gaps.iter().for_each(|gap| terminal::note(format!("the scenario of call {number} lacks {gap}")));
        documents.push(scenario.to_yaml());
    }
    terminal::note("this holds all that the plugin saw, including Secrets and the seed of its passwords");
    Ok(terminal::print(&documents.join("---\n"))?)
}
