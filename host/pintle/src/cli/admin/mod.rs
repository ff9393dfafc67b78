//! Commands that run the host and look after it.

mod release;
mod run;
mod status;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(Box<run::Run>),
    Status(status::Status),
    Release(release::Release),
    /// The host's own compiler process.
    #[command(hide = true)]
    Precompile,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(command) => command.run().await?,
            Self::Status(command) => command.run().await?,
            Self::Release(command) => command.run().await?,
            Self::Precompile => {
                if let Err(problem) = crate::loader::precompile_standard_input() {
                    eprintln!("{}", serde_json::to_string(&problem)?);
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
