//! All registrations and PluginStatuses, of every shard, and what their tasks must know of each other.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use pintle_artifact::Artifact;
use pintle_cluster::{
    cache::{Cache, Change},
    watch::{WatchStates, Watched},
};
use pintle_lifecycle::{Job, Jobs, Peer, Peers};
use pintle_model::{
    id::{Kind, Name},
    keys,
    object::Object,
    pluginstatus::{self, Build, LOADED, PluginStatus},
    rollout::Phase,
    selector::Selector,
};
use tokio::sync::{mpsc, watch};

use super::serving::Server;
use crate::{
    health::{MissingBuild, MissingBuilds},
    host::Host,
};

/// The cache is trimmed towards this size, but never of what runs.
const ARTIFACT_CACHE_BYTES: u64 = 512 << 20;
const WAKE_DELAY_PER_PEER: Duration = Duration::from_millis(1);

pub struct Fleet {
    pub host: Arc<Host>,
    pub registrations: Cache,
    pub statuses: Cache,
    pub peers: watch::Sender<Arc<Peers>>,
    /// By registration. One that lacks no build has no entry.
    pub missing_builds: watch::Sender<HashMap<Name, MissingBuilds>>,
    artifacts: Mutex<HashMap<Name, Vec<Artifact>>>,
    trimming: tokio::sync::Mutex<()>,
}

/// The shard that an object is labelled with. It is empty for the default shard.
pub fn shard_of(object: &Object) -> String {
    object.meta().labels.remove(keys::SHARD).unwrap_or_default()
}

/// Wakes every registration's task if the edit changes anything.
fn edit_peer(peers: &watch::Sender<Arc<Peers>>, name: &Name, edit: impl FnOnce(&mut Peer)) {
    peers.send_if_modified(|peers| {
        let before = peers.0.get(name).cloned().unwrap_or_default();
        let mut after = before.clone();
        edit(&mut after);
        if after == before {
            return false;
        }
        match after == Peer::default() {
            true => Arc::make_mut(peers).0.remove(name),
            false => Arc::make_mut(peers).0.insert(name.clone(), after),
        };
        true
    });
}

/// Waits until a while after a peer has changed.
///
/// Every task waits here, and then goes through every peer. So the cost of starting a fleet would grow with the cube of
/// its size, unless changes share a wake. That is safe, since each decision reads the peers as they are by then.
pub async fn peers_changed(peers: &mut watch::Receiver<Arc<Peers>>) -> Result<(), watch::error::RecvError> {
    peers.changed().await?;
    let count = peers.borrow().0.len() as u32;
    tokio::time::sleep(WAKE_DELAY_PER_PEER * count).await;
    Ok(())
}

impl Fleet {
    /// Sends to `changes` the name of each registration or PluginStatus that changes.
    pub fn watch(host: Arc<Host>, changes: mpsc::UnboundedSender<Name>) -> Self {
        let watched = |kind, labels| Watched {
            kind,
            namespaces: vec![host.namespace.clone()],
            labels,
            fields: String::new(),
            idle_timeout: host.watch_idle_timeout,
        };
        let peers = watch::Sender::default();
        let listener = |follow: fn(&mut Peer, Option<&Object>, &str)| {
            let (peers, changes, shard) = (peers.clone(), changes.clone(), host.shard.clone().unwrap_or_default());
            Arc::new(move |change: Change| {
                let Some(object) = change.new.as_ref().or(change.old.as_ref()) else { return };
                edit_peer(&peers, object.name(), |peer| follow(peer, change.new.as_deref(), &shard));
                let _shutting_down = changes.send(object.name().clone());
            })
        };
        let on_registration =
            listener(|peer, found, _| peer.created = found.map(|found| found.meta().creation_timestamp));
        let on_status = listener(|peer, found, our_shard| {
            let is_remote = found.is_some_and(|found| shard_of(found) != our_shard);
            peer.follow_status(&found.map(PluginStatus::of).unwrap_or_default(), is_remote);
        });
        let config_maps = Arc::new(Kind::new("v1", "ConfigMap", "configmaps", true));
        let labelled = Selector::parse(&format!("{} in (true,True,TRUE)", keys::PLUGIN)).expect("it is a selector");
        Self {
            registrations: Cache::start(&host.api, watched(config_maps, labelled), None, on_registration),
            statuses: Cache::start(&host.api, watched(pluginstatus::kind(), Selector::default()), None, on_status),
            host,
            peers,
            missing_builds: watch::Sender::default(),
            artifacts: Mutex::default(),
            trimming: tokio::sync::Mutex::default(),
        }
    }

    pub fn watch_states(&self) -> WatchStates {
        self.registrations.watch_states().and(self.statuses.watch_states())
    }

    pub fn names(&self) -> BTreeSet<Name> {
        self.registrations.all().iter().chain(&self.statuses.all()).map(|object| object.name().clone()).collect()
    }

    pub fn shard(&self) -> &str {
        self.host.shard.as_deref().unwrap_or_default()
    }

    /// Whether this host's shard has a registration of that name to run, or a PluginStatus to hand over or delete.
    pub fn concerns(&self, name: &Name) -> bool {
        let objects = [self.registrations.get(name), self.statuses.get(name)];
        objects.iter().flatten().any(|object| shard_of(object) == self.shard())
    }

    pub fn edit_peer(&self, name: &Name, edit: impl FnOnce(&mut Peer)) {
        edit_peer(&self.peers, name, edit);
    }

    /// Notes which of the builds that a PluginStatus names this replica needs and has not loaded. An edit that loads
    /// nowhere is not among them, since a build is stored only once the leader has loaded it.
    pub fn note_missing_builds(&self, name: &Name, stored: &PluginStatus, jobs: &Jobs, server: &Server) {
        let mut builds = Vec::new();
        if let Some(running) = &stored.running {
            builds.push(Build { digest: stored.digest.clone(), settings: running.settings() });
            builds.extend(running.converter.clone());
        }
        builds.extend(stored.rollout.iter().filter(|it| it.phase != Phase::RolledBack).map(|it| it.candidate()));

        let is_reported_loaded = stored.condition(LOADED).is_some_and(|loaded| loaded.status == Some(true));
        let mut missing = MissingBuilds::new();
        for build in builds.into_iter().filter(|build| !server.programs.contains_key(build)) {
            let key = format!("{}@{}", name.name(), build.digest);
            let job = Job::Load(build);
            if jobs.contains(&job) {
                missing.insert(key, MissingBuild { has_failed: jobs.failures(&job) > 0, is_reported_loaded });
            }
        }
        self.set_missing_builds(name, missing);
    }

    pub fn set_missing_builds(&self, name: &Name, missing: MissingBuilds) {
        self.missing_builds.send_if_modified(|all| {
            let has_changed = all.remove(name).unwrap_or_default() != missing;
            if !missing.is_empty() {
                all.insert(name.clone(), missing);
            }
            has_changed
        });
    }

    /// Notes what a registration has loaded, and trims the disk cache of what has gone unused for longest.
    pub fn keep_artifacts(self: &Arc<Self>, name: &Name, artifacts: Vec<Artifact>) {
        match artifacts.is_empty() {
            true => self.artifacts.lock().remove(name),
            false => self.artifacts.lock().insert(name.clone(), artifacts),
        };
        let fleet = self.clone();
        tokio::spawn(async move {
            // One at a time, and only once all that will run has been noted.
            let Ok(_turn) = fleet.trimming.try_lock() else { return };
            let _never_closed = fleet.peers.subscribe().wait_for(|peers| !peers.is_any_loading()).await.map(drop);
            let store = fleet.host.loader.store.clone();
            let keep: Vec<_> = fleet.artifacts.lock().values().flatten().cloned().collect();
            if let Ok(bytes) = tokio::task::spawn_blocking(move || store.trim(&keep, ARTIFACT_CACHE_BYTES)).await {
                fleet.host.metrics.artifact_cache_bytes.set(bytes as i64);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn changes_to_a_large_fleet_share_a_wake_and_the_last_is_not_missed() {
        let (peers, mut receiver) = watch::channel(Arc::<Peers>::default());
        let name = |index: u32| Name::new("host", &index.to_string());
        (0..1000).for_each(|index| edit_peer(&peers, &name(index), |peer| peer.is_loading = true));
        let finish_loading = async {
            for index in 0..1000 {
                tokio::time::sleep(Duration::from_millis(10)).await;
                edit_peer(&peers, &name(index), |peer| {
                    *peer = Peer { created: Some("now".into()), ..Peer::default() };
                });
            }
        };
        let count_wakes = async {
            let mut wakes = 0;
            while receiver.borrow_and_update().is_any_loading() {
                peers_changed(&mut receiver).await.unwrap();
                wakes += 1;
            }
            wakes
        };
        let ((), wakes) = tokio::join!(finish_loading, count_wakes);
        assert_eq!(wakes, 10);
    }
}
