//! Starting a contestant, and asking it how it stands.

use std::{env, ops::Deref, process::Command};

use clap::ValueEnum;
use pintle_harness::{Process, block_on, free_port, pintle_command, root, tool};
use rustix::process::Signal;

use crate::{
    stage::{Bench, PATIENCE, Stage, wait_until},
    usage::Usage,
};

/// What a contestant is to do. For Pintle, the cluster's registrations decide.
#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    CronTab,
    MyApp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contestant {
    Bare,
    Native,
    ControllerRuntime,
    Kopf,
    Pintle,
}

impl Contestant {
    pub const ALL: [Self; 5] = [Self::Bare, Self::Native, Self::ControllerRuntime, Self::Kopf, Self::Pintle];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare",
            Self::Native => "native",
            Self::ControllerRuntime => "controller-runtime",
            Self::Kopf => "Kopf",
            Self::Pintle => "Pintle",
        }
    }

    /// Returns at once. Each runs with its default settings, under the same account.
    pub fn start(self, bench: &Bench, stage: &Stage) -> Running {
        self.start_with(bench, stage, &[])
    }

    pub fn start_with(self, bench: &Bench, stage: &Stage, flags: &[&str]) -> Running {
        self.start_job(Job::CronTab, bench, stage, flags)
    }

    pub fn start_job(self, job: Job, bench: &Bench, stage: &Stage, flags: &[&str]) -> Running {
        let beside_us = |name| Command::new(env::current_exe().expect("this program has a path").with_file_name(name));
        let admin = format!("127.0.0.1:{}", free_port().expect("a port is free"));
        let mut command = match self {
            Self::Bare => beside_us("bench-bare"),
            Self::Native if job == Job::MyApp => beside_us("bench-native-myapp"),
            Self::Native => beside_us("bench-native"),
            Self::ControllerRuntime => {
                let mut command = beside_us("bench-controller-runtime");
                command.arg(if job == Job::MyApp { "myapp" } else { "crontab" });
                command
            }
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
        let process = process.expect("the contestant has been built");
        Running { usage: Usage { pid: process.id() }, process, admin, client: stage.api().client().clone() }
    }
}

/// Dropping it kills it.
pub struct Running {
    process: Process,
    usage: Usage,
    admin: String,
    client: reqwest::Client,
}

impl Deref for Running {
    type Target = Usage;

    fn deref(&self) -> &Usage {
        &self.usage
    }
}

impl Running {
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
