//! Commands that publish a plugin and prepare its installation.

mod inspect;
mod manifest;
mod progress;
mod push;
mod rbac;
mod reach;
pub(crate) mod target;

use std::{
    io::{self, Write},
    process::ExitCode,
};

#[derive(clap::Subcommand)]
pub enum Command {
    Push(push::Args),
    Inspect(inspect::Args),
    Manifest(manifest::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let output = match self {
            Self::Push(args) => args.run().await?,
            Self::Inspect(args) => args.run().await?,
            Self::Manifest(args) => args.run().await?,
        };
        match writeln!(anstream::stdout(), "{}", output.trim_end()) {
            // A broken pipe is no error: the reader, such as `head`, has read enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}
