//! The objects of the in-memory cluster, and what the API server and the garbage collector do to them.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use pintle_model::{
    call::Health,
    crd::Schema,
    id::{Kind, ObjectKey},
    object::Object,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::managers::Managers;

#[derive(Clone)]
pub(super) struct Stored {
    pub object: Arc<Object>,
    pub managers: Managers,
    /// Takes the place of what the object's status says.
    pub health: Option<Health>,
}

#[derive(Clone, Default)]
pub(super) struct Store {
    pub objects: BTreeMap<ObjectKey, Stored>,
    pub schemas: Vec<(Kind, Arc<Schema>)>,
    pub now: Timestamp,
    /// The highest resource version so far.
    version: u64,
}

impl Store {
    /// Adds or replaces an object as it is.
    pub fn insert(&mut self, stored: Stored) {
        self.version = self.version.max(stored.object.version().parse().unwrap_or(0));
        self.objects.insert(stored.object.key(), stored);
    }

    /// Stores an object with the metadata that the server gives a new one, unless it has that already.
    pub fn create(&mut self, kind: &Kind, mut body: Value, managers: Managers) -> serde_json::Result<Arc<Object>> {
        self.version += 1;
        let hash = hex::encode(Sha256::digest(format!("{} {}", body["metadata"]["name"], self.version)));
        let uid = [&hash[..8], &hash[8..12], &hash[12..16], &hash[16..20], &hash[20..32]].join("-");
        let mut metadata = json!({
            "uid": uid,
            "resourceVersion": self.version.to_string(),
            "generation": 1,
            "creationTimestamp": format!("{:.0}", self.now),
        });
        json_patch::merge(&mut metadata, &body["metadata"]);
        body["metadata"] = metadata;
        self.apply_defaults(kind, &mut body);
        self.save(&Arc::new(kind.clone()), body, managers, None)
    }

    /// Stores a new version of an object, unless nothing has changed.
    pub fn update(&mut self, old: &Stored, mut body: Value, managers: Managers) -> serde_json::Result<Arc<Object>> {
        let before = old.object.value();
        self.apply_defaults(old.object.kind(), &mut body);
        if body["metadata"]["finalizers"] == json!([]) {
            json_patch::merge(&mut body["metadata"], &json!({"finalizers": null}));
        }
        if body == before && managers == old.managers {
            return Ok(old.object.clone());
        }
        self.version += 1;
        body["metadata"]["resourceVersion"] = self.version.to_string().into();
        if specification(&body) != specification(&before) {
            body["metadata"]["generation"] = (old.object.generation() + 1).into();
        }
        let object = self.save(old.object.kind(), body, managers, old.health.clone())?;
        // Unlike a real server, this one lets a test rename an object.
        if object.key() != old.object.key() {
            self.objects.remove(&old.object.key());
        }
        if object.is_terminating() {
            self.delete(&object.key());
        }
        Ok(object)
    }

    /// Returns the object if it lingers for its finalizers. Once it goes, so does all that it owns.
    pub fn delete(&mut self, key: &ObjectKey) -> Option<Arc<Object>> {
        let stored = self.objects.get(key)?.clone();
        if stored.object.meta().finalizers.is_empty() {
            self.objects.remove(key);
            self.collect_garbage(stored.object.uid());
            return None;
        }
        if stored.object.is_terminating() {
            return Some(stored.object);
        }
        let mut body = stored.object.value();
        body["metadata"]["deletionTimestamp"] = format!("{:.0}", self.now).into();
        self.update(&stored, body, stored.managers.clone()).ok()
    }

    /// Takes an owner out of the references of all that it owns.
    pub fn orphan_dependents(&mut self, owner_uid: &str) {
        let is_dependent =
            |stored: &&Stored| stored.object.meta().owner_references.iter().any(|owner| owner.uid == owner_uid);
        for old in self.objects.values().filter(is_dependent).cloned().collect::<Vec<_>>() {
            let mut owners = old.object.meta().owner_references;
            owners.retain(|owner| owner.uid != owner_uid);
            let mut body = old.object.value();
            json_patch::merge(
                &mut body["metadata"],
                &json!({"ownerReferences": (!owners.is_empty()).then_some(owners)}),
            );
            self.update(&old, body, old.managers.clone()).expect("it was stored before");
        }
    }

    fn collect_garbage(&mut self, owner_uid: &str) {
        let is_dependent = |stored: &&Stored| {
            let owners = stored.object.meta().owner_references;
            !owners.is_empty() && owners.iter().all(|owner| owner.uid == owner_uid)
        };
        let dependents: Vec<_> = self.objects.values().filter(is_dependent).map(|stored| stored.object.key()).collect();
        for key in dependents {
            self.delete(&key);
        }
    }

    fn apply_defaults(&self, kind: &Kind, body: &mut Value) {
        if let Some((_, schema)) = self.schemas.iter().find(|(known, _)| known == kind) {
            schema.apply_defaults(body);
        }
    }

    fn save(
        &mut self,
        kind: &Arc<Kind>,
        mut body: Value,
        managers: Managers,
        health: Option<Health>,
    ) -> serde_json::Result<Arc<Object>> {
        body["metadata"]["managedFields"] = managers.to_json();
        let object = Arc::new(Object::parse(kind, &body.to_string())?);
        self.insert(Stored { object: object.clone(), managers, health });
        Ok(object)
    }
}

/// The members whose change raises the generation.
fn specification(object: &Value) -> Vec<(&String, &Value)> {
    let members = object.as_object().into_iter().flatten();
    members.filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status")).collect()
}
