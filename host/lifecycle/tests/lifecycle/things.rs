//! The parents, and what a pass does to them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use pintle_lifecycle::{Assigned, Mode};
use pintle_model::{id::Kind, object::Object, pluginstatus::Build, registration::Registration};
use serde_json::json;

use crate::{
    images::{self, NO_FINALIZER},
    replica::Replica,
    world::World,
};

pub struct Thing {
    pub namespace: &'static str,
    labels: BTreeMap<String, String>,
    /// The object while it is unready, and while it is ready.
    pub objects: [Arc<Object>; 2],
    /// No build can make it ready.
    is_broken: bool,
    pub is_ready: bool,
    pub is_terminating: bool,
    pub finalizers: BTreeSet<&'static str>,
    pub served_by: Option<String>,
}

impl Thing {
    pub fn kind(&self) -> &Kind {
        self.objects[0].kind()
    }

    pub fn is_in(&self, registration: &Registration) -> bool {
        registration.namespaces.is_empty() || registration.namespaces.iter().any(|listed| listed == self.namespace)
    }

    pub fn is_selected(&self, registration: &Registration) -> bool {
        self.is_in(registration) && registration.selector.matches(&self.labels) && !self.is_terminating
    }
}

/// The build's registration, without the key that selects no parent and takes longest to parse.
pub fn selection(build: &Build) -> Registration {
    let mut data = build.settings.registration.clone();
    data.remove("rollout");
    Registration::parse(&data).unwrap()
}

/// The kinds whose parents these controllers reconcile.
pub fn served_kinds(controller: &Assigned) -> Vec<Kind> {
    images::kinds_of(&controller.candidate().unwrap_or(&controller.build).digest)
}

impl World {
    pub fn create_thing(&mut self, namespace: &'static str, is_broken: bool) {
        self.create(images::parent_kind(), namespace, is_broken);
    }

    pub fn create(&mut self, kind: Kind, namespace: &'static str, is_broken: bool) {
        self.now += Duration::from_secs(1);
        let index = self.things.len();
        let labels = BTreeMap::from([("odd".to_owned(), (index % 3 % 2 == 1).to_string())]);
        let object = |ready: &str| {
            let metadata = json!({
                "name": format!("p{index}"), "namespace": namespace, "uid": index.to_string(), "labels": labels,
                "creationTimestamp": self.now,
            });
            let ready = json!({"type": "Ready", "status": ready, "reason": "Probe", "message": "as it answered"});
            let object = json!({"metadata": metadata, "status": {"conditions": [ready]}});
            Arc::new(Object::parse(&Arc::new(kind.clone()), &object.to_string()).unwrap())
        };
        let objects = [object("False"), object("True")];
        let finalizers = BTreeSet::new();
        let (is_ready, is_terminating, served_by) = (false, false, None);
        self.things.push(Thing {
            namespace,
            labels,
            objects,
            is_broken,
            is_ready,
            is_terminating,
            finalizers,
            served_by,
        });
        self.replicas.iter_mut().for_each(Replica::wake_all);
    }

    /// Gives a pass to the parents for which `is_due` holds. Tells whether that changed anything.
    pub fn reconcile(&mut self, index: usize, name: &str, mut is_due: impl FnMut() -> bool) -> bool {
        let Some(task) = self.replicas[index].tasks.get_mut(name) else { return false };
        let Some(controller) = task.observed.serving.controller.as_ref().filter(|it| it.mode != Mode::Paused) else {
            return false;
        };
        let (registration, mut has_changed) = (selection(&controller.build), false);
        let plugin = images::plugin_of(&controller.build.digest);
        let kinds = served_kinds(controller);
        for (at, thing) in self.things.iter_mut().enumerate().filter(|_| is_due()) {
            if !kinds.contains(thing.kind()) {
                let former = controller.finalizing.iter().find(|former| former.parent == *thing.kind());
                if thing.is_terminating && former.is_some_and(|former| thing.is_in(&selection(&former.build))) {
                    has_changed |= thing.finalizers.remove(plugin);
                }
                continue;
            }
            let moved = controller.moved.as_ref().filter(|moved| moved.cohort.contains(&thing.objects[0]));
            let Some(build) = moved.map_or(Some(&controller.build), |moved| moved.candidate.as_ref()) else { continue };
            if !thing.is_in(&registration) || (controller.mode == Mode::FinalizeOnly && !thing.is_terminating) {
                continue;
            }
            if !thing.is_selected(&registration) {
                // Only a build that finalizes looks for parents outside its selector.
                if controller.build.digest != NO_FINALIZER || registration.selector.matches(&thing.labels) {
                    has_changed |= thing.finalizers.remove(plugin);
                }
                continue;
            }
            has_changed |= match build.digest.as_str() {
                NO_FINALIZER => thing.finalizers.remove(plugin),
                _ => thing.finalizers.insert(plugin),
            };
            thing.is_ready = !thing.is_broken && !images::is_bad(&build.digest);
            thing.served_by = Some(build.digest.clone());
            if moved.is_some() {
                has_changed |= task.readiness.insert(at, thing.is_ready) != Some(thing.is_ready);
            }
        }
        task.is_woken |= has_changed;
        has_changed
    }
}
