//! What one pass would do to one parent, from the report of a pass over a dry-run cluster.

use std::sync::Arc;

use pintle_model::{
    call::{Health, MEMORY_BUDGET_EXCEEDED},
    fields::ExtraField,
    id::{Kind, ObjectKey},
    keys,
    object::Object,
    outcome::Outcome,
    plan::{Action, Plan, Step},
    reply::Problem,
    status, text,
};
use serde_json::{Value, json};

use super::{FieldChange, PatchForecast, changes, view::without_identity};
use crate::{
    ApiError, Cluster,
    execute::{ChildReport, successor_adopts_pods},
    parent::held_metadata,
    pass::Report,
    redact::Redactor,
};

/// The reason of a dry run that the previewer, rather than the plugin, has no right to make.
pub const NOT_ALLOWED: &str = "PreviewNotAllowed";

/// It holds no value of a Secret unless that was asked for.
pub struct Forecast {
    pub parent: Arc<Object>,
    /// Why there is no plan: the plugin's own failure, a fault, or an invalid reply.
    pub failure: Option<Problem>,
    /// The reply's children, then those that it deletes, then those that it leaves out and that stay, then
    /// the Pods that it evicts.
    pub children: Vec<ChildForecast>,
    /// The reply's patches, and those that it releases.
    pub patches: Vec<PatchForecast>,
    /// The changes to the parent's own labels and annotations.
    pub metadata: Vec<FieldChange>,
    /// See [`super::status_changes`].
    pub status: Vec<FieldChange>,
    /// Each read and request of the call, in words.
    pub reads: Vec<String>,
}

pub struct ChildForecast {
    pub key: ObjectKey,
    pub live: Option<Arc<Object>>,
    /// What happens once nothing is waited for. `Skipped` is a child that the reply leaves out and that stays.
    pub outcome: Outcome,
    pub changes: Vec<FieldChange>,
    /// Whether it is a workload whose Pods would be started afresh.
    pub restarts: bool,
    /// The children that must be ready before it is written, and are not.
    pub waits_for: Vec<ObjectKey>,
    /// The fields that others have added to the child as it is now.
    pub additions: Vec<ExtraField>,
}

impl Forecast {
    pub fn failed(parent: Arc<Object>, failure: Option<Problem>) -> Self {
        Self {
            parent,
            failure,
            children: Vec::new(),
            patches: Vec::new(),
            metadata: Vec::new(),
            status: Vec::new(),
            reads: Vec::new(),
        }
    }

    /// `report` is of a pass over `parent` and `cluster`, with [`crate::pass::Options::preview`].
    pub async fn of(parent: Arc<Object>, plugin: &str, report: &Report, cluster: &dyn Cluster) -> Self {
        let redactor = &report.redactor;
        let mut forecast = Self::failed(parent, report.failure().cloned());
        forecast.reads = report.call.iter().flat_map(|call| &call.answers).map(ToString::to_string).collect();
        forecast.reads.iter_mut().for_each(|read| redactor.text(read));
        let Some((plan, execution)) = &report.executed else { return forecast };

        for (step, tried) in plan.steps().iter().zip(&execution.steps) {
            let mut child = ChildForecast::of_step(step, tried, plan, redactor, cluster).await;
            if child.outcome != Outcome::Unchanged {
                let earlier = step.after.iter().map(|&earlier| &execution.steps[earlier]);
                let unready = earlier.filter(|earlier| earlier.health(|live| cluster.health(live)) != Health::Ready);
                child.waits_for = unready.map(|earlier| earlier.id.key()).collect();
            }
            if let Some(live) = &step.live {
                child.additions = step.additions(live, &keys::manager(plugin));
            }
            forecast.children.push(child);
        }
        let deleted = plan.removals().iter().chain(plan.prunes()).map(|child| (child, Outcome::Deleted));
        let stays = Outcome::Skipped("the reply leaves it out, and it stays".into());
        for (child, outcome) in deleted.chain(plan.spared().iter().map(|child| (child, stays.clone()))) {
            forecast.children.push(ChildForecast::new(child.key(), Some(child.clone()), outcome));
        }
        for tried in execution.evictions.iter().filter(|tried| tried.outcome != Outcome::Unchanged) {
            let outcome = match (&tried.outcome, &tried.refusal) {
                (Outcome::Failed(problem), Some(error)) if error.is_missing_right() => {
                    Outcome::Failed(Problem::new(NOT_ALLOWED, problem))
                }
                (outcome, _) => outcome.clone(),
            };
            forecast.children.push(ChildForecast::new(tried.id.key(), tried.live.clone(), outcome));
        }
        forecast.patches = report.patches.iter().map(|tried| PatchForecast::of(tried, plan, report)).collect();
        if let Some(wanted) = plan.metadata() {
            let held = held_metadata(&forecast.parent, plugin);
            forecast.metadata = changes(redactor, json!(held), json!(wanted));
        }
        forecast
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        let children = self.children.iter().map(|child| &child.outcome);
        let outcomes = children.chain(self.patches.iter().map(|patch| &patch.outcome));
        self.failure.iter().chain(outcomes.filter_map(Outcome::problem))
    }

    /// What kept the preview itself from an answer, which says nothing about the plugin.
    pub fn obstacle(&self) -> Option<&Problem> {
        self.problems().find(|problem| {
            matches!(problem.reason.as_str(), "ReadFailed" | "WriteFailed" | NOT_ALLOWED | MEMORY_BUDGET_EXCEEDED)
        })
    }

    /// Whether the parent reports this failure already, under what runs now.
    pub fn is_known(&self, problem: &Problem) -> bool {
        let reconciled = status::Condition::find(&self.parent.status(), status::RECONCILED);
        reconciled.is_some_and(|now| now.status == Some(false) && now.reason == text::reason(&problem.reason))
    }
}

impl ChildForecast {
    pub fn new(key: ObjectKey, live: Option<Arc<Object>>, outcome: Outcome) -> Self {
        Self { key, live, outcome, changes: Vec::new(), restarts: false, waits_for: Vec::new(), additions: Vec::new() }
    }

    async fn of_step(
        step: &Step,
        tried: &ChildReport,
        plan: &Plan,
        redactor: &Redactor,
        cluster: &dyn Cluster,
    ) -> Self {
        let mut child = Self::new(step.key.clone(), step.live.clone(), outcome_of(step, tried, plan));
        let wanted = || without_identity(step.body.clone().unwrap_or_default());
        let (before, after) = match (&child.outcome, &step.live) {
            // The server's answer would add only defaults, and values that it picks anew each time.
            (Outcome::Created, _) => (Value::Null, wanted()),
            // The server will not say what it would default, so only the plugin's own fields are compared.
            (Outcome::Replaced, Some(live)) => {
                (shaped_like(at_version(step, live, cluster).await, &wanted()), wanted())
            }
            (Outcome::Configured, Some(live)) => match (&tried.answer, &tried.live) {
                (Some(answer), _) => {
                    (without_noise(at_version(step, live, cluster).await), without_noise(answer.value()))
                }
                (None, adopted) => {
                    (without_noise(live.value()), without_noise(adopted.as_ref().unwrap_or(live).value()))
                }
            },
            _ => return child,
        };
        child.restarts = step.live.is_some() && restarts(step, &before, &after, child.outcome == Outcome::Replaced);
        child.changes = changes(redactor, before, after);
        if child.changes.is_empty() && child.outcome == Outcome::Configured {
            child.outcome = Outcome::Unchanged;
        }
        child
    }
}

fn outcome_of(step: &Step, tried: &ChildReport, plan: &Plan) -> Outcome {
    match (&tried.outcome, &tried.refusal) {
        (Outcome::Failed(problem), Some(error)) if error.is_missing_right() => {
            Outcome::Failed(Problem::new(NOT_ALLOWED, problem))
        }
        (_, Some(error)) if step.live.is_none() && lacks_a_sibling(step, plan, error) => Outcome::Created,
        (_, Some(error)) if error.code == 404 && !error.is_absent() => {
            Outcome::Failed(Problem::new("MissingKind", format!("the cluster does not serve {}", step.kind)))
        }
        (Outcome::Skipped(_), _) => Outcome::Unchanged,
        // A dry run raises no resource version, so only a comparison can tell whether it changed anything.
        (Outcome::Unchanged, _) if tried.answer.is_some() => Outcome::Configured,
        (outcome, _) => outcome.clone(),
    }
}

/// A dry run stores nothing, so a Namespace or ServiceAccount from the same reply is not there for the next.
fn lacks_a_sibling(step: &Step, plan: &Plan, error: &ApiError) -> bool {
    let is_missed = |other: &Step| {
        let is_its_namespace = other.kind.is("v1", "Namespace") && other.key.name == step.key.namespace;
        is_its_namespace && error.code == 404 || error.message.contains(&format!("{:?} not found", other.key.name))
    };
    let mut created = plan.steps().iter().filter(|other| other.action == Action::Create && other.key != step.key);
    matches!(error.code, 403 | 404) && created.any(is_missed)
}

/// The live child at the version that the reply used.
async fn at_version(step: &Step, live: &Object, cluster: &dyn Cluster) -> Value {
    if step.kind.api_version != live.kind().api_version
        && let Ok(Some(converted)) = cluster.get(&step.kind, live.name()).await
    {
        return converted.value();
    }
    live.value()
}

/// Without what changes on any write, or may have changed since the object was listed.
pub(super) fn without_noise(mut object: Value) -> Value {
    let metadata = json!({"resourceVersion": null, "generation": null});
    json_patch::merge(&mut object, &json!({"status": null, "metadata": metadata}));
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !keys::BOOKKEEPING.contains(&key.as_str()));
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
    let loses_pods = if is_workload(&step.kind) {
        let keeps_pods = step.live.as_ref().is_some_and(|live| successor_adopts_pods(live, after))
            || step.orphans_dependents && before["spec"]["selector"] == after["spec"]["selector"];
        !keeps_pods
    } else {
        step.kind.is("v1", "Pod") || step.kind.is("batch/v1", "Job") || step.kind.is("apps/v1", "ReplicaSet")
    };
    replaced && loses_pods || restarts_pods(&step.kind, before, after)
}

/// Whether a change in place starts Pods afresh.
pub(super) fn restarts_pods(kind: &Kind, before: &Value, after: &Value) -> bool {
    let images = |pod: &Value| -> Vec<Value> {
        pod["spec"]["containers"].as_array().into_iter().flatten().map(|container| container["image"].clone()).collect()
    };
    if is_workload(kind) {
        after["spec"]["updateStrategy"]["type"] != "OnDelete" && before["spec"]["template"] != after["spec"]["template"]
    } else {
        kind.is("v1", "Pod") && images(before) != images(after)
    }
}

fn is_workload(kind: &Kind) -> bool {
    ["Deployment", "StatefulSet", "DaemonSet"].iter().any(|workload| kind.is("apps/v1", workload))
}
