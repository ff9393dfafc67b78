//! Everything that Pintle says to Kubernetes.

pub mod access;
pub mod api;
pub mod apply;
pub mod cache;
pub mod children;
pub mod connect;
pub mod crd;
pub mod error;
pub mod events;
pub mod fence;
pub mod lease;
pub mod parent;
pub mod pluginstatus;
pub mod reads;
mod store;
pub mod watch;

pub use crate::{api::Api, error::ApiError};
pub mod admission;
