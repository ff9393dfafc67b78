//! Commands that make a plugin.

mod build;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Build(build::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Build(args) => args.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
