//! SampleDB on a real API server, with the test in the role of the node. tests/node has the real Pods.

mod database;
mod failover;
mod spec;
