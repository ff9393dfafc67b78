//! What the end-to-end tests share. Every call blocks, and panics with what it saw when it fails.
//!
//! ```no_run
//! use pintle_harness::{Test, json, plugin};
//!
//! let t = Test::new();
//! let host = t.host();
//! t.install(&plugin("crontab"));
//! let crontab = t.apply_example("crontab");
//! t.object("CronJob", "my-new-cron-object").wait_for(json!({"spec": {"schedule": "* * * * */5"}}));
//! host.assert_quiet(&[&crontab]);
//! ```

mod cluster;
mod component;
mod files;
mod host;
mod log;
mod object;
mod programs;
mod proxy;
mod puppet;
mod relay;
mod test;
mod wait;

pub use cluster::Cluster;
pub use component::{Component, fixture, go_plugin, guest_target_dir, helm_engine, plugin, with_go};
pub use files::files_below;
pub use host::{Host, HostBuilder};
pub use log::LogLine;
pub use object::{Object, condition};
pub use pintle_devtools::localstack::{
    Api, ControlPlane, Options, Process, Registry, Response, Scratch, block_on, free_port,
};
pub use programs::{Run, pintle, pintle_command, pintle_path, root, run, run_with_input, tool};
pub use proxy::{Fault, Held, Injected, Proxy, Request};
pub use puppet::{Puppet, config_map, kind};
pub use relay::RegistryRelay;
pub use serde_json::{Value, json};
pub use test::{Image, Test};
pub use wait::{assert_contains, contains, eventually, wait_until};
