//! The parents of a plugin with several controllers, other than the one that the simulation began with.

use std::{collections::BTreeMap, sync::Arc};

use pintle_engine::pass::ParentState;
use pintle_model::{health, id::Kind, manifest::Manifest, object::Object};
use serde_json::Value;

use super::{results::Write, run::Passed, simulation::Simulation, translate::sdk_id};
use crate::{error::Error, operator::Operator};

#[derive(Clone, Default)]
pub(super) struct Further {
    /// All controllers, the first too. It is empty for a plugin that has only one.
    pub controllers: Vec<Arc<Manifest>>,
    /// By UID, what the host remembers of a parent, and its status as the plugin last gave it.
    parents: BTreeMap<String, (ParentState, Value)>,
}

impl Further {
    pub fn new(controllers: &[Arc<Manifest>]) -> Self {
        let controllers = if controllers.len() > 1 { controllers.to_vec() } else { Vec::new() };
        Self { controllers, parents: BTreeMap::new() }
    }

    pub fn controller_of(&self, kind: &Kind) -> Option<&Arc<Manifest>> {
        self.controllers.iter().find(|controller| controller.parent.is(&kind.api_version, &kind.kind))
    }
}

impl<O: Operator> Simulation<O> {
    /// A simulation of another parent, on the very same objects. `None` if the object is no such parent.
    pub(super) fn of_further_parent(&self, object: &Arc<Object>) -> Option<Self> {
        if object.key() == self.parent.key() {
            return None;
        }
        let manifest = self.further.controller_of(object.kind())?;
        let mut other = self.clone();
        other.manifest = manifest.clone();
        other.cluster = self.cluster.seen_by(manifest.clone());
        other.parent = object.clone();
        (other.state, other.status) = self.further.parents.get(object.uid()).cloned().unwrap_or_default();
        Some(other)
    }

    /// Runs a pass over each further parent. A failure does not stop the others, and the first is the `refusal`.
    pub(super) fn pass_further_parents(&mut self) -> Passed {
        let mut all = Passed::default();
        for key in self.cluster.objects().iter().map(|object| object.key()) {
            let Some(before) = self.cluster.find(&key) else { continue };
            let Some(mut other) = self.of_further_parent(&before) else { continue };
            let passed = other.pass().unwrap_or_else(|error| Passed { refusal: Some(error), ..Passed::default() });
            let of_this_parent = |write| match write {
                Write::Status | Write::Metadata => Write::Configured(sdk_id(before.id())),
                write => write,
            };
            all.writes.extend(passed.writes.into_iter().map(of_this_parent));
            all.brings_another |= passed.brings_another || other.parent.version() != before.version();
            if let (None, Some(error)) = (&all.refusal, passed.refusal) {
                all.refusal = Some(Error { message: format!("{key}: {}", error.message), ..error });
            }

            // It may be another parent's child, and here it does have a controller.
            self.cluster.set_health(&key, health::of(&other.parent));
            self.events = other.events;
            self.random_position = other.random_position;
            self.further.parents.insert(before.uid().into(), (other.state, other.status));
        }
        self.refresh_parent();
        all
    }
}
