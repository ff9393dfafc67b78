//! `pintle run` as a child process, and its log.

use std::{
    ffi::OsString,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, ExitStatus},
};

use super::{cluster::flag, log_line::LogLine};
use crate::localstack::{Process, Scratch};

pub struct Host {
    process: Process,
    log: BufReader<File>,
    /// The start of a line whose end is not written yet.
    partial: Vec<u8>,
}

impl Host {
    pub fn start(scratch: &Scratch, plugin_dir: &Path, flags: &[OsString]) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["run", "--log-format=json", "--admin-addr=127.0.0.1:0", "--allow-host-identity"]).args(flags);
        command.arg(flag("plugin-dir", plugin_dir));
        // The user set these variables for another host, and they could point this one at another cluster.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PINTLE_")) {
            command.env_remove(name);
        }
        let process = scratch.spawn("pintle", &mut command)?;
        Ok(Self { log: BufReader::new(File::open(process.log_path())?), process, partial: Vec::new() })
    }

    /// The lines logged since the last call.
    pub fn new_lines(&mut self) -> anyhow::Result<Vec<LogLine>> {
        let mut lines = Vec::new();
        while self.log.read_until(b'\n', &mut self.partial)? > 0 && self.partial.ends_with(b"\n") {
            lines.push(LogLine::parse(&String::from_utf8_lossy(&self.partial)));
            self.partial.clear();
        }
        Ok(lines)
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.process.exited()
    }
}
