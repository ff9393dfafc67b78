//! What is sent for a step: its body, with the annotations that depend on the child's past.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Action, Step, digest};
use crate::{
    fields::{self, ExtraField, FieldRecord, Overlay},
    keys,
    object::Object,
};

impl Step {
    /// The body with the record of its fields. It is null for a kept child.
    pub fn recorded_body(&self) -> Value {
        let mut body = self.body.clone().unwrap_or_default();
        // A yielded field may be someone else's by the time that the plugin drops it.
        let record = if self.yielded.is_empty() {
            FieldRecord::of(&body)
        } else {
            let mut unyielded = body.clone();
            self.yielded.iter().for_each(|pointer| fields::remove(&mut unyielded, pointer));
            FieldRecord::of(&unyielded)
        };
        if let Some(record) = record.to_annotation() {
            body["metadata"]["annotations"][keys::FIELDS] = record.into();
        }
        body
    }

    /// Lays `body`, which is this step's in some form, over the child.
    pub fn overlay<'a>(&self, child: &'a Object, body: &'a Value, manager: &str) -> Overlay<'a> {
        Overlay::new(child, body, manager, &self.yielded)
    }

    /// The body for an existing child. A repair erases all trace of who made it necessary, so this notes them.
    pub fn body_for(&self, child: &Object, manager: &str) -> Value {
        let mut body = self.recorded_body();
        let mut editors = editors_of(child);
        let is_repair = matches!(self.action, Action::Repair { .. });
        if is_repair || !editors.is_empty() {
            let overlay = self.overlay(child, &body, manager);
            if is_repair {
                editors.extend(overlay.rivals());
            }
            let additions = overlay.additions();
            editors.retain(|editor| additions.iter().any(|addition| addition.managers.contains(editor)));
        }
        if !editors.is_empty() {
            body["metadata"]["annotations"][keys::EDITED_BY] = Vec::from_iter(editors).join(",").into();
        }
        body
    }

    /// The fields that others have added to the child.
    pub fn additions(&self, child: &Object, manager: &str) -> Vec<ExtraField> {
        self.body.as_ref().map_or_else(Vec::new, |body| self.overlay(child, body, manager).additions())
    }

    /// The fields that were added by edits which also changed ours, and were undone only in that part.
    pub fn remains_of_edits(&self, child: &Object, manager: &str) -> Vec<ExtraField> {
        let editors = editors_of(child);
        let mut additions = if editors.is_empty() { Vec::new() } else { self.additions(child, manager) };
        additions.retain(|addition| addition.managers.iter().any(|manager| editors.contains(manager)));
        additions
    }

    /// The part of `patch` that concerns the metadata, if nothing but labels and annotations need to change.
    pub fn relabelling(&self, child: &Object, manager: &str, patch: &Value) -> Option<Value> {
        let (body, stored_digest) = (self.body.as_ref()?, child.annotation(keys::APPLIED)?);
        let mut rest = body.clone();
        fields::remove(&mut rest, "/metadata");
        if self.action == Action::CheckRollback || fields::first_drifted(child, &rest, manager).is_some() {
            return None;
        }

        // With the labels and annotations that we hold now, it must be the body that we applied last.
        let ours = fields::extract(&fields::held_by(child, manager), &child.value());
        let mut earlier = body.clone();
        for map in ["labels", "annotations"] {
            earlier["metadata"][map] = ours["metadata"][map].clone();
        }
        earlier["metadata"]["annotations"].as_object_mut()?.retain(|key, _| !keys::BOOKKEEPING.contains(&key.as_str()));
        let is_same =
            body["metadata"]["annotations"][keys::APPLIED] == *stored_digest || digest::of(&earlier) == stored_digest;
        let metadata = patch.get("metadata")?;
        is_same.then(|| json!({"metadata": metadata}))
    }
}

fn editors_of(child: &Object) -> BTreeSet<String> {
    child.annotation(keys::EDITED_BY).iter().flat_map(|names| names.split(',')).map(Into::into).collect()
}
