//! What the probes answer: whether this replica is stuck, and whether it can run what the leader can.

use std::{collections::BTreeMap, time::Duration};

use pintle_cluster::{
    lease::{Ability, Leader},
    pulse::{Pulse, STUCK_AFTER},
};
use pintle_model::text;
use tokio::{sync::watch, time::sleep};

const BEAT_EVERY: Duration = Duration::from_secs(5);

/// The builds that should run and are not loaded on this replica, by `REGISTRATION@DIGEST`.
pub type MissingBuilds = BTreeMap<String, MissingBuild>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MissingBuild {
    /// It is false while the first attempt is under way.
    pub has_failed: bool,
    /// Whether the PluginStatus says that the leader has loaded the registration.
    pub is_reported_loaded: bool,
}

/// A probe's answer. An error says why it fails.
pub type Probe = Result<(), String>;

pub struct Health {
    pub runtime: Pulse,
    /// `None` for a host that elects no leader.
    pub lease: Option<Pulse>,
    pub ability: watch::Sender<Ability>,
    readiness: watch::Sender<Probe>,
}

impl Health {
    pub fn new(leader_elect: bool) -> Self {
        Self {
            runtime: Pulse::default(),
            lease: leader_elect.then(Pulse::default),
            ability: watch::Sender::default(),
            readiness: watch::Sender::new(Err("not synced".into())),
        }
    }

    pub fn liveness(&self) -> Probe {
        let stuck = |part| Err(format!("{part} has been stuck for over {} s", STUCK_AFTER.as_secs()));
        if self.runtime.is_stuck() {
            return stuck("the runtime");
        }
        if self.lease.as_ref().is_some_and(Pulse::is_stuck) {
            return stuck("the Lease's thread");
        }
        Ok(())
    }

    pub fn readiness(&self) -> Probe {
        self.readiness.borrow().clone()
    }

    /// Runs `work`, and beats the runtime's pulse for as long as both its thread and the runtime's workers get on.
    pub async fn beat_during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                ended = &mut work => return ended,
                _ = tokio::spawn(sleep(BEAT_EVERY)) => self.runtime.beat(),
            }
        }
    }

    /// `has_started` says whether every registration has been tried once.
    pub fn update(&self, has_started: bool, missing: &MissingBuilds, leader: &Leader) {
        let ability = Ability { has_started, missing: missing.keys().cloned().collect() };
        self.ability.send_if_modified(|before| std::mem::replace(before, ability.clone()) != ability);
        if !has_started {
            return;
        }
        let before = self.readiness();
        // Every standby takes a moment to load an upgrade, and goes on answering with the build before.
        let counted = missing.iter().filter(|(_, build)| build.has_failed || before.is_err());
        let behind: Vec<_> = counted.filter(|(name, build)| may_run(leader, name, build)).map(|it| it.0).collect();
        if behind.is_empty() {
            self.readiness.send_modify(|readiness| *readiness = Ok(()));
            return;
        }
        let cause = format!("this replica has not loaded {}, which another may run", text::some_of(behind, ", "));
        if before.as_ref().err() != Some(&cause) {
            tracing::warn!(cause, "not ready");
            self.readiness.send_modify(|readiness| *readiness = Err(cause));
        }
    }
}

/// Whether the leader runs a build that this replica lacks, or has yet to say.
fn may_run(leader: &Leader, name: &str, build: &MissingBuild) -> bool {
    match leader {
        Leader::Unknown => true,
        Leader::ThisReplica => false,
        Leader::Peer { missing: Some(missing) } => !missing.contains(name),
        Leader::Peer { missing: None } => build.is_reported_loaded,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn liveness_fails_for_as_long_as_the_runtime_or_the_leases_thread_is_stuck() {
        let health = Health::new(true);
        health.beat_during(sleep(2 * STUCK_AFTER)).await;
        assert_eq!(health.liveness(), Err("the Lease's thread has been stuck for over 30 s".into()));
        sleep(2 * STUCK_AFTER).await;
        health.lease.as_ref().unwrap().beat();
        assert_eq!(health.liveness(), Err("the runtime has been stuck for over 30 s".into()));
        health.beat_during(sleep(2 * BEAT_EVERY)).await;
        assert_eq!(health.liveness(), Ok(()));
    }

    #[test]
    fn a_load_under_way_keeps_a_new_replica_unready_and_a_ready_one_ready() {
        let (health, leader) = (Health::new(true), Leader::Peer { missing: Some(["bad@1".into()].into()) });
        let is_ready = |name: &str, has_failed| {
            health.update(
                true,
                &[(name.into(), MissingBuild { has_failed, is_reported_loaded: true })].into(),
                &leader,
            );
            health.readiness().is_ok()
        };
        assert!(!is_ready("good@1", false));
        assert!(is_ready("bad@1", true));
        assert!(is_ready("good@2", false));
        assert!(!is_ready("good@2", true));
    }

    #[test]
    fn a_leader_of_an_earlier_release_is_judged_by_the_plugin_status() {
        for is_reported_loaded in [false, true] {
            let health = Health::new(true);
            let missing = [("a@1".into(), MissingBuild { has_failed: true, is_reported_loaded })].into();
            health.update(true, &missing, &Leader::Peer { missing: None });
            assert_eq!(health.readiness().is_err(), is_reported_loaded);
        }
    }
}
