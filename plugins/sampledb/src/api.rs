//! The SampleDB resource. The comments become its schema's descriptions.

use std::collections::BTreeMap;

use pintle_sdk::{patterns::checksum, prelude::*};

pub type SampleDb = Object<Spec, Status>;

/// A PostgreSQL database: one primary and streaming standbys.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The number of members. From 3 on, every acknowledged write is on two volumes.
    #[serde(default = "default_size")]
    #[schemars(range(min = 1, max = 10))]
    pub size: u8,
    /// The size of each member's volume, such as 10Gi. It can grow, but not shrink.
    #[serde(default = "default_storage")]
    #[schemars(length(max = 24))]
    pub storage: String,
    /// The storage class of volumes made from now on. Left out, it is the cluster's default.
    pub storage_class_name: Option<String>,
    /// An image laid out as the stock Debian-based postgres image. Its major version cannot change.
    #[serde(default = "default_image")]
    #[schemars(length(min = 1, max = 512))]
    pub image: String,
    /// PostgreSQL settings, as strings. A change restarts the members one at a time.
    #[serde(default)]
    #[schemars(extend("maxProperties" = 100))]
    pub parameters: BTreeMap<String, String>,
    /// Each member's CPU and memory. A change restarts the members one at a time.
    pub resources: Option<Resources>,
    /// Whom the Pods run as. Left out, it is the image's user, 999. Set it to {} where the cluster assigns the ids.
    pub security_context: Option<SecurityContext>,
    /// Backups. They go to the claim <name>-backups, which outlives the database.
    pub backup: Option<Backup>,
    /// A backup to start from. It counts only until the database first opens to clients.
    pub restore: Option<Restore>,
}

/// What a container asks for and may use.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What is set aside for it.
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that it may use.
    pub limits: Option<BTreeMap<String, Quantity>>,
}

/// The ids in each Pod's security context. One that is left out is the cluster's to assign.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecurityContext {
    /// The user, who owns the data. A member refuses data that another user made.
    #[schemars(range(min = 1, max = 2_147_483_647))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_user: Option<u32>,
    /// The user's primary group.
    #[schemars(range(max = 2_147_483_647))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_group: Option<u32>,
    /// The group that may write to the volumes.
    #[schemars(range(max = 2_147_483_647))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fs_group: Option<u32>,
}

/// When backups are made, and how many stay.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// A cron schedule, in UTC.
    #[schemars(length(min = 1, max = 256))]
    pub schedule: Option<String>,
    /// How many scheduled backups stay. Other backups are never deleted.
    #[serde(default = "default_keep")]
    #[schemars(range(min = 1, max = 1000))]
    pub keep: u16,
    /// Makes one backup of this name, unless there is one. Change the name to make another.
    pub on_demand: Option<String>,
    /// Makes a last backup when the SampleDB is deleted. The deletion waits until that succeeds or this is unset.
    #[serde(default)]
    pub on_delete: bool,
    /// The size of the backup volume. Left out, it is that of a member's.
    #[schemars(length(max = 24))]
    pub storage: Option<String>,
}

/// A backup of a SampleDB in the same namespace.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restore {
    /// The name of the SampleDB that made the backup. It need not exist any more.
    pub from: String,
    /// The backup's name.
    pub backup: String,
}

/// The state of the database.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Running while it takes writes, Failed when it cannot without help, and otherwise Pending.
    pub phase: Phase,
    /// The primary's Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary: Option<String>,
    /// The Pod that holds every acknowledged write and would take over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partner: Option<String>,
    /// The number of members that are ready.
    #[serde(default)]
    pub ready_members: u8,
    /// The image that the members are known to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The size of the largest member volume.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Quantity>,
    /// The newest backup that succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_backup: Option<LastBackup>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Failed,
}

/// A backup that succeeded.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LastBackup {
    /// The name to restore it by.
    pub name: String,
    /// When it was finished.
    pub time: Time,
}

/// What the record holds in place of the UID.
pub fn owner(db: &SampleDb) -> u32 {
    u32::from_str_radix(&checksum(&db.metadata.uid)[..8], 16).unwrap_or_default()
}

impl Spec {
    pub fn backs_up_on_delete(&self) -> bool {
        self.backup.as_ref().is_some_and(|backup| backup.on_delete)
    }
}

fn default_size() -> u8 {
    1
}

fn default_storage() -> String {
    "1Gi".into()
}

fn default_image() -> String {
    "postgres:15".into()
}

fn default_keep() -> u16 {
    7
}
