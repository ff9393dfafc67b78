//! What a scenario's file holds. People keep these files, so a key never changes its meaning.

mod load;
mod values;

use std::collections::BTreeMap;

use jiff::Timestamp;
use pintle_model::input::to_yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::{
    load::{Loaded, ReadText, load, load_setting},
    values::{Many, Seed, Span},
};
use crate::explore::{Check, Exception};

/// The order in which a reader wants the keys of a scenario.
const KEYS: [&str; 13] = [
    "name",
    "time",
    "seed",
    "settle",
    "allowTraps",
    "registration",
    "secrets",
    "discovery",
    "http",
    "objects",
    "steps",
    "checks",
    "exceptions",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default, expecting = "a scenario, with a name and steps")]
pub struct Scenario {
    pub name: String,
    pub time: Option<Timestamp>,
    pub seed: Seed,
    /// If not, a pass runs only at a `reconcile` step.
    pub settle: bool,
    pub allow_traps: bool,
    pub registration: Option<Map<String, Value>>,
    pub secrets: Option<BTreeMap<String, String>>,
    pub discovery: Option<Discovery>,
    pub http: Option<Vec<HttpAnswer>>,
    /// These exist before the host starts, and are not admitted.
    pub objects: Vec<Value>,
    pub steps: Vec<Step>,
    /// The explorer's checks that the steps must pass too.
    pub checks: Vec<Check>,
    pub exceptions: Vec<Exception>,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            name: String::new(),
            time: None,
            seed: Seed::default(),
            settle: true,
            allow_traps: false,
            registration: None,
            secrets: None,
            discovery: None,
            http: None,
            objects: Vec::new(),
            steps: Vec::new(),
            checks: Vec::new(),
            exceptions: Vec::new(),
        }
    }
}

impl Scenario {
    /// One document that [`load`] reads back, without the keys that have their default.
    pub fn to_yaml(&self) -> String {
        let (scenario, default) = (json!(self), json!(Self::default()));
        let given = KEYS.into_iter().filter(|key| scenario[key] != default[key]);
        given.map(|key| to_yaml(&json!({key: scenario[key]}))).collect()
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings {
            registration: self.registration.clone(),
            secrets: self.secrets.clone(),
            discovery: self.discovery.clone(),
            http: self.http.clone(),
        }
    }
}

/// A string in a step is a reference such as `Kind/name`. A value is an object, or a pattern for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Step {
    Apply(Many<Value>),
    Patch(Many<Value>),
    Delete(Many<String>),
    Ready(Many<String>),
    Fail(Many<String>),
    Refuse(Many<String>),
    Allow(Many<String>),
    Wait(Span),
    Reconcile(Many<String>),
    Restart {},
    /// The host dies during the next action, and starts again.
    Crash {
        after_writes: usize,
    },
    /// After the next action, each parent gets passes on the cache from before it.
    Stale {},
    Set(Settings),
    Admit(Admit),
    Convert(Convert),
    Assert(Many<Value>),
    Absent(Many<Value>),
    Expect(Expect),
    Snapshot(String),
}

impl Step {
    /// The step's one key in a file.
    pub fn key(&self) -> String {
        json!(self).as_object().and_then(|step| step.keys().next().cloned()).unwrap_or_default()
    }
}

/// Each part that is given replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with registration, secrets, discovery or http")]
pub struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovery: Option<Discovery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<Vec<HttpAnswer>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with version or served")]
pub struct Discovery {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// By `apiVersion` or `apiVersion/Kind`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub served: BTreeMap<String, bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an answer, with a url")]
pub struct HttpAnswer {
    /// With none, any method matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// A `*` stands for any text.
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Text is sent as it is, and anything else as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// The connection fails with this message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many requests it answers. With none, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<usize>,
}

/// An `apply` or a `patch`, with what the user is to be told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with apply or patch")]
pub struct Admit {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Requester>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a user, with a name")]
pub struct Requester {
    pub name: String,
    #[serde(default)]
    pub uid: String,
    #[serde(default)]
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with object and to")]
pub struct Convert {
    pub object: Value,
    pub to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied: Option<Value>,
}

/// What has happened since the last action began. The items of a list must occur in its order, and an empty list
/// means that there were none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with writes, events, requests or the like")]
pub struct Expect {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs: Option<Vec<Value>>,
    /// By parent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub gauges: BTreeMap<String, Value>,
    /// By parent, the time from now until its next pass.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requeue_after: BTreeMap<String, Option<Span>>,
}
