//! What the host would refuse in a reply.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{
    document::take,
    world::{World, key},
};
use crate::{
    child::{Child, Removal},
    desired::Desired,
    error::{Error, Result},
    json,
    resource::ObjectId,
};

/// A child that passed, in the form in which it is stored.
pub(super) struct Wanted {
    pub id: ObjectId,
    pub body: Value,
    pub version: Option<Value>,
    pub policies: Child,
}

pub(super) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::invalid("InvalidReply", message)
}

/// The children, each after those that it waits for.
pub(super) fn check(world: &World, desired: &Desired, finalizes: bool) -> Result<Vec<Wanted>> {
    let mut waiting =
        desired.children.iter().map(|child| check_child(world, child, finalizes)).collect::<Result<Vec<_>>>()?;
    let mut named = BTreeSet::new();
    let others = desired.keep.iter().chain(&desired.remove).map(|id| world.complete(id));
    if let Some(id) = waiting.iter().map(|child| child.id.clone()).chain(others).find(|id| !named.insert(key(id))) {
        return Err(invalid(format_args!("{id} is named twice")));
    }
    let mut placed: BTreeSet<_> = desired.keep.iter().map(|id| key(&world.complete(id))).collect();
    let mut ordered = Vec::new();
    while let Some(first) = waiting.first() {
        let stuck = invalid(format_args!("{} waits for itself, or for something that is not in the reply", first.id));
        let free = |child: &Wanted| child.policies.after.iter().all(|id| placed.contains(&key(&world.complete(id))));
        let next = waiting.remove(waiting.iter().position(free).ok_or(stuck)?);
        placed.insert(key(&next.id));
        ordered.push(next);
    }
    Ok(ordered)
}

fn check_child(world: &World, child: &Child, finalizes: bool) -> Result<Wanted> {
    let id = world.complete(&child.id());
    let mut body = json::tree(&child.json);
    let metadata = &body["metadata"];
    let entries = || ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object()).flatten();
    let fault = match world.facts.children.iter().find(|kind| kind.covers(&id)) {
        None => Some("is of a kind that the manifest does not have as a child"),
        Some(_) if id.name.is_empty() => Some("has no name"),
        Some(kind) if kind.namespaced && id.namespace.is_none() => Some("needs a namespace"),
        Some(_) if world.namespace.is_some() && id.namespace != world.namespace => {
            Some("is outside the parent's namespace")
        }
        Some(_) if metadata.get("ownerReferences").is_some() => Some("has owner references, which are the host's"),
        Some(_) if entries().any(|(key, _)| key.starts_with("pintle.dev/")) => Some("has a key under pintle.dev/"),
        Some(_) if entries().any(|(_, value)| !value.is_string() && !value.is_null()) => {
            Some("has a label or annotation that is not text")
        }
        Some(_) if child.removal == Removal::AfterFinalize && !finalizes => {
            Some("is AfterFinalize, and the manifest lacks .finalize()")
        }
        Some(_) if child.yielded_fields.iter().any(|field| !field.starts_with('/')) => {
            Some("yields a field that is no JSON pointer such as /spec/replicas")
        }
        Some(_) => None,
    };
    if let Some(fault) = fault {
        return Err(invalid(format_args!("{id} {fault}")));
    }

    take(&mut body, "status");
    if let Some(namespace) = &id.namespace {
        body["metadata"]["namespace"] = json!(namespace);
    }
    if id.kind == "Secret"
        && let Some(Value::Object(texts)) = take(&mut body, "stringData")
    {
        for (key, text) in texts {
            body["data"][key] = json!(ByteString(text.as_str().unwrap_or_default().into()));
        }
    }
    let removal = if child.removal == Removal::Standard { standard_removal(&id) } else { child.removal };
    let version = take(&mut body["metadata"], "resourceVersion");
    Ok(Wanted { id, body, version, policies: child.clone().removal(removal) })
}

pub(super) fn standard_removal(id: &ObjectId) -> Removal {
    match &*id.kind {
        "PersistentVolumeClaim" | "Namespace" | "CustomResourceDefinition" => Removal::WithParent,
        _ => Removal::Prune,
    }
}
