//! Commands that run a plugin and write nothing.

mod diff;
mod explain;
mod live;
mod render;
mod replay;
pub(super) mod terminal;

use std::process::ExitCode;

/// The command worked, and found a difference.
const EXIT_DIFFERENT: u8 = 1;

#[derive(clap::Subcommand)]
pub enum Command {
    Render(Box<render::Args>),
    Diff(diff::Args),
    Explain(explain::Args),
    Replay(replay::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let differs = match self {
            Self::Render(args) => args.run().await.map(|()| false),
            Self::Diff(args) => args.run().await,
            Self::Explain(args) => args.run().await.map(|()| false),
            Self::Replay(args) => args.run().await,
        };
        Ok(if differs? { ExitCode::from(EXIT_DIFFERENT) } else { ExitCode::SUCCESS })
    }
}
