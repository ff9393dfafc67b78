//! Children as they stand in the cluster.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Error, Result},
    json::{self, Misfit},
    resource::ObjectId,
};

/// How a child is doing, as the host judges it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It is as its spec asks. A Job is ready when complete.
    Ready,
    /// It is on its way, and this says what it waits for.
    Progressing(String),
    /// It will not get there by itself, and this says why.
    Failed(String),
    /// It is being deleted.
    Terminating,
}

/// A child as the host handed it over.
pub(crate) struct Seen {
    pub id: ObjectId,
    pub json: String,
    pub health: Health,
}

/// A child as it now stands. Nothing of it is parsed until it is asked for.
pub struct Observed<'a, K = Value> {
    seen: &'a Seen,
    kind: PhantomData<K>,
}

impl<K> Clone for Observed<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Observed<'_, K> {}

impl<'a, K> Observed<'a, K> {
    pub(crate) fn new(seen: &'a Seen) -> Self {
        Self { seen, kind: PhantomData }
    }

    /// Its kind, namespace and name.
    pub fn id(&self) -> ObjectId {
        self.seen.id.clone()
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        &self.seen.id.name
    }

    /// How it is doing.
    pub fn health(&self) -> &'a Health {
        &self.seen.health
    }

    /// Whether its health is [`Health::Ready`].
    pub fn is_ready(&self) -> bool {
        self.seen.health == Health::Ready
    }

    /// The whole object. For a kind that holds a Pod template that takes much code, which [`Observed::field`] spares.
    pub fn object(&self) -> Result<K>
    where
        K: DeserializeOwned,
    {
        json::parse(&self.seen.json).map_err(|misfit| unreadable(&self.seen.id, misfit))
    }

    /// The field at a JSON pointer such as `/status/readyReplicas`, if it is there and not null.
    #[track_caller]
    pub fn field<T: DeserializeOwned>(&self, pointer: &str) -> Result<Option<T>> {
        let Some(found) = json::find(&self.seen.json, pointer) else { return Ok(None) };
        json::parse(found).map(Some).map_err(|misfit| unreadable(&self.seen.id, misfit.under(pointer)))
    }

    /// The version to give to [`Child::if_version`](crate::Child::if_version).
    pub fn resource_version(&self) -> Result<String> {
        Ok(self.field("/metadata/resourceVersion")?.unwrap_or_default())
    }
}

pub(crate) fn unreadable(id: &ObjectId, mut misfit: Misfit) -> Error {
    if id.kind == "Secret" {
        // A parser quotes the value that it could not read.
        misfit.cause = "the value is withheld".into();
    }
    Error::invalid("UnreadableObject", format_args!("{id} does not fit the plugin's types: {misfit}"))
}
