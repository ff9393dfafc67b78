//! What the `Reconciled` message says of children that are not quite as the reply would suggest.

use pintle_model::{
    fields::ExtraField,
    keys,
    outcome::Outcome,
    owner::{Owner, Ownership, Removal},
    plan::Plan,
    reply::Problem,
    status::{Condition, RECONCILED},
    text,
};

use super::{Run, evictions};
use crate::execute::Execution;

pub(super) const CLAIMS_STAY: &str = "its existing PersistentVolumeClaims are as they were";

/// Names fields with the managers that set them.
pub(super) fn describe(fields: &[ExtraField]) -> String {
    text::some_of(fields.iter().map(|field| format!("{} (set by {})", field.path, field.managers.join(", "))), ", ")
}

impl Run<'_> {
    /// The notes of a pass in which nothing failed.
    pub(super) fn notes(&self, plan: &Plan, execution: &Execution) -> Vec<String> {
        let manager = keys::manager(&self.manifest.name);
        let mut notes = Vec::new();
        for (step, report) in plan.steps().iter().zip(&execution.steps) {
            if let Outcome::Skipped(cause) = &report.outcome {
                notes.push(format!("{} skipped: {cause}", report.id));
            }
            let remains = report.live.as_ref().map_or_else(Vec::new, |live| step.remains_of_edits(live, &manager));
            if !remains.is_empty() {
                notes.push(format!("{} was edited, and keeps what the edit added: {}", report.id, describe(&remains)));
            }
            if step.kind.is("apps/v1", "StatefulSet") && self.leaves_claims_alone() {
                let note = format!("{} was replaced, and {CLAIMS_STAY}", report.id);
                if report.outcome == Outcome::Replaced || self.has_noted(&note) {
                    notes.push(note);
                }
            }
        }
        for child in plan.spared() {
            let why = match Removal::stored(&child.meta()) {
                None | Some(Removal::Prune) => "this parent never claimed it".into(),
                Some(removal) => format!("its removal policy is {}", removal.as_str()),
            };
            notes.push(format!("{child} is no longer returned but stays, since {why}"));
        }
        notes
    }

    /// A plugin that patches claims sees to those of a replaced StatefulSet itself.
    pub(super) fn leaves_claims_alone(&self) -> bool {
        self.manifest.patchable("v1", "PersistentVolumeClaim").is_none()
    }

    /// Nothing but the status remembers a replacement, so its note stands until the parent is edited again.
    fn has_noted(&self, note: &str) -> bool {
        self.parent().is_observed()
            && Condition::find(&self.parent().status(), RECONCILED).is_some_and(|stored| stored.message.contains(note))
    }

    /// Says what the reply wants gone, and is still there. What cannot be read is added to `problems`.
    pub(super) async fn undeleted(
        &mut self,
        plan: &Plan,
        execution: &Execution,
        problems: &mut Vec<Problem>,
    ) -> Vec<String> {
        let mut notes: Vec<_> = evictions::notes(execution).chain(self.note_on_withheld()).collect();
        if execution.pruning_waits && !plan.prunes().is_empty() {
            notes.push(format!(
                "{} will be pruned only once every child is written",
                text::some_of(plan.prunes(), ", ")
            ));
        }
        let known_absent = std::mem::take(&mut self.state.absent);
        self.state.absent.extend(plan.removals().iter().map(|removed| removed.key()));
        for key in plan.unobserved_removals() {
            let kind = self.manifest.child_kinds().find(|kind| kind.kind == key.kind && kind.group() == key.group);
            let found = match kind {
                Some(kind) if !known_absent.contains(key) => self.pass.cluster.get(kind, &key.to_name()).await,
                _ => Ok(None),
            };
            match found {
                Err(error) => problems.push(Problem::new("ReadFailed", format!("{key} cannot be read: {error}"))),
                Ok(Some(object)) if !object.is_terminating() => {
                    let whose = match Owner::new(self.manifest, self.parent()).ownership(&object, &object.meta()) {
                        Ownership::Foreign(whose) => whose,
                        Ownership::Owned(_) | Ownership::Unclaimed => "this parent never claimed it".into(),
                    };
                    notes.push(format!("{key} is in `remove` but stays, since {whose}"));
                }
                Ok(_) => self.state.absent.push(key.clone()),
            }
        }
        notes
    }
}
