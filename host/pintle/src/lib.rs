//! One host for any number of Kubernetes operators, each a WebAssembly component.

mod admin;
mod allocator;
mod backoff;
pub mod cli;
mod controller;
mod host;
mod http_server;
mod imports;
mod loader;
mod metrics;
mod outbound;
mod preview;
mod program;
mod ramp;
mod recording;
mod supervisor;
mod telemetry;
mod tls;
mod webhook;
