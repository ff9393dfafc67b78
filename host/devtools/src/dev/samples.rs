//! The objects in the author's files, and which of them are yet to be applied.

use std::{collections::BTreeMap, path::PathBuf};

use pintle_model::input::{Document, FieldPath};
use serde_json::Value;

use super::{
    ReadObjects,
    cluster::{Cluster, flag},
};
use crate::{localstack::Scratch, report, sources::Snapshot};

/// How far the plugin has come, which decides what can be applied.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Its own kinds and webhooks do not exist yet, and it may be waiting for a CRD or for its `configSecret`.
    Starting,
    Running,
}

pub struct Samples {
    files: Vec<PathBuf>,
    read: ReadObjects,
    host_namespace: String,
    /// The files as they were when they were last read.
    seen: Option<Snapshot>,
    /// Each object as it was last applied. It is not applied again until it differs, so that edits in the cluster stay.
    applied: BTreeMap<[String; 4], Value>,
}

impl Samples {
    pub fn new(files: Vec<PathBuf>, read: ReadObjects, host_namespace: String) -> Self {
        Self { files, read, host_namespace, seen: None, applied: BTreeMap::new() }
    }

    /// Whether a file has been saved since this was last asked. The first answer is yes.
    pub fn were_saved(&mut self) -> anyhow::Result<bool> {
        let before = self.seen.replace(Snapshot::of(&self.files)?);
        Ok(before != self.seen)
    }

    /// Applies the objects that are new, changed or were refused, CRDs first. Returns the refusals.
    pub async fn apply(&mut self, stage: Stage, cluster: &Cluster, scratch: &Scratch) -> Vec<anyhow::Error> {
        let mut objects = match (self.read)(&self.files) {
            Ok(objects) => objects,
            Err(error) => return vec![error],
        };
        objects.sort_by_key(|object| !is_crd(&object.value));
        // Of two that name the same object the later one counts, or each save would apply both in turn.
        let last: BTreeMap<_, _> = objects.iter().enumerate().map(|(at, object)| (id(&object.value), at)).collect();

        let mut refusals = Vec::new();
        for (at, object) in objects.into_iter().enumerate() {
            let (id, body) = (id(&object.value), &object.value);
            let is_prerequisite = is_crd(body) || body["metadata"]["namespace"] == *self.host_namespace;
            let is_new = last[&id] == at && self.applied.get(&id) != Some(body);
            if !is_new || (stage == Stage::Starting && !is_prerequisite) {
                continue;
            }
            match apply_one(&object, cluster, scratch).await {
                Ok(()) => _ = self.applied.insert(id, object.value),
                Err(error) => refusals.push(object.error(&FieldPath::default(), format!("{error:#}")).into()),
            }
        }
        refusals
    }
}

async fn apply_one(object: &Document, cluster: &Cluster, scratch: &Scratch) -> anyhow::Result<()> {
    let file = scratch.write("object.json", object.value.to_string())?;
    let applied = async {
        if !is_crd(&object.value) {
            return cluster.apply(&file).await;
        }
        // Many CRDs are too large for the annotation in which a client-side apply keeps a copy.
        let apply = ["apply".into(), "--server-side".into(), "--force-conflicts".into(), flag("filename", &file)];
        let line = cluster.kubectl(apply).await?;
        cluster.kubectl(["wait".into(), flag("for", "condition=Established"), flag("filename", &file)]).await?;
        Ok(line)
    };
    // Before the cause, kubectl may quote its whole patch, and name this copy, which the author has never seen.
    let line = applied.await.map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit(&format!("{file:?}: ")).next().unwrap_or_default();
        anyhow::Error::msg(cause.to_owned())
    })?;
    if !line.trim_end().ends_with(" unchanged") {
        report::step("Applied", line.trim_end());
    }
    Ok(())
}

fn id(object: &Value) -> [String; 4] {
    let metadata = &object["metadata"];
    [&object["apiVersion"], &object["kind"], &metadata["namespace"], &metadata["name"]].map(Value::to_string)
}

fn is_crd(object: &Value) -> bool {
    object["apiVersion"] == "apiextensions.k8s.io/v1" && object["kind"] == "CustomResourceDefinition"
}
