//! The cluster and the runtime around `decide`. The invariants that hold at every moment are asserted here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use pintle_lifecycle::{Action, Definition, Failure, Job, Mode, Observed, Output, Parent, Peer, Peers, Spec, decide};
use pintle_model::{
    id::Name,
    object::Object,
    pluginstatus::{Build, PluginStatus, Settings},
    registration::Registration,
    reply::Problem,
    rollout::Phase,
    status::READY,
};
use serde_json::json;

use crate::images::{self, BAD, HARMFUL, MISSING, NO_FINALIZER, WIDER};

pub const SHARDS: [&str; 3] = ["", "", "east"];
pub const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, PartialEq)]
pub struct ConfigMap {
    pub data: BTreeMap<String, String>,
    pub approved: Option<String>,
    pub shard: &'static str,
    created: Timestamp,
}

impl ConfigMap {
    pub fn spec(&self) -> Spec {
        Spec {
            settings: Settings::new(&self.data, ""),
            paused: Registration::parse_paused(&self.data),
            approved: self.approved.clone(),
            shard: self.shard.into(),
        }
    }
}

/// One version of a PluginStatus.
pub struct Stored {
    pub status: PluginStatus,
    shard: String,
    peer: Peer,
}

pub struct Thing {
    pub namespace: &'static str,
    labels: BTreeMap<String, String>,
    /// The object while it is unready, and while it is ready.
    objects: [Arc<Object>; 2],
    /// No build can make it ready.
    is_broken: bool,
    is_ready: bool,
    pub is_terminating: bool,
    pub finalizers: BTreeSet<&'static str>,
    pub served_by: Option<String>,
}

/// What fails until it is mended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Load,
    Check,
    /// It fails after it has written the CRD.
    Install,
    Release,
    Store,
}

pub struct Task {
    pub observed: Observed,
    /// Its own bid, and whether it is loading.
    peer: Peer,
    pub jobs: Vec<Job>,
    readiness: BTreeMap<usize, bool>,
    /// It decides only when the runtime would wake it, so a missing timer shows as a failure to come to rest.
    is_woken: bool,
    until: Option<Timestamp>,
}

/// Its watches lag until [`World::deliver`].
#[derive(Default)]
pub struct Replica {
    pub leads: bool,
    config_maps: BTreeMap<&'static str, ConfigMap>,
    statuses: BTreeMap<&'static str, Arc<Stored>>,
    pub tasks: BTreeMap<&'static str, Task>,
}

#[derive(Default)]
pub struct World {
    pub now: Timestamp,
    pub config_maps: BTreeMap<&'static str, ConfigMap>,
    pub statuses: BTreeMap<&'static str, Arc<Stored>>,
    pub things: Vec<Thing>,
    pub replicas: [Replica; 3],
    pub faults: BTreeSet<Fault>,
    /// The digest whose CRD was written last.
    crd: String,
    pub crd_writes: usize,
    /// Every action but a wait, and every event, to print on a failure.
    pub history: Vec<String>,
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.history[self.history.len().saturating_sub(120)..].join("\n"));
        }
    }
}

impl Replica {
    fn wake_all(&mut self) {
        self.tasks.values_mut().for_each(|task| task.is_woken = true);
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
    /// With a leader in each shard, and four parents in two namespaces.
    pub fn new() -> Self {
        let mut world = Self::default();
        world.elect(0);
        world.elect(2);
        for namespace in ["x", "y", "x", "y"] {
            world.create_thing(namespace, false);
        }
        world
    }

    pub fn create_thing(&mut self, namespace: &'static str, is_broken: bool) {
        self.now += Duration::from_secs(1);
        let index = self.things.len();
        let labels = BTreeMap::from([("odd".to_owned(), (index % 3 % 2 == 1).to_string())]);
        let object = |ready: &str| {
            let metadata = json!({
                "name": format!("p{index}"), "namespace": namespace, "uid": index.to_string(), "labels": labels,
                "creationTimestamp": self.now,
            });
            let ready = json!({"type": "Ready", "status": ready, "reason": "Probe", "message": "as it answered"});
            let object = json!({"metadata": metadata, "status": {"conditions": [ready]}});
            Arc::new(Object::parse(&Arc::new(images::parent_kind()), &object.to_string()).unwrap())
        };
        let objects = [object("False"), object("True")];
        let finalizers = BTreeSet::new();
        let (is_ready, is_terminating, served_by) = (false, false, None);
        self.things.push(Thing {
            namespace,
            labels,
            objects,
            is_broken,
            is_ready,
            is_terminating,
            finalizers,
            served_by,
        });
        self.replicas.iter_mut().for_each(Replica::wake_all);
    }

    /// Sets one key of a registration, which is created if need be. An empty value removes the key.
    pub fn edit(&mut self, name: &'static str, key: &str, value: &str) {
        self.history.push(format!("{name}: {key} = {value:?}"));
        let data = BTreeMap::from([("image".into(), "v1".into())]);
        let new = ConfigMap { data, approved: None, shard: "", created: self.now };
        let data = &mut self.config_maps.entry(name).or_insert(new).data;
        match value {
            "" => data.remove(key),
            _ => data.insert(key.into(), value.into()),
        };
    }

    pub fn status(&self, name: &str) -> &PluginStatus {
        &self.statuses[name].status
    }

    pub fn reason(&self, name: &str) -> String {
        self.status(name).condition(READY).unwrap().reason
    }

    /// Ends the term of the shard's leader, and begins one of this replica.
    pub fn elect(&mut self, index: usize) {
        self.history.push(format!("replica {index} leads"));
        for (other, replica) in self.replicas.iter_mut().enumerate() {
            if SHARDS[other] == SHARDS[index] {
                replica.leads = other == index;
                for task in replica.tasks.values_mut() {
                    task.observed.change_term(replica.leads, self.now);
                    task.jobs.retain(|job| task.observed.jobs.contains(job));
                    task.readiness.clear();
                }
                replica.wake_all();
            }
        }
        self.deliver(index, true, true);
    }

    /// It comes back as a standby.
    pub fn crash(&mut self, index: usize) {
        self.history.push(format!("replica {index} crashes"));
        self.replicas[index] = Replica::default();
        self.deliver(index, true, true);
    }

    /// Lets a replica's watches catch up.
    pub fn deliver(&mut self, index: usize, config_maps: bool, statuses: bool) {
        let replica = &mut self.replicas[index];
        if config_maps && replica.config_maps != self.config_maps {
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
        let (spec, seen) = (replica.config_maps.get(name).map(ConfigMap::spec), replica.statuses.get(name).cloned());
        let task = replica.tasks.get_mut(name).unwrap();
        task.is_woken = true;
        task.observed.peers = peers;
        task.observed.status_shard = seen.as_ref().map(|seen| seen.shard.clone());
        let absent = PluginStatus::default();
        let stored = seen.as_ref().map_or(&absent, |seen| &seen.status);
        task.observed.watches.parents.clear();
        if let Some(controller) = task.observed.serving.controller.as_ref().filter(|_| stored.rollout.is_some()) {
            let registration = controller.build.settings.parse().unwrap();
            for (at, thing) in self.things.iter().enumerate().filter(|(_, thing)| thing.is_selected(&registration)) {
                let object = thing.objects[usize::from(thing.is_ready)].clone();
                task.observed.watches.parents.push(Parent { object, is_ready: task.readiness.get(&at).copied() });
            }
        }

        let action = decide(stored, spec.as_ref(), &task.observed, now);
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
                    status.rejected_digests.iter().all(|digest| digest == BAD),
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
        self.assert_safe(index, name, spec.as_ref(), stored);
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
        for (other_index, other_name, _) in self.reconcilers() {
            // Registrations in two shards learn of each other only from what they have stored.
            let must_exclude = other_name == name || SHARDS[other_index] == SHARDS[index];
            assert!(!must_exclude || (other_index, other_name) == (index, name), "two builds serve the same parents");
        }
    }

    /// The replica, the registration and the stable build of each controller that has all parents.
    pub fn reconcilers(&self) -> Vec<(usize, &'static str, &Build)> {
        let tasks =
            self.replicas.iter().enumerate().flat_map(|(index, it)| it.tasks.iter().map(move |task| (index, task)));
        let controllers =
            tasks.filter_map(|(index, (name, task))| Some((index, *name, task.observed.serving.controller.as_ref()?)));
        controllers
            .filter(|(.., it)| it.mode != Mode::FinalizeOnly)
            .map(|(index, name, it)| (index, name, &it.build))
            .collect()
    }

    /// Ends one of the task's jobs, counted round. Tells whether it had any.
    pub fn finish_job(&mut self, index: usize, name: &'static str, which: usize) -> bool {
        let Some(task) = self.replicas[index].tasks.get_mut(name).filter(|task| !task.jobs.is_empty()) else {
            return false;
        };
        let job = task.jobs.remove(which % task.jobs.len());
        let result = self.perform(name, &job).map_err(|reason| Failure::from(Problem::new(reason, "it failed")));
        let task = self.replicas[index].tasks.get_mut(name).unwrap();
        task.observed.jobs.finish(&job, result, self.now);
        task.is_woken = true;
        true
    }

    fn perform(&mut self, name: &str, job: &Job) -> Result<Output, &'static str> {
        let faults = self.faults.clone();
        let unless = |fault, reason| if faults.contains(&fault) { Err(reason) } else { Ok(()) };
        let done_if = |holds: bool| if holds { Ok(Output::Done) } else { Err("NotSo") };
        match job {
            Job::Resolve(settings) if settings.image() == MISSING => Err("ImageNotFound"),
            Job::Resolve(settings) => Ok(Output::Digest(settings.image().into())),
            Job::Load(build) => unless(Fault::Load, "SecretMissing").map(|()| Output::Loaded(images::load(build))),
            Job::Check(_) => unless(Fault::Check, "MissingRights").map(|()| Output::Done),
            Job::Install { crd, .. } => {
                if self.crd != crd.digest {
                    self.crd.clone_from(&crd.digest);
                    self.crd_writes += 1;
                }
                let is_stable = self.statuses.get(name).is_some_and(|stored| stored.status.digest == crd.digest);
                if !is_stable {
                    unless(Fault::Install, "WebhookFailed")?;
                }
                Ok(Output::Definition(Definition::default()))
            }
            Job::ReadCrd(_) => Ok(Output::Definition(Definition::default())),
            Job::Shadow { candidate, .. } if candidate.digest == HARMFUL => Ok(Output::Objections(vec!["harm".into()])),
            Job::Shadow { .. } => Ok(Output::Objections(Vec::new())),
            Job::Release { scope, except } => {
                unless(Fault::Release, "Forbidden")?;
                let Some(stored) = self.statuses.get(name) else { return Err("Gone") };
                let plugin = images::plugin_of(&stored.status.digest);
                let mut terminating = 0;
                for thing in self.things.iter_mut().filter(|thing| scope.contains(thing.namespace)) {
                    match except {
                        Some(except) if except.contains(thing.namespace) => {}
                        _ if thing.is_terminating => terminating += usize::from(thing.finalizers.contains(plugin)),
                        _ => drop(thing.finalizers.remove(plugin)),
                    }
                }
                Ok(Output::Terminating(terminating))
            }
            Job::RemoveAdmission => Ok(Output::Done),
            Job::KeepConversion => Ok(Output::Converts(false)),
            Job::ConfirmShard(shard) => done_if(self.config_maps.get(name).map(|live| live.shard) == shard.as_deref()),
            Job::AwaitLeaderless(shard) => done_if(!(0..3).any(|at| SHARDS[at] == shard && self.replicas[at].leads)),
        }
    }

    /// Gives a pass to the parents for which `is_due` holds. Tells whether that changed anything.
    pub fn reconcile(&mut self, index: usize, name: &str, mut is_due: impl FnMut() -> bool) -> bool {
        let Some(task) = self.replicas[index].tasks.get_mut(name) else { return false };
        let Some(controller) = task.observed.serving.controller.as_ref().filter(|it| it.mode != Mode::Paused) else {
            return false;
        };
        let (registration, mut has_changed) = (controller.build.settings.parse().unwrap(), false);
        let plugin = images::plugin_of(&controller.build.digest);
        for (at, thing) in self.things.iter_mut().enumerate().filter(|_| is_due()) {
            let moved = controller.moved.as_ref().filter(|moved| moved.cohort.contains(&thing.objects[0]));
            let Some(build) = moved.map_or(Some(&controller.build), |moved| moved.candidate.as_ref()) else { continue };
            if !thing.is_in(&registration) || (controller.mode == Mode::FinalizeOnly && !thing.is_terminating) {
                continue;
            }
            if !thing.is_selected(&registration) {
                // Only a build that finalizes looks for parents outside its selector.
                if controller.build.digest != NO_FINALIZER || registration.selector.matches(&thing.labels) {
                    has_changed |= thing.finalizers.remove(plugin);
                }
                continue;
            }
            has_changed |= match build.digest.as_str() {
                NO_FINALIZER => thing.finalizers.remove(plugin),
                _ => thing.finalizers.insert(plugin),
            };
            thing.is_ready = !thing.is_broken && build.digest != BAD;
            thing.served_by = Some(build.digest.clone());
            if moved.is_some() {
                has_changed |= task.readiness.insert(at, thing.is_ready) != Some(thing.is_ready);
            }
        }
        task.is_woken |= has_changed;
        has_changed
    }

    /// Runs until only the passing of time could change anything.
    pub fn settle(&mut self) {
        for _ in 0..500 {
            let mut is_busy = false;
            for index in 0..3 {
                self.deliver(index, true, true);
                for name in NAMES {
                    is_busy |= self.step(index, name);
                    is_busy |= self.finish_job(index, name, 0);
                }
            }
            for (index, name) in (0..3).flat_map(|index| NAMES.map(|name| (index, name))) {
                is_busy = is_busy || self.reconcile(index, name, || true);
            }
            if !is_busy {
                return;
            }
        }
        panic!("it does not come to rest");
    }

    /// Lets time pass in that many steps, and settles after each.
    pub fn wait(&mut self, steps: u32, seconds_each: u64) {
        self.settle();
        for _ in 0..steps {
            self.now += Duration::from_secs(seconds_each);
            self.settle();
        }
    }
}

impl Thing {
    pub fn is_in(&self, registration: &Registration) -> bool {
        registration.namespaces.is_empty() || registration.namespaces.iter().any(|listed| listed == self.namespace)
    }

    pub fn is_selected(&self, registration: &Registration) -> bool {
        self.is_in(registration) && registration.selector.matches(&self.labels) && !self.is_terminating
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
