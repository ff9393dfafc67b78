//! `pintle replay`: runs recorded calls again.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use pintle_model::{
    call::Call, family::Family, id::Kind, input::to_yaml, manifest::Manifest, object::Object, plan::Situation,
    territory::Territory,
};
use serde_json::{Map, Value, json};

use super::terminal::{self, GOOD, NOTABLE, PLAIN, Page};
use crate::{
    cli::{
        files::Files,
        format::Format,
        publish::target::{Loaded, PullOptions},
    },
    preview::{FieldChange, Mask, View},
    recording::{Playback, RecordedCall, Recording, Reply},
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
    changes: Vec<FieldChange>,
}

impl Args {
    /// Returns whether any reply differs.
    pub async fn run(self) -> anyhow::Result<bool> {
        let (text, name) = Files::default().text("RECORDING", &self.recording)?;
        let calls = Recording::parse(&text, &name)?.calls;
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
        let manifest = build.plugin.manifest();
        let (was, is) = (&recorded.manifest.name, &manifest.name);
        ensure!(was == is, "it was made by the plugin {was:?}, but {} is {is:?}", build.name);
        let (was, is) = (&recorded.manifest.parent, &manifest.parent);
        ensure!(was == is, "it was made with a {was}, but {} is called with a {is}", build.name);
        let parse = |kind: Option<&Kind>, json: &str| {
            let object = kind.and_then(|kind| Object::parse(&Arc::new(kind.clone()), json).ok());
            object.map(Arc::new).context("the recording is damaged: it holds an object that cannot be read")
        };
        let parent = parse(Some(was), &recorded.parent)?;
        let children = (recorded.children.iter())
            .map(|child| parse(recorded.manifest.child_kind(&child.id.api_version, &child.id.kind), &child.object))
            .collect::<Result<Vec<_>, _>>()?;
        let mut observed = recorded.children.clone();
        observed.retain(|child| manifest.child_kind(&child.id.api_version, &child.id.kind).is_some());

        let imports = Arc::new(Playback::new(&recorded.answers));
        let call = Call { circumstances: recorded.circumstances(), limits: recorded.limits(), imports };
        let (reply, effects) = recorded.function.call(&build.plugin, call, &recorded.parent, &observed).await;

        let mut mask = Mask::new(self.show_secrets);
        recorded.answers.iter().for_each(|answer| mask.learn_answer(answer));
        recorded
            .children
            .iter()
            .map(|child| &child.object)
            .chain([&recorded.parent])
            .for_each(|json| mask.learn_json(json));
        let [mut before, mut after] = [(&recorded.reply, &recorded.manifest), (&reply, manifest)]
            .map(|(reply, manifest)| shown(reply, manifest, &parent, &children, &mut mask));
        if self.call.is_some() {
            terminal::report(&parent, &effects, &mask);
        }
        let mut whole = after.clone();
        objects(&mut whole).for_each(|(_, object)| mask.object(object));
        mask.strings(&mut whole);
        cover(&mask, &mut before, &mut after);

        let time = jiff::Timestamp::from_millisecond(recorded.now_ms as i64).unwrap_or_default();
        let title = format!("{} of {parent} at {time}", json!(recorded.function).as_str().unwrap_or_default());
        Ok(Replayed { number, title, reply: whole, changes: mask.changes(Some(before), Some(after)) })
    }

    fn print(&self, replayed: &[Replayed]) -> std::io::Result<()> {
        if self.output == Format::Json {
            let call = |call: &Replayed| json!({"call": call.number, "reply": call.reply, "changes": call.changes});
            return terminal::print_json(&json!({"calls": replayed.iter().map(call).collect::<Value>()}));
        }
        let mut page = Page::default();
        for Replayed { number, title, reply, changes } in replayed {
            let (style, verdict) =
                if changes.is_empty() { (GOOD, "the same reply") } else { (NOTABLE, "another reply") };
            page.line(style, format_args!("Call {number}, {title}: {verdict}"));
            page.changes("    ", changes);
            if self.call.is_some() {
                page.line(PLAIN, "");
                to_yaml(reply).lines().for_each(|line| page.line(PLAIN, line));
            }
        }
        page.print()
    }
}

/// A reply after the host's check, with its children by name so that two can be compared.
fn shown(reply: &Reply, manifest: &Manifest, parent: &Object, children: &[Arc<Object>], mask: &mut Mask) -> Value {
    let (family, territory, verified) = (Family::new(manifest, parent), Territory::default(), Default::default());
    // A build neither sees nor prunes children of a kind that it does not declare.
    let declared = |child: &&Arc<Object>| manifest.child_kind(&child.kind().api_version, &child.kind().kind).is_some();
    let children = &children.iter().filter(declared).cloned().collect::<Vec<_>>();
    let plan = match reply.plan(&Situation { family: &family, children, territory: &territory, verified: &verified }) {
        Ok(plan) => plan,
        Err(_) if let Reply::Failure(failure) = reply => {
            return json!({"failure": failure});
        }
        Err(problem) => return json!({"failure": problem}),
    };
    let view = View::new(reply, &plan);
    view.teach(mask);
    let mut shown = view.rest();
    shown["children"] =
        view.children.iter().map(|child| (child.name.clone(), json!(child))).collect::<Map<_, _>>().into();
    if *reply == Reply::Done {
        shown["done"] = true.into();
    }
    shown
}

fn objects(shown: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    let children = shown.get_mut("children").and_then(Value::as_object_mut).into_iter().flatten();
    children.map(|(name, child)| (name, &mut child["object"]))
}

/// Masks each Secret together with its namesake in the other reply.
fn cover(mask: &Mask, before: &mut Value, after: &mut Value) {
    let mut earlier: HashMap<_, _> = objects(before).collect();
    for (name, object) in objects(after) {
        mask.cover(earlier.remove(name).unwrap_or(&mut Value::Null), object);
    }
    earlier.into_values().for_each(|object| mask.cover(object, &mut Value::Null));
}
