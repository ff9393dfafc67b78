//! Calls that a host recorded, run again natively.

use std::{
    cell::{Cell, RefCell},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20::{
    ChaCha20Rng,
    rand_core::{Rng, SeedableRng},
};
use serde_json::{Value, json};

use super::checks::diff;
use crate::{
    child::{Child, Removal, Update},
    context::{Context, Host, Level, Query, Scope},
    desired::{Desired, Progress},
    error::{Error, Result},
    observed::{Health, Seen},
    operator::{self, Operator},
    resource::{Kind, ObjectId},
    types::Time,
};

const VERSION: u64 = 1;

/// A file from `pintle explain --save-recording`, as a regression test. It holds every Secret that the plugin saw,
/// so record a throwaway object if the file is to be committed.
///
/// ```no_run
/// # fn test<Shops: pintle_sdk::Operator>() {
/// pintle_sdk::testing::Recording::load("tests/outage.json").assert_same::<Shops>();
/// # }
/// ```
pub struct Recording {
    calls: Vec<Value>,
}

impl Recording {
    /// Reads a file, given from the crate's root.
    #[track_caller]
    pub fn load(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref().display();
        let text = std::fs::read_to_string(path.to_string()).unwrap_or_else(|error| panic!("{path}: {error}"));
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{FEFF}'))
            .unwrap_or_else(|error| panic!("the recording is damaged: {path}: {error}"));
        assert!(file["format"] == "pintle-recording", "{path} is not a recording");
        assert!(file["version"] == VERSION, "{path} is of version {}, and this SDK reads {VERSION}", file["version"]);
        assert!(!items(&file["calls"]).is_empty(), "{path} holds no call");
        Self { calls: items(&file["calls"]).to_vec() }
    }

    /// The operator's reply to each call, oldest first: `{"desired": {"children": [{"object": …}], "status": …}}`,
    /// `{"failure": …}`, or `"done"` from `finalize`. Use it to assert what a mended plugin does instead.
    #[track_caller]
    pub fn replay<O: Operator>(&self) -> Vec<Value> {
        self.calls.iter().map(|call| parsed(Playback::new(call).reply::<O>())).collect()
    }

    /// Asserts that the operator gives every recorded reply again.
    #[track_caller]
    pub fn assert_same<O: Operator>(&self) {
        for (index, (call, reply)) in self.calls.iter().zip(self.replay::<O>()).enumerate() {
            let recorded = parsed(call["reply"].clone());
            assert!(recorded == reply, "the reply to call {} differs:\n{}", index + 1, diff(&recorded, &reply));
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().expect("the recording is damaged: a text is missing").into()
}

fn bytes(value: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(value)).expect("the recording is damaged: a value is not base64")
}

/// A reply carries its objects as text, in which the order of keys does not matter.
fn parsed(mut reply: Value) -> Value {
    let children = (0..items(&reply["desired"]["children"]).len()).map(|index| format!("children/{index}/object"));
    for place in children.chain(["status".into(), "metadata".into()]) {
        if let Some(value) = reply.pointer_mut(&format!("/desired/{place}"))
            && let Some(Ok(tree)) = value.as_str().map(serde_json::from_str)
        {
            *value = tree;
        }
    }
    reply
}

fn read_id(id: &Value) -> ObjectId {
    let namespace = id["namespace"].as_str().map(Into::into);
    ObjectId { api_version: text(&id["apiVersion"]), kind: text(&id["kind"]), namespace, name: text(&id["name"]) }
}

fn write_id(ObjectId { api_version, kind, namespace, name }: &ObjectId) -> Value {
    let mut id = json!({ "apiVersion": api_version, "kind": kind, "name": name });
    namespace.iter().for_each(|namespace| id["namespace"] = json!(namespace));
    id
}

fn write_child(child: &Child) -> Value {
    let update = match child.update {
        Update::Apply => "apply",
        Update::CreateOnly => "create-only",
        Update::Replace => "replace",
    };
    let removal = match child.removal {
        Removal::Standard => "standard",
        Removal::Prune => "prune",
        Removal::WithParent => "with-parent",
        Removal::AfterFinalize => "after-finalize",
        Removal::Retain => "retain",
    };
    let after: Value = child.after.iter().map(write_id).collect();
    json!({
        "object": child.json, "update": update, "removal": removal, "after": after,
        "yieldedFields": child.yielded_fields, "extensions": null,
    })
}

fn write_failure(error: &Error) -> Value {
    let problem = json!({ "reason": error.reason, "message": error.message });
    let after_ms = error.delay().map(|delay| delay.as_millis() as u64);
    match error.is_retried() {
        true => json!({ "failure": { "retry": { "problem": problem, "afterMs": after_ms } } }),
        false => json!({ "failure": { "invalid": problem } }),
    }
}

fn read_child(child: &Value) -> Seen {
    let health = match &child["health"] {
        health if health == "ready" => Health::Ready,
        health if health == "terminating" => Health::Terminating,
        health if health["failed"].is_string() => Health::Failed(text(&health["failed"])),
        health => Health::Progressing(text(&health["progressing"])),
    };
    Seen { id: read_id(&child["id"]), json: text(&child["object"]), health }
}

fn refusal(problem: &Value) -> Error {
    Error::retry(&text(&problem["reason"]), text(&problem["message"]))
}

/// The host of one recorded call.
struct Playback<'a> {
    call: &'a Value,
    /// Each with whether it has been given.
    answers: Vec<(&'a Value, Cell<bool>)>,
    random: RefCell<ChaCha20Rng>,
}

impl<'a> Playback<'a> {
    fn new(call: &'a Value) -> Self {
        let digits = text(&call["seed"]);
        let byte = |index: usize| u8::from_str_radix(digits.get(2 * index..2 * index + 2)?, 16).ok();
        let seed = std::array::from_fn(|index| byte(index).expect("the recording is damaged: the seed is not hex"));
        let answers = items(&call["answers"]).iter().map(|answer| (answer, Cell::new(false))).collect();
        Self { call, answers, random: ChaCha20Rng::from_seed(seed).into() }
    }

    fn reply<O: Operator>(&self) -> Value {
        let cx = Context { host: self, children: items(&self.call["children"]).iter().map(read_child).collect() };
        let (parent, finalizing) = (text(&self.call["parent"]), self.call["function"] == "finalize");
        let reply = match finalizing {
            true => operator::finalize::<O>(&parent, &cx),
            false => operator::reconcile::<O>(&parent, &cx).map(Progress::Pending),
        };
        match reply {
            Ok(Progress::Pending(desired)) => {
                self.write_desired(desired, !finalizing && O::manifest().facts.writes_metadata)
            }
            Ok(Progress::Done) => "done".into(),
            Err(error) => write_failure(&error),
        }
    }

    fn write_desired(&self, mut desired: Desired, writes_metadata: bool) -> Value {
        json!({ "desired": {
            "status": desired.take_status(),
            "metadata": desired.metadata(writes_metadata),
            "requeueAfterMs": desired.requeue(self.now()).map(|delay| delay.as_millis() as u64),
            "children": desired.children.iter().map(write_child).collect::<Value>(),
            "keep": desired.keep.iter().map(write_id).collect::<Value>(),
            "remove": desired.remove.iter().map(write_id).collect::<Value>(),
            "extensions": null,
        }})
    }

    /// The first answer to this question that was not given yet, or else the last.
    fn answer(&self, import: &str, question: &[(&str, Value)]) -> Option<&'a Value> {
        let asks = |answer: &Value| question.iter().all(|(field, value)| answer[import][field] == *value);
        let mut fitting = self.answers.iter().filter(|(answer, _)| asks(answer));
        let (answer, given) = fitting.clone().find(|(_, given)| !given.get()).or_else(|| fitting.next_back())?;
        given.set(true);
        Some(&answer[import])
    }

    fn read(&self, import: &str, field: &str, question: Value) -> Result<&'a Value> {
        let answer = self.answer(import, &[(field, question.clone())]);
        let result = &answer.unwrap_or_else(|| panic!("the recorded call did not {import} {question}"))["result"];
        let outage = &result["Err"]["unavailable"];
        assert!(outage.is_null(), "an outage aborted the recorded call: {outage}");
        result.get("Ok").ok_or_else(|| refusal(&result["Err"]["refused"]))
    }
}

impl Host for Playback<'_> {
    fn now(&self) -> Time {
        let time = self.call["nowMs"].as_i64().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
        Time(time.expect("the recording is damaged: nowMs is not a time"))
    }

    fn dry_run(&self) -> bool {
        false
    }

    fn config(&self) -> Option<String> {
        self.call["config"].as_str().map(Into::into)
    }

    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.answer("secret", &[("key", key.into())]).map(|answer| bytes(&answer["value"]))
    }

    fn random_bytes(&self, count: u32) -> Vec<u8> {
        let mut bytes = vec![0; count as usize];
        self.random.borrow_mut().fill_bytes(&mut bytes);
        bytes
    }

    fn write_failures(&self) -> Vec<(ObjectId, Error)> {
        items(&self.call["writeFailures"]).iter().map(|pair| (read_id(&pair[0]), refusal(&pair[1]))).collect()
    }

    fn log(&self, level: Level, message: &str) {
        println!("{level:?}: {message}");
    }

    fn event(&self, _warning: bool, reason: &str, message: &str) {
        println!("Event {reason}: {message}");
    }

    fn set_gauge(&self, name: &str, value: f64) {
        println!("Gauge {name}: {value}");
    }

    fn get(&self, id: &ObjectId) -> Result<Option<String>> {
        Ok(self.read("get", "id", write_id(id))?.as_str().map(Into::into))
    }

    fn list(&self, kind: &Kind, query: Query) -> Result<Vec<String>> {
        let scope = match query.scope {
            Scope::ParentNamespace => json!("parentNamespace"),
            Scope::Namespace(namespace) => json!({ "inNamespace": namespace }),
            Scope::All => json!("all"),
        };
        let query = json!({
            "apiVersion": kind.api_version, "kind": kind.kind, "scope": scope,
            "labelSelector": query.labels, "fieldSelector": query.fields,
        });
        Ok(items(self.read("list", "query", query)?).iter().map(text).collect())
    }

    #[cfg(feature = "http")]
    fn send(&self, request: &crate::http::Request) -> Result<crate::http::Response, String> {
        let answer = self.answer("http", &[("method", json!(request.method)), ("url", json!(request.url))]);
        let result = &answer.ok_or("the recorded call did not make this request")?["result"];
        let response = result.get("Ok").ok_or_else(|| result["Err"].to_string())?;
        let status = response["status"].as_u64().unwrap_or_default() as u16;
        let mut replayed = crate::http::Response::new(status, &[], bytes(&response["body"]));
        let header = |pair: &Value| (text(&pair[0]), String::from_utf8_lossy(&bytes(&pair[1])).into_owned());
        replayed.headers = items(&response["headers"]).iter().map(header).collect();
        Ok(replayed)
    }
}
