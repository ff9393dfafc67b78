//! `pintle status`.

use std::{io::Write, sync::Arc};

use anyhow::Context;
use pintle_cluster::{
    Api,
    api::Request,
    pluginstatus::{self, PluginStatus},
};
use pintle_model::{keys, object::Object, pluginstatus::KindCounts, status::READY, text};
use serde_json::{Value, json};

use crate::cli::{
    cluster::{ClusterOptions, NAMESPACE_VARIABLE, dns_label, find_host},
    format::Format,
};

/// List the registered plugins, with their state and their objects
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle status
  pintle status -o json | jq '.plugins[] | select(.status.objects.failing > 0) | .name'")]
pub struct Status {
    /// The host's namespace, which holds the registrations [default: pintle-system, or that of `pintle dev`]
    #[arg(long, short, visible_alias = "host-namespace", value_name = "NAME", value_parser = dns_label)]
    #[arg(env = NAMESPACE_VARIABLE)]
    namespace: Option<String>,
    /// How to print them
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub(super) struct Listed {
    pub object: Arc<Object>,
    pub name: String,
    pub shard: Option<String>,
    pub status: PluginStatus,
}

/// Every PluginStatus in the host's namespace.
pub(super) async fn list(api: &Api, namespace: &str) -> anyhow::Result<Vec<Listed>> {
    let kind = pluginstatus::kind();
    let found = match api.list(&kind, &Request::list(&kind, namespace), |_| true).await {
        Err(error) if error.code == 404 => Vec::new(),
        found => found.with_context(|| format!("cannot list the plugins in the namespace {namespace}"))?,
    };
    let listed = |object: &Arc<Object>| Listed {
        object: object.clone(),
        name: object.name().name().to_owned(),
        shard: object.meta().labels.remove(keys::SHARD),
        status: PluginStatus::of(object),
    };
    Ok(found.iter().map(listed).collect())
}

impl Status {
    pub async fn run(self) -> anyhow::Result<()> {
        let (_, api) = self.cluster.connect().await?;
        let namespace = find_host(&api, self.namespace.as_deref()).await;
        let plugins = list(&api, &namespace).await?;
        let text = match self.output {
            Format::Json => format!("{:#}\n", json!({"plugins": plugins.into_iter().map(entry).collect::<Value>()})),
            Format::Text if plugins.is_empty() => {
                eprintln!("No plugins in the namespace {namespace}. `pintle manifest REF` prints a registration.");
                return Ok(());
            }
            Format::Text => table(&plugins),
        };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

/// Without what only the host needs to remember, which includes the registration's `config`.
fn entry(Listed { name, shard, status, .. }: Listed) -> Value {
    const OF_A_ROLLOUT: [&str; 7] = ["image", "digest", "phase", "message", "step", "steps", "moved"];
    let mut status = json!(PluginStatus { running: None, ..status });
    if let Some(Value::Object(rollout)) = status.get_mut("rollout") {
        rollout.retain(|field, _| OF_A_ROLLOUT.contains(&field.as_str()));
    }
    json!({"name": name, "shard": shard, "status": status})
}

fn table(plugins: &[Listed]) -> String {
    let heading = ["NAME", "READY", "REASON", "VERSION", "KIND", "PARENTS", "FAILING", "CHILDREN", "DIGEST", "SHARD"];
    let (mut rows, mut notes) = (vec![heading.map(String::from)], String::new());
    for Listed { name, shard, status, .. } in plugins {
        let ready = status.condition(READY);
        let is_ready = ready.as_ref().is_some_and(|ready| ready.status == Some(true));
        let (reason, message) = ready.map(|ready| (ready.reason, ready.message)).unwrap_or_default();
        let row = [
            name.clone(),
            if is_ready { "True" } else { "False" }.into(),
            reason,
            status.version.clone(),
            if status.kinds.is_empty() { status.parent_kind.clone() } else { format!("{} kinds", status.kinds.len()) },
            status.objects.parents.to_string(),
            status.objects.failing.to_string(),
            status.objects.children.to_string(),
            status.digest.trim_start_matches("sha256:").chars().take(12).collect(),
            shard.clone().unwrap_or_default(),
        ];
        rows.push(row.map(|cell| if cell.is_empty() { "-".into() } else { text::one_line(&cell, 253) }));
        for KindCounts { kind, counts, .. } in &status.kinds {
            let [parents, failing, children] =
                [counts.parents, counts.failing, counts.children].map(|it| it.to_string());
            let kind = text::one_line(kind, 253);
            rows.push(["", "", "", "", &kind, &parents, &failing, &children, "", ""].map(String::from));
        }
        if !message.is_empty() {
            notes += &format!("\n{name}: {}", text::one_line(&message, 4096));
        }
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; 10]| {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        cells.join("   ").trim_end().to_owned() + "\n"
    };
    let table: String = rows.iter().map(line).collect();
    if notes.is_empty() { table } else { format!("{table}{notes}\n") }
}
