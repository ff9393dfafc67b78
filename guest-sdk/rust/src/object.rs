//! Typed objects.

use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use crate::{
    json::{self, Misfit},
    names::safe_name,
    resource::{Kind, Resource},
};

/// An object with a spec and a status: the usual parent.
#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "Spec: DeserializeOwned, Status: DeserializeOwned")]
#[non_exhaustive]
pub struct Object<Spec, Status = NoStatus> {
    /// Its name, labels and the like.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// What the user asks for.
    pub spec: Spec,
    /// The stored status. It is `None` while it holds only what the host writes, unless that is enough for the type.
    #[serde(default, deserialize_with = "deserialize_status")]
    pub status: Option<Status>,
}

impl<Spec, Status> Object<Spec, Status> {
    /// Its name. In admission, that is empty for an object with `generateName`.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// Its namespace; empty if it is cluster-scoped.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Its name followed by `suffix`, made legal for a child of the kind by [`safe_name`].
    pub fn child_name<K: Resource>(&self, suffix: &str) -> String {
        safe_name::<K>(self.name(), suffix)
    }
}

/// A spec that names its kind lets another controller read these objects, patch them or have them as children.
impl<Spec: Resource, Status> Resource for Object<Spec, Status> {
    const KIND: Kind = Spec::KIND;
}

fn deserialize_status<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Option<T>, D::Error> {
    match Option::<Box<RawValue>>::deserialize(from)? {
        Some(status) => parse_status(status.get()).map_err(|misfit| misfit.nested()),
        None => Ok(None),
    }
}

pub(crate) fn parse_status<T: DeserializeOwned>(status: &str) -> Result<Option<T>, Misfit> {
    match json::parse(status) {
        Ok(status) => Ok(Some(status)),
        Err(_) if holds_only_host_fields(status) => Ok(None),
        Err(misfit) => Err(misfit),
    }
}

fn holds_only_host_fields(status: &str) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct HostStatus {
        #[serde(default, rename = "observedGeneration")]
        _observed_generation: IgnoredAny,
        #[serde(default, rename = "conditions")]
        _conditions: IgnoredAny,
    }
    serde_json::from_str::<HostStatus>(status).is_ok()
}

/// The status of a kind that has only conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "The observed state.")]
pub struct NoStatus {}

/// Only the metadata of an object, as in `cx.list::<Meta<Pod>>(..)`. It is quicker to read than the whole, and keeps
/// the code for the rest out of the plugin.
#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "")]
pub struct Meta<K> {
    /// Its name, labels and the like.
    pub metadata: ObjectMeta,
    #[serde(skip)]
    kind: PhantomData<K>,
}

impl<K> Meta<K> {
    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

impl<K: Resource> Resource for Meta<K> {
    const KIND: Kind = K::KIND;
}
