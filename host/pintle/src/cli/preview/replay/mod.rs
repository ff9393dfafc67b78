//! `pintle replay`: runs recorded calls again.

mod text;

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, ensure};
use pintle_engine::{
    Reply,
    pass::{Next, Report},
    preview::{FieldChange, View, changes},
    recording::{RecordedCall, Recording},
    redact::Redactor,
};
use pintle_model::{input, reply::Problem};
use serde_json::{Map, Value, json};

use super::terminal;
use crate::cli::{
    files::Files,
    format::Format,
    publish::target::{Loaded, PullOptions},
};

const EXAMPLES: &str = "\
Examples:
  kubectl annotate crontab nightly pintle.dev/record=true
  pintle explain crontab/nightly --save-recording nightly.json
  pintle replay nightly.json
  pintle replay nightly.json target/plugins/crontab.wasm --call 3

Exit codes: 0 every reply is as recorded, 1 one differs, 2 error.";

/// Run recorded calls again with no cluster, or compare them with another build
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recording, or - for standard input
    recording: PathBuf,
    /// The build to run [default: the digest that was recorded]
    #[arg(value_name = "FILE|REF")]
    plugin: Option<String>,
    /// Run only this call, counted from 1, and show its logs and its whole reply
    #[arg(long, value_name = "N")]
    call: Option<usize>,
    /// Show the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    pull: PullOptions,
}

struct Replayed {
    number: usize,
    title: String,
    reply: Value,
    cause: Option<String>,
    changes: Vec<FieldChange>,
}

impl Args {
    /// Returns whether any reply differs.
    pub async fn run(self) -> anyhow::Result<bool> {
        let (text, name) = Files::default().text("RECORDING", &self.recording)?;
        let file = input::value(&text, &name).context("the recording is damaged")?.unwrap_or_default();
        let calls = Recording::from_value(file, &name).map_err(anyhow::Error::msg)?.calls;
        let known = self.call.is_none_or(|number| (1..=calls.len()).contains(&number));
        ensure!(known, "--call: {name} holds {}, counted from 1", terminal::counted(calls.len(), "call"));

        let mut builds: HashMap<&str, Loaded> = HashMap::new();
        let mut replayed = Vec::new();
        for (number, call) in (1..).zip(&calls).filter(|(number, _)| self.call.is_none_or(|only| only == *number)) {
            let build = self.plugin.as_deref().unwrap_or(&call.digest);
            if !builds.contains_key(build) {
                builds.insert(build, self.load(call).await?);
            }
            replayed.push(
                self.replay(number, call, &builds[build]).await.with_context(|| format!("{name}: call {number}"))?,
            );
        }
        self.print(&replayed)?;
        Ok(replayed.iter().any(|call| !call.changes.is_empty()))
    }

    async fn load(&self, call: &RecordedCall) -> anyhow::Result<Loaded> {
        match &self.plugin {
            Some(plugin) => self.pull.load(plugin).await,
            None => (self.pull.load_digest(&call.image, &call.digest).await)
                .context("cannot load the recorded build; name its file or image after the recording"),
        }
    }

    async fn replay(&self, number: usize, recorded: &RecordedCall, build: &Loaded) -> anyhow::Result<Replayed> {
        let kind = &recorded.manifest.parent;
        let plugin = build.plugin.controller_of(&kind.api_version, &kind.kind).unwrap_or_else(|| build.plugin.clone());
        let manifest = plugin.manifest();
        let (was, is) = (&recorded.manifest.name, &manifest.name);
        ensure!(was == is, "it was made by the plugin {was:?}, but {} is {is:?}", build.name);
        let (was, is) = (&recorded.manifest.parent, &manifest.parent);
        ensure!(was == is, "it was made with a {was}, but {} is called with a {is}", build.name);

        let recorded_pass = recorded.replay(recorded, self.show_secrets).await.map_err(anyhow::Error::msg)?;
        let new_pass = recorded.replay(&plugin, self.show_secrets).await.map_err(anyhow::Error::msg)?;
        let (mut before, mut after) = (shown(&recorded_pass), shown(&new_pass));
        let mut cause = cause(recorded_pass.failure(), new_pass.failure());
        let Report { parent, call, mut redactor, .. } = new_pass;
        redactor.learn_from(&recorded_pass.redactor);
        cause.iter_mut().for_each(|cause| redactor.text(cause));
        if let (Some(call), Some(_)) = (&call, self.call) {
            terminal::report(&parent, &call.effects);
        }
        let mut whole = after.clone();
        objects(&mut whole).for_each(|(_, object)| redactor.object(object));
        redactor.strings(&mut whole);
        mask_secrets(&redactor, &mut before, &mut after);

        let time = jiff::Timestamp::from_millisecond(recorded.now_ms as i64).unwrap_or_default();
        let title = format!("{} of {parent} at {time}", json!(recorded.function).as_str().unwrap_or_default());
        Ok(Replayed { number, title, reply: whole, cause, changes: changes(&redactor, before, after) })
    }

    fn print(&self, replayed: &[Replayed]) -> std::io::Result<()> {
        if self.output == Format::Json {
            let call = |call: &Replayed| json!({"call": call.number, "reply": call.reply, "cause": call.cause, "changes": call.changes});
            return terminal::print_json(&json!({"calls": replayed.iter().map(call).collect::<Value>()}));
        }
        text::page(replayed, self.call.is_some()).print()
    }
}

/// Why the replies differ, where that is because a call fails.
fn cause(recorded: Option<&Problem>, now: Option<&Problem>) -> Option<String> {
    match (recorded, now) {
        (_, Some(now)) if recorded != Some(now) => Some(format!("it now fails with {}: {now}", now.reason)),
        (Some(recorded), None) => Some(format!("it no longer fails with {}: {recorded}", recorded.reason)),
        _ => None,
    }
}

/// A reply after the host's check, with its children by name so that two can be compared.
fn shown(report: &Report) -> Value {
    let reply = report.call.as_ref().map(|call| &call.reply);
    let Some(view) = View::of(report) else {
        return match reply {
            Some(Reply::Failure(failure)) => json!({"failure": failure}),
            _ => json!({"failure": report.problem()}),
        };
    };
    let mut shown = view.rest();
    shown["children"] =
        view.children.iter().map(|child| (child.name.clone(), json!(child))).collect::<Map<_, _>>().into();
    if reply.is_none_or(|reply| *reply == Reply::Done) || report.next == Next::Forget {
        shown["done"] = true.into();
    }
    shown
}

/// The object of each child and each patch, with the part of the reply that it is in and its name there.
fn objects(shown: &mut Value) -> impl Iterator<Item = ((&String, &String), &mut Value)> {
    let parts = shown.as_object_mut().into_iter().flatten();
    parts.filter(|(part, _)| ["children", "patches"].contains(&part.as_str())).flat_map(|(part, entries)| {
        let entries = entries.as_object_mut().into_iter().flatten();
        entries.map(move |(name, entry)| ((part, name), &mut entry["object"]))
    })
}

/// Masks each Secret together with its namesake in the other reply.
fn mask_secrets(redactor: &Redactor, before: &mut Value, after: &mut Value) {
    let mut earlier: HashMap<_, _> = objects(before).collect();
    for (name, object) in objects(after) {
        redactor.mask_pair(earlier.remove(&name).unwrap_or(&mut Value::Null), object);
    }
    earlier.into_values().for_each(|object| redactor.mask_pair(object, &mut Value::Null));
}
