//! The example plugins, and the SDK that they are written with.

mod cache_cluster;
mod certificates;
mod crontab;
mod dns_record;
mod myapp;
mod provider;
mod reloader;
mod sdk;
mod secret_sync;
mod service_per_pod;
mod tenant;
mod vault_secret;
mod website;

use pintle_harness::{Object, Test, root};

/// Applies a plugin's `sample.yaml`, and returns its last object.
fn apply_sample(t: &Test, plugin: &str) -> Object {
    let sample = std::fs::read_to_string(root().join(format!("plugins/{plugin}/sample.yaml"))).unwrap();
    let mut objects: Vec<_> = sample.split("---\n").map(|yaml| t.apply_yaml(yaml)).collect();
    objects.pop().unwrap()
}
