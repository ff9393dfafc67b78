//! A parent, and as much of an API server as it takes to carry out its plans.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value, json};

use crate::{
    id::Kind,
    manifest::Manifest,
    object::Object,
    owner::Owner,
    plan::{Action, Plan, PlanContext, Verified},
    reply::{Child, Desired, Problem},
    scope::NamespaceScope,
};

pub const MANAGER: &str = "pintle/test";

#[derive(Clone)]
pub struct World {
    pub manifest: Manifest,
    pub parent: Value,
    /// By kind and name. The plan is shown all of them, whoever they belong to.
    pub objects: BTreeMap<(String, String), Value>,
}

impl Default for World {
    fn default() -> Self {
        let core = |kind: &str| Kind::new("v1", kind, &format!("{}s", kind.to_lowercase()), true);
        let manifest = json!({
            "name": "test", "version": "1", "hooks": ["finalize"],
            "parent": Kind::new("example.com/v1", "App", "apps", true),
            "children": (["ConfigMap", "Secret", "PersistentVolumeClaim"].map(core)),
        });
        Self {
            manifest: Manifest::parse(&manifest.to_string()).unwrap(),
            parent: json!({"metadata": {"name": "app", "namespace": "home", "uid": "parent"}}),
            objects: BTreeMap::new(),
        }
    }
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub fn returning(objects: impl IntoIterator<Item = Value>) -> Desired {
    let child = |object: Value| Child { object: object.to_string(), ..Child::default() };
    Desired { children: objects.into_iter().map(child).collect(), ..Desired::default() }
}

pub fn slot(object: &Object) -> (String, String) {
    (object.kind().kind.clone(), object.name().name().into())
}

impl World {
    pub fn in_context<T>(&self, decide: impl FnOnce(&PlanContext) -> T) -> T {
        let parse = |kind: &Kind, object: &Value| Object::parse(&Arc::new(kind.clone()), &object.to_string()).unwrap();
        let child = |((kind, _), object): (&(String, _), _)| {
            Arc::new(parse(self.manifest.child_kind("v1", kind).unwrap(), object))
        };
        let parent = parse(&self.manifest.parent, &self.parent);
        decide(&PlanContext {
            owner: &Owner::new(&self.manifest, &parent),
            children: &self.objects.iter().map(child).collect::<Vec<_>>(),
            scope: &NamespaceScope { host_namespace: "host".into(), namespaces: Vec::new(), outside_children: true },
            // As after a restart, which is the harder case.
            verified: &Verified::default(),
            settled: None,
        })
    }

    pub fn plan(&self, desired: &Desired) -> Result<Plan, Problem> {
        self.in_context(|context| Plan::new(context, desired))
    }

    /// Carries out a reply, and counts the writes.
    pub fn pass(&mut self, desired: &Desired) -> usize {
        let plan = self.plan(desired).unwrap();
        for step in plan.steps() {
            let slot = (step.key.kind.clone(), step.key.name.clone());
            if let Some(claim) = &step.claim {
                let live = self.objects.get_mut(&slot).unwrap();
                merge(live, claim);
                set_manager(live, json!({"manager": MANAGER, "operation": "Update", "fieldsV1": {}}));
            }
            let Some(body) = &step.body else { continue };
            match (&step.action, self.objects.get(&slot)) {
                (Action::None | Action::AwaitDeletion, _) | (Action::Create, Some(_)) => {}
                (_, live) => {
                    let mut applied = body.clone();
                    applied["metadata"]["uid"] = live.map_or(json!("new"), |live| live["metadata"]["uid"].clone());
                    set_manager(
                        &mut applied,
                        json!({"manager": MANAGER, "operation": "Apply", "fieldsV1": fields(body)}),
                    );
                    self.objects.insert(slot, applied);
                }
            }
        }
        let deleted: Vec<_> = plan.removals().iter().chain(plan.prunes()).collect();
        deleted.iter().for_each(|object| drop(self.objects.remove(&slot(object))));
        plan.steps().iter().filter(|step| step.writes()).count() + deleted.len()
    }

    /// Changes a key of an object's `data`, which takes it from its manager.
    pub fn edit(&mut self, kind: &str, name: &str, manager: &str, key: &str) {
        let object = self.objects.get_mut(&(kind.into(), name.into())).unwrap();
        object["data"][key] = "edited".into();
        for entry in object["metadata"]["managedFields"].as_array_mut().unwrap() {
            merge(entry, &json!({"fieldsV1": {"f:data": {format!("f:{key}"): null}}}));
            if entry["fieldsV1"]["f:data"] == json!({}) {
                merge(entry, &json!({"fieldsV1": {"f:data": null}}));
            }
        }
        set_manager(
            object,
            json!({"manager": manager, "operation": "Update", "fieldsV1": fields(&json!({"data": {key: ""}}))}),
        );
    }
}

fn set_manager(object: &mut Value, entry: Value) {
    let mut entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    entries.retain(|other| (&other["manager"], &other["operation"]) != (&entry["manager"], &entry["operation"]));
    entries.push(entry);
    object["metadata"]["managedFields"] = entries.into();
}

fn fields(value: &Value) -> Value {
    let members = value.as_object().into_iter().flatten();
    members.map(|(key, value)| (format!("f:{key}"), fields(value))).collect::<Map<_, _>>().into()
}

pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(patch) = patch else { return *target = patch.clone() };
    let mut members = target.as_object().cloned().unwrap_or_default();
    for (key, value) in patch {
        match value {
            Value::Null => drop(members.remove(key)),
            _ => merge(members.entry(key).or_insert(Value::Null), value),
        }
    }
    *target = members.into();
}
