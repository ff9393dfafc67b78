//! Starting a contestant, and what the kernel says that it has used.

use std::{env, fs, process::Command, thread::sleep, time::Duration};

use clap::ValueEnum;
use pintle_harness::{Process, block_on, free_port, pintle_command, root, tool};
use rustix::process::Signal;

use crate::stage::{Bench, PATIENCE, Stage, wait_until};

/// The unit of CPU time in /proc, on every architecture that Kubernetes runs on.
pub const TICK: Duration = Duration::from_millis(10);
const QUIET: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contestant {
    Bare,
    Native,
    Kopf,
    Pintle,
}

impl Contestant {
    pub const ALL: [Self; 4] = [Self::Bare, Self::Native, Self::Kopf, Self::Pintle];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare",
            Self::Native => "native",
            Self::Kopf => "Kopf",
            Self::Pintle => "Pintle",
        }
    }

    /// Returns at once. Each runs with its default settings, under the same account.
    pub fn start(self, bench: &Bench, stage: &Stage) -> Running {
        self.start_with(bench, stage, &[])
    }

    pub fn start_with(self, bench: &Bench, stage: &Stage, flags: &[&str]) -> Running {
        let beside_us = |name| Command::new(env::current_exe().expect("this program has a path").with_file_name(name));
        let admin = format!("127.0.0.1:{}", free_port().expect("a port is free"));
        let mut command = match self {
            Self::Bare => beside_us("bench-bare"),
            Self::Native => beside_us("bench-native"),
            Self::Kopf => {
                let mut command = Command::new(tool("kopf"));
                command.args(["run", "--standalone", "--all-namespaces", "--quiet"]);
                command.arg(root().join("tests/bench/contestants/with_kopf.py")).env("PYTHONDONTWRITEBYTECODE", "1");
                command
            }
            Self::Pintle => {
                let mut command = pintle_command();
                command.args(["run", "--allow-host-identity=false", "--admin-addr", &admin]);
                command.arg("--cache-dir").arg(bench.folder("cache")).arg("--plugin-dir").arg(bench.plugin_dir());
                command
            }
        };
        let log = format!("{}-{admin}", self.name());
        let process = stage.plane.scratch().spawn(&log, command.args(flags).env("KUBECONFIG", &stage.kubeconfig));
        Running {
            process: process.expect("the contestant has been built"),
            admin,
            client: stage.api().client().clone(),
        }
    }
}

/// Dropping it kills it.
pub struct Running {
    process: Process,
    admin: String,
    client: reqwest::Client,
}

impl Running {
    /// User and system time of all its threads.
    pub fn cpu(&self) -> Duration {
        let stat = self.proc("stat");
        let (_, fields) = stat.rsplit_once(") ").expect("the name is in brackets");
        TICK * fields.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u32>().expect("a number")).sum::<u32>()
    }

    /// In MiB, with the resident pages of the program's own file.
    pub fn resident(&self) -> f64 {
        self.memory("VmRSS:")
    }

    /// The most that [`Running::resident`] has been.
    pub fn peak(&self) -> f64 {
        self.memory("VmHWM:")
    }

    /// [`Running::resident`] with the memory that its child processes do not share with it.
    pub fn resident_with_children(&self) -> f64 {
        let processes = fs::read_dir("/proc").expect("this is Linux");
        // Not every entry is a process, and one may end at any moment.
        let statuses = processes.filter_map(|entry| fs::read_to_string(entry.ok()?.path().join("status")).ok());
        let children = statuses.filter(|status| status.contains(&format!("\nPPid:\t{}\n", self.process.id())));
        self.resident() + children.filter_map(|status| mebibytes(&status, "RssAnon:")).sum::<f64>()
    }

    pub fn reset_peak(&self) {
        fs::write(format!("/proc/{}/clear_refs", self.process.id()), "5").expect("it is our child");
    }

    /// Waits until it has stopped computing. The scheduler's count is finer than [`Running::cpu`].
    pub fn wait_quiet(&self) {
        let computed = || {
            let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).expect("it is our child");
            let counts = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
            Duration::from_nanos(counts.filter_map(|counts| counts.split(' ').next()?.parse::<u64>().ok()).sum())
        };
        wait_until("the contestant is idle", || {
            let before = computed();
            sleep(QUIET);
            computed().abs_diff(before) < QUIET / 200
        });
    }

    pub fn hang_up(&mut self) {
        self.process.signal(Signal::HUP);
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Pintle only: waits until every plugin has been loaded and has its caches.
    pub fn wait_ready(&self) {
        wait_until("the host is ready", || self.admin("/readyz").is_some());
    }

    /// Pintle only: the sum of the series whose lines begin with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let text = self.admin("/metrics").unwrap_or_default();
        let series = text.lines().filter(|line| line.starts_with(prefix));
        series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    fn admin(&self, path: &str) -> Option<String> {
        let request = self.client.get(format!("http://{}{path}", self.admin)).timeout(PATIENCE);
        block_on(async { request.send().await.ok()?.error_for_status().ok()?.text().await.ok() })
    }

    fn memory(&self, field: &str) -> f64 {
        mebibytes(&self.proc("status"), field).expect("the contestant still runs")
    }

    fn proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.process.id())).expect("it is our child")
    }
}

fn mebibytes(status: &str, field: &str) -> Option<f64> {
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().expect("a number") / 1024.0)
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the end of the contestant's log\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
