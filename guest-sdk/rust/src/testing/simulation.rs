//! One parent, and the cluster around it.

use std::{collections::BTreeSet, marker::PhantomData, time::Duration};

use serde_json::{Value, json};

use super::{
    document::{Document, fill_defaults, merge, take},
    pass::next_generation,
    reply,
    world::{Event, Key, Owned, Stored, World, key},
};
use crate::{
    child::Child,
    observed::Health,
    operator::Operator,
    resource::{ObjectId, Resource},
    types::Time,
};

/// One parent of an operator, with its children, the objects around it and a clock.
///
/// Where a method takes the name of an object, `namespace/name` names one outside the parent's namespace. The clock
/// starts at 2030-01-01T00:00:00Z, and the random bytes are the same in every run.
pub struct Simulation<O> {
    pub(super) world: World,
    pub(super) parent: Value,
    /// The labels and annotations that the plugin holds on the parent.
    pub(super) held: Value,
    pub(super) refused: BTreeSet<Key>,
    pub(super) requeue: Option<Duration>,
    pub(super) gone: bool,
    operator: PhantomData<O>,
}

impl<O> Clone for Simulation<O> {
    fn clone(&self) -> Self {
        let Self { world, parent, held, refused, .. } = self;
        Self { world: world.clone(), parent: parent.clone(), held: held.clone(), refused: refused.clone(), ..*self }
    }
}

/// Setting the scene.
impl<O: Operator> Simulation<O> {
    /// Starts with this parent and nothing else. It may leave out its `apiVersion`, `kind`, name (`test`) and
    /// namespace (`default`).
    #[track_caller]
    pub fn new(parent: impl Document) -> Self {
        let mut world = World::new(O::manifest().facts);
        let kind = world.facts.parent;
        let mut whole = json!({
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": { "name": "test", "uid": "uid-0", "generation": 1, "creationTimestamp": world.now },
            "spec": {},
        });
        merge(&mut whole, &json!({ "metadata": { "namespace": kind.namespaced.then_some("default") } }));
        merge(&mut whole, &parent.into_value());
        fill_defaults(&mut whole, &world.schema);
        world.namespace = whole["metadata"]["namespace"].as_str().map(str::to_owned);
        let (held, refused) = (json!({}), BTreeSet::new());
        Self { world, parent: whole, held, refused, requeue: None, gone: false, operator: PhantomData }
    }

    /// Changes the parent by a JSON merge patch, in which null deletes a field.
    #[track_caller]
    pub fn patch_parent(&mut self, patch: impl Document) {
        let spec = self.parent["spec"].clone();
        merge(&mut self.parent, &patch.into_value());
        fill_defaults(&mut self.parent, &self.world.schema);
        if self.parent["spec"] != spec {
            next_generation(&mut self.parent);
        }
    }

    /// Begins the parent's deletion. From now on a pass calls `finalize`.
    pub fn delete_parent(&mut self) {
        self.parent["metadata"]["deletionTimestamp"] = json!(self.world.now);
    }

    /// Adds or replaces an object that is not a child: one for the plugin to read, or to collide with.
    #[track_caller]
    pub fn put(&mut self, object: impl Document) {
        let mut object = object.into_value();
        let id = self.world.complete(&Child::new(&object).id());
        assert!(
            ![&id.api_version, &id.kind, &id.name].contains(&&String::new()),
            "{object} needs an apiVersion, a kind and a name"
        );
        let given = json!({ "namespace": id.namespace, "resourceVersion": self.world.tick().to_string() });
        merge(&mut object["metadata"], &given);
        self.world.objects.insert(key(&id), Stored { id, object, owned: None });
    }

    /// Adds an object as a child that is already there, with its status, as if an earlier pass had made it.
    #[track_caller]
    pub fn put_child(&mut self, object: impl Document, health: Health) {
        let mut ours = object.into_value();
        self.put(&ours);
        let key = key(&self.world.complete(&Child::new(&ours).id()));
        take(&mut ours, "status");
        ours["metadata"] =
            json!({ "labels": ours["metadata"]["labels"], "annotations": ours["metadata"]["annotations"] });
        if let Some(stored) = self.world.objects.get_mut(&key) {
            let removal = reply::standard_removal(&stored.id);
            stored.owned = Some(Owned { ours, theirs: json!({}), health, removal });
        }
    }

    /// Changes a child by a JSON merge patch, as its own controller or a user would.
    #[track_caller]
    pub fn patch_child<K: Resource>(&mut self, name: &str, patch: impl Document) {
        let (patch, version) = (patch.into_value(), self.world.tick());
        let (object, owned) = self.child_mut::<K>(name);
        merge(object, &patch);
        merge(&mut owned.theirs, &patch);
        object["metadata"]["resourceVersion"] = version.to_string().into();
    }

    /// Sets how a child is doing. Workloads, claims and custom kinds are progressing from when their spec is written.
    #[track_caller]
    pub fn set_health<K: Resource>(&mut self, name: &str, health: Health) {
        self.child_mut::<K>(name).1.health = health;
    }

    /// Deletes an object, child or not, behind the plugin's back.
    #[track_caller]
    pub fn delete<K: Resource>(&mut self, name: &str) {
        let id = self.id::<K>(name);
        assert!(self.world.objects.remove(&key(&id)).is_some(), "there is no {id}");
    }

    /// Has the API server refuse to create or change a child, or accept that again.
    pub fn refuse<K: Resource>(&mut self, name: &str, refuse: bool) {
        let key = key(&self.id::<K>(name));
        match refuse {
            true => self.refused.insert(key),
            false => self.refused.remove(&key),
        };
    }

    /// Sets the clock, to a time such as `2030-06-01T12:00:00Z`.
    #[track_caller]
    pub fn set_time(&mut self, time: &str) {
        self.world.now = time.parse().expect("a time such as 2030-06-01T12:00:00Z");
    }

    /// Moves the clock on.
    pub fn advance(&mut self, by: Duration) {
        self.world.now = self.world.now + by;
    }

    /// Sets the registration's `config`.
    #[track_caller]
    pub fn set_config(&mut self, config: impl Document) {
        self.world.config = Some(config.into_value().to_string());
    }

    /// Sets a key of the registration's `configSecret`.
    pub fn set_secret(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.world.secrets.insert(key.into(), value.into());
    }

    /// Tells the plugin that its calls are previews, and refuses the HTTP requests that a preview may not make.
    pub fn set_dry_run(&mut self, dry_run: bool) {
        self.world.dry_run = dry_run;
    }

    /// Answers the plugin's HTTP requests with a function. No request leaves the process.
    #[cfg(feature = "http")]
    pub fn serve(&mut self, server: impl Fn(&crate::http::Request) -> crate::http::Response + 'static) {
        self.world.server = Some(std::rc::Rc::new(server));
    }

    fn id<K: Resource>(&self, name: &str) -> ObjectId {
        self.world.complete(&match name.split_once('/') {
            Some((namespace, name)) => ObjectId::of::<K>(name).in_namespace(namespace),
            None => ObjectId::of::<K>(name),
        })
    }

    #[track_caller]
    fn child_mut<K: Resource>(&mut self, name: &str) -> (&mut Value, &mut Owned) {
        let (id, names) = (self.id::<K>(name), self.names::<K>());
        match self.world.objects.get_mut(&key(&id)) {
            Some(Stored { object, owned: Some(owned), .. }) => (object, owned),
            _ => panic!("there is no child {id}, only {names:?}"),
        }
    }
}

/// Looking at the result.
impl<O: Operator> Simulation<O> {
    /// The child as it stands. It panics if there is none.
    #[track_caller]
    pub fn child<K: Resource>(&self, name: &str) -> Value {
        let id = self.id::<K>(name);
        match self.world.objects.get(&key(&id)).filter(|stored| stored.owned.is_some()) {
            Some(stored) => stored.object.clone(),
            None => panic!("there is no child {id}, only {:?}", self.names::<K>()),
        }
    }

    /// The names of the children of a kind, in order.
    pub fn names<K: Resource>(&self) -> Vec<String> {
        let name = |id: &ObjectId| match &id.namespace {
            Some(namespace) if id.namespace != self.world.namespace => format!("{namespace}/{}", id.name),
            _ => id.name.clone(),
        };
        self.world.children().map(|(stored, _)| &stored.id).filter(|id| K::KIND.covers(id)).map(name).collect()
    }

    /// The parent as it stands.
    pub fn parent(&self) -> Value {
        self.parent.clone()
    }

    /// The status as the plugin last gave it, without the host's additions.
    pub fn status(&self) -> Value {
        self.parent["status"].clone()
    }

    /// The plugin's condition of this type, or null.
    pub fn condition(&self, r#type: &str) -> Value {
        let mut conditions = self.parent["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == r#type).cloned().unwrap_or_default()
    }

    /// The plugin's `Ready` condition, or without one whether all children are ready.
    pub fn is_ready(&self) -> bool {
        match self.condition("Ready") {
            Value::Null => self.world.children().all(|(_, owned)| owned.health == Health::Ready),
            ready => ready["status"] == "True",
        }
    }

    /// Whether the parent's deletion is complete.
    pub fn parent_is_gone(&self) -> bool {
        self.gone
    }

    /// The delay after which the last reply asked to be called again.
    pub fn requeue(&self) -> Option<Duration> {
        self.requeue
    }

    /// The clock.
    pub fn now(&self) -> Time {
        self.world.now
    }

    /// All Events so far.
    pub fn events(&self) -> Vec<Event> {
        self.world.events.borrow().clone()
    }

    /// The last value of a gauge.
    pub fn gauge(&self, name: &str) -> Option<f64> {
        self.world.gauges.borrow().get(name).copied()
    }
}
