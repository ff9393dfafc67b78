//! Pulls, pushes, verifies and caches plugins. Nothing else in Pintle sees a registry.
//!
//! A [`Source`] names a plugin, an [`Access`] says how to reach it, and a [`Store`] brings it to disk. Every error is a
//! [`Problem`](pintle_model::reply::Problem) whose reason is fit for a condition and whose message holds no credential.

mod access;
mod backoff;
mod cache;
mod cache_dir;
mod crypto;
mod digest;
mod failure;
mod layout;
pub mod limits;
mod login;
mod pull;
mod push;
mod registry;
mod signature;
mod source;
mod store;

pub use access::{Access, Progress};
pub use cache_dir::default_cache_dir;
pub use push::{Description, push};
pub use registry::tls::Verifier;
pub use signature::check_public_key;
pub use source::{Reference, Source};
pub use store::{Artifact, Store};
