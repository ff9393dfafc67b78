//! What the host does with the children of a reply.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use super::{
    document::{merge, subtract},
    reply::Wanted,
    world::{Key, Owned, Stored, World, key},
};
use crate::{
    child::{Removal, Update},
    desired::Desired,
    error::{Error, Result},
    json,
    observed::Health,
    resource::{ObjectId, group_of},
};

/// A change that a pass made. It displays as, say, `created Service default/shop`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Write {
    /// A child was created.
    Created(ObjectId),
    /// A child was changed.
    Configured(ObjectId),
    /// A child was deleted.
    Deleted(ObjectId),
    /// The parent's status changed.
    Status,
    /// The parent's labels or annotations changed.
    Metadata,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Created(id) => write!(f, "created {id}"),
            Self::Configured(id) => write!(f, "configured {id}"),
            Self::Deleted(id) => write!(f, "deleted {id}"),
            Self::Status => f.write_str("wrote the status"),
            Self::Metadata => f.write_str("wrote the parent's metadata"),
        }
    }
}

/// Applies, removes and prunes. Writes that fail are left in `world.write_failures`.
pub(super) fn apply(
    world: &mut World,
    desired: &Desired,
    children: Vec<Wanted>,
    refused: &BTreeSet<Key>,
) -> Vec<Write> {
    let keys = |ids: &[ObjectId]| ids.iter().map(|id| key(&world.complete(id))).collect::<BTreeSet<_>>();
    let (kept, removed) = (keys(&desired.keep), keys(&desired.remove));
    let returned: BTreeSet<_> = children.iter().map(|child| key(&child.id)).collect();
    let mut unsettled = BTreeSet::new();
    let mut writes = Vec::new();
    world.write_failures.clear();

    for child in children {
        let is_ready = |id: &ObjectId| {
            let key = key(&world.complete(id));
            let owned = world.objects.get(&key).and_then(|stored| stored.owned.as_ref());
            !unsettled.contains(&key) && owned.is_some_and(|owned| owned.health == Health::Ready)
        };
        if !child.policies.after.iter().all(is_ready) {
            unsettled.insert(key(&child.id));
            continue;
        }
        match write(world, &child, refused.contains(&key(&child.id))) {
            Ok(write) => writes.extend(write),
            Err(error) => {
                unsettled.insert(key(&child.id));
                world.write_failures.push((child.id, error));
            }
        }
    }

    world.objects.retain(|key, Stored { id, owned, .. }| {
        let Some(owned) = owned else { return true };
        let left_out = !returned.contains(key) && !kept.contains(key);
        let goes = removed.contains(key) || (left_out && unsettled.is_empty() && owned.removal == Removal::Prune);
        writes.extend(goes.then(|| Write::Deleted(id.clone())));
        !goes
    });
    writes
}

fn write(world: &mut World, child: &Wanted, refused: bool) -> Result<Option<Write>> {
    let Wanted { id, version, policies, .. } = child;
    let live = world.objects.get(&key(id));
    let (mut stored, write) = match live {
        None => (created(world, child), Write::Created(id.clone())),
        Some(Stored { owned: None, .. }) => {
            return Err(Error::retry("NameCollision", format_args!("{id} exists and is not this parent's")));
        }
        Some(_) if policies.update == Update::CreateOnly => return Ok(None),
        Some(Stored { object, owned: Some(owned), .. }) => {
            let stored = configured(object, owned, child);
            if stored.object == *object && owned.removal == policies.removal {
                return Ok(None);
            }
            (stored, Write::Configured(id.clone()))
        }
    };
    if version.is_some() && version.as_ref() != live.map(|live| &live.object["metadata"]["resourceVersion"]) {
        return Err(Error::retry("WriteFailed", format_args!("{id} is not at the version that the write asked for")));
    }
    if refused {
        return Err(Error::retry("WriteRefused", format_args!("the test refuses writes to {id}")));
    }
    stored.object["metadata"]["resourceVersion"] = world.tick().to_string().into();
    world.objects.insert(key(id), stored);
    Ok(Some(write))
}

fn created(world: &World, Wanted { id, body, policies, .. }: &Wanted) -> Stored {
    let mut object = body.clone();
    let given = json!({ "uid": format!("uid-{}", world.tick()), "generation": 1, "creationTimestamp": world.now });
    merge(&mut object["metadata"], &given);
    let owned = Owned { ours: body.clone(), theirs: json!({}), health: fresh_health(id), removal: policies.removal };
    Stored { id: id.clone(), object, owned: Some(owned) }
}

fn configured(live: &Value, owned: &Owned, Wanted { id, body, policies, .. }: &Wanted) -> Stored {
    let mut owned = Owned { removal: policies.removal, ..owned.clone() };
    let mut ours = body.clone();
    for pointer in policies.yielded_fields.iter().filter(|pointer| owned.theirs.pointer(pointer).is_some()) {
        let mut field = Value::Null;
        *json::place(&mut field, pointer) = true.into();
        subtract(&mut ours, &field);
    }
    subtract(&mut owned.theirs, &ours);
    let mut object = live.clone();
    subtract(&mut object, &owned.ours);
    merge(&mut object, &owned.theirs);
    merge(&mut object, &ours);
    owned.ours = ours;
    if object.get("spec") != live.get("spec") {
        next_generation(&mut object);
        owned.health = fresh_health(id);
    }
    Stored { id: id.clone(), object, owned: Some(owned) }
}

pub(super) fn next_generation(object: &mut Value) {
    object["metadata"]["generation"] = (object["metadata"]["generation"].as_u64().unwrap_or(0) + 1).into();
}

/// A kind that some controller must act on is not ready until the test says so.
fn fresh_health(id: &ObjectId) -> Health {
    let group = group_of(&id.api_version);
    let custom = group.contains('.') && !group.ends_with(".k8s.io");
    if custom || group == "apps" || matches!(&*id.kind, "Job" | "Pod" | "PersistentVolumeClaim") {
        return Health::Progressing("the test has not marked it ready".into());
    }
    Health::Ready
}
