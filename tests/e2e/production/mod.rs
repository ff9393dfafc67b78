//! Registries, signatures, identities and the install.

mod cache;
mod deploy;
mod failures;
mod fleet;
pub mod identity;
mod image;
mod kubeconfig;
mod logins;
mod observability;
mod publish;
mod pulls;
mod registry_faults;
mod signatures;
pub mod support;
mod tools;
