//! A snapshot of etcd, and the return to it.

use std::{
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use pintle_harness::{Fault, Injected, Request, Test, run, tool, wait_until};

use crate::replicas::Replicas;

/// Longer than any delay that the proxy may still be applying to a write.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Snapshot {
    taken: Instant,
}

impl Snapshot {
    /// No write is under way meanwhile, so that the audit knows of each whether the snapshot has it.
    pub fn take(t: &Test, replicas: &Replicas) -> Self {
        let began = Instant::now();
        let _refusals = refuse_writes(replicas);
        thread::sleep(DRAIN);
        wait_until("the last writes are answered", || {
            replicas.writes().iter().all(|write| write.status.is_some() || write.received < began)
        });
        let etcdctl = |args: &[&str]| run(t.cluster.etcdctl(&tool("etcdctl")).args(args)).ok();
        etcdctl(&["snapshot", "save", "snapshot.db"]);
        etcdctl(&["snapshot", "restore", "snapshot.db", "--data-dir=restored"]);
        Self { taken: Instant::now() }
    }

    /// Returns the time whose writes the cluster has forgotten.
    pub fn restore(self, t: &Test, replicas: &Replicas) -> Range<Instant> {
        let refusals = refuse_writes(replicas);
        t.cluster.replace_etcd_data(&t.cluster.scratch().path().join("restored")).expect("the cluster starts again");
        let forgotten = self.taken..Instant::now();
        drop(refusals);
        // Kubernetes' own controllers need a restart after a restore.
        t.cluster.wake_garbage_collector();
        forgotten
    }
}

fn refuse_writes(replicas: &Replicas) -> [Injected; 2] {
    replicas.hosts.each_ref().map(|host| host.proxy().inject(Fault::Status(503), Request::is_write))
}
