//! The MyApp kind.

use pintle_sdk::prelude::*;

pub type MyApp = Object<Spec, Status>;

/// A web application with a PostgreSQL database of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// How many Pods to run. One if neither this nor size is given. An autoscaler on the Deployment overrides it.
    #[schemars(range(min = 0, max = 100))]
    replicas: Option<i32>,
    /// Another name for replicas, which wins if both are given, as they are after kubectl scale.
    #[schemars(range(min = 0, max = 100))]
    size: Option<i32>,
    /// The container image to run.
    #[serde(default = "default_image")]
    #[schemars(length(min = 1))]
    pub image: String,
    /// The command to run in place of the image's own.
    pub command: Option<Vec<String>>,
    /// The port that the image listens on. The Service offers it as port 80.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1))]
    pub port: u16,
    /// A ConfigMap whose keys become environment variables. The Pods are replaced when it changes.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub config_map: Option<String>,
    /// The database.
    pub database: Database,
}

impl Spec {
    pub fn replicas(&self) -> i32 {
        self.replicas.or(self.size).unwrap_or(1)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Database {
    /// The name of the SampleDB. Changing it makes a new, empty one; the old one stays until the MyApp is deleted.
    #[schemars(length(max = 40), pattern(r"^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The size of each member's volume, such as 10Gi.
    pub storage: Option<Quantity>,
    /// How many PostgreSQL members to run.
    #[serde(default = "default_members")]
    #[schemars(range(min = 1, max = 10))]
    pub size: i32,
}

fn default_image() -> String {
    "nginxinc/nginx-unprivileged:1.29-alpine".into()
}

fn default_port() -> u16 {
    8080
}

fn default_members() -> i32 {
    1
}

/// The application's Pods.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// How many Pods there are.
    pub replicas: i32,
    /// How many of them are ready.
    pub ready_replicas: i32,
    /// Their names.
    pub nodes: Vec<String>,
    /// Their label selector, for autoscalers.
    pub selector: String,
}

pub fn crd() -> Crd<Spec, Status> {
    Crd::new("app.example.com/v1", "MyApp", "myapps")
        .scale(".spec.replicas", ".status.replicas", Some(".status.selector"))
        .column(Column::integer("Pods", ".status.replicas"))
        .column(Column::integer("Available", ".status.readyReplicas"))
        .column(Column::text("Database", ".spec.database.name"))
        .column(Column::text("Image", ".spec.image").wide())
}

/// The kind that the sampledb plugin serves.
pub struct SampleDb;

impl Resource for SampleDb {
    const KIND: Kind = Kind::namespaced("example.com/v1", "SampleDB", "sampledbs");
}
