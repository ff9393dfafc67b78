//! One host for any number of Kubernetes operators, each a WebAssembly component.

mod allocator;
pub mod cli;

use pintle_runtime::{loader, tls};
