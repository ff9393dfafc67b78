//! Everything that Pintle says to Kubernetes.

pub mod access;
pub mod admission;
mod answer;
pub mod api;
pub mod cache;
pub mod children;
pub mod connect;
pub mod crd;
pub mod discovery;
pub mod dry_run;
pub mod events;
pub mod fence;
mod kubeconfig;
pub mod lease;
pub mod live;
pub mod meter;
mod multiplex;
pub mod own;
pub mod parent;
pub mod pluginstatus;
mod proxy;
pub mod pulse;
pub mod readiness;
pub mod reads;
mod store;
mod streamed_list;
pub mod survey;
pub mod tokens;
pub mod watch;
mod watch_lines;
mod watcher;
mod written;

pub use pintle_engine::ApiError;

pub use crate::api::Api;
