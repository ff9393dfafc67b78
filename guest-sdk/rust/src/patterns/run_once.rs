use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    child::{Child, Update},
    context::Context,
    desired::Desired,
    error::Result,
    names::safe_name,
    observed::{Health, Observed},
    resource::ObjectId,
    types::Time,
};

/// How far a one-off Job has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", content = "message")]
pub enum RunState {
    /// The Job does not exist yet.
    Pending,
    /// It exists and has not finished.
    Running,
    /// It completed.
    Succeeded,
    /// It failed, or was deleted before it was seen to finish.
    Failed(String),
}

/// What [`run_once`] decided.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run {
    /// How far the Job has come.
    pub state: RunState,
    /// The Job and its record, to [merge](Desired::merge) into the reply.
    pub desired: Desired,
}

/// Runs a Job once for each name, and remembers the outcome after the Job is gone. To run it again, change its name.
///
/// The record is a ConfigMap named `<job>-run`, so the manifest must allow ConfigMaps as children too. It lasts for as
/// long as replies have it. The Job's `ttlSecondsAfterFinished` is honoured, but counted from when the outcome was
/// recorded: Kubernetes could otherwise delete the Job while the host is down, and the outcome with it.
///
/// ```
/// # use pintle_sdk::{k8s::batch::v1::Job, patterns::{RunState, run_once}, prelude::*};
/// # fn reconcile(cx: &Context, body: Value, servers: Child) -> Result<Desired> {
/// let migration = run_once(cx, Child::of::<Job>("migrate-v7", body))?;
/// let servers = if migration.state == RunState::Succeeded { servers } else { servers.update(Update::CreateOnly) };
/// Ok(migration.desired.child(servers))
/// # }
/// ```
pub fn run_once(cx: &Context, job: Child) -> Result<Run> {
    let mut ttl = None;
    let job = job.update(Update::CreateOnly).edit(|job| {
        let spec = job.get_mut("spec").and_then(Value::as_object_mut);
        ttl = spec.and_then(|spec| spec.remove("ttlSecondsAfterFinished")?.as_u64()).map(Duration::from_secs);
    });
    let id = job.id();
    let record_id = ObjectId {
        namespace: id.namespace.clone(),
        ..ObjectId::of::<ConfigMap>(&safe_name::<ConfigMap>(&id.name, "-run"))
    };
    let live = cx.observed(&id);
    let stored: Option<Record> = cx.observed(&record_id).map(|map| map.field("/data")).transpose()?.flatten();

    let (record, desired) = match (stored, live) {
        (Some(record), live) if record.is_final() => {
            let expiry = ttl.map(|ttl| record.since + ttl);
            let desired = match live {
                None => Desired::new(),
                Some(_) if expiry.is_some_and(|expiry| expiry <= cx.now()) => Desired::new().remove(id),
                Some(_) => Desired::new().keep(id).requeue_at(expiry),
            };
            (record, desired)
        }
        (stored, Some(live)) => {
            let state = state_of(live);
            let since = stored.filter(|stored| stored.state == state).map_or(cx.now(), |stored| stored.since);
            // Kept and not returned, so that the host cannot create it again if it has just been deleted.
            (Record { state, since }, Desired::new().keep(id))
        }
        (Some(_), None) => {
            let state = RunState::Failed(format!("{id} was deleted before it was seen to finish"));
            (Record { state, since: cx.now() }, Desired::new())
        }
        (None, None) => return Ok(Run { state: RunState::Pending, desired: Desired::new().child(job) }),
    };
    let body = json!({ "metadata": { "namespace": record_id.namespace }, "data": record });
    Ok(Run { state: record.state, desired: desired.child(Child::of::<ConfigMap>(&record_id.name, body)) })
}

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    state: RunState,
    since: Time,
}

impl Record {
    fn is_final(&self) -> bool {
        matches!(self.state, RunState::Succeeded | RunState::Failed(_))
    }
}

fn state_of(job: Observed) -> RunState {
    match job.health() {
        Health::Ready => RunState::Succeeded,
        Health::Failed(why) => RunState::Failed(why.clone()),
        Health::Progressing(_) | Health::Terminating => RunState::Running,
    }
}
