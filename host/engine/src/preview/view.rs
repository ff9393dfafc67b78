//! A checked reply, as a person reads it.

use std::{collections::BTreeMap, sync::Arc};

use pintle_model::{
    keys,
    object::Object,
    patch::{OnRelease, Patch},
    plan::{ParentMetadata, Plan, Step},
    reply::{Child, UpdatePolicy},
};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Reply, pass::Report};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    pub children: Vec<ChildView>,
    /// By target. Their objects are not masked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, PatchView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keeps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deletes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evicts: Vec<String>,
    /// Children that the reply left out, and that stay.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<ParentMetadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_after: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requeue_on_status_change: bool,
}

#[derive(Clone, Serialize)]
pub struct ChildView {
    #[serde(skip)]
    pub name: String,
    pub object: Value,
    /// Whatever is not the default, such as `create-only`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

#[derive(Serialize)]
pub struct PatchView {
    pub object: Value,
    /// Whatever is not the default, such as `force`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<&'static str>,
}

impl View {
    /// `None` if the pass had no plan.
    pub fn of(report: &Report) -> Option<Self> {
        let (plan, _) = report.executed.as_ref()?;
        let children = match report.call.as_ref().map(|call| &call.reply) {
            Some(Reply::Desired(desired)) => &desired.children[..],
            _ => &[],
        };
        let names = |objects: &[Arc<Object>]| objects.iter().map(ToString::to_string).collect::<Vec<_>>();
        let (returned, kept) = plan.steps().split_at(children.len().min(plan.steps().len()));
        Some(Self {
            children: returned.iter().zip(children).map(|(step, child)| ChildView::new(step, child, plan)).collect(),
            patches: plan.patches().iter().map(|patch| (patch.target.to_string(), PatchView::new(patch))).collect(),
            keeps: kept.iter().map(|step| step.key.to_string()).collect(),
            deletes: [names(plan.removals()), names(plan.prunes())].concat(),
            evicts: plan.evictions().iter().map(|eviction| eviction.id().to_string()).collect(),
            spares: names(plan.spared()),
            status: report.plugins_status.clone(),
            metadata: plan.metadata().cloned(),
            requeue_after: plan.requeue_after().map(|delay| humantime::format_duration(delay).to_string()),
            requeue_on_status_change: plan.extensions().requeue_on_status_change,
        })
    }

    /// All but the children.
    pub fn rest(&self) -> Value {
        let mut rest = serde_json::json!(self);
        rest.as_object_mut().map(|fields| fields.remove("children"));
        rest
    }
}

impl ChildView {
    fn new(step: &Step, child: &Child, plan: &Plan) -> Self {
        let object = without_identity(step.body.clone().unwrap_or_default());
        let update = match child.update {
            UpdatePolicy::Apply => None,
            UpdatePolicy::CreateOnly => Some("create-only".to_owned()),
            UpdatePolicy::Replace => Some("replace".to_owned()),
        };
        let options = (update.into_iter())
            .chain(step.after.iter().map(|&earlier| format!("after {}", plan.steps()[earlier].key)))
            .chain(child.yielded_fields.iter().map(|field| format!("yields {field}")))
            .chain(step.if_version.iter().map(|_| "conditional".to_owned()));
        Self { name: step.key.to_string(), object, options: options.collect() }
    }
}

impl PatchView {
    fn new(patch: &Patch) -> Self {
        let options = [
            (patch.force, "force"),
            (patch.on_release == OnRelease::Leave, "leave"),
            (patch.if_version.is_some(), "conditional"),
        ];
        let options = options.into_iter().filter(|(is_set, _)| *is_set).map(|(_, option)| option);
        Self { object: patch.object(), options: options.collect() }
    }
}

/// Without the marks that follow from the parent's UID. Applied with a UID that no parent has, a child is collected.
pub(super) fn without_identity(mut object: Value) -> Value {
    for (place, key) in [
        ("/metadata", "ownerReferences"),
        ("/metadata/labels", keys::PARENT_UID),
        ("/metadata/annotations", keys::PARENT_UID),
        ("/metadata/annotations", keys::APPLIED),
    ] {
        object.pointer_mut(place).and_then(Value::as_object_mut).map(|fields| fields.remove(key));
    }
    object
}
