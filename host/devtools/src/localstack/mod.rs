//! A private Kubernetes control plane and registry on loopback.
//!
//! Every call blocks, and may be made from inside an async runtime too. Nothing here reads or changes the user's
//! kubeconfig, and no process or folder outlives its owner, even one that is killed.

mod api;
mod control_plane;
mod credentials;
mod error;
mod port;
mod registry;
mod scratch;

pub use api::{Api, Response, block_on, runtime};
pub use control_plane::{ControlPlane, Options, Programs};
pub use error::{Error, Result};
pub use port::free_port;
pub use registry::Registry;
pub use scratch::{Process, Scratch};
