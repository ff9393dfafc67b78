//! `pintle test --explore`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};
use pintle_model::input::{self, Error};
use pintle_sandbox::Plugin;
use pintle_scenario::{
    Cause, Loaded, Located, Outcome, Runner, Scenario, Subject,
    explore::{Exploration, Found, Options, SETTING_FILE, explore},
    load_setting,
};
use serde_json::Value;

use super::read;
use crate::cli::preview::terminal::{self, BAD, GOOD, PLAIN, Page, STRONG, counted};

#[derive(clap::Args)]
#[group(id = "exploring")]
pub struct Args {
    /// Run generated cases in place of the scenarios, and print the first that fails as a scenario
    #[arg(long, conflicts_with_all = ["scenarios", "filter", "update", "cluster", "from_recording"])]
    pub explore: bool,
    /// The same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 0, requires = "explore")]
    seed: u64,
    /// How many cases to run
    #[arg(long, value_name = "N", default_value_t = 200, requires = "explore")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// Write the scenario of a finding to this file too
    #[arg(long, value_name = "FILE", requires = "explore")]
    save: Option<PathBuf>,
}

/// What every case starts from.
pub struct Setting {
    /// The project's `tests/explore.yaml`, if it has one.
    loaded: Option<Loaded>,
    samples: Vec<Value>,
}

impl Setting {
    pub fn read(dir: &Path) -> anyhow::Result<Self> {
        let dir = dir.strip_prefix(".").unwrap_or(dir);
        let (file, sample) = (dir.join("tests").join(SETTING_FILE), dir.join("sample.yaml"));
        let one_line = |error: Error| anyhow!(terminal::one_line(error));
        let loaded = if file.exists() { load_setting(&file, &read).map_err(one_line)? } else { None };
        let mut samples = Vec::new();
        if sample.exists() {
            let text = read(&sample).map_err(|cause| anyhow!("{}: {cause}", sample.display()))?;
            let documents = input::objects(&text, &sample.display().to_string()).map_err(one_line)?;
            samples.extend(documents.into_iter().map(|document| document.value));
        }
        Ok(Self { loaded, samples })
    }

    /// Fails with the file and line of a mistake in the registration or the objects.
    async fn scenario(self, subject: &Subject<Plugin>) -> anyhow::Result<Scenario> {
        let mut scenario = Scenario::default();
        if let Some(loaded) = self.loaded {
            let started = Runner::start(subject, &loaded.scenario).await;
            if let Some(failure) = started.err().filter(|failure| failure.cause.is_error()) {
                bail!(terminal::one_line(loaded.error(&failure.path, failure.message)));
            }
            scenario = loaded.scenario;
        }
        scenario.objects.retain(|object| !self.samples.contains(object));
        scenario.objects.extend(self.samples);
        Ok(scenario)
    }
}

impl Args {
    pub async fn run(&self, subject: &Subject<Plugin>, setting: Setting) -> anyhow::Result<Outcome> {
        let (setting, began) = (setting.scenario(subject).await?, Instant::now());
        let options = Options { seed: self.seed, cases: self.cases as usize };
        let explored = explore(subject, &setting, &options).await.map_err(|cause| {
            anyhow!("{}; tests/{SETTING_FILE} can give the plugin what it needs", terminal::one_line(cause))
        })?;
        let time = began.elapsed();
        self.report(&explored, time)?;

        let failure = explored.found.map(|Found { finding, scenario }| Located {
            cause: Cause::Unmet,
            error: Error { source: "--explore".into(), line: None, message: finding.to_string() },
            diff: scenario.to_yaml(),
            notes: Vec::new(),
        });
        if let Some((file, failure)) = self.save.as_ref().zip(failure.as_ref()) {
            fs::write(file, &failure.diff).with_context(|| format!("--save: cannot write {}", file.display()))?;
        }
        let name = format!("{} with seed {}", counted(options.cases, "case"), self.seed);
        Ok(Outcome { file: "--explore".into(), name, time, snapshots_written: 0, failure })
    }

    fn report(&self, explored: &Exploration, time: Duration) -> io::Result<()> {
        let Exploration { cases, reconciled, passes, found, notes } = explored;
        if let Some(Found { finding, scenario }) = found {
            let mut page = Page::default();
            page.line(BAD, format_args!("FAIL {finding}"));
            page.line_after("\n", STRONG, "# Keep this in the tests folder. It fails until the plugin is mended.");
            page.print()?;
            terminal::print(&format!("{}\n", scenario.to_yaml()))?;
        }
        let mut page = Page::default();
        notes.iter().for_each(|note| page.line(PLAIN, format_args!("note: {note}")));
        let (style, verdict) = if found.is_some() { (BAD, "A check failed") } else { (GOOD, "No check failed") };
        let (cases, seed, seconds) = (counted(*cases, "case"), self.seed, time.as_secs_f64());
        let work = format!("{reconciled} ended reconciled; {passes} passes in {seconds:.2} s");
        page.line(style, format_args!("{verdict} in {cases} with seed {seed} ({work})"));
        page.print()
    }
}
