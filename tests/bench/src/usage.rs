//! What the kernel says that a process has used.

use std::{fs, thread::sleep, time::Duration};

use crate::stage::wait_until;

/// The unit of CPU time in /proc, on every architecture that Kubernetes runs on.
pub const TICK: Duration = Duration::from_millis(10);
const QUIET: Duration = Duration::from_millis(400);

pub struct Usage {
    pub pid: u32,
}

impl Usage {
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

    /// The most that [`Usage::resident`] has been.
    pub fn peak(&self) -> f64 {
        self.memory("VmHWM:")
    }

    /// [`Usage::resident`] with the memory that its child processes do not share with it.
    pub fn resident_with_children(&self) -> f64 {
        let processes = fs::read_dir("/proc").expect("this is Linux");
        // Not every entry is a process, and one may end at any moment.
        let statuses = processes.filter_map(|entry| fs::read_to_string(entry.ok()?.path().join("status")).ok());
        let children = statuses.filter(|status| status.contains(&format!("\nPPid:\t{}\n", self.pid)));
        self.resident() + children.filter_map(|status| mebibytes(&status, "RssAnon:")).sum::<f64>()
    }

    pub fn reset_peak(&self) {
        fs::write(format!("/proc/{}/clear_refs", self.pid), "5").expect("it is our child");
    }

    /// How many TCP connections it has to a port.
    pub fn connections_to(&self, port: u16) -> usize {
        let files = fs::read_dir(format!("/proc/{}/fd", self.pid)).expect("it is our child");
        let files: Vec<_> = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).collect();
        let is_counted = |line: &&str| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let (remote, socket) = (fields[2], format!("socket:[{}]", fields[9]));
            remote.ends_with(&format!(":{port:04X}")) && files.contains(&socket.into())
        };
        self.proc("net/tcp").lines().skip(1).filter(is_counted).count()
    }

    /// Waits until it has stopped computing.
    pub fn wait_quiet(&self) {
        self.wait_below(0.005);
    }

    /// For a server, which never quite stops.
    pub fn wait_calm(&self) {
        self.wait_below(0.1);
    }

    /// The scheduler's count is finer than [`Usage::cpu`].
    fn wait_below(&self, share_of_a_core: f64) {
        let computed = || {
            let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).expect("it is our child");
            let counts = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
            Duration::from_nanos(counts.filter_map(|counts| counts.split(' ').next()?.parse::<u64>().ok()).sum())
        };
        wait_until("the process is idle", || {
            let before = computed();
            sleep(QUIET);
            computed().abs_diff(before) < QUIET.mul_f64(share_of_a_core)
        });
    }

    fn memory(&self, field: &str) -> f64 {
        mebibytes(&self.proc("status"), field).expect("the process still runs")
    }

    fn proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.pid)).expect("it is our child")
    }
}

fn mebibytes(status: &str, field: &str) -> Option<f64> {
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().expect("a number") / 1024.0)
}
