//! `pintle build`.

use std::path::PathBuf;

use pintle_devtools::build::{Project, build};

use crate::cli::format::Format;

/// Compile plugins to WebAssembly components
///
/// Prints the path of each component. A file is rewritten only when its content changes.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle build
  pintle build plugins/* --out-dir dist")]
pub struct Args {
    /// A plugin's folder, or one in a cargo workspace for all the plugins under it
    #[arg(value_name = "DIR", default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dirs: Vec<PathBuf>,
    /// Where to write <name>.wasm [default: "plugins" in the target folder]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out_dir: Option<PathBuf>,
    /// The format of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let projects = self.dirs.iter().map(|dir| Project::around(dir)).collect::<Result<Vec<_>, _>>()?;
        let built = build(&projects, self.out_dir.as_deref()).await?;
        match self.output {
            Format::Text => built.iter().for_each(|built| println!("{}", built.path.display())),
            Format::Json => println!("{:#}", serde_json::json!({"plugins": serde_json::to_value(built)?})),
        }
        Ok(())
    }
}
