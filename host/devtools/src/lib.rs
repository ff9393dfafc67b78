//! What `pintle new`, `pintle build` and `pintle dev` do, and the private control plane that `dev` and the tests use.
//!
//! All that differs between languages is behind [`toolchain::Toolchain`].

mod assets;
pub mod build;
pub mod dev;
mod file;
pub mod localstack;
pub mod new;
pub mod report;
mod sources;
pub mod toolchain;
pub mod tools;
