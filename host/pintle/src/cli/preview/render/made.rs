//! Stands in for a cluster with no controllers, for plugins that take several passes to make their children.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use pintle_model::{
    call::Health,
    health,
    id::ObjectKey,
    object::Object,
    plan::{Action, Plan, Step},
};
use serde_json::Value;

use super::stored;
use crate::preview::{ChildView, View};

struct Written {
    body: Value,
    object: Arc<Object>,
    view: ChildView,
}

/// The children that earlier passes made.
#[derive(Default)]
pub struct Made(BTreeMap<ObjectKey, Written>);

impl Made {
    pub fn children(&self) -> Vec<Arc<Object>> {
        self.0.values().map(|written| written.object.clone()).collect()
    }

    /// Returns whether anything was written, after which the host would call the plugin again.
    pub fn carry_out(&mut self, plan: &Plan, view: &View, now: Timestamp) -> bool {
        let (mut wrote, mut waits) = (false, false);
        for (step, view) in plan.steps().iter().zip(&view.children) {
            let is_new = |body: &&Value| self.0.get(&step.key).is_none_or(|written| written.body != **body);
            let Some(body) = step.body.as_ref().filter(is_new).filter(|_| step.action != Action::None) else {
                continue;
            };
            if step.after.iter().all(|&earlier| self.is_ready(&plan.steps()[earlier])) {
                wrote |= self.write(step, body, view, now);
            } else {
                waits = true;
            }
        }
        for gone in plan.removals().iter().chain(plan.prunes().iter().filter(|_| !waits)) {
            wrote |= self.0.remove(&gone.key()).is_some();
        }
        wrote
    }

    /// Makes the last reply's children those that would stand: with those that it only keeps or that are spared,
    /// and with a create-only one as it was first made.
    pub fn complete(mut self, plan: &Plan, view: &mut View) {
        for (step, child) in plan.steps().iter().zip(&mut view.children) {
            if let Some(written) = self.0.remove(&step.key) {
                child.object = written.view.object;
            }
        }
        view.children.extend(self.0.into_values().map(|written| written.view));
    }

    fn is_ready(&self, step: &Step) -> bool {
        self.0.get(&step.key).is_some_and(|written| health::of(&written.object) == Health::Ready)
    }

    fn write(&mut self, step: &Step, body: &Value, view: &ChildView, now: Timestamp) -> bool {
        let generation = self.0.get(&step.key).map_or(0, |written| written.object.generation()) + 1;
        let mut object = body.clone();
        stored::stamp(&mut object, generation, now);
        let Ok(object) = Object::parse(&Arc::new(step.kind.clone()), &object.to_string()) else { return false };
        self.0.insert(step.key.clone(), Written { body: body.clone(), object: Arc::new(object), view: view.clone() });
        true
    }
}
