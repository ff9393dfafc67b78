//! A host's loop around `decide`. The invariants that hold at every moment are asserted here.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use pintle_lifecycle::{Action, Job, Mode, Observed, Parent, Peer, Peers, Spec, decide};
use pintle_model::{id::Name, pluginstatus::PluginStatus, rollout::Phase, status::READY};
use serde_json::json;

use crate::{
    images::{self, WIDER},
    things::{selection, served_kinds},
    world::{ConfigMap, Fault, NAMES, SHARDS, Stored, World},
};

pub struct Task {
    pub observed: Observed,
    /// Its own bid, and whether it is loading.
    peer: Peer,
    pub jobs: Vec<Job>,
    pub readiness: BTreeMap<usize, bool>,
    /// It decides only when the runtime would wake it, so a missing timer shows as a failure to come to rest.
    pub is_woken: bool,
    until: Option<Timestamp>,
}

/// Its watches lag until [`World::deliver`].
#[derive(Default)]
pub struct Replica {
    pub leads: bool,
    config_maps: BTreeMap<&'static str, ConfigMap>,
    /// Those ConfigMaps, each parsed when it is first needed.
    specs: BTreeMap<&'static str, Arc<Spec>>,
    statuses: BTreeMap<&'static str, Arc<Stored>>,
    pub tasks: BTreeMap<&'static str, Task>,
}

impl Replica {
    pub fn wake_all(&mut self) {
        self.tasks.values_mut().for_each(|task| task.is_woken = true);
    }

    fn spec(&mut self, name: &'static str) -> Option<Arc<Spec>> {
        let config_map = self.config_maps.get(name)?;
        Some(self.specs.entry(name).or_insert_with(|| Arc::new(config_map.spec())).clone())
    }

    fn peers(&self, shard: &str) -> Peers {
        let peer = |name| {
            let stored = self.statuses.get(name);
            let own = self.tasks.get(name).map(|task| task.peer.clone()).unwrap_or_default();
            Peer {
                created: self.config_maps.get(name).map(|config_map| config_map.created.to_string()),
                is_remote: stored.is_some_and(|stored| stored.shard != shard),
                bid: own.bid,
                is_loading: own.is_loading,
                ..stored.map(|stored| stored.peer.clone()).unwrap_or_default()
            }
        };
        Peers(NAMES.iter().map(|name| (Name::new("host", name), peer(name))).collect())
    }
}

impl World {
    /// Lets a replica's watches catch up.
    pub fn deliver(&mut self, index: usize, config_maps: bool, statuses: bool) {
        let replica = &mut self.replicas[index];
        if config_maps && replica.config_maps != self.config_maps {
            replica.specs.retain(|name, _| replica.config_maps.get(name) == self.config_maps.get(name));
            replica.config_maps = self.config_maps.clone();
            replica.wake_all();
        }
        if statuses && !replica.statuses.values().map(Arc::as_ptr).eq(self.statuses.values().map(Arc::as_ptr)) {
            replica.statuses = self.statuses.clone();
            replica.wake_all();
        }
        for name in NAMES {
            let is_ours = replica.config_maps.get(name).is_some_and(|config_map| config_map.shard == SHARDS[index])
                || replica.statuses.get(name).is_some_and(|stored| stored.shard == SHARDS[index]);
            if is_ours && !replica.tasks.contains_key(name) {
                let mut observed = Observed::new(Name::new("host", name), SHARDS[index], true, self.now);
                observed.leads = replica.leads;
                let peer = Peer { is_loading: true, ..Peer::default() };
                let (jobs, readiness) = Default::default();
                replica.tasks.insert(name, Task { observed, peer, jobs, readiness, is_woken: true, until: None });
            }
        }
    }

    /// Decides once and acts, if the task is awake. Tells whether it was.
    pub fn step(&mut self, index: usize, name: &'static str) -> bool {
        let (replica, now) = (&mut self.replicas[index], self.now);
        if !replica.tasks.get(name).is_some_and(|task| task.is_woken || task.until.is_some_and(|until| until <= now)) {
            return false;
        }
        let peers = Arc::new(replica.peers(SHARDS[index]));
        let (spec, seen) = (replica.spec(name), replica.statuses.get(name).cloned());
        let task = replica.tasks.get_mut(name).unwrap();
        task.is_woken = true;
        task.observed.peers = peers;
        task.observed.status_shard = seen.as_ref().map(|seen| seen.shard.clone());
        let absent = PluginStatus::default();
        let stored = seen.as_ref().map_or(&absent, |seen| &seen.status);
        task.observed.watches.parents.clear();
        if let Some(controller) = task.observed.serving.controller.as_ref().filter(|_| stored.rollout.is_some()) {
            let registration = selection(&controller.build);
            let kinds = served_kinds(controller);
            let things = self.things.iter().enumerate().filter(|(_, thing)| kinds.contains(thing.kind()));
            for (at, thing) in things.filter(|(_, thing)| thing.is_selected(&registration)) {
                let object = thing.objects[usize::from(thing.is_ready)].clone();
                task.observed.watches.parents.push(Parent { object, is_ready: task.readiness.get(&at).copied() });
            }
        }

        let action = decide(stored, spec.as_deref(), &task.observed, now);
        let is_current = seen.as_ref().map(Arc::as_ptr) == self.statuses.get(name).map(Arc::as_ptr);
        let may_store = is_current && !self.faults.contains(&Fault::Store);
        if !matches!(action, Action::Wait(_)) {
            self.history.push(format!("{now} replica {index} {name}: {}", summary(&action)));
        }
        assert!(task.observed.leads || !matches!(action, Action::Store { .. } | Action::Delete), "a standby writes");
        match action {
            Action::Serve(serving) => {
                let candidate = |serving: &pintle_lifecycle::Serving| serving.controller.as_ref()?.candidate().cloned();
                if candidate(&serving) != candidate(&task.observed.serving) {
                    task.readiness.clear();
                }
                if serving.controller != task.observed.serving.controller {
                    task.observed.watches.synced_since = serving.controller.as_ref().map(|_| now);
                }
                task.observed.serving = *serving;
            }
            Action::Bid(bid) => {
                task.peer.bid = bid;
                replica.wake_all();
            }
            Action::Store { .. } | Action::Delete if !may_store => {
                task.observed.store_after = Some(now + Duration::from_secs(1));
                self.deliver(index, false, true);
            }
            Action::Store { status, shard } => {
                assert!(
                    status.rejected_digests.iter().all(|digest| images::is_bad(digest)),
                    "a healthy candidate is rolled back"
                );
                let status: PluginStatus = serde_json::from_value(json!(status)).unwrap();
                let mut peer = Peer::default();
                peer.follow_status(&status, false);
                self.statuses.insert(name, Arc::new(Stored { status, shard, peer }));
                self.deliver(index, false, true);
            }
            Action::Remember(_) => panic!("nobody has deleted a PluginStatus by hand"),
            Action::Delete | Action::Exit => {
                if action == Action::Delete {
                    self.statuses.remove(name);
                }
                replica.tasks.remove(name);
                replica.wake_all();
                self.deliver(index, false, true);
            }
            Action::Wait(wait) => {
                let is_leaving = stored.running.as_ref().is_some_and(|running| running.leaving_since.is_some());
                let releases = wait.keep.iter().any(|job| matches!(job, Job::Release { .. }));
                let is_paused = spec.as_ref().is_some_and(|spec| spec.paused == Some(true));
                assert!(!(is_paused && releases && !is_leaving), "a paused plugin writes to its parents");
                task.observed.jobs.follow(&wait);
                task.jobs.retain(|job| wait.keep.contains(job));
                task.jobs.extend(wait.start);
                task.is_woken = false;
                task.until = wait.until;
                if !wait.loading && std::mem::take(&mut task.peer.is_loading) {
                    replica.wake_all();
                }
            }
        }
        self.assert_safe(index, name, spec.as_deref(), stored);
        true
    }

    /// What holds after any one action, of a task that has just seen `spec` and `stored`.
    fn assert_safe(&self, index: usize, name: &str, spec: Option<&Spec>, stored: &PluginStatus) {
        let Some(serving) = self.replicas[index].tasks.get(name).map(|task| &task.observed.serving) else { return };
        let moving = stored.rollout.as_ref().filter(|rollout| rollout.phase == Phase::Progressing);
        if let Some(converter) = &serving.converter
            && moving.is_some_and(|rollout| rollout.digest == WIDER)
            && stored.running.as_ref().unwrap().converter.as_ref().is_none_or(|stored| stored.digest == WIDER)
        {
            assert_eq!(converter.digest, WIDER, "a replica converts with a build that lacks a field");
        }
        let Some(controller) = &serving.controller else { return };
        if spec.is_some_and(|spec| spec.paused == Some(true)) {
            assert_eq!(controller.mode, Mode::Paused, "a pause does not hold");
        }
        if controller.mode == Mode::FinalizeOnly {
            return;
        }
        assert_eq!(controller.moved.is_some(), moving.is_some(), "parents move without a stored decision");
        let kinds = served_kinds(controller);
        assert!(
            kinds.iter().all(|kind| controller.definitions.contains_key(&kind.resource())),
            "a kind is served before its CRD is known"
        );
        assert!(controller.finalizing.iter().all(|it| !kinds.contains(&it.parent)), "a kind has two controllers");
        for (other_index, other_name, _) in self.reconcilers() {
            let other = self.replicas[other_index].tasks[other_name].observed.serving.controller.as_ref().unwrap();
            let shares_a_kind = served_kinds(other).iter().any(|kind| kinds.contains(kind));
            // Registrations in two shards learn of each other only from what they have stored.
            let must_exclude = other_name == name || (shares_a_kind && SHARDS[other_index] == SHARDS[index]);
            assert!(!must_exclude || (other_index, other_name) == (index, name), "two builds serve the same parents");
        }
    }
}

fn summary(action: &Action) -> String {
    match action {
        Action::Serve(serving) => {
            let controller = serving.controller.as_ref();
            format!("serve {:?}", controller.map(|it| (&it.build.digest, it.mode, it.candidate().map(|it| &it.digest))))
        }
        Action::Store { status, shard } => {
            let running = status.running.as_ref().map(|running| (running.leaving_since, &running.pending_releases));
            let rollout = status.rollout.as_ref().map(|rollout| (&rollout.digest, rollout.phase, rollout.step));
            let reason = status.condition(READY).map(|ready| ready.reason);
            format!("store in {shard:?}: {} {reason:?} {running:?} {rollout:?}", status.digest)
        }
        other => format!("{other:?}"),
    }
}
