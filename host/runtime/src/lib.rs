//! Pintle's daemon: queues, workers, registrations, webhooks and metrics.

mod admin;
mod backoff;
mod controller;
pub mod daemon;
mod health;
pub mod host;
mod http_server;
mod imports;
pub mod loader;
mod metrics;
pub mod outbound;
pub mod preview;
pub mod program;
pub mod recording;
mod request_budget;
mod start_limiter;
mod supervisor;
pub mod telemetry;
pub mod tls;
pub mod webhook;
