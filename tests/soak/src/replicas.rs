//! The host's two replicas, and how they come and go.

use std::{fs, path::PathBuf};

use pintle_harness::{Host, Request, Test, eventually};

pub const MEMORY_BUDGET_MIB: u32 = 1024;

pub struct Replicas<'a> {
    t: &'a Test,
    pub hosts: [Host; 2],
}

fn name(index: usize) -> String {
    format!("replica-{index}")
}

fn cache(t: &Test, index: usize) -> PathBuf {
    t.dir().join(name(index))
}

impl<'a> Replicas<'a> {
    pub fn start(t: &'a Test) -> Self {
        let start = |index| {
            t.host_with()
                .switch("--leader-elect")
                .env("HOSTNAME", name(index))
                .flag("--cache-dir", cache(t, index))
                .flag("--memory-budget", format!("{MEMORY_BUDGET_MIB}Mi"))
                .flag("--log-level", "info")
                .flag("--watch-idle-timeout", "15s")
                .start()
        };
        Self { t, hosts: [0, 1].map(start) }
    }

    /// The index of the one that last held the Lease, or of the first if the Lease names nobody.
    pub fn leader(&self) -> usize {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/pintle", self.t.host_ns);
        let lease = self.t.cluster.api().get(&path).map(|answer| answer.body).unwrap_or_default();
        usize::from(lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| holder.starts_with(&name(1))))
    }

    pub fn wait_ready(&self) {
        for host in &self.hosts {
            eventually("the replica is ready", || host.admin("/readyz").success());
        }
    }

    /// As a new Pod, which has an empty cache.
    pub fn replace(&self, index: usize) {
        self.hosts[index].kill();
        fs::remove_dir_all(cache(self.t, index)).expect("the replica has a cache");
        self.hosts[index].restart();
    }

    pub fn writes(&self) -> Vec<Request> {
        self.hosts.iter().flat_map(|host| host.proxy().writes()).collect()
    }
}

/// The sum of a metric's series for one plugin.
pub fn metric(host: &Host, name: &str, plugin: &str) -> f64 {
    let (metrics, prefix) = (host.metrics(), format!("{name}{{plugin=\"{plugin}\""));
    let series = metrics.lines().filter(|line| line.starts_with(&prefix));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}
