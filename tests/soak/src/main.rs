//! Churns parents under seeded kills, reloads, drift and API faults, then audits what the host did.

mod audit;
mod chaos;
mod fleet;
mod memory;

use std::{
    collections::BTreeMap,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use pintle_harness::{Host, Options, Test, eventually, wait_until};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use crate::{chaos::Chaos, fleet::Fleet, memory::Memory};

const STEPS_PER_SECOND: u32 = 10;
/// Of the steps; the others change a parent or a child.
const SHARE_OF_FAULTS: f64 = 0.03;

/// Soak the host named by PINTLE_TEST_BINARY on a private cluster
#[derive(Parser)]
struct Soak {
    /// How many parents to keep
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u16).range(1..))]
    parents: u16,
    /// How long to churn them
    #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// The same seed gives the same steps
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> ExitCode {
    let soak = Soak::parse();
    let t = Test::private_with(&Options::default());
    let host = t.host_with().flag("--log-level", "info").flag("--watch-idle-timeout", "15s").start();
    let mut chaos = Chaos::install(&t, &host);
    t.cluster.wake_garbage_collector();
    let mut fleet = Fleet::create(&t, soak.parents.into());
    eventually("the parents are first reconciled", || fleet.convergence());
    println!(
        "churning {} parents for {} with seed {}",
        soak.parents,
        humantime::format_duration(soak.duration),
        soak.seed
    );

    let memory = churn(&soak, &host, &mut fleet, &mut chaos);
    let calmed = Instant::now();
    chaos.end();
    fleet.revive();
    eventually("everything converges", || fleet.convergence().inspect_err(|_| thread::sleep(Duration::from_secs(1))));
    println!("converged {:.0} s after the last fault", calmed.elapsed().as_secs_f64());

    let mut findings = audit::of(&t, &host.proxy().writes());
    findings.push(("writes at rest", writes_at_rest(&host, &fleet)));
    findings.push(("signs of growing memory", memory.growth().into_iter().collect()));
    for (what, cases) in &findings {
        println!("{} {what}", cases.len());
        cases.iter().take(10).for_each(|case| println!("    {case}"));
    }
    if findings.iter().all(|(_, cases)| cases.is_empty()) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The host is killed only in the first half, so that the second shows what one process does with its memory.
fn churn(soak: &Soak, host: &Host, fleet: &mut Fleet, chaos: &mut Chaos) -> Memory {
    let (mut random, began) = (ChaCha8Rng::seed_from_u64(soak.seed), Instant::now());
    let steps = (soak.duration.as_secs_f64() * f64::from(STEPS_PER_SECOND)) as u32;
    let (mut memory, mut tally) = (Memory::default(), BTreeMap::new());
    for step in 0..steps {
        thread::sleep((Duration::from_secs(step.into()) / STEPS_PER_SECOND).saturating_sub(began.elapsed()));
        let may_kill = step < steps / 2;
        chaos.tend(step);
        let done = match () {
            _ if step == steps / 4 => chaos.restart_api_server(),
            _ if random.random_bool(SHARE_OF_FAULTS) => chaos.strike(&mut random, step, may_kill),
            _ => fleet.change(&mut random),
        };
        *tally.entry(done).or_insert(0) += 1;
        if !may_kill && step % STEPS_PER_SECOND == 0 {
            memory.sample(host);
        }
    }
    let tally: Vec<_> = tally.iter().map(|(what, count)| format!("{count} {what}")).collect();
    println!("in {:.0} s: {}", began.elapsed().as_secs_f64(), tally.join(", "));
    memory
}

/// What the host writes in a forced pass over every parent, and then in its first after a restart.
fn writes_at_rest(host: &Host, fleet: &Fleet) -> Vec<String> {
    let wait_passes = |count| {
        wait_until("every parent has a pass", || metric(host, "pintle_reconciles_total") >= count);
        wait_until("the queue is empty", || metric(host, "pintle_queue_depth") == 0);
        host.settle();
    };
    wait_passes(0);
    host.proxy().clear();
    let before = metric(host, "pintle_reconciles_total");
    fleet.touch();
    wait_passes(before + fleet.size());
    host.restart();
    wait_passes(fleet.size());
    // The object counts of a PluginStatus trail behind.
    let writes = host.proxy().matching(|request| request.is_write() && request.resource != "pluginstatuses");
    writes.iter().map(|write| format!("{write:?}")).collect()
}

/// The sum of a metric's series.
fn metric(host: &Host, name: &str) -> usize {
    let metrics = host.metrics();
    let series = metrics.lines().filter(|line| line.starts_with(name));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok()).sum()
}
