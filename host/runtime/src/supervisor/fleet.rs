//! All registrations and PluginStatuses, of every shard, and what their tasks must know of each other.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use pintle_artifact::Artifact;
use pintle_cluster::{
    cache::{Cache, Change},
    pluginstatus::{self, PluginStatus},
    watch::{WatchStates, Watched},
};
use pintle_model::{
    id::{Kind, Name},
    keys,
    object::Object,
    selector::Selector,
};
use tokio::sync::{mpsc, watch};

use super::claims::{Claim, Claims};
use crate::host::Host;

/// The cache is trimmed towards this size, but never of what runs.
const ARTIFACT_CACHE_BYTES: u64 = 512 << 20;

pub struct Fleet {
    pub host: Arc<Host>,
    pub registrations: Cache,
    pub statuses: Cache,
    pub claims: Arc<Claims>,
    loading: watch::Sender<usize>,
    artifacts: Mutex<HashMap<Name, Artifact>>,
    trimming: tokio::sync::Mutex<()>,
}

/// Held by a registration until its first attempt to run has ended, one way or the other.
pub struct Loading(watch::Sender<usize>);

impl Drop for Loading {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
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
        let claims = Arc::new(Claims::default());
        let listener = |note: fn(&Claims, &Name, Option<&Object>)| {
            let (claims, changes) = (claims.clone(), changes.clone());
            Arc::new(move |change: Change| {
                let Some(name) = change.new.as_ref().or(change.old.as_ref()).map(|object| object.name().clone()) else {
                    return;
                };
                note(&claims, &name, change.new.as_deref());
                let _shutting_down = changes.send(name);
            })
        };
        let on_registration =
            listener(|claims, name, found| claims.registered(name, found.map(|found| found.meta().creation_timestamp)));
        let on_status = listener(|claims, name, found| {
            claims.recorded(
                name,
                found.and_then(|found| PluginStatus::of(found).running).map(|running| Claim::of(&running.manifest)),
            );
        });
        let config_maps = Arc::new(Kind::new("v1", "ConfigMap", "configmaps", true));
        let labelled = Selector::parse(&format!("{} in (true,True,TRUE)", keys::PLUGIN)).expect("it is a selector");
        Self {
            registrations: Cache::start(&host.api, watched(config_maps, labelled), None, on_registration),
            statuses: Cache::start(&host.api, watched(pluginstatus::kind(), Selector::default()), None, on_status),
            host,
            claims,
            loading: watch::Sender::new(0),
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

    pub fn is_in_our_shard(&self, object: &Object) -> bool {
        object.meta().label(keys::SHARD).filter(|shard| !shard.is_empty()) == self.host.shard.as_deref()
    }

    /// Whether this host's shard has a registration of that name to run, or what one left behind to clear up.
    pub fn concerns(&self, name: &Name) -> bool {
        self.registrations
            .get(name)
            .or_else(|| self.statuses.get(name))
            .is_some_and(|object| self.is_in_our_shard(&object))
    }

    pub fn begin_loading(&self) -> Loading {
        self.loading.send_modify(|count| *count += 1);
        Loading(self.loading.clone())
    }

    /// How many hold a [`Loading`].
    pub fn loading(&self) -> watch::Receiver<usize> {
        self.loading.subscribe()
    }

    /// Notes what a registration runs, and trims the disk cache of what nothing has run for longest.
    pub fn keep_artifact(self: &Arc<Self>, name: &Name, artifact: Option<&Artifact>) {
        match artifact {
            Some(artifact) => self.artifacts.lock().insert(name.clone(), artifact.clone()),
            None => self.artifacts.lock().remove(name),
        };
        let fleet = self.clone();
        tokio::spawn(async move {
            // One at a time, and only once all that will run has been noted.
            let Ok(_turn) = fleet.trimming.try_lock() else { return };
            let _never_closed = fleet.loading().wait_for(|count| *count == 0).await.map(drop);
            let (store, keep) =
                (fleet.host.loader.store.clone(), fleet.artifacts.lock().values().cloned().collect::<Vec<_>>());
            if let Ok(bytes) = tokio::task::spawn_blocking(move || store.trim(&keep, ARTIFACT_CACHE_BYTES)).await {
                fleet.host.metrics.artifact_cache_bytes.set(bytes as i64);
            }
        });
    }
}
