//! The driver of `make bench`. docs/performance.md gives the method. Like the harness, it panics with what it saw
//! when a contestant fails to do its job.

mod chart;
mod component;
mod contestant;
mod feed;
mod requests;
mod results;
mod scenarios;
mod stage;
mod usage;

use std::{fs, path::PathBuf, time::Instant};

use clap::{Parser, ValueEnum};

use crate::{contestant::Contestant, results::Results, stage::Bench};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// Settling, CPU, writes, edits, restart, relist and `pintle diff`
    Parents,
    /// The same race on a job that reads Pods and a ConfigMap, with the API server's CPU
    Myapp,
    /// One parent with 3,000 children, and one plugin in 200 namespaces
    Reach,
    /// Idle memory, unrelated Secrets and reloads
    Footprint,
    /// Many plugins in one host
    Fleet,
    /// secret-sync over many namespaces
    FanOut,
    /// Five plugins that leak, spin, flood and return the largest replies, beside a CronTab
    Neighbours,
    /// The speed of `pintle test --explore`
    Explore,
    /// A call of a Go plugin, and a save in `pintle dev`
    Go,
    /// Fifty Helm charts in one host, and a pass against `helm template`
    Charts,
}

/// Measures Pintle against the same operator written four other ways
#[derive(Parser)]
struct Options {
    /// What to run
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "parents,myapp,reach,footprint,fleet,fan-out,neighbours,go,charts,explore"
    )]
    only: Vec<Scenario>,
    /// Who takes part
    #[arg(long, value_delimiter = ',', default_value = "bare,native,controller-runtime,kopf,pintle")]
    contestants: Vec<Contestant>,
    /// How many samples each median is of
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Parents for settling, writes, edits and the diff, and MyApps; 0 skips these
    #[arg(long, default_value_t = 1000)]
    few: usize,
    /// Parents for settling, the backlog and the relist; 0 skips these
    #[arg(long, default_value_t = 10_000)]
    many: usize,
    /// Plugins in the fleet. With several sizes, as in 100,1000, each is compared with the first
    #[arg(long, value_delimiter = ',', default_value = "100", value_parser = clap::value_parser!(u16).range(1..=1000))]
    plugins: Vec<u16>,
    /// Namespaces that secret-sync copies to
    #[arg(long, default_value_t = 1000)]
    namespaces: usize,
    /// Seconds for which edits are timed, alone and then beside the neighbours
    #[arg(long, default_value_t = 15)]
    seconds: u64,
    /// A folder of Helm charts, in place of copies of a small one
    #[arg(long)]
    charts: Option<PathBuf>,
    /// Where to write results.json, results.md and results.svg
    #[arg(long, default_value = "target/bench")]
    out_dir: PathBuf,
}

impl Options {
    /// Each round begins with another contestant, so that none always has the same place.
    fn order(&self, round: usize) -> Vec<Contestant> {
        let mut order = self.contestants.clone();
        order.rotate_left(round % self.contestants.len());
        order
    }
}

fn main() -> anyhow::Result<()> {
    let (options, began) = (Options::parse(), Instant::now());
    fs::create_dir_all(&options.out_dir)?;
    let (bench, mut results) = (Bench::start(), Results::default());
    for scenario in &options.only {
        match scenario {
            Scenario::Parents => scenarios::parents::run(&bench, &options, &mut results),
            Scenario::Myapp if options.few == 0 => {}
            Scenario::Myapp => scenarios::myapp::run(&bench, &options, &mut results),
            Scenario::Reach => scenarios::reach::run(&bench, &options, &mut results),
            Scenario::Footprint => scenarios::footprint::run(&bench, &options, &mut results),
            Scenario::Fleet => scenarios::fleet::run(&bench, &options, &mut results),
            Scenario::Charts => scenarios::charts::run(&bench, &options, &mut results),
            Scenario::Explore => scenarios::explore::run(&options, &mut results),
            Scenario::FanOut => scenarios::fan_out::run(&bench, &options, &mut results),
            Scenario::Neighbours => scenarios::neighbours::run(&bench, &options, &mut results),
            Scenario::Go => scenarios::go::run(&options, &mut results),
        }
        // After each, so that a later failure loses nothing.
        fs::write(options.out_dir.join("results.json"), format!("{:#}\n", results.to_json()))?;
        fs::write(options.out_dir.join("results.md"), results.to_markdown())?;
        fs::write(options.out_dir.join("results.svg"), chart::draw(&results))?;
        eprintln!("{:.0?} so far", began.elapsed());
    }
    print!("{}", results.to_markdown());
    Ok(())
}
