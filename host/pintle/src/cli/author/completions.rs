//! `pintle completions`.

use std::io::Write;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(pintle completions bash)
  pintle completions zsh > ~/.zfunc/_pintle
  pintle completions fish > ~/.config/fish/completions/pintle.fish")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        // The generator panics when a write fails, as it does when the reader is `head`.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::cli::command(), "pintle", &mut script);
        match std::io::stdout().write_all(&script) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}
