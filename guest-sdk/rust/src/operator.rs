//! The trait that a plugin implements, and the calls into it that the host and the test kit share.

use serde::de::DeserializeOwned;

use crate::{
    context::Context,
    desired::{Desired, Progress},
    error::{Error, Result},
    json,
    manifest::Manifest,
};

/// An operator. Every call runs in a fresh instance, so it has no state but what is in the cluster.
pub trait Operator {
    /// The objects that it serves: an [`Object`](crate::Object), one of k8s-openapi's types, or any other that can be
    /// read from their JSON.
    type Parent: DeserializeOwned;

    /// The kinds that it touches, and its hooks.
    fn manifest() -> Manifest<Self::Parent>;

    /// Says what the parent should have, given what it has.
    fn reconcile(parent: &Self::Parent, cx: &Context) -> Result<Desired>;
}

fn parse_parent<P: DeserializeOwned>(parent: &str) -> Result<P> {
    json::parse(parent).map_err(|misfit| Error::invalid("InvalidSpec", misfit))
}

fn no_hook(hook: &str) -> Error {
    Error::invalid("NoSuchHook", format_args!("the plugin's manifest has no {hook} hook"))
}

pub(crate) fn reconcile<O: Operator>(parent: &str, cx: &Context) -> Result<Desired> {
    O::reconcile(&parse_parent(parent)?, cx)
}

pub(crate) fn finalize<O: Operator>(parent: &str, cx: &Context) -> Result<Progress> {
    O::manifest().finalize.ok_or_else(|| no_hook("finalize"))?(&parse_parent(parent)?, cx)
}

/// The changed object, if it was changed, and the warnings.
pub(crate) fn admit<O: Operator>(new: &str, old: Option<&str>, cx: &Context) -> Result<(Option<String>, Vec<String>)> {
    let hook = O::manifest().admit.ok_or_else(|| no_hook("admit"))?;
    // A stored object that does not fit the types must not block the edit that mends it.
    let old = old.and_then(|old| parse_parent(old).ok());
    let admitted = hook(&parse_parent(new)?, old.as_ref(), cx)?;
    Ok((admitted.changed(new), admitted.warnings))
}

pub(crate) fn convert<O: Operator>(object: &str, api_version: &str) -> Result<String> {
    O::manifest().facts.crd.ok_or_else(|| no_hook("convert"))?.convert(object, api_version)
}
