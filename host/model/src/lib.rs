//! Pintle's vocabulary and rules, with no I/O.

pub mod call;
pub mod id;
pub mod manifest;
pub mod reply;
