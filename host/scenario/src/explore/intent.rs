//! What the user of a case has asked for so far, whatever the order in which they did.

use pintle_model::input::FieldPath;
use serde_json::{Map, Value, json};

use super::state::each_difference;
use crate::{Many, Scenario, Step};

pub struct Intent {
    /// What was there before the host started, and is still wanted.
    given: Vec<Value>,
    applied: Vec<Value>,
    settings: Vec<Step>,
    /// The fields that have been changed, such as `spec.image`.
    pub edits: Vec<String>,
}

impl Intent {
    pub fn new(scenario: &Scenario) -> Self {
        Self { given: scenario.objects.clone(), applied: Vec::new(), settings: Vec::new(), edits: Vec::new() }
    }

    pub fn follow(&mut self, step: &Step) {
        match step {
            Step::Apply(objects) => {
                for object in &objects.0 {
                    if !self.edit(object, |old| old.clone_from(object)) {
                        self.applied.push(object.clone());
                    }
                }
            }
            // A patch of anything else is drift, which the plugin is to undo.
            Step::Patch(patches) => {
                for patch in &patches.0 {
                    self.edit(patch, |old| json_patch::merge(old, patch));
                }
            }
            Step::Delete(references) => {
                for objects in [&mut self.given, &mut self.applied] {
                    objects.retain(|object| !references.0.iter().any(|reference| names(reference, object)));
                }
            }
            Step::Set(_) => self.settings.push(step.clone()),
            _ => {}
        }
    }

    /// Returns whether the user has an object of that kind and name.
    fn edit(&mut self, named: &Value, change: impl FnOnce(&mut Value)) -> bool {
        let mut objects = self.given.iter_mut().chain(&mut self.applied);
        let Some(object) = objects.find(|object| identity(object) == identity(named)) else { return false };
        let before = object.clone();
        change(object);
        each_difference(&before, object, FieldPath::default(), &mut |field, _, _| self.edits.push(field.to_string()));
        true
    }

    /// The scenario that asks for the same at once, in the setting of `scenario`.
    pub fn direct(&self, scenario: &Scenario) -> Scenario {
        let mut steps = self.settings.clone();
        if !self.applied.is_empty() {
            steps.push(Step::Apply(Many(self.applied.clone())));
        }
        Scenario { objects: self.given.clone(), steps, ..scenario.clone() }
    }
}

fn identity(object: &Value) -> [&str; 3] {
    let metadata = &object["metadata"];
    [
        object["kind"].as_str().unwrap_or_default(),
        metadata["namespace"].as_str().unwrap_or("default"),
        metadata["name"].as_str().unwrap_or_default(),
    ]
}

/// Whether a reference such as `Kind/name` or `Kind.group/namespace/name` is to this object.
fn names(reference: &str, object: &Value) -> bool {
    let (kind, rest) = reference.split_once('/').unwrap_or_default();
    let (namespace, name) = rest.split_once('/').unwrap_or(("default", rest));
    identity(object) == [kind.split('.').next().unwrap_or_default(), namespace, name]
}

/// The `patch` step's body that turns one version of an object into another.
pub fn patch_between(old: &Value, new: &Value) -> Value {
    let mut patch = merge_patch(old, new);
    patch["kind"] = old["kind"].clone();
    patch["metadata"] = json!({"name": old["metadata"]["name"]});
    if let Some(namespace) = old["metadata"].get("namespace") {
        patch["metadata"]["namespace"] = namespace.clone();
    }
    patch
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let changed = old_fields.keys().chain(new_fields.keys()).filter(|key| old[key] != new[key]);
    changed.map(|key| (key.clone(), merge_patch(&old[key], &new[key]))).collect::<Map<_, _>>().into()
}
