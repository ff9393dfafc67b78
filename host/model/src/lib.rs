//! Pintle's vocabulary and rules, with no I/O.

pub mod call;
pub mod crd;
pub mod credentials;
pub mod fields;
pub mod health;
pub mod hosts;
pub mod id;
pub mod input;
pub mod keys;
pub mod manifest;
pub mod object;
pub mod outcome;
pub mod owner;
pub mod patch;
pub mod plan;
pub mod pluginstatus;
pub mod ready_when;
pub mod registration;
pub mod reply;
pub mod rights;
pub mod rollout;
pub mod scope;
pub mod selection;
pub mod selector;
pub mod status;
pub mod text;
