//! Calling the plugin as the host would.

use serde_json::{Value, json};

use super::{
    document::{Document, merge, subtract},
    pass::{self, Write},
    reply,
    selector::matches_labels,
    simulation::Simulation,
    world::{Owned, Stored},
};
use crate::{
    child::Removal,
    context::Context,
    desired::{Desired, Progress},
    error::Result,
    json,
    observed::{Health, Seen},
    operator::{self, Operator},
};

/// More passes than this mean that the plugin and the host would never come to rest.
const MAX_PASSES: usize = 200;

/// Running the plugin.
impl<O: Operator> Simulation<O> {
    /// Runs one pass: calls the plugin and applies its reply. The error is the plugin's own, `InvalidReply`, or that
    /// of the first write that failed, in which case the others were still made.
    pub fn reconcile(&mut self) -> Result<Vec<Write>> {
        let writes = self.pass()?;
        self.world.write_failures.first().map_or(Ok(writes), |(_, error)| Err(error.clone()))
    }

    /// Runs passes until one writes no child, as the host does, and returns all that they wrote.
    #[track_caller]
    pub fn settle(&mut self) -> Result<Vec<Write>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PASSES {
            let writes = self.pass()?;
            let at_rest = writes.iter().all(|write| matches!(write, Write::Status | Write::Metadata));
            all.extend(writes);
            if at_rest {
                return self.world.write_failures.first().map_or(Ok(all), |(_, error)| Err(error.clone()));
            }
        }
        panic!("the plugin never comes to rest; its last writes were {:?}", &all[all.len() - 3..]);
    }

    /// Like [`Simulation::settle`], in a cluster where every child that is progressing soon becomes ready.
    #[track_caller]
    pub fn settle_ready(&mut self) -> Result<Vec<Write>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PASSES {
            all.extend(self.settle()?);
            let owned = self.world.objects.values_mut().filter_map(|stored| stored.owned.as_mut());
            let mut progressing = owned.filter(|owned| matches!(owned.health, Health::Progressing(_))).peekable();
            if progressing.peek().is_none() {
                return Ok(all);
            }
            progressing.for_each(|owned| owned.health = Health::Ready);
        }
        panic!("the plugin never comes to rest; it changes a child whenever all are ready");
    }

    /// Runs the admission hook on the parent as if it were being created. It returns the warnings, and stores the
    /// hook's changes.
    pub fn admit(&mut self) -> Result<Vec<String>> {
        self.admit_object(self.parent.clone(), None)
    }

    /// Like [`Simulation::patch_parent`], but through the admission hook, so that a refusal changes nothing.
    #[track_caller]
    pub fn admit_patch(&mut self, patch: impl Document) -> Result<Vec<String>> {
        let mut patched = self.clone();
        patched.patch_parent(patch);
        self.admit_object(patched.parent, Some(&self.parent.to_string()))
    }

    fn admit_object(&mut self, new: Value, old: Option<&str>) -> Result<Vec<String>> {
        let cx = Context { host: &self.world, children: Vec::new() };
        let (changed, warnings) = operator::admit::<O>(&new.to_string(), old, &cx)?;
        self.parent = changed.map_or(new, |changed| json::tree(&changed));
        Ok(warnings)
    }

    fn pass(&mut self) -> Result<Vec<Write>> {
        self.requeue = None;
        if self.gone {
            return Ok(Vec::new());
        }
        let seen = |(stored, owned): (&Stored, &Owned)| Seen {
            id: stored.id.clone(),
            json: stored.object.to_string(),
            health: owned.health.clone(),
        };
        let cx = Context { host: &self.world, children: self.world.children().map(seen).collect() };
        let (parent, metadata) = (self.parent.to_string(), &self.parent["metadata"]);
        let deleted = metadata.get("deletionTimestamp").is_some();
        let selected = self.world.facts.selection.is_none_or(|(labels, annotations)| {
            matches_labels(labels, &metadata["labels"]) && matches_labels(annotations, &metadata["annotations"])
        });
        if selected && !deleted {
            let desired = operator::reconcile::<O>(&parent, &cx)?;
            return self.apply(desired, self.world.facts.writes_metadata);
        }
        match O::manifest().finalize.map(|_| operator::finalize::<O>(&parent, &cx)).transpose()? {
            Some(Progress::Pending(desired)) => self.apply(desired, false),
            Some(Progress::Done) | None => Ok(self.let_go(deleted)),
        }
    }

    fn apply(&mut self, mut desired: Desired, always_metadata: bool) -> Result<Vec<Write>> {
        let children = reply::check(&self.world, &desired, O::manifest().finalize.is_some())?;
        let (status, metadata) = (desired.take_status(), desired.metadata(always_metadata));
        if metadata.is_some() && !self.world.facts.writes_metadata {
            return Err(reply::invalid("it has labels or annotations, and the manifest lacks .writes_metadata()"));
        }
        if status.is_some() && self.world.facts.selection.is_some() {
            return Err(reply::invalid("a decorator cannot write its parent's status"));
        }
        let mut writes = pass::apply(&mut self.world, &desired, children, &self.refused);
        writes.extend(metadata.and_then(|metadata| self.hold(json::tree(&metadata))));
        if let Some(status) = status.map(|status| json::tree(&status)).filter(|status| *status != self.status()) {
            self.parent["status"] = status;
            writes.push(Write::Status);
        }
        self.requeue = desired.requeue(self.world.now);
        Ok(writes)
    }

    fn hold(&mut self, metadata: Value) -> Option<Write> {
        let before = self.parent["metadata"].clone();
        subtract(&mut self.parent["metadata"], &self.held);
        merge(&mut self.parent["metadata"], &metadata);
        self.held = metadata;
        (self.parent["metadata"] != before).then_some(Write::Metadata)
    }

    /// The parent is gone, or has left a decorator's selection.
    fn let_go(&mut self, deleted: bool) -> Vec<Write> {
        self.gone = deleted;
        let mut writes = Vec::from_iter(self.hold(json!({})));
        self.world.gauges.borrow_mut().clear();
        self.world.objects.retain(|_, Stored { id, owned, .. }| {
            let goes = owned.as_ref().is_some_and(|owned| match owned.removal {
                Removal::Retain => false,
                Removal::WithParent => deleted,
                _ => true,
            });
            writes.extend(goes.then(|| Write::Deleted(id.clone())));
            !goes
        });
        writes
    }
}
