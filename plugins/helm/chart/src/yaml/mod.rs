//! YAML as Helm and Kubernetes read and write it, which is version 1.1 with the habits of go-yaml.

mod events;
mod order;
mod read;
mod resolve;
mod scalar;
mod write;

pub(crate) use read::{as_text, decode, read};
pub(crate) use resolve::days_in_month;
pub(crate) use write::{Style, check_limits, write};
