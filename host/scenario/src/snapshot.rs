//! The objects that the host has written to, as a file keeps them.

use std::{fs, path::Path};

use pintle_engine::memory::{MemoryCluster, without_marks};
use pintle_model::{
    input::{self, to_yaml_documents},
    keys,
    object::Object,
};
use serde_json::{Value, json};

use crate::{
    Cause, Failure, ReadText,
    pattern::{self, Matcher},
    reference,
};

/// What becomes of a snapshot that differs.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Compare,
    /// An API server adds defaults, so the file need only be a part of what it holds.
    ComparePartly,
    Update,
}

/// Each with its reference. The server's own metadata and the host's marks are left out, since they depend on the order
/// of the steps and say nothing of the plugin.
pub fn take(cluster: &MemoryCluster) -> Vec<(String, Value)> {
    let is_written = |object: &Object| object.managers().iter().any(|it| it.name.starts_with(keys::MANAGER_PREFIX));
    let servers_own = json!({
        "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null, "deletionTimestamp": null,
    });
    let mut objects = Vec::new();
    for object in cluster.objects().iter().filter(|object| is_written(object)) {
        let mut value = without_marks(object, &object.annotation(keys::PARENT_UID).unwrap_or_default());
        json_patch::merge(&mut value["metadata"], &servers_own);
        objects.push((reference(object), value));
    }
    objects
}

/// Returns whether it wrote the file.
pub fn check(cluster: &MemoryCluster, folder: &Path, name: &str, mode: Mode, read: ReadText) -> Result<bool, Failure> {
    if name.starts_with('.') || name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return Err(Failure::new(
            Cause::Malformed,
            "a snapshot's name is letters, digits, dashes, underscores and dots",
        ));
    }
    let file = folder.join("snapshots").join(format!("{name}.yaml"));
    let shown = file.display().to_string();
    let (names, found): (Vec<_>, Vec<_>) = take(cluster).into_iter().unzip();
    let stored = read(&file).and_then(|text| input::documents(&text, &shown).map_err(|error| error.to_string()));
    let stored = stored.map(|documents| documents.into_iter().map(|document| document.value).collect::<Vec<_>>());
    match stored {
        Ok(stored) if stored == found => Ok(false),
        _ if mode == Mode::Update => {
            let written = fs::create_dir_all(folder.join("snapshots"))
                .and_then(|()| fs::write(&file, to_yaml_documents(&found)))
                .map_err(|error| Failure::new(Cause::Unavailable, format!("cannot write {shown}: {error}")));
            written.map(|()| true)
        }
        Ok(stored) if mode == Mode::ComparePartly && stored.len() == found.len() => {
            for ((name, stored), found) in names.iter().zip(stored).zip(&found) {
                let subject = format!("{name} in {shown}");
                let checked = Matcher::default().check(&subject, &pattern::literal(stored), found);
                checked.map_err(|failure| Failure { path: Default::default(), ..failure })?;
            }
            Ok(false)
        }
        Ok(stored) => Err(Failure::new(Cause::Unmet, format!("{shown} differs; --update accepts this"))
            .with_diff(&to_yaml_documents(&stored), &to_yaml_documents(&found))),
        Err(_) if !file.exists() => Err(Failure::new(Cause::Unmet, format!("{shown} is missing; --update writes it"))),
        Err(cause) => Err(Failure::new(Cause::Malformed, format!("{shown}: {cause}"))),
    }
}
