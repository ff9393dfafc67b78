//! The CacheCluster kind.

use pintle_sdk::prelude::*;

pub type CacheCluster = Object<Spec, Status>;

/// A pool of independent Valkey servers, over which clients spread their keys.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// How many servers to run.
    #[schemars(range(min = 1, max = 50))]
    pub replicas: usize,
    /// The size of each server's volume, such as 10Gi. It can grow, and never shrink.
    pub storage: Quantity,
    /// The StorageClass of the volumes that are yet to be made.
    pub storage_class_name: Option<String>,
    /// How much data each server holds before it drops the least recently used keys, such as 256Mi.
    pub max_memory: Quantity,
    /// The image of the servers.
    #[serde(default = "default_image")]
    #[schemars(length(min = 1))]
    pub image: String,
    /// The image of the sidecar that serves Prometheus metrics.
    #[serde(default = "default_exporter_image")]
    #[schemars(length(min = 1))]
    pub exporter_image: String,
    /// Any text, such as the time. A new one restarts the servers.
    #[schemars(length(max = 100))]
    pub restarted_at: Option<String>,
}

fn default_image() -> String {
    "valkey/valkey:8.1-alpine".into()
}

fn default_exporter_image() -> String {
    "oliver006/redis_exporter:v1.74.0".into()
}

/// The servers.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// How many are ready.
    pub ready_replicas: i32,
    /// How many run with the latest settings.
    pub updated_replicas: i32,
}

pub fn crd() -> Crd<Spec, Status> {
    Crd::new("cache.example.com/v1", "CacheCluster", "cacheclusters")
        .column(Column::integer("Available", ".status.readyReplicas"))
        .column(Column::integer("Updated", ".status.updatedReplicas"))
        .column(Column::text("Storage", ".spec.storage"))
}

/// The Prometheus operator's kind, which many clusters lack.
pub struct ServiceMonitor;

impl Resource for ServiceMonitor {
    const KIND: Kind = Kind::namespaced("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors");
}
