//! What a release remembers between calls, in a Secret that is one of its children.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_sdk::prelude::*;

use crate::{objects::Key, release::Release};

const PROGRESS: &str = "release";
const NOTES: &str = "NOTES.txt";
/// The host hides the value of a key with this word wherever that value turns up in a message or a preview.
const SECRET: &str = "secret.";
const PIN: &str = "pin.";
/// A Secret holds 1 MiB. Past this, values that the chart no longer asks for are forgotten.
const ROOMY_BYTES: usize = 768 * 1024;

#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub progress: Progress,
    /// Random values, keys and times, by the place that asked for them.
    pub memory: BTreeMap<String, String>,
    /// Fields that a release which was taken over keeps. See [`crate::inherit`].
    pub pins: BTreeMap<String, String>,
    /// They often show passwords, so they are kept here and not in the status.
    pub notes: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// It is 0 until the chart has first been rendered.
    pub revision: u32,
    /// A digest of the revision's chart and values.
    pub inputs: String,
    pub is_upgrade: bool,
    pub phase: Phase,
    pub has_delete_hooks: bool,
    /// The objects that `lookup` did not find in this revision, and that the release may have made since.
    pub not_found: BTreeSet<String>,
    /// The Jobs that were seen in this revision, and that Kubernetes deletes when they end.
    pub started_jobs: BTreeSet<String>,
    /// The keys of `memory` that were made by calls which did not get to the end of the chart.
    pub unused_yet: BTreeSet<String>,
}

/// They follow each other in this order, and a new revision begins at the first again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    PreHooks,
    /// The chart's objects are written, and then the hooks that follow them run.
    Applying,
    Deployed,
    PreDeleteHooks,
    Deleting,
    PostDeleteHooks,
}

/// The state as the cluster has it.
pub struct Stored {
    pub state: State,
    resource_version: Option<String>,
}

impl Stored {
    pub fn read(release: &Release) -> Result<Self> {
        let key = key(release);
        let Some(secret) = release.live.get(&key) else {
            return Ok(Self { state: State::default(), resource_version: None });
        };
        let damaged = |name: &str| {
            let fix = "restore it, or delete it to have the passwords read from the release's objects";
            Error::invalid("DamagedState", format_args!("{key} has an unreadable {name:?}; {fix}"))
        };
        let mut state = State::default();
        for (name, value) in secret.field::<BTreeMap<String, String>>("/data")?.unwrap_or_default() {
            let text = BASE64_STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let text = text.ok_or_else(|| damaged(&name))?;
            if name == PROGRESS {
                state.progress = serde_json::from_str(&text).map_err(|_| damaged(&name))?;
            } else if name == NOTES {
                state.notes = text;
            } else if let Some(name) = name.strip_prefix(PIN) {
                state.pins.insert(name.into(), text);
            } else if let Some(name) = name.strip_prefix(SECRET) {
                state.memory.insert(name.into(), text);
            }
        }
        Ok(Self { state, resource_version: Some(secret.resource_version()?) })
    }

    /// The Secret with a new state. It is never written on a stale view, and whatever holds one of its values must
    /// come after it, so that no password is in use that is not stored.
    pub fn child(&self, release: &Release, state: &State) -> Child {
        let mut data = BTreeMap::from([(PROGRESS.to_owned(), json!(state.progress).to_string())]);
        if !state.notes.is_empty() {
            data.insert(NOTES.into(), state.notes.clone());
        }
        data.extend(state.memory.iter().map(|(name, value)| (format!("{SECRET}{name}"), value.clone())));
        data.extend(state.pins.iter().map(|(name, value)| (format!("{PIN}{name}"), value.clone())));
        let key = key(release);
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": key.name, "namespace": key.namespace, "resourceVersion": self.resource_version},
            "type": "pintle.dev/helm-release.v1",
            "stringData": data,
        });
        Child::new(&secret).removal(if release.settings.finalizes {
            Removal::AfterFinalize
        } else {
            Removal::WithParent
        })
    }
}

impl State {
    /// A value outlives its use, since a database that is switched off and on again still has its password.
    pub fn make_room(&mut self, is_used: impl Fn(&str) -> bool) {
        if self.memory.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > ROOMY_BYTES {
            self.memory.retain(|key, _| is_used(key));
        }
    }
}

/// Parents of two kinds may have the same name.
pub fn key(release: &Release) -> Key {
    let name = format!("pintle.helm.{}.{}", release.parent.kind.to_ascii_lowercase(), release.name);
    Key::new("v1", "Secret", &release.namespace, &name)
}
