//! Three operators, loaded from a registry, reconciling their samples.

mod bad_input;
mod passes;
mod process;
mod registrations;
mod samples;

use pintle_harness::{Value, json};

/// Its next run is years away, so its status does not change while a test runs.
const LEAP_DAY: &str = "0 0 29 2 *";

fn crontab(name: &str, schedule: &str) -> Value {
    json!({
        "apiVersion": "stable.example.com/v1",
        "kind": "CronTab",
        "metadata": {"name": name},
        "spec": {"cronSpec": schedule, "image": "busybox"},
    })
}

/// The sorted names of objects.
fn names(objects: &[Value]) -> Vec<&str> {
    let mut names: Vec<_> = objects.iter().filter_map(|object| object["metadata"]["name"].as_str()).collect();
    names.sort_unstable();
    names
}
