//! The Pods that a reply evicts.

use serde::Deserialize;

use super::{PlanContext, extensions::ExtensionKeys};
use crate::{
    id::{Kind, Name, ObjectId, is_dns_label, is_path_segment},
    manifest::{KindScope, Manifest},
};

/// Each costs up to two requests, one after the other, in every pass until it is granted.
const MAX_EVICTIONS: usize = 100;

/// One Pod to evict, and no other of its name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eviction {
    pub name: Name,
    pub uid: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    namespace: Option<String>,
    name: String,
    uid: String,
}

impl Eviction {
    pub fn kind() -> Kind {
        Kind::new("v1", "Pod", "pods", true)
    }

    pub fn id(&self) -> ObjectId {
        ObjectId {
            api_version: "v1".into(),
            kind: "Pod".into(),
            namespace: Some(self.name.namespace().into()),
            name: self.name.name().into(),
        }
    }
}

pub(super) fn check(context: &PlanContext, keys: &mut ExtensionKeys) -> Result<Vec<Eviction>, String> {
    let shape = "a list of objects that have a name, a uid and perhaps a namespace";
    let entries: Vec<Entry> = keys.take("evict", shape)?.unwrap_or_default();
    if entries.len() > MAX_EVICTIONS {
        return Err(format!("it evicts {} Pods, and the limit for one reply is {MAX_EVICTIONS}", entries.len()));
    }
    let mut evictions: Vec<Eviction> = Vec::new();
    for entry in entries {
        let eviction = locate(context, entry)?;
        if evictions.iter().any(|earlier| earlier.name == eviction.name) {
            return Err(format!("it evicts {} twice", eviction.id()));
        }
        evictions.push(eviction);
    }
    Ok(evictions)
}

/// Settles which Pod an entry means, and that the plugin may evict it.
fn locate(context: &PlanContext, Entry { namespace, name, uid }: Entry) -> Result<Eviction, String> {
    let (manifest, home) = (context.owner.manifest, context.owner.parent.name().namespace());
    let namespace = namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or(home);
    if !is_path_segment(&name) {
        return Err(format!("{name:?} cannot be the name of a Pod to evict"));
    }
    if namespace.is_empty() {
        return Err(format!("the eviction of Pod {name} needs a namespace, since the parent has none"));
    }
    if !is_dns_label(namespace) {
        return Err(format!("{namespace:?} cannot be a namespace's name"));
    }
    let cause = if !manifest.evicts() {
        "the manifest's rules lack \"create\" on pods/eviction".into()
    } else if let Some(cause) = context.scope.excludes(&Eviction::kind(), namespace, &name) {
        cause
    } else if namespace != home && !has_pods_everywhere(manifest) {
        "it is outside the parent's namespace, and the manifest does not declare Pods with the scope \"cluster\"".into()
    } else if uid.is_empty() {
        "its uid is empty, so a later Pod of that name could be hit".into()
    } else {
        return Ok(Eviction { name: Name::new(namespace, &name), uid });
    };
    Err(format!("Pod {namespace}/{name} cannot be evicted: {cause}"))
}

fn has_pods_everywhere(manifest: &Manifest) -> bool {
    let pods = Eviction::kind();
    let is_everywhere = |scope| scope == KindScope::Cluster || !manifest.parent.namespaced;
    manifest.reads.iter().any(|read| read.kind == pods && is_everywhere(read.scope))
        || manifest.children.iter().any(|child| child.kind == pods && is_everywhere(child.scope))
        || manifest.patches.iter().any(|patch| patch.kind == pods && is_everywhere(patch.scope))
}
