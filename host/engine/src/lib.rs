//! The one pass of Pintle: observe, call, plan, execute, write the status.
//!
//! A [`pass::Pass`] runs over a [`Guest`] and a [`Cluster`]. The controller, the previews and the SDK's test kit differ
//! only in their choice of those two, so what one of them does with a reply, all do.

pub mod cluster;
mod credentials;
mod error;
pub mod execute;
mod guest;
pub mod hooks;
pub mod memory;
pub mod parent;
pub mod pass;
pub mod patch;
pub mod preview;
pub mod reads;
pub mod recording;
pub mod redact;
pub mod tokens;

pub use crate::{
    cluster::Cluster,
    error::ApiError,
    guest::{Function, Guest, Hooks, Reply},
};
