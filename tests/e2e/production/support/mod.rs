//! Registries of several sorts, their outside clients, and a client of our own.

mod authority;
mod client;
mod cosign;
mod fake;
mod private;
mod server;

use std::process::Command;

pub use authority::Authority;
pub use client::{Client, component};
pub use cosign::{Layout, Signer};
pub use fake::{Fake, digest_of, image_of};
use pintle_harness::{Registry, Run, Scratch, run, tool};
pub use private::{ALICE, ALICE_ROTATED, BOB, PrivateRegistry, REFRESH_TOKEN, User, assert_no_secret};
pub use server::{Answer, Server, serving_tls};

pub fn scratch() -> Scratch {
    Scratch::new().expect("a temporary folder can be made")
}

/// One with no TLS and no login.
pub fn open_registry() -> Registry {
    Registry::start(&tool("crane")).expect("the registry starts")
}

/// An outside program, at home in `folder` and so blind to the developer's own settings.
pub fn outside_command(folder: &Scratch, program: &str) -> Command {
    let mut command = Command::new(tool(program));
    command.env_clear().env("HOME", folder.path()).current_dir(folder.path());
    command
}

pub fn outside(folder: &Scratch, program: &str, args: &[&str]) -> Run {
    run(outside_command(folder, program).args(args))
}
