//! The CronTab kind.

use pintle_sdk::prelude::*;

pub type CronTab = Object<Spec, Status>;

/// A command that runs on a schedule.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// When to run, as a CronJob's schedule: five fields such as "*/5 * * * *", or a word such as "@daily".
    #[schemars(length(min = 1))]
    pub cron_spec: String,
    /// The container image to run.
    #[schemars(length(min = 1))]
    pub image: String,
    /// The command to run in place of the image's own.
    pub command: Option<Vec<String>>,
    /// How many Pods each run starts side by side. One if left out.
    #[schemars(range(min = 0, max = 100_000))]
    pub replicas: Option<i32>,
    /// The schedule's time zone, such as "Europe/Oslo". If left out, that of the control plane, usually UTC.
    pub time_zone: Option<String>,
    /// Starts no new runs while true.
    #[serde(default)]
    pub suspend: bool,
}

/// When the command runs.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// When the latest run was due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<Time>,
    /// When the next run is due. Absent while suspended, or if the schedule never comes round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_schedule_time: Option<Time>,
}

pub fn crd() -> Crd<Spec, Status> {
    Crd::new("stable.example.com/v1", "CronTab", "crontabs")
        .short_name("ct")
        .column(Column::text("Schedule", ".spec.cronSpec"))
        .column(Column::text("Zone", ".spec.timeZone").wide())
        .column(Column::text("Image", ".spec.image").wide())
        .column(Column::boolean("Suspend", ".spec.suspend"))
        .column(Column::age("Last", ".status.lastScheduleTime"))
        .column(Column::text("Next", ".status.nextScheduleTime"))
}
