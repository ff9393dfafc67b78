//! Notices a generated value in a Secret that is generated again.
//!
//! A value counts as generated if the same call gives another one with other random bytes. So a URI that holds a stored
//! password may follow the spec, and a password that the spec gives may change.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_engine::{Function, Guest, Hooks, Reply};
use pintle_model::{
    call::{Call, Called, Effects, Observed},
    id::ObjectKey,
    input::FieldPath,
    manifest::Manifest,
    reply::{Admitted, Problem},
};
use serde_json::Value;

use super::{Check, Finding};

/// The generated values so far, in base64.
pub type Generated = Rc<RefCell<HashSet<String>>>;

/// A guest that finds out which of the new values in its Secrets are generated.
pub struct Probe<'a, G> {
    pub guest: &'a G,
    pub generated: Generated,
}

impl<G: Guest> Guest for Probe<'_, G> {
    fn manifest(&self) -> &Manifest {
        self.guest.manifest()
    }

    async fn call(&self, function: Function, call: Call, parent: &str, children: &[Observed]) -> (Reply, Effects) {
        let mut again = call.clone();
        let (reply, effects) = self.guest.call(function, call, parent, children).await;
        let mut new = values_in(&reply);
        new.retain(|value| !children.iter().any(|child| child.id.kind == "Secret" && child.object.contains(value)));
        if !new.is_empty() {
            again.circumstances.seed[0] ^= 1;
            let (other, _) = self.guest.call(function, again, parent, children).await;
            if matches!(other, Reply::Desired(_)) {
                self.generated.borrow_mut().extend(&new - &values_in(&other));
            }
        }
        (reply, effects)
    }
}

impl<G: Hooks> Hooks for Probe<'_, G> {
    async fn admit(&self, call: Call, object: &str, old: Option<&str>) -> Called<Result<Admitted, Problem>> {
        self.guest.admit(call, object, old).await
    }

    async fn convert(&self, call: Call, object: &str, api_version: &str) -> Called<Result<String, Problem>> {
        self.guest.convert(call, object, api_version).await
    }
}

fn values_in(reply: &Reply) -> HashSet<String> {
    let Reply::Desired(desired) = reply else { return HashSet::new() };
    let candidates = desired.children.iter().filter(|child| child.object.contains("\"Secret\""));
    let objects = candidates.filter_map(|child| serde_json::from_str::<Value>(&child.object).ok());
    let mut values = HashSet::new();
    for secret in objects.filter(|object| object["kind"] == "Secret") {
        values.extend(entries(&secret["data"]).map(|(_, value)| value.to_owned()));
        values.extend(entries(&secret["stringData"]).map(|(_, value)| BASE64_STANDARD.encode(value)));
    }
    values
}

fn entries(data: &Value) -> impl Iterator<Item = (&String, &str)> {
    data.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)))
}

/// The last value that each key of each Secret was seen to have, also once it is gone.
#[derive(Default)]
pub struct Ledger(BTreeMap<ObjectKey, Entry>);

#[derive(Default)]
struct Entry {
    version: u64,
    data: BTreeMap<String, String>,
}

impl Ledger {
    /// Takes in a stored Secret, and returns what it has lost. A stale view of it is ignored.
    pub fn record(&mut self, key: &ObjectKey, json: &str, generated: &Generated) -> Vec<Finding> {
        let secret: Value = serde_json::from_str(json).unwrap_or_default();
        let version = secret["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse::<u64>().ok());
        let entry = self.0.entry(key.clone()).or_default();
        let Some(version) = version.filter(|version| *version > entry.version) else { return Vec::new() };
        entry.version = version;

        let (mut findings, generated) = (Vec::new(), generated.borrow());
        for (name, value) in entries(&secret["data"]) {
            let old = entry.data.insert(name.clone(), value.into());
            if old.is_some_and(|old| old != value && generated.contains(&old) && generated.contains(value)) {
                let field = FieldPath::of(&["data", name]);
                let message = format!("{key} had a generated value in {field}, and the plugin generated another");
                findings.push(Finding::new(Check::KeepsSecrets, message).at("Secret", field));
            }
        }
        findings
    }

    /// Forgets the values that are gone, when a user has asked for that. `stored` gives a Secret as it is now.
    pub fn forget_absent(&mut self, stored: impl Fn(&ObjectKey) -> Value) {
        for (key, entry) in &mut self.0 {
            let secret = stored(key);
            entry.data.retain(|name, _| !secret["data"][name].is_null());
        }
    }
}
