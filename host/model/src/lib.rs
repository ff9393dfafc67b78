//! Pintle's vocabulary and rules, with no I/O.

pub mod call;
pub mod crd;
pub mod hosts;
pub mod id;
pub mod input;
pub mod manifest;
pub mod registration;
pub mod reply;
pub mod rights;
pub mod selector;
