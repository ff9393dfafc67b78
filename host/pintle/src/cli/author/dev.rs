//! `pintle dev`.

use std::path::PathBuf;

use pintle_devtools::dev;
use pintle_model::id::is_dns_label;

use crate::cli::files;

/// Run a plugin on a private cluster, and swap it in again on every save
///
/// The cluster is an API server with no node: objects are stored and checked, and no Pod runs. It ends with this
/// command. Your own kubeconfig is used only with --context.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle dev
  pintle dev plugins/shop -f shop.yaml --set 'config={region: eu}'
  pintle dev --context kind-kind --set namespaces=sandbox")]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// Objects to apply, each again when it changes [default on the private cluster: the plugin's sample.yaml]
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A key of the registration, such as config or allowedHosts
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
    /// Use this context's cluster, with your rights there, in place of a private one
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    context: Option<String>,
    /// The file that holds --context
    #[arg(long, value_name = "FILE", requires = "context")]
    kubeconfig: Option<PathBuf>,
    /// The namespace of the registration. The plugin cannot see into it
    #[arg(long, value_name = "NAME", default_value = dev::NAMESPACE, value_parser = namespace)]
    namespace: String,
    /// Where to keep compiled plugins [default: ~/.cache/pintle/plugins]
    #[arg(long, value_name = "DIR", env = "PINTLE_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// The least severe log lines to show
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["trace", "debug", "info"])]
    log_level: String,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some(("image", _)) => Err("the image is always the plugin being built"),
        Some((key, value)) => Ok((key.into(), value.into())),
        None => Err("write it as KEY=VALUE"),
    }
}

fn namespace(name: &str) -> Result<String, &'static str> {
    match name {
        "default" => Err("samples go there, and a plugin cannot see into its host's namespace"),
        _ if !is_dns_label(name) => Err("a namespace is up to 63 lower-case letters, digits and inner dashes"),
        _ => Ok(name.into()),
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        // A file that cannot be read is refused before a cluster starts. kubectl would also read an endless kubeconfig
        // until memory runs out.
        if let Some(kubeconfig) = &self.kubeconfig {
            files::read("--kubeconfig", kubeconfig)?;
        }
        for path in &self.files {
            for file in files::expand(path)? {
                files::read("--filename", &file)?;
            }
        }
        let Self { dir, files, settings, context, kubeconfig, namespace, cache_dir, log_level } = self;
        let cache_dir = cache_dir.unwrap_or_else(pintle_artifact::default_cache_dir);
        let read_objects: dev::ReadObjects = |paths| files::Files::default().objects("--filename", paths);
        dev::run(&dev::Options {
            dir,
            files,
            read_objects,
            settings,
            context,
            kubeconfig,
            namespace,
            cache_dir,
            log_level,
        })
        .await
    }
}
