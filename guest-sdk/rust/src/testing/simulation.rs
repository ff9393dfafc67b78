//! One parent, and the cluster around it.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    marker::PhantomData,
    sync::Arc,
    time::Duration,
};

use pintle_engine::{
    memory::{MemoryCluster, START, Surroundings},
    parent::{Finalizer, finalizer_patch},
    pass::ParentState,
};
use pintle_model::{
    call,
    crd::{self, Validator},
    credentials::Tls,
    id::{Kind, Name, ObjectKey},
    keys,
    manifest::Manifest,
    object::Object,
    owner::{Owner, Removal},
    reply::RemovalPolicy,
};
use serde_json::{Value, json};

use super::{document::Document, further::Further, native::checked_manifest, results::Event, translate::host_health};
use crate::{observed::Health, operator::Operator, resource::Resource};

/// The field manager of all that a test changes.
const TEST: &str = "test";

/// One parent of an operator, with its children, the objects around it and a clock.
///
/// Where a method takes the name of an object, `namespace/name` names one outside the parent's namespace. The clock
/// starts at 2030-01-01T00:00:00Z, and the random bytes are the same in every run.
pub struct Simulation<O> {
    /// That of the parent's controller.
    pub(super) manifest: Arc<Manifest>,
    pub(super) further: Further,
    /// `None` if the plugin brings no CRD.
    pub(super) validator: Option<Arc<Validator>>,
    pub(super) cluster: MemoryCluster,
    pub(super) surroundings: Surroundings,
    pub(super) requester: Option<call::User>,
    pub(super) state: ParentState,
    /// As it was last stored, also once it is gone.
    pub(super) parent: Arc<Object>,
    /// As the plugin last gave it.
    pub(super) status: Value,
    pub(super) requeue: Option<Duration>,
    pub(super) events: Vec<Event>,
    pub(super) gauges: BTreeMap<String, f64>,
    /// Random bytes are hashes of this count. Snapshots hold what plugins made of them, so it must go on rising as it
    /// always has: by two for a new child, and by one for any other change to an object but the parent.
    pub(super) random_position: Cell<u64>,
    #[cfg(feature = "http")]
    pub(super) server: Option<std::rc::Rc<super::native::Server>>,
    /// What the last call gave to `set_tls`.
    pub(super) tls: RefCell<Option<Arc<Tls>>>,
    operator: PhantomData<O>,
}

impl<O> Clone for Simulation<O> {
    fn clone(&self) -> Self {
        Self {
            manifest: self.manifest.clone(),
            further: self.further.clone(),
            validator: self.validator.clone(),
            cluster: self.cluster.clone(),
            surroundings: self.surroundings.clone(),
            requester: self.requester.clone(),
            state: self.state.clone(),
            parent: self.parent.clone(),
            status: self.status.clone(),
            events: self.events.clone(),
            gauges: self.gauges.clone(),
            random_position: self.random_position.clone(),
            #[cfg(feature = "http")]
            server: self.server.clone(),
            tls: self.tls.clone(),
            ..*self
        }
    }
}

/// Setting the scene.
impl<O: Operator> Simulation<O> {
    /// Starts with this parent and nothing else. It may leave out its `apiVersion`, `kind`, name (`test`) and
    /// namespace (`default`). It is not validated; [`Simulation::admit`] does that.
    #[track_caller]
    pub fn new(parent: impl Document) -> Self {
        let controllers: Vec<_> = checked_manifest::<O>().controllers().into_iter().map(Arc::new).collect();
        let manifest = controllers[0].clone();
        let validator = validator_of(&manifest);
        let schema = validator.as_ref().map(|validator| validator.schema.clone());
        let mut cluster = MemoryCluster::new(manifest.clone(), schema, START);
        cluster.health_when_written = health_when_written;
        for controller in &controllers[1..] {
            if let Some(validator) = validator_of(controller) {
                cluster.add_schema(&controller.parent, validator.schema.clone());
            }
        }

        let namespace = manifest.parent.namespaced.then_some("default");
        let mut body = json!({ "spec": {} });
        json_patch::merge(
            &mut body,
            &json!({ "metadata": { "name": "test", "namespace": namespace, "uid": "uid-0" } }),
        );
        json_patch::merge(&mut body, &parent.into_value());
        let status = body["status"].clone();
        let mut simulation = Self {
            parent: cluster.put(&manifest.parent, body).expect("the parent is an object with metadata"),
            manifest,
            further: Further::new(&controllers),
            validator,
            cluster,
            surroundings: Surroundings::default(),
            requester: None,
            state: ParentState::default(),
            status,
            requeue: None,
            events: Vec::new(),
            gauges: BTreeMap::new(),
            random_position: Cell::new(0),
            #[cfg(feature = "http")]
            server: None,
            tls: RefCell::default(),
            operator: PhantomData,
        };
        simulation.give_status_to_plugin();
        simulation
    }

    /// Changes the parent by a JSON merge patch, in which null deletes a field. The result is not validated.
    #[track_caller]
    pub fn patch_parent(&mut self, patch: impl Document) {
        let patch = patch.into_value();
        self.parent =
            self.cluster.patch(&self.parent.key(), TEST, &patch).expect("the parent exists, and stays an object");
        if let Some(status) = patch.get("status") {
            json_patch::merge(&mut self.status, status);
            self.give_status_to_plugin();
        }
    }

    /// A status that a test sets stands for one that the plugin returned earlier, so the next reply replaces it.
    fn give_status_to_plugin(&mut self) {
        if !self.status.is_null() {
            self.cluster.assign_status(&self.parent.key(), &keys::manager(&self.manifest.name));
            self.refresh_parent();
        }
    }

    pub(super) fn refresh_parent(&mut self) {
        if let Some(parent) = self.cluster.find(&self.parent.key()) {
            self.parent = parent;
        }
    }

    /// Begins the parent's deletion. From now on a pass calls `finalize`.
    pub fn delete_parent(&mut self) {
        // The finalizer has the parent wait for the next pass, even if there was none before.
        let key = self.parent.key();
        self.cluster.patch(&key, TEST, &finalizer_patch(&self.parent, &self.manifest.name, Finalizer::Add));
        self.cluster.delete_gracefully(&key);
        self.refresh_parent();
    }

    /// Adds or replaces an object that is not a child: one for the plugin to read, patch or collide with. If the plugin
    /// has several controllers, an object of one of their kinds is a further parent, which `settle` reconciles too.
    #[track_caller]
    pub fn put(&mut self, object: impl Document) {
        let (kind, body) = self.complete(object.into_value());
        self.cluster.put(&kind, body).expect("its metadata is well-formed");
        self.advance_random(1);
    }

    /// Adds an object as a child that is already there, with its status, as if an earlier pass had made it.
    #[track_caller]
    pub fn put_child(&mut self, object: impl Document, health: Health) {
        let (kind, mut body) = self.complete(object.into_value());
        let removal = Removal::resolve(RemovalPolicy::Standard, &kind);
        Owner::new(&self.manifest, &self.parent).mark(&mut body["metadata"], removal);
        let key = self.cluster.put(&kind, body).expect("its metadata is well-formed").key();
        self.cluster.assign_body(&key, &keys::manager(&self.manifest.name));
        self.cluster.set_health(&key, host_health(health));
        self.advance_random(1);
    }

    /// Changes a child by a JSON merge patch, as its own controller or a user would.
    #[track_caller]
    pub fn patch_child<K: Resource>(&mut self, name: &str, patch: impl Document) {
        let key = self.find_child::<K>(name).key();
        self.cluster.patch(&key, TEST, &patch.into_value()).expect("the child stays an object");
        self.advance_random(1);
    }

    /// Like [`Simulation::patch_child`], for any object, such as the target of a patch.
    #[track_caller]
    pub fn patch<K: Resource>(&mut self, name: &str, patch: impl Document) {
        let key = self.find_object::<K>(name).key();
        self.cluster.patch(&key, TEST, &patch.into_value()).expect("it stays an object");
        self.refresh_parent();
        self.advance_random(1);
    }

    /// Sets how a child is doing. Workloads, claims and custom kinds are progressing from when their spec is written.
    #[track_caller]
    pub fn set_health<K: Resource>(&mut self, name: &str, health: Health) {
        self.cluster.set_health(&self.find_child::<K>(name).key(), host_health(health));
    }

    /// Deletes an object, child or not, behind the plugin's back. A further parent waits for its finalizer.
    #[track_caller]
    pub fn delete<K: Resource>(&mut self, name: &str) {
        let object = self.find_object::<K>(name);
        if self.further.controller_of(object.kind()).is_some() {
            self.cluster.delete_gracefully(&object.key());
        } else {
            self.cluster.remove(&object.key());
        }
    }

    /// Has the API server refuse to create, change or evict an object, or accept that again.
    pub fn refuse<K: Resource>(&mut self, name: &str, refuse: bool) {
        let key = self.key::<K>(name);
        if refuse {
            self.cluster.refused.insert(key);
        } else {
            self.cluster.refused.remove(&key);
        }
    }

    pub(super) fn advance_random(&self, steps: u64) -> u64 {
        self.random_position.update(|position| position + steps);
        self.random_position.get()
    }

    pub(super) fn key<K: Resource>(&self, name: &str) -> ObjectKey {
        let kind = self.kind(K::KIND.api_version, K::KIND.kind);
        let home = if kind.namespaced { self.parent.name().namespace() } else { "" };
        let (namespace, name) = name.split_once('/').unwrap_or((home, name));
        ObjectKey::new(&kind, &Name::new(namespace, name))
    }

    /// The plugin cannot see a kind that its manifest lacks, so nothing more needs to be known of one.
    fn kind(&self, api_version: &str, kind: &str) -> Kind {
        let controllers = [&self.manifest].into_iter().chain(&self.further.controllers);
        let declared =
            controllers.flat_map(|controller| controller.kinds()).find(|declared| declared.is(api_version, kind));
        declared.cloned().unwrap_or_else(|| Kind::new(api_version, kind, "", kind != "Namespace"))
    }

    /// An object's kind, and its body in the parent's namespace unless it names another.
    #[track_caller]
    fn complete(&self, mut body: Value) -> (Kind, Value) {
        let [Some(api_version), Some(kind), Some(_)] =
            [&body["apiVersion"], &body["kind"], &body["metadata"]["name"]].map(Value::as_str)
        else {
            panic!("{body} needs an apiVersion, a kind and a name");
        };
        let kind = self.kind(api_version, kind);
        let namespace = body["metadata"]["namespace"].as_str().unwrap_or(self.parent.name().namespace());
        let namespace = Some(namespace).filter(|namespace| kind.namespaced && !namespace.is_empty());
        let metadata = json!({ "namespace": namespace, "resourceVersion": null });
        json_patch::merge(&mut body["metadata"], &metadata);
        (kind, body)
    }
}

#[track_caller]
fn validator_of(controller: &Manifest) -> Option<Arc<Validator>> {
    let crd = crd::prepare(controller).unwrap_or_else(|problem| panic!("{problem}"))?;
    Validator::of(&crd, controller.parent.version()).map(Arc::new)
}

/// No controller runs here, so a kind that needs one is not ready until the test says so.
fn health_when_written(kind: &Kind) -> Option<call::Health> {
    let is_custom = kind.group().contains('.') && !kind.group().ends_with(".k8s.io");
    if is_custom || kind.group() == "apps" || matches!(&*kind.kind, "Job" | "Pod" | "PersistentVolumeClaim") {
        return Some(call::Health::Progressing("the test has not marked it ready".into()));
    }
    Some(call::Health::Ready)
}
