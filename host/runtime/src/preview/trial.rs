//! Asks the API server what one child's write would do.

use std::sync::Arc;

use pintle_cluster::{Api, ApiError, api::Request};
use pintle_model::{
    family::{Family, Standing},
    id::Name,
    keys,
    object::Object,
    outcome::Outcome,
    plan::{Action, Plan, Step},
    reply::Problem,
};
use serde_json::Value;

use super::{ChildForecast, Mask, NOT_ALLOWED, view::without_identity};

/// An object in the way of a create that is this parent's after all.
pub(super) struct Found(pub Arc<Object>);

pub(super) struct Trial<'a> {
    pub api: &'a Api,
    pub family: &'a Family<'a>,
    pub plan: &'a Plan,
    pub mask: &'a Mask,
}

impl Trial<'_> {
    pub async fn run(&self, step: &Step) -> Result<ChildForecast, Found> {
        let mut child = ChildForecast::new(step.key.clone(), step.live.clone(), Outcome::Unchanged);
        let tried = match (&step.live, &step.body) {
            _ if step.action == Action::AwaitDeletion || !step.writes() => Ok(()),
            (Some(live), _) => self.update(step, live, &mut child).await,
            (None, Some(body)) => self.create(step, body, &mut child).await?,
            (None, None) => Ok(()),
        };
        if let Err(problem) = tried {
            child.outcome = Outcome::Failed(problem);
        }
        Ok(child)
    }

    fn manager(&self) -> String {
        keys::manager(&self.family.manifest.name)
    }

    async fn create(&self, step: &Step, body: &Value, child: &mut ChildForecast) -> Result<Result<(), Problem>, Found> {
        let name = Name::new(&step.key.namespace, &step.key.name);
        let declared = self.family.manifest.child_kind(&step.kind.api_version, &step.kind.kind).unwrap_or(&step.kind);
        match self.api.get(&Arc::new(declared.clone()), &name).await {
            Ok(None) => {}
            Ok(Some(live)) => {
                let Standing::Foreign(whose) = self.family.standing(&live, &live.meta()) else {
                    return Err(Found(live));
                };
                return Ok(Err(Problem::new("NameCollision", format!("it exists already, and {whose}"))));
            }
            Err(error) if error.code == 404 => {
                return Ok(Err(Problem::new("MissingKind", format!("the cluster does not serve {}", step.kind))));
            }
            Err(error) => return Ok(Err(refusal(error))),
        }
        match self.api.send(&Request::apply(&step.kind, &name, &self.manager(), body).dry_run()).await {
            Err(error) if !self.lacks_a_sibling(step, &error) => return Ok(Err(refusal(error))),
            _ => child.outcome = Outcome::Created,
        }
        // The server's answer would add only defaults, and values that it picks anew each time.
        child.changes = self.mask.changes(None, Some(without_identity(body.clone())));
        Ok(Ok(()))
    }

    /// A dry run stores nothing, so a Namespace or ServiceAccount from the same reply is not there for the next.
    fn lacks_a_sibling(&self, step: &Step, error: &ApiError) -> bool {
        let mut created =
            self.plan.steps().iter().filter(|other| other.action == Action::Create && other.key != step.key);
        matches!(error.code, 403 | 404)
            && created.any(|other| {
                (other.kind.is("v1", "Namespace") && other.key.name == step.key.namespace && error.code == 404)
                    || error.message.contains(&format!("{:?} not found", other.key.name))
            })
    }

    async fn update(&self, step: &Step, live: &Arc<Object>, child: &mut ChildForecast) -> Result<(), Problem> {
        let body = step.body.as_ref().filter(|_| step.action != Action::None);
        let (kind, request) = match (body, &step.claim) {
            (Some(body), _) => (&step.kind, Request::apply(&step.kind, live.name(), &self.manager(), body)),
            (None, Some(claim)) => (&**live.kind(), Request::merge(live.kind(), live.name(), &self.manager(), claim)),
            (None, None) => return Ok(()),
        };
        let before = match kind.api_version == live.kind().api_version {
            true => live.value(),
            false => self.api.value(&Request::get(kind, live.name())).await.map_err(refusal)?,
        };
        let (before, after) = match (self.api.value(&request.dry_run()).await, body) {
            (Ok(after), _) => {
                child.outcome = Outcome::Configured;
                (without_noise(before), without_noise(after))
            }
            (Err(error), Some(body)) if error.code == 422 && step.replaceable => {
                match self.api.send(&Request::create(kind, &step.key.namespace, body).dry_run()).await {
                    Err(error) if error.reason != "AlreadyExists" => return Err(refusal(error)),
                    _ => child.outcome = Outcome::Replaced,
                }
                // The server will not say what it would default, so only the plugin's own fields are compared.
                let wanted = without_identity(body.clone());
                (shaped_like(before, &wanted), wanted)
            }
            (Err(error), _) => return Err(refusal(error)),
        };
        child.restarts = restarts(step, &before, &after, child.outcome == Outcome::Replaced);
        child.changes = self.mask.changes(Some(before), Some(after));
        if child.changes.is_empty() && child.outcome == Outcome::Configured {
            child.outcome = Outcome::Unchanged;
        }
        Ok(())
    }
}

fn refusal(error: ApiError) -> Problem {
    let reason = match error.code {
        403 if error.message.contains("is forbidden: User ") => NOT_ALLOWED,
        _ if error.is_outage() => "WriteFailed",
        _ => "WriteRefused",
    };
    Problem::new(reason, error)
}

/// Without what changes on any write, or may have changed since the object was listed.
fn without_noise(mut object: Value) -> Value {
    for (place, keys) in [
        ("", &["status"][..]),
        ("/metadata", &["managedFields", "resourceVersion", "generation"]),
        ("/metadata/annotations", &[keys::APPLIED]),
    ] {
        if let Some(fields) = object.pointer_mut(place).and_then(Value::as_object_mut) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
    object
}

/// The parts of `live` that `shape` has too.
fn shaped_like(live: Value, shape: &Value) -> Value {
    match (live, shape) {
        (Value::Object(fields), Value::Object(shape)) => {
            let shared = |(key, value): (String, Value)| Some((key.clone(), shaped_like(value, shape.get(&key)?)));
            fields.into_iter().filter_map(shared).collect()
        }
        (Value::Array(items), Value::Array(_)) => {
            items.into_iter().enumerate().map(|(index, item)| shaped_like(item, &shape[index])).collect()
        }
        (live, _) => live,
    }
}

fn restarts(step: &Step, before: &Value, after: &Value, replaced: bool) -> bool {
    let is = |api_version, kinds: &[&str]| kinds.iter().any(|kind| step.kind.is(api_version, kind));
    let images = |pod: &Value| -> Vec<Value> {
        pod["spec"]["containers"].as_array().into_iter().flatten().map(|container| container["image"].clone()).collect()
    };
    if is("apps/v1", &["Deployment", "StatefulSet", "DaemonSet"]) {
        let rolls = after["spec"]["updateStrategy"]["type"] != "OnDelete";
        replaced || (rolls && before["spec"]["template"] != after["spec"]["template"])
    } else if is("v1", &["Pod"]) {
        replaced || images(before) != images(after)
    } else {
        replaced && (is("batch/v1", &["Job"]) || is("apps/v1", &["ReplicaSet"]))
    }
}
