//! End-to-end tests: the built host and built plugins, on a real API server and registry.

mod authoring;
mod budgets;
mod compatibility;
mod conformance;
mod examples;
mod faults;
mod go;
mod helm;
mod lifecycle;
mod main_job;
mod previews;
mod production;
mod python;
mod rollouts;
mod sampledb;
mod scenarios;
mod webhooks;
mod wider;
