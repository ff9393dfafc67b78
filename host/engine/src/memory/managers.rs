//! Who holds which field of an object, by the rules of server-side apply.
//!
//! With no schemas to say how lists merge, every list is atomic here, and no map is.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

type Path = Vec<String>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Writer {
    pub manager: String,
    pub applies: bool,
    /// Empty for the object itself.
    pub subresource: &'static str,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Managers(BTreeMap<Writer, BTreeSet<Path>>);

impl Managers {
    /// Sets the fields of `body`, and removes those that the writer applied before and nobody holds any more.
    pub fn apply(&mut self, writer: Writer, object: &mut Value, body: &Value) {
        let applied = leaves(body);
        let before = self.0.remove(&writer).unwrap_or_default();
        for path in before.iter().filter(|path| !applied.contains_key(*path)) {
            if !self.0.values().flatten().any(|held| held.starts_with(path)) {
                remove(object, path);
            }
        }
        for (path, value) in &applied {
            if !is_set(object, path, value) {
                self.release(path);
                *place(object, path) = (*value).clone();
            }
        }
        self.0.insert(writer, applied.into_keys().collect());
        self.0.retain(|_, held| !held.is_empty());
    }

    /// The fields that an apply of `body` would change and that others hold, each with its manager.
    pub fn conflicts(&self, writer: &Writer, object: &Value, body: &Value) -> Vec<(String, &str)> {
        let mut conflicts = Vec::new();
        for (path, _) in leaves(body).iter().filter(|(path, value)| !is_set(object, path, value)) {
            let holds = |held: &BTreeSet<Path>| held.iter().any(|held| held.starts_with(path));
            let holders = self.0.iter().filter(|(other, held)| *other != writer && holds(held));
            conflicts.extend(holders.map(|(other, _)| (format!(".{}", path.join(".")), other.manager.as_str())));
        }
        conflicts
    }

    /// Gives the fields that nobody holds to the manager that the API server makes up for them.
    pub fn assign_unheld(&mut self, object: &Value) {
        let mut unheld: BTreeSet<Path> = leaves(object).into_keys().collect();
        unheld.retain(|path| !self.0.values().any(|held| held.contains(path)));
        let writer = Writer { manager: "before-first-apply".into(), applies: false, subresource: "" };
        self.0.entry(writer).or_default().extend(unheld);
        self.0.retain(|_, held| !held.is_empty());
    }

    /// Notes any other write: the writer takes the fields that it changed, and nobody holds those that it removed.
    pub fn update(&mut self, writer: Writer, before: &Value, after: &Value) {
        let (before, after) = (leaves(before), leaves(after));
        for path in before.keys().filter(|path| after.get(*path) != before.get(*path)) {
            // A map that was empty and has gained members is still there.
            if !after.keys().any(|later| later.len() > path.len() && later.starts_with(path)) {
                self.release(path);
            }
        }
        let changed = after.iter().filter(|(path, value)| before.get(*path) != Some(value));
        self.0.entry(writer).or_default().extend(changed.map(|(path, _)| path.clone()));
        self.0.retain(|_, held| !held.is_empty());
    }

    /// Makes the writer the only holder of the fields of `body`, as if it had applied them first.
    pub fn assign(&mut self, writer: Writer, body: &Value) {
        let paths: BTreeSet<Path> = leaves(body).into_keys().collect();
        paths.iter().for_each(|path| self.release(path));
        self.0.insert(writer, paths);
        self.0.retain(|_, held| !held.is_empty());
    }

    fn release(&mut self, path: &Path) {
        for held in self.0.values_mut() {
            held.retain(|other| !other.starts_with(path));
        }
    }

    /// The value of `metadata.managedFields`.
    pub fn to_json(&self) -> Value {
        let entry = |(writer, paths): (&Writer, &BTreeSet<Path>)| {
            let mut fields = json!({});
            for path in paths {
                let path: Path = path.iter().map(|key| format!("f:{key}")).collect();
                *place(&mut fields, &path) = json!({});
            }
            json!({
                "manager": writer.manager,
                "operation": if writer.applies { "Apply" } else { "Update" },
                "subresource": writer.subresource,
                "fieldsV1": fields,
            })
        };
        self.0.iter().map(entry).collect()
    }
}

/// The fields that a manager can hold: scalars, lists and empty maps, but for those that the server sets.
fn leaves(object: &Value) -> BTreeMap<Path, &Value> {
    let mut leaves = BTreeMap::new();
    let mut waiting = vec![(Path::new(), object)];
    while let Some((path, value)) = waiting.pop() {
        match value.as_object() {
            Some(members) if !members.is_empty() => {
                waiting.extend(
                    members.iter().map(|(key, inner)| ([&path[..], std::slice::from_ref(key)].concat(), inner)),
                );
            }
            _ if is_held_by_nobody(&path) => {}
            _ => drop(leaves.insert(path, value)),
        }
    }
    leaves
}

/// Whether the field at `path` has this value already. An empty map asks only that there be a map.
fn is_set(object: &Value, path: &Path, value: &Value) -> bool {
    let current = path.iter().try_fold(object, |inner, key| inner.get(key));
    current.is_some_and(|current| current == value || value.is_object() && current.is_object())
}

fn is_held_by_nobody(path: &Path) -> bool {
    match &path[..] {
        [] => true,
        [only] => matches!(only.as_str(), "apiVersion" | "kind" | "metadata"),
        [first, second, ..] => {
            first == "metadata"
                && !matches!(second.as_str(), "labels" | "annotations" | "finalizers" | "ownerReferences")
        }
    }
}

/// The field at `path`, with the maps around it made where they are missing.
fn place<'a>(object: &'a mut Value, path: &[String]) -> &'a mut Value {
    path.iter().fold(object, |outer, key| {
        if !outer.is_object() {
            *outer = json!({});
        }
        &mut outer[key]
    })
}

/// Removes a field, and the maps that this leaves empty.
fn remove(object: &mut Value, path: &[String]) {
    let (Some((key, rest)), Some(members)) = (path.split_first(), object.as_object_mut()) else { return };
    if let Some(inner) = members.get_mut(key).filter(|_| !rest.is_empty()) {
        remove(inner, rest);
        if *inner != json!({}) {
            return;
        }
    }
    members.remove(key);
}
