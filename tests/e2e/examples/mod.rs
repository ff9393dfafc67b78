//! The example plugins, and the SDK that they are written with.

mod cache_cluster;
mod certificates;
mod crontab;
mod dns_record;
mod myapp;
mod provider;
mod sdk;
mod secret_sync;
mod service_per_pod;
mod vault_secret;
mod website;
