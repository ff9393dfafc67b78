//! A cluster in memory, for `render`, `replay`, scenarios and the SDK's test kit.
//!
//! It has resource versions, preconditions, field managers, finalizers and the garbage collector. It knows no kind's
//! schema unless it is given one, so it validates nothing, has no immutable fields, and runs no controller.

mod controllers;
mod discovery;
pub mod given;
mod imports;
mod managers;
mod requests;
mod store;
mod testing;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use pintle_model::{
    call::{Call, Health},
    crd::Schema,
    id::{Kind, ObjectKey},
    manifest::Manifest,
    object::Object,
    selection::ParentSelection,
};
use serde_json::{Value, json};

pub use self::{
    discovery::Discovery,
    imports::{HttpHandler, Surroundings},
    testing::{MAX_PASSES, START, without_marks},
};
use self::{
    managers::{Managers, Writer},
    store::{Store, Stored},
};
use crate::{
    Guest,
    pass::{Options, ParentState, Pass, Report},
};

/// The cluster as one plugin sees it.
pub struct MemoryCluster {
    manifest: Arc<Manifest>,
    store: Arc<Mutex<Store>>,
    pub discovery: Discovery,
    /// Objects that it refuses to create or change, and Pods whose eviction it refuses as a disruption budget does.
    pub refused: BTreeSet<ObjectKey>,
    /// The health of a child of a kind from when a pass writes its spec, in place of what its status says.
    pub health_when_written: fn(&Kind) -> Option<Health>,
}

/// The copy shares nothing that changes with the original.
impl Clone for MemoryCluster {
    fn clone(&self) -> Self {
        let store = Arc::new(Mutex::new(self.store.lock().clone()));
        Self {
            manifest: self.manifest.clone(),
            store,
            discovery: self.discovery.clone(),
            refused: self.refused.clone(),
            ..*self
        }
    }
}

impl MemoryCluster {
    /// `schema` is that of the parent's CRD, by which parents are defaulted and their status is cut to fit.
    pub fn new(manifest: Arc<Manifest>, schema: Option<Schema>, now: Timestamp) -> Self {
        let mut store = Store::default();
        store.now = now;
        store.schemas.extend(schema.map(|schema| (manifest.parent.clone(), Arc::new(schema))));
        Self {
            manifest,
            store: Arc::new(Mutex::new(store)),
            discovery: Discovery::default(),
            refused: BTreeSet::new(),
            health_when_written: |_| None,
        }
    }

    /// Runs one pass over a parent, with no throttle. `None` if there is no such parent.
    pub async fn pass(
        &self,
        guest: &impl Guest,
        parent: &ObjectKey,
        call: Call,
        state: &mut ParentState,
        options: Options,
    ) -> Option<Report> {
        let parent = self.find(parent)?;
        let selection = ParentSelection::unregistered(&self.manifest);
        let schema = self.store.lock().schemas.iter().find(|(kind, _)| *kind == self.manifest.parent).cloned();
        let schema = schema.map(|(_, schema)| schema);
        let options = Options { deselected: options.deselected || !selection.includes(&parent), ..options };
        state.lift_throttle();
        let pass = Pass { cluster: self, call, scope: &selection.scope, schema: schema.as_deref(), options };
        Some(pass.run(guest, parent, state).await)
    }

    pub fn now(&self) -> Timestamp {
        self.store.lock().now
    }

    pub fn set_time(&self, now: Timestamp) {
        self.store.lock().now = now;
    }

    pub fn find(&self, key: &ObjectKey) -> Option<Arc<Object>> {
        self.store.lock().objects.get(key).map(|stored| stored.object.clone())
    }

    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.store.lock().objects.values().map(|stored| stored.object.clone()).collect()
    }

    /// Adds an object, in place of any of its name. Nobody holds its fields, and missing metadata is filled in.
    pub fn put(&self, kind: &Kind, body: Value) -> serde_json::Result<Arc<Object>> {
        self.store.lock().create(kind, body, Managers::default())
    }

    /// Adds an object byte for byte.
    pub fn restore(&self, object: Arc<Object>, health: Option<Health>) {
        self.store.lock().insert(Stored { object, managers: Managers::default(), health });
    }

    /// Changes an object, status and all, by a JSON merge patch. `None` if there is none, or the result is no object.
    pub fn patch(&self, key: &ObjectKey, manager: &str, patch: &Value) -> Option<Arc<Object>> {
        let mut store = self.store.lock();
        let old = store.objects.get(key)?.clone();
        let writer = Writer { manager: manager.into(), applies: false, subresource: "" };
        requests::merge(&mut store, &old, writer, patch).ok()
    }

    /// Has a manager hold an object's status, as if it had applied that.
    pub fn assign_status(&self, key: &ObjectKey, manager: &str) {
        self.assign(key, Writer { manager: manager.into(), applies: true, subresource: "status" }, |object| {
            object.get("status").map_or(json!({}), |status| json!({"status": status}))
        });
    }

    /// Has a manager hold all of an object but its status, as if it had applied that.
    pub fn assign_body(&self, key: &ObjectKey, manager: &str) {
        self.assign(key, Writer { manager: manager.into(), applies: true, subresource: "" }, |mut object| {
            json_patch::merge(&mut object, &json!({"status": null}));
            object
        });
    }

    fn assign(&self, key: &ObjectKey, writer: Writer, part: impl Fn(Value) -> Value) {
        let mut store = self.store.lock();
        let Some(old) = store.objects.get(key).cloned() else { return };
        let mut managers = old.managers.clone();
        managers.assign(writer, &part(old.object.value()));
        store.update(&old, old.object.value(), managers).expect("it was stored before");
    }

    /// Deletes an object as `kubectl delete` does, so it stays while it has finalizers.
    pub fn delete_gracefully(&self, key: &ObjectKey) {
        self.store.lock().delete(key);
    }

    /// Removes an object and nothing else. Returns whether there was one.
    pub fn remove(&self, key: &ObjectKey) -> bool {
        self.store.lock().objects.remove(key).is_some()
    }

    /// Sets an object's health, in place of what its status says.
    pub fn set_health(&self, key: &ObjectKey, health: Health) {
        if let Some(stored) = self.store.lock().objects.get_mut(key) {
            stored.health = Some(health);
        }
    }
}
