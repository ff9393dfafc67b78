//! Whether the host's resident memory levels off, and stays within its budget.

use std::process::Command;

use pintle_harness::{Host, run};

use crate::replicas::MEMORY_BUDGET_MIB;

/// The objects themselves grow by about this much, as parents gain members.
const TOLERANCE: f64 = 0.15;

/// In MiB, at even intervals, of the larger replica.
#[derive(Default)]
pub struct Memory(Vec<f64>);

impl Memory {
    pub fn sample(&mut self, hosts: &[Host]) {
        let resident = |host: &Host| {
            let kib = run(Command::new("ps").args(["-o", "rss=", "-p", &host.pid().to_string()])).stdout;
            kib.trim().parse::<f64>().ok().map(|kib| kib / 1024.0)
        };
        self.0.extend(hosts.iter().filter_map(resident).max_by(f64::total_cmp));
    }

    pub fn excess(&self) -> Option<String> {
        let peak = self.0.iter().copied().fold(0.0, f64::max);
        println!("the largest sample is {peak:.1} MiB, of a budget of {MEMORY_BUDGET_MIB}");
        (peak > f64::from(MEMORY_BUDGET_MIB)).then(|| format!("{peak:.1} MiB"))
    }

    /// Compares the medians of the second and the last third. The first is for warming up.
    pub fn growth(&self) -> Option<String> {
        let third = self.0.len() / 3;
        if third == 0 {
            return Some("the run was too short to tell".into());
        }
        let medians = [0, 1, 2].map(|index| {
            let mut samples = self.0[index * third..][..third].to_vec();
            samples.sort_by(f64::total_cmp);
            samples[third / 2]
        });
        println!("resident MiB in each third of the time since the kills ended: {medians:.1?}");
        let [_, middle, last] = medians;
        (last > middle * (1.0 + TOLERANCE)).then(|| format!("from {middle:.1} to {last:.1} MiB"))
    }
}
