//! The trait that a plugin implements, and the calls into it that the host and the test kit share.

use serde::de::DeserializeOwned;

use crate::{
    admission::Admitted,
    context::{Context, Host},
    desired::{Desired, Progress},
    error::{Error, Result},
    json,
    manifest::{Facts, Manifest},
    observed::Seen,
};

/// The controller of one kind. Every call runs in a fresh instance, so it has no state but what is in the cluster.
pub trait Operator {
    /// The objects that it serves: an [`Object`](crate::Object), one of k8s-openapi's types, or any other that can be
    /// read from their JSON.
    type Parent: DeserializeOwned;

    /// The kinds that it touches, and its hooks.
    fn manifest() -> Manifest<Self::Parent>;

    /// Says what the parent should have, given what it has.
    fn reconcile(parent: &Self::Parent, cx: &Context) -> Result<Desired>;
}

type Finalize = fn(&str, &Context) -> Result<Progress>;
type Admit = fn(&str, Option<&str>, &Context) -> Result<Admitted>;

/// An [`Operator`] without its types, so that those of a plugin fit in one list.
pub(crate) struct Controller {
    pub facts: Facts,
    reconcile: fn(&str, &Context) -> Result<Desired>,
    pub finalize: Option<Finalize>,
    pub admit: Option<Admit>,
}

/// The operator, and then the further controllers that its manifest names.
pub(crate) fn controllers<O: Operator>() -> Vec<Controller> {
    let Manifest { facts, finalize, admit, mut further } = O::manifest();
    let first = Controller {
        facts,
        reconcile: |parent, cx| O::reconcile(&parse_parent(parent)?, cx),
        finalize: finalize.and(Some(call_finalize::<O>)),
        admit: admit.and(Some(call_admit::<O>)),
    };
    further.insert(0, first);
    further
}

fn call_finalize<O: Operator>(parent: &str, cx: &Context) -> Result<Progress> {
    O::manifest().finalize.ok_or_else(|| no_hook("finalize"))?(&parse_parent(parent)?, cx)
}

fn call_admit<O: Operator>(new: &str, old: Option<&str>, cx: &Context) -> Result<Admitted> {
    let hook = O::manifest().admit.ok_or_else(|| no_hook("admit"))?;
    // A stored object that does not fit the types must not block the edit that mends it.
    let old = old.and_then(|old| parse_parent(old).ok());
    hook(&parse_parent(new)?, old.as_ref(), cx)
}

fn parse_parent<P: DeserializeOwned>(parent: &str) -> Result<P> {
    json::parse(parent).map_err(|misfit| Error::invalid("InvalidSpec", misfit))
}

fn no_hook(hook: &str) -> Error {
    Error::invalid("NoSuchHook", format_args!("the plugin's manifest has no {hook} hook"))
}

/// The controller of an object's kind.
fn controller_of<O: Operator>(object: &str) -> Result<Controller> {
    let mut controllers = controllers::<O>();
    if controllers.len() == 1 {
        return Ok(controllers.remove(0));
    }
    let [api_version, kind] = ["/apiVersion", "/kind"].map(|pointer| json::string(object, pointer).unwrap_or_default());
    let found = controllers.into_iter().find(|controller| controller.facts.parent.is(&api_version, &kind));
    found.ok_or_else(|| {
        Error::invalid("UnknownKind", format_args!("the plugin has no controller of {kind} ({api_version})"))
    })
}

pub(crate) fn reconcile<O: Operator>(parent: &str, host: &dyn Host, children: Vec<Seen>) -> Result<Desired> {
    let Controller { facts, reconcile, .. } = controller_of::<O>(parent)?;
    let mut desired = reconcile(parent, &Context { host, children, features: &facts.features })?;
    desired.complete(parent, &facts.features)?;
    desired.states_metadata = facts.writes_metadata;
    Ok(desired)
}

pub(crate) fn finalize<O: Operator>(parent: &str, host: &dyn Host, children: Vec<Seen>) -> Result<Progress> {
    let Controller { facts, finalize, .. } = controller_of::<O>(parent)?;
    let hook = finalize.ok_or_else(|| no_hook("finalize"))?;
    let mut progress = hook(parent, &Context { host, children, features: &facts.features })?;
    if let Progress::Pending(desired) = &mut progress {
        desired.complete(parent, &facts.features)?;
    }
    Ok(progress)
}

/// The changed object, if it was changed, and the warnings.
pub(crate) fn admit<O: Operator>(
    new: &str,
    old: Option<&str>,
    host: &dyn Host,
) -> Result<(Option<String>, Vec<String>)> {
    let Controller { facts, admit, .. } = controller_of::<O>(new)?;
    let hook = admit.ok_or_else(|| no_hook("admit"))?;
    let admitted = hook(new, old, &Context { host, children: Vec::new(), features: &facts.features })?;
    Ok((admitted.changed(new), admitted.warnings))
}

pub(crate) fn convert<O: Operator>(object: &str, api_version: &str) -> Result<String> {
    controller_of::<O>(object)?.facts.crd.ok_or_else(|| no_hook("convert"))?.convert(object, api_version)
}
