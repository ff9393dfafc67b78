//! The simulated cluster, and the events that can happen in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use pintle_lifecycle::{Mode, Peer, Spec};
use pintle_model::{
    id::Kind,
    pluginstatus::{Build, PluginStatus, Settings},
    registration::Registration,
    status::READY,
};

use crate::{
    replica::Replica,
    things::{Thing, served_kinds},
};

pub const SHARDS: [&str; 3] = ["", "", "east"];
pub const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, PartialEq)]
pub struct ConfigMap {
    pub data: BTreeMap<String, String>,
    pub approved: Option<String>,
    pub shard: &'static str,
    pub created: Timestamp,
}

impl ConfigMap {
    pub fn spec(&self) -> Spec {
        let settings = Settings::new(&self.data, "");
        Spec {
            registration: settings.parse(),
            settings,
            paused: Registration::parse_paused(&self.data),
            approved: self.approved.clone(),
            shard: self.shard.into(),
        }
    }
}

/// One version of a PluginStatus.
pub struct Stored {
    pub status: PluginStatus,
    pub shard: String,
    pub peer: Peer,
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

#[derive(Default)]
pub struct World {
    pub now: Timestamp,
    pub config_maps: BTreeMap<&'static str, ConfigMap>,
    pub statuses: BTreeMap<&'static str, Arc<Stored>>,
    pub things: Vec<Thing>,
    pub replicas: [Replica; 3],
    pub faults: BTreeSet<Fault>,
    /// The digest whose CRD was written last.
    pub crd: String,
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

    /// The kinds that one of the [`World::reconcilers`] serves, with those that only its candidate has.
    pub fn kinds_served_by(&self, index: usize, name: &str) -> Vec<Kind> {
        served_kinds(self.replicas[index].tasks[name].observed.serving.controller.as_ref().unwrap())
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
