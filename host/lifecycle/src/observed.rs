//! What [`crate::decide`] is told.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use pintle_model::{
    id::Name,
    keys,
    object::Object,
    pluginstatus::{KindCounts, Settings},
    registration::Registration,
    reply::Problem,
};

use crate::{Jobs, Peers, Serving};

/// What a registration's ConfigMap asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub settings: Settings,
    /// The settings, parsed.
    pub registration: Result<Registration, Problem>,
    /// `None` for a bad value, which leaves the plugin paused or not as it was.
    pub paused: Option<bool>,
    /// The digest whose held rollout may go on.
    pub approved: Option<String>,
    /// Empty for the default shard.
    pub shard: String,
}

impl Spec {
    pub fn of(config_map: &Object) -> Self {
        let data: BTreeMap<_, _> = serde_json::from_value(config_map.value()["data"].take()).unwrap_or_default();
        let meta = config_map.meta();
        let settings = Settings::new(&data, meta.annotation(keys::RELOAD).unwrap_or_default());
        Self {
            registration: settings.parse(),
            settings,
            paused: Registration::parse_paused(&data),
            approved: meta.annotation(keys::APPROVE).map(|digest| digest.trim().into()),
            shard: meta.label(keys::SHARD).unwrap_or_default().into(),
        }
    }
}

/// All that one replica knows beside the ConfigMap and the stored status. A restart loses it.
#[derive(Clone, Debug)]
pub struct Observed {
    pub name: Name,
    /// This replica's shard.
    pub shard: String,
    pub has_webhooks: bool,
    /// Whether this replica decides for the registration and writes its PluginStatus.
    pub leads: bool,
    /// When it last began or ceased to lead.
    pub since: Timestamp,
    /// The shard that the PluginStatus is labelled with. `None` if there is no PluginStatus.
    pub status_shard: Option<String>,
    /// After a failed write of the PluginStatus, when to try again.
    pub store_after: Option<Timestamp>,
    /// Every registration of every shard, this one too.
    pub peers: Arc<Peers>,
    pub jobs: Jobs,
    /// As the last [`crate::Action::Serve`] left it.
    pub serving: Serving,
    pub watches: Watches,
}

/// What the plugin's controllers see together, if they run.
#[derive(Clone, Debug, Default)]
pub struct Watches {
    /// Since when the controller has had its lists, its builds and their secrets as they are now.
    pub synced_since: Option<Timestamp>,
    /// Why a watch fails.
    pub error: Option<String>,
    /// Whether the API server refuses that watch, as opposed to being out of reach.
    pub is_refused: bool,
    /// For each parent kind.
    pub counts: Vec<KindCounts>,
    /// A parent whose last pass failed, with the cause.
    pub first_failure: Option<String>,
    /// Whether every parent has had a pass since the controller started. Some failures show only in a pass.
    pub knows_all_failures: bool,
    /// Status fields that the CRD cannot hold.
    pub unfit_status: BTreeSet<String>,
    /// Whether every parent has had the pass that it was due.
    pub is_idle: bool,
    /// The selected parents that are neither paused nor being deleted. Only a rollout needs them.
    pub parents: Vec<Parent>,
}

#[derive(Clone, Debug)]
pub struct Parent {
    pub object: Arc<Object>,
    /// Whether the candidate's last pass left it ready. `None` before the first.
    pub is_ready: Option<bool>,
}

impl Observed {
    /// A standby that has loaded nothing.
    pub fn new(name: Name, shard: &str, has_webhooks: bool, now: Timestamp) -> Self {
        Self {
            name,
            shard: shard.into(),
            has_webhooks,
            leads: false,
            since: now,
            status_shard: None,
            store_after: None,
            peers: Arc::default(),
            jobs: Jobs::default(),
            serving: Serving::default(),
            watches: Watches::default(),
        }
    }

    /// Forgets all that another leader may have made untrue. The caller has stopped the controller.
    pub fn change_term(&mut self, leads: bool, now: Timestamp) {
        self.leads = leads;
        self.since = now;
        self.store_after = None;
        self.jobs.keep_only_loads();
        self.serving.controller = None;
        self.watches = Watches::default();
    }
}
