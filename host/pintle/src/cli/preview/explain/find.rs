//! From KIND/NAME, as kubectl takes it, to a parent.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use pintle_cluster::{api::Request, crd};
use pintle_model::{
    id::{Kind, Name},
    input::did_you_mean,
    manifest::Manifest,
    object::Object,
    owner::Owner,
};

use super::inquiry::{Plugins, serving};
use crate::cli::preview::{live::Session, terminal};

/// How far owner references are followed. It also ends a cycle.
const MAX_OWNERS: usize = 10;

/// The named object if a plugin serves its kind, or else the nearest parent above it.
pub async fn parent(
    session: &Session,
    plugins: &Plugins,
    kind: &str,
    namespace: &str,
    name: &str,
) -> anyhow::Result<Arc<Object>> {
    let running = plugins.values().filter_map(|status| status.running.as_ref());
    let manifests: Vec<Manifest> = running.flat_map(|running| running.manifest.controllers()).collect();
    if manifests.is_empty() {
        bail!("no plugin runs in the namespace {}; name the host's with --host-namespace", session.host_namespace);
    }
    let kind = resolve(session, &manifests, kind).await?;
    let mut object = get(session, &kind, &name_in(&kind, namespace, name)).await?;
    let named = object.to_string();
    for _ in 0..MAX_OWNERS {
        if serving(plugins, &object).next().is_some() {
            return Ok(object);
        }
        for manifest in &manifests {
            if let Some(name) = Owner::parent_named_by(&object, &manifest.parent) {
                terminal::note(format!("{object} is a child of {} {name}", manifest.parent.kind));
                return get(session, &manifest.parent, &name).await;
            }
        }
        if manifests.iter().any(|manifest| !manifest.admit_only && manifest.serves(object.kind())) {
            return Ok(object);
        }
        let Some(owner) = owner_of(session, &object).await? else { break };
        terminal::note(format!("{object} is owned by {owner}"));
        object = owner;
    }
    bail!("{named} is neither the parent nor the child of any plugin, and nor is anything that owns it")
}

/// The object's controller, or else its first owner.
async fn owner_of(session: &Session, object: &Object) -> anyhow::Result<Option<Arc<Object>>> {
    let references = object.meta().owner_references;
    let controller = references.iter().find(|reference| reference.controller == Some(true));
    let Some(reference) = controller.or(references.first()) else { return Ok(None) };
    let context = || format!("{object} is owned by {} {}", reference.kind, reference.name);

    let served = crd::served(&session.api, &reference.api_version).await.with_context(context)?;
    let Some(kind) = served.iter().find(|kind| kind.kind == reference.kind) else {
        bail!("{}, but the cluster does not serve that kind in {}", context(), reference.api_version);
    };
    let name = name_in(kind, object.name().namespace(), &reference.name);
    let owner = get(session, kind, &name).await.with_context(context)?;
    ensure!(owner.uid() == reference.uid, "{}, which was deleted and made again", context());
    Ok(Some(owner))
}

fn name_in(kind: &Kind, namespace: &str, name: &str) -> Name {
    Name::new(if kind.namespaced { namespace } else { "" }, name)
}

async fn get(session: &Session, kind: &Kind, name: &Name) -> anyhow::Result<Arc<Object>> {
    let found = session
        .api
        .get(&Arc::new(kind.clone()), name)
        .await
        .with_context(|| format!("cannot read {} {name}", kind.kind))?;
    found.with_context(|| format!("{} {name} does not exist", kind.kind))
}

async fn resolve(session: &Session, manifests: &[Manifest], typed: &str) -> anyhow::Result<Kind> {
    let parents = manifests.iter().map(|manifest| &manifest.parent);
    // Kubernetes makes these for the workloads that a plugin returns.
    let below_children = [
        Kind::new("v1", "Pod", "pods", true),
        Kind::new("apps/v1", "ReplicaSet", "replicasets", true),
        Kind::new("batch/v1", "Job", "jobs", true),
    ];
    let mut kinds: Vec<&Kind> = Vec::new();
    for kind in parents.chain(manifests.iter().flat_map(|manifest| manifest.child_kinds())).chain(&below_children) {
        if !kinds.iter().any(|known| known.is(&kind.api_version, &kind.kind)) {
            kinds.push(kind);
        }
    }
    let typed = typed.to_lowercase();
    let (word, qualifier) = typed.split_once('.').unwrap_or((&typed, ""));
    let qualifies =
        |kind: &&&Kind| ["", kind.group(), &format!("{}.{}", kind.version(), kind.group())].contains(&qualifier);
    let mut found: Vec<&&Kind> = Vec::new();
    found.extend(
        kinds.iter().filter(qualifies).filter(|kind| kind.plural == word || kind.kind.eq_ignore_ascii_case(word)),
    );
    if found.is_empty() {
        for kind in kinds.iter().filter(qualifies) {
            found.extend(has_short_name(session, kind, word).await.then_some(kind));
        }
    }
    match found[..] {
        [kind] => Ok((*kind).clone()),
        [] => bail!(
            "no plugin serves or makes {typed:?}{}",
            did_you_mean(word, kinds.iter().map(|kind| kind.kind.as_str()))
        ),
        _ => bail!(
            "{typed:?} may be {}; add the group",
            found.iter().map(|kind| kind.resource()).collect::<Vec<_>>().join(" or ")
        ),
    }
}

async fn has_short_name(session: &Session, kind: &Kind, word: &str) -> bool {
    let path = format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version);
    let served = session.api.value(&Request::get_path(path)).await.unwrap_or_default();
    let resource =
        served["resources"].as_array().into_iter().flatten().find(|resource| resource["name"] == *kind.plural);
    resource
        .and_then(|resource| resource["shortNames"].as_array())
        .is_some_and(|names| names.iter().any(|name| name == word))
}
