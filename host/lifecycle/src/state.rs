//! The states of a registration, as one replica sees it.

use pintle_model::{
    pluginstatus::{PluginStatus, Running},
    reply::Problem,
    rollout::{Phase, Rollout},
};

use crate::{Claim, Observed, Spec};

/// The pause, the pending releases of finalizers and the converter are data in [`Running`], and so outlast any change
/// of state.
#[derive(Debug)]
pub enum State<'a> {
    /// Neither the ConfigMap nor the PluginStatus is this shard's.
    Absent,
    /// Another replica leads. This one answers webhooks, and is ready to take over.
    Standby,
    /// The ConfigMap names this shard, but the shard `from` has not let go of the PluginStatus.
    TakingOver { from: &'a str },
    /// The ConfigMap names the shard `to`, which waits for this one to stop.
    HandingOver { to: &'a str },
    /// Nothing has run yet.
    New { spec: &'a Spec },
    /// The stable build has every parent. An edit may be loading, in shadow, held, or rolled back.
    Running { spec: &'a Spec, running: &'a Running },
    /// A candidate has some of the parents.
    RollingOut { spec: &'a Spec, running: &'a Running, rollout: &'a Rollout },
    /// An older registration claims the same plugin name or parent kind.
    Yielding { spec: &'a Spec, running: &'a Running, conflict: Problem },
    /// The ConfigMap is gone.
    Unregistering { running: Option<&'a Running> },
}

impl<'a> State<'a> {
    pub fn of(stored: &'a PluginStatus, spec: Option<&'a Spec>, observed: &'a Observed) -> Self {
        let running = stored.running.as_ref();
        let other_owner = observed.status_shard.as_deref().filter(|owner| *owner != observed.shard);
        let owns_status = observed.status_shard.is_some() && other_owner.is_none();
        let Some(spec) = spec.filter(|spec| spec.shard == observed.shard) else {
            return match spec {
                // The leader still remembers what ran if the PluginStatus was deleted together with the ConfigMap.
                None if observed.leads && other_owner.is_none() => Self::Unregistering { running },
                _ if !owns_status => Self::Absent,
                Some(spec) if observed.leads => Self::HandingOver { to: &spec.shard },
                _ => Self::Standby,
            };
        };
        if !observed.leads {
            return Self::Standby;
        }
        if let Some(from) = other_owner {
            return Self::TakingOver { from };
        }
        let Some(running) = running else { return Self::New { spec } };
        let is_running = running.leaving_since.is_none();
        let claim = Claim::held(running, stored.rollout.as_ref());
        if let Err(conflict) = observed.peers.check(&observed.name, &claim, is_running) {
            return Self::Yielding { spec, running, conflict };
        }
        match progressing(stored) {
            Some(rollout) => Self::RollingOut { spec, running, rollout },
            None => Self::Running { spec, running },
        }
    }
}

/// The rollout, if it has moved parents to its candidate.
pub(crate) fn progressing(status: &PluginStatus) -> Option<&Rollout> {
    status.rollout.as_ref().filter(|rollout| rollout.phase == Phase::Progressing)
}
