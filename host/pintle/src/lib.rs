//! One host for any number of Kubernetes operators, each a WebAssembly component.

pub mod cli;
