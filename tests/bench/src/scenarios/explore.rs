//! How many passes a second `pintle test --explore` runs. It needs no cluster.

use std::time::Instant;

use pintle_harness::{pintle_command, root};

use super::seconds;
use crate::{
    Options, component,
    contestant::Contestant::Pintle,
    results::{Results, Target::AtLeast},
};

const CASES: &str = "2000";

/// The time is that of the whole command, with the plugin's compile.
pub fn run(options: &Options, results: &mut Results) {
    for seed in 0..options.rounds {
        let mut command = pintle_command();
        command.arg("test").arg(root().join("plugins/crontab")).arg("--plugin").arg(component::built("crontab"));
        command.args(["--explore", "--cases", CASES, "--seed", &seed.to_string()]);
        let began = Instant::now();
        let summary = pintle_harness::run(&mut command).ok();
        let time = seconds(began, Instant::now());

        let before_unit = summary.split_once(" passes").and_then(|(before, _)| before.rsplit(' ').next());
        let passes: f64 = before_unit.and_then(|count| count.parse().ok()).expect("the summary counts the passes");
        let row = results.row("`pintle test --explore`: CronTab passes a second", "");
        row.target(AtLeast(2000.0)).add(Pintle, (passes / time).round());
    }
}
