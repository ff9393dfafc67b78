//! From KIND/NAME, as kubectl takes it, to a parent.

use std::sync::Arc;

use anyhow::{Context, bail};
use pintle_cluster::api::Request;
use pintle_model::{
    family::Family,
    id::{Kind, Name},
    input::did_you_mean,
    manifest::Manifest,
    object::Object,
};

use super::inquiry::{Plugins, serving};
use crate::cli::preview::{live::Session, terminal};

/// The named object if a plugin serves its kind, or else the parent whose child it is.
pub async fn parent(
    session: &Session,
    plugins: &Plugins,
    kind: &str,
    namespace: &str,
    name: &str,
) -> anyhow::Result<Arc<Object>> {
    let manifests: Vec<&Manifest> =
        plugins.values().filter_map(|status| Some(&status.running.as_ref()?.manifest)).collect();
    if manifests.is_empty() {
        bail!("no plugin runs in the namespace {}; name the host's with --host-namespace", session.host_namespace);
    }
    let kind = resolve(session, &manifests, kind).await?;
    let object = get(session, &kind, &Name::new(if kind.namespaced { namespace } else { "" }, name)).await?;
    let mut owners = manifests
        .iter()
        .filter_map(|manifest| Some((&manifest.parent, Family::parent_named_by(&object, &manifest.parent)?)));
    match owners.next() {
        _ if serving(plugins, &object).next().is_some() => Ok(object),
        Some((kind, name)) => {
            terminal::note(format!("{object} is a child of {} {name}", kind.kind));
            get(session, kind, &name).await
        }
        None if manifests.iter().any(|manifest| manifest.parent.is(&kind.api_version, &kind.kind)) => Ok(object),
        None => bail!("{object} is neither the parent nor the child of any plugin"),
    }
}

async fn get(session: &Session, kind: &Kind, name: &Name) -> anyhow::Result<Arc<Object>> {
    let found = session
        .api
        .get(&Arc::new(kind.clone()), name)
        .await
        .with_context(|| format!("cannot read {} {name}", kind.kind))?;
    found.with_context(|| format!("{} {name} does not exist", kind.kind))
}

async fn resolve(session: &Session, manifests: &[&Manifest], typed: &str) -> anyhow::Result<Kind> {
    let parents = manifests.iter().map(|manifest| &manifest.parent);
    let mut kinds: Vec<&Kind> = Vec::new();
    for kind in parents.chain(manifests.iter().flat_map(|manifest| &manifest.children)) {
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
