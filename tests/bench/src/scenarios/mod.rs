//! What is measured.

pub mod charts;
mod edits;
pub mod explore;
pub mod fan_out;
pub mod fleet;
pub mod footprint;
pub mod go;
pub mod myapp;
pub mod neighbours;
pub mod parents;
pub mod reach;

use std::time::{Duration, Instant};

use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

const GROUP: &str = "stable.example.com";
const CRON_TABS: &str = "/apis/stable.example.com/v1/namespaces/default/crontabs";
const CRON_JOBS: &str = "/apis/batch/v1/namespaces/default/cronjobs";
/// How long a contestant is left alone before it counts as being at rest.
const REST: Duration = Duration::from_secs(3);

/// It falls due in half a day, so no status changes during a run.
fn cron_tab(group: &str, name: &str) -> Value {
    let hour = (Timestamp::now().to_zoned(TimeZone::UTC).hour() + 12) % 24;
    json!({
        "apiVersion": format!("{group}/v1"),
        "kind": "CronTab",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"cronSpec": format!("0 {hour} * * *"), "image": "busybox:1"},
    })
}

fn parent_name(index: usize) -> String {
    format!("tab-{index:05}")
}

fn seconds(from: Instant, to: Instant) -> f64 {
    (to - from).as_secs_f64()
}

fn milliseconds(from: Instant, to: Instant) -> f64 {
    seconds(from, to) * 1000.0
}
