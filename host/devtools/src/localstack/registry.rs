//! An OCI registry that keeps its contents in memory and asks for no login.

use std::{path::Path, process::Command};

use super::{Process, Result, Scratch, port::on_free_port};

pub struct Registry {
    address: String,
    process: Process,
    _scratch: Scratch,
}

impl Registry {
    /// `crane` is the path of go-containerregistry's command.
    pub fn start(crane: &Path) -> Result<Self> {
        on_free_port(|port| Self::start_on(crane, port))
    }

    /// On a given loopback port, such as that of a registry that was dropped to stage an outage.
    pub fn start_on(crane: &Path, port: u16) -> Result<Self> {
        let scratch = Scratch::new()?;
        let address = format!("127.0.0.1:{port}");
        let mut process =
            scratch.spawn("registry", Command::new(crane).args(["registry", "serve", "--address", &address]))?;
        // A connection would succeed just as well against another process that took the port.
        process.wait_ready(|process| process.log().contains("serving on port"))?;
        Ok(Self { address, process, _scratch: scratch })
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// A line for each request served.
    pub fn log(&self) -> String {
        self.process.log()
    }
}
