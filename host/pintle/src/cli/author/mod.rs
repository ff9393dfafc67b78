//! Commands that make a plugin.

mod build;
mod completions;
mod dev;
mod new;
mod test;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    New(new::Args),
    Build(build::Args),
    Test(test::Args),
    Dev(dev::Args),
    #[command(display_order = 100)]
    Completions(completions::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(args) => args.run().await?,
            Self::Build(args) => args.run().await?,
            Self::Test(args) => return args.run().await,
            Self::Dev(args) => args.run().await?,
            Self::Completions(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
