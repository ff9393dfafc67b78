//! Answers a pass's requests as the API server would.

use std::sync::Arc;

use pintle_model::{
    call::Health,
    health,
    id::{Kind, Name, ObjectKey},
    keys,
    manifest::Subresource,
    object::Object,
    owner::Owner,
    plan::Eviction,
};
use serde_json::{Value, json};

use super::{
    MemoryCluster,
    managers::{Managers, Writer},
    store::{Store, Stored},
};
use crate::{
    ApiError, Cluster,
    cluster::{Dependents, PatchWrite, Response, Verb, Write},
    error::{DISRUPTION_BUDGET, FIELD_MANAGER_CONFLICT},
};

impl Cluster for MemoryCluster {
    fn cached_children(&self, parent: &Name) -> Vec<Arc<Object>> {
        let mut children = self.objects();
        children.retain(|object| {
            Owner::parent_named_by(object, &self.manifest.parent).as_ref() == Some(parent)
                && object.meta().label(keys::MANAGED_BY) == Some(&self.manifest.name)
        });
        children
    }

    fn health(&self, child: &Object) -> Health {
        let given = self.store.lock().objects.get(&child.key()).and_then(|stored| stored.health.clone());
        given.filter(|_| !child.is_terminating()).unwrap_or_else(|| health::of(child))
    }

    fn get<'a>(&'a self, kind: &'a Kind, name: &'a Name) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async { Ok(self.find(&ObjectKey::new(kind, name))) })
    }

    fn write<'a>(&'a self, write: Write<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async { self.write_now(write) })
    }

    fn patch<'a>(&'a self, patch: PatchWrite<'a>) -> Response<'a, Arc<Object>> {
        Box::pin(async move { self.patch_now(&patch) })
    }

    fn delete<'a>(&'a self, object: &'a Object, dependents: Dependents) -> Response<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            let mut store = self.store.lock();
            let preconditions = json!({"uid": object.uid(), "resourceVersion": object.version()});
            existing(&store, &object.key(), &preconditions)?;
            if dependents == Dependents::Orphan {
                store.orphan_dependents(object.uid());
            }
            Ok(store.delete(&object.key()))
        })
    }

    fn evict<'a>(&'a self, eviction: &'a Eviction) -> Response<'a, ()> {
        Box::pin(async move {
            let (mut store, key) = (self.store.lock(), eviction.id().key());
            if existing(&store, &key, &Value::Null)?.object.uid() != eviction.uid {
                return Err(refusal(409, "Conflict", &key, "it has another UID"));
            }
            if self.refused.contains(&key) {
                let cause = json!({"reason": DISRUPTION_BUDGET, "message": "the test's disruption budget refuses it"});
                return Err(ApiError::answered(429, &json!({"details": {"causes": [cause]}}).to_string()));
            }
            store.delete(&key);
            Ok(())
        })
    }
}

impl MemoryCluster {
    fn patch_now(&self, patch: &PatchWrite) -> Result<Arc<Object>, ApiError> {
        let key = &patch.target.key;
        if self.refused.contains(key) {
            return Err(refusal(403, "Forbidden", key, "the test refuses writes to it"));
        }
        let mut store = self.store.lock();
        let old = existing(&store, key, &patch.body["metadata"])?;
        let (mut object, mut managers) = (old.object.value(), old.managers.clone());
        managers.assign_unheld(&object);
        let subresource = patch.target.subresource.map_or("", Subresource::as_str);
        let writer = Writer { manager: patch.manager.into(), applies: true, subresource };
        let conflicts = managers.conflicts(&writer, &object, &patch.body);
        if !conflicts.is_empty() && !patch.force {
            let cause = |(field, manager): &(String, &str)| json!({"reason": FIELD_MANAGER_CONFLICT, "field": field, "message": format!("conflict with {manager:?}")});
            let causes: Value = conflicts.iter().map(cause).collect();
            return Err(ApiError::answered(409, &json!({"details": {"causes": causes}}).to_string()));
        }
        managers.apply(writer, &mut object, &patch.body);
        let updated = if patch.dry_run {
            store.clone().update(&old, object, managers)
        } else {
            store.update(&old, object, managers)
        };
        updated.map_err(malformed)
    }

    fn write_now(&self, write: Write) -> Result<Arc<Object>, ApiError> {
        let key = ObjectKey::new(write.kind, write.name);
        if self.refused.contains(&key) {
            return Err(refusal(403, "Forbidden", &key, "the test refuses writes to it"));
        }
        let mut store = self.store.lock();
        let before = store.objects.get(&key).map(|stored| stored.object.value());
        let applies = matches!(write.verb, Verb::Create | Verb::Apply);
        let subresource = if write.on_status { "status" } else { "" };
        let writer = Writer { manager: write.manager.into(), applies, subresource };
        let written = match write.verb {
            Verb::Create | Verb::DryRunCreate if before.is_some() => {
                return Err(refusal(409, "AlreadyExists", &key, "it exists already"));
            }
            Verb::DryRunCreate => {
                return store.clone().create(write.kind, write.body, Managers::default()).map_err(malformed);
            }
            Verb::DryRunMerge => {
                let old = existing(&store, &key, &write.body["metadata"])?;
                return merge(&mut store.clone(), &old, writer, &write.body).map_err(malformed);
            }
            Verb::Create => {
                let mut managers = Managers::default();
                managers.assign(writer, &write.body);
                let kind = self.manifest.child_kind(&write.kind.api_version, &write.kind.kind).unwrap_or(write.kind);
                store.create(kind, write.body, managers)
            }
            Verb::Apply => {
                let old = existing(&store, &key, &write.body["metadata"])?;
                let (mut object, mut managers) = (old.object.value(), old.managers.clone());
                managers.apply(writer, &mut object, &write.body);
                store.update(&old, object, managers)
            }
            Verb::Merge => {
                let old = existing(&store, &key, &write.body["metadata"])?;
                merge(&mut store, &old, writer, &write.body)
            }
        };
        let object = written.map_err(malformed)?;
        if before.is_none_or(|before| before["spec"] != object.value()["spec"])
            && let Some(stored) = store.objects.get_mut(&key)
        {
            let has_own_rule = object.annotation(keys::READY_WHEN).is_some();
            stored.health = if has_own_rule { None } else { (self.health_when_written)(object.kind()) };
        }
        Ok(object)
    }
}

pub(super) fn merge(store: &mut Store, old: &Stored, writer: Writer, patch: &Value) -> serde_json::Result<Arc<Object>> {
    let before = old.object.value();
    let mut after = before.clone();
    json_patch::merge(&mut after, patch);
    let mut managers = old.managers.clone();
    managers.update(writer, &before, &after);
    store.update(old, after, managers)
}

/// The object, if it has the UID and resource version that `preconditions` names.
fn existing(store: &Store, key: &ObjectKey, preconditions: &Value) -> Result<Stored, ApiError> {
    let stored = store.objects.get(key).ok_or_else(|| refusal(404, "NotFound", key, "it does not exist"))?;
    let holds = |field, actual: &str| preconditions[field].as_str().is_none_or(|expected| expected == actual);
    if holds("uid", stored.object.uid()) && holds("resourceVersion", stored.object.version()) {
        return Ok(stored.clone());
    }
    Err(refusal(409, "Conflict", key, "the object has been modified"))
}

fn refusal(code: u16, reason: &str, key: &ObjectKey, message: &str) -> ApiError {
    ApiError::answered(code, &json!({"reason": reason, "message": message, "details": {"name": key.name}}).to_string())
}

fn malformed(error: serde_json::Error) -> ApiError {
    ApiError::answered(400, &json!({"message": format!("it is not an object: {error}")}).to_string())
}
