//! SampleDB's plugin on a real API server, and its scripts on a real PostgreSQL. tests/node has both, in real Pods.

mod backups;
mod containers;
mod database;
mod failover;
mod replication;
mod spec;
