//! The ways that operators fail in the field, each staged on a real API server. docs/guarantees.md is the index.

mod adoption;
mod cluster;
mod connections;
mod convergence;
mod crashes;
mod crd;
mod data_loss;
mod deletion;
mod differential;
mod guarantees;
mod hot_loops;
mod in_memory;
mod leadership;
mod many_children;
mod other_people;
mod policies;
mod quiet;
mod read_cache;
mod reads;
mod registrations;
mod sandbox;
mod scope;
mod secrets;
mod stale_views;
pub mod support;
mod surroundings;
mod unregistration;
