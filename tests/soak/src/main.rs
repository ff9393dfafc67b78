//! Churns parents on two replicas, under seeded faults and beside plugins that misbehave, then audits what the host did.

mod audit;
mod chaos;
mod fleet;
mod memory;
mod neighbours;
mod replicas;
mod restore;
mod witnesses;

use std::{
    collections::BTreeMap,
    ops::Range,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use pintle_harness::{Host, Options, Puppet, RegistryRelay, Test, eventually, json, wait_until};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use crate::{
    chaos::Chaos,
    fleet::Fleet,
    memory::Memory,
    neighbours::Neighbours,
    replicas::{Replicas, metric},
    restore::Snapshot,
    witnesses::Witnesses,
};

const MIN_DURATION: Duration = Duration::from_secs(10);
const STEPS_PER_SECOND: u32 = 10;
/// Of the steps. Most others change a parent or a child.
const SHARE_OF_FAULTS: f64 = 0.03;
const SHARE_OF_PROVOCATIONS: f64 = 0.02;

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

/// All that takes part in the run.
struct Stage<'a> {
    t: &'a Test,
    replicas: &'a Replicas<'a>,
    chaos: Chaos<'a>,
    fleet: Fleet<'a>,
    neighbours: Neighbours,
    witnesses: Witnesses<'a>,
    memory: Memory,
    /// The time whose writes the restore of etcd has undone.
    forgotten: Option<Range<Instant>>,
}

fn main() -> ExitCode {
    let soak = Soak::parse();
    if soak.duration < MIN_DURATION {
        eprintln!("--duration must be at least {}, to fit in every fault", humantime::format_duration(MIN_DURATION));
        return ExitCode::FAILURE;
    }
    let t = Test::private_with(&Options::default());
    let (replicas, registry) = (Replicas::start(&t), RegistryRelay::start(&t));
    let mut stage = Stage::set_up(&t, &replicas, &registry, soak.parents.into());
    println!(
        "churning {} parents for {} with seed {}",
        soak.parents,
        humantime::format_duration(soak.duration),
        soak.seed
    );
    stage.churn(&soak);
    stage.calm_down();

    let findings = stage.audit();
    for (what, cases) in &findings {
        println!("{} {what}", cases.len());
        cases.iter().take(10).for_each(|case| println!("    {case}"));
    }
    if findings.iter().all(|(_, cases)| cases.is_empty()) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl<'a> Stage<'a> {
    fn set_up(t: &'a Test, replicas: &'a Replicas, registry: &'a RegistryRelay, parents: usize) -> Self {
        let chaos = Chaos::install(t, replicas, registry);
        let neighbours = Neighbours::install(t, registry);
        t.cluster.wake_garbage_collector();
        let fleet = Fleet::create(t, parents);
        eventually("the parents are first reconciled", || fleet.convergence());
        let witness = ("puppet", t.apply(Puppet::new().parent("witness", json!({}))));
        let witnesses = Witnesses::new(t, [witness].into_iter().chain(neighbours.witnesses.clone()));
        Self { t, replicas, chaos, fleet, neighbours, witnesses, memory: Memory::default(), forgotten: None }
    }

    /// Replicas restart only in the first half, so that the second shows what a process does with its memory.
    fn churn(&mut self, soak: &Soak) {
        let (mut random, began) = (ChaCha8Rng::seed_from_u64(soak.seed), Instant::now());
        let steps = (soak.duration.as_secs_f64() * f64::from(STEPS_PER_SECOND)) as u32;
        let at_percent = |percent: u32| steps * percent / 100;
        let (mut tally, mut snapshot) = (BTreeMap::new(), None);
        for step in 0..steps {
            let step_began = Instant::now();
            let may_kill = step < at_percent(50);
            self.chaos.tend(step);
            self.witnesses.look();
            let done = match step {
                _ if step == at_percent(5) => self.chaos.begin_registry_outage(),
                _ if step == at_percent(10) => self.chaos.kill_able_replica(),
                _ if step == at_percent(20) => self.chaos.end_registry_outage(&self.witnesses),
                _ if step == at_percent(25) => {
                    self.chaos.lift_faults();
                    snapshot = Some(Snapshot::take(self.t, self.replicas));
                    "snapshot of etcd"
                }
                _ if step == at_percent(35) => self.restore(snapshot.take().expect("the snapshot comes first")),
                _ if step == at_percent(45) => self.chaos.restart_api_server(),
                _ if random.random_bool(SHARE_OF_FAULTS) => self.chaos.strike(&mut random, step, may_kill),
                _ if random.random_bool(SHARE_OF_PROVOCATIONS) => self.neighbours.provoke(&mut random),
                _ => self.fleet.change(&mut random),
            };
            *tally.entry(done).or_insert(0) += 1;
            if !may_kill && step % STEPS_PER_SECOND == 0 {
                self.memory.sample(&self.replicas.hosts);
            }
            thread::sleep((Duration::from_secs(1) / STEPS_PER_SECOND).saturating_sub(step_began.elapsed()));
        }
        let tally: Vec<_> = tally.iter().map(|(what, count)| format!("{count} {what}")).collect();
        println!("in {:.0} s: {}", began.elapsed().as_secs_f64(), tally.join(", "));
    }

    fn restore(&mut self, snapshot: Snapshot) -> &'static str {
        self.chaos.lift_faults();
        self.forgotten = Some(snapshot.restore(self.t, self.replicas));
        self.fleet.apply_again();
        "restore of etcd"
    }

    fn calm_down(&mut self) {
        let calmed = Instant::now();
        self.chaos.end();
        self.fleet.revive();
        eventually("everything converges", || {
            self.fleet.convergence().inspect_err(|_| thread::sleep(Duration::from_secs(1)))
        });
        println!("converged {:.0} s after the last fault", calmed.elapsed().as_secs_f64());
        self.witnesses.wait_served();
        self.replicas.wait_ready();

        self.neighbours.wait_failing();
        let throttled = || metric(self.leader(), "pintle_throttled_seconds_total", "flooder");
        wait_until("the flooder is throttled", || throttled() > 0.0);
        println!("the last leader throttled the flooder for {:.0} s", throttled());
        self.neighbours.remove();
    }

    fn audit(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut writes = self.replicas.writes();
        writes.retain(|write| write.namespace != self.neighbours.namespace);
        writes.retain(|write| !self.forgotten.as_ref().is_some_and(|forgotten| forgotten.contains(&write.received)));
        let mut findings = audit::of(self.t, &writes);
        findings.push(("silent operators", self.witnesses.silences()));
        findings.push(("writes at rest", self.writes_at_rest()));
        findings.push(("signs of growing memory", self.memory.growth().into_iter().collect()));
        findings.push(("excesses of the memory budget", self.memory.excess().into_iter().collect()));
        findings
    }

    fn leader(&self) -> &'a Host {
        &self.replicas.hosts[self.replicas.leader()]
    }

    /// What the leader writes in a forced pass over every parent, and then in its first after a restart.
    fn writes_at_rest(&self) -> Vec<String> {
        let leader = self.replicas.leader();
        self.replicas.hosts[1 - leader].stop();
        let host = &self.replicas.hosts[leader];
        let passes = || metric(host, "pintle_reconciles_total", "puppet") as usize;
        let wait_passes = |count| {
            wait_until("every parent has a pass", || passes() >= count);
            wait_until("the queue is empty", || metric(host, "pintle_queue_depth", "puppet") == 0.0);
            host.settle();
        };
        wait_passes(self.fleet.size());
        host.proxy().clear();
        let before = passes();
        self.fleet.touch();
        wait_passes(before + self.fleet.size());
        host.restart();
        wait_passes(self.fleet.size());
        // The object counts of a PluginStatus trail behind.
        let writes = host.proxy().matching(|request| request.is_write() && request.resource != "pluginstatuses");
        writes.iter().map(|write| format!("{write:?}")).collect()
    }
}
