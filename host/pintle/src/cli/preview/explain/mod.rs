//! `pintle explain`: why an object is as it is.

mod find;
mod inquiry;
mod tree;

use std::{
    fs::OpenOptions,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use pintle_engine::recording::Recording;
use pintle_model::object::Object;
use pintle_runtime::recording;

use self::inquiry::{Inquiry, Plugins, serving};
use super::{live::Session, terminal};
use crate::cli::{
    cluster::{ClusterOptions, NAMESPACE_VARIABLE, dns_label},
    format::Format,
    publish::target::PullOptions,
};

const EXAMPLES: &str = "\
Examples:
  pintle explain myapp/shop -n production
  pintle explain deployment/shop -o json
  pintle explain pod/shop-7d4b9c6f5-x2k8q
  pintle explain crontab/nightly --save-recording nightly.json";

/// Show why an object is as it is: its plugin, conditions, children, waits, refusals and reads
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A parent, or a child or Pod whose parent to explain; the name may also follow after a space
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required = true)]
    object: Vec<String>,
    /// The object's namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// The host's namespace, which holds the registrations [default: pintle-system, or that of `pintle dev`]
    #[arg(long, value_name = "NAME", value_parser = dns_label, env = NAMESPACE_VARIABLE)]
    host_namespace: Option<String>,
    /// Instead, save the calls recorded under the annotation pintle.dev/record; - for standard output
    #[arg(long, value_name = "FILE")]
    save_recording: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    pull: PullOptions,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let reference = self.object.join("/");
        let Some((kind, name)) = reference.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty())
        else {
            bail!("{reference:?} is not KIND/NAME, as crontab/nightly is");
        };
        let session = Session::open(&self.cluster, self.host_namespace.as_deref()).await?;
        let plugins = session.plugins().await?;
        let namespace = self.namespace.as_deref().unwrap_or(&session.default_namespace);
        let parent = find::parent(&session, &plugins, kind, namespace, name).await?;
        if let Some(path) = &self.save_recording {
            return save_recording(&session, &plugins, &parent, path).await;
        }
        let explanation = Inquiry::new(&session, &plugins, &self.pull).explain(parent, 0).await?;
        Ok(match self.output {
            Format::Json => terminal::print_json(&serde_json::json!(explanation)),
            Format::Text => tree::page(&explanation).print(),
        }?)
    }
}

async fn save_recording(session: &Session, plugins: &Plugins, parent: &Object, path: &Path) -> anyhow::Result<()> {
    let mut recording = Recording::default();
    for (_, _, running) in serving(plugins, parent) {
        let name = recording::secret_name(&running.manifest.name, &parent.key());
        let secret = session.in_host_namespace("Secret", "secrets", &name).await?;
        recording.calls.extend(secret.iter().flat_map(|secret| recording::stored_calls(secret, parent)));
    }
    if recording.calls.is_empty() {
        match recording::is_wanted(parent) {
            true => bail!("no call of {parent} is recorded yet; if a host is running, its log says why"),
            false => bail!("{parent} is not being recorded; annotate it with {}=true", recording::RECORD),
        }
    }
    let text = format!("{:#}\n", serde_json::json!(recording));
    if path == "-" {
        return Ok(terminal::print(&text)?);
    }
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    let calls = terminal::counted(recording.calls.len(), "call");
    terminal::note(format!("saved {calls} to {}; it holds every Secret that the plugin saw", path.display()));
    Ok(())
}
