//! What a plugin can see and say during a call.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use crate::{
    error::{Error, Result},
    feature::Feature,
    json,
    observed::{Observed, Seen, unreadable},
    resource::{ObjectId, Resource},
    types::Time,
};

/// The importance of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the usual five")]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Scope {
    #[default]
    ParentNamespace,
    Namespace(String),
    All,
}

/// Which objects [`Context::list`] returns.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    pub(crate) scope: Scope,
    pub(crate) labels: String,
    pub(crate) fields: String,
}

impl Query {
    /// All objects in the parent's namespace, or all of a cluster-scoped kind.
    pub fn new() -> Self {
        Self::default()
    }

    /// Looks in this namespace instead.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { scope: Scope::Namespace(namespace.into()), ..self }
    }

    /// Looks in all namespaces.
    pub fn everywhere(self) -> Self {
        Self { scope: Scope::All, ..self }
    }

    /// Only those that match a label selector, such as `app=shop,tier in (web)`.
    pub fn labels(self, selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..self }
    }

    /// Only those that match a field selector, such as `status.phase=Running`.
    pub fn fields(self, selector: impl Into<String>) -> Self {
        Self { fields: selector.into(), ..self }
    }
}

/// The contract's imports: the real ones, or the test kit's.
pub(crate) trait Host {
    fn now(&self) -> Time;
    fn dry_run(&self) -> bool;
    fn config(&self) -> Option<String>;
    fn secret(&self, key: &str) -> Option<Vec<u8>>;
    fn random_bytes(&self, count: u32) -> Vec<u8>;
    fn write_failures(&self) -> Vec<(ObjectId, Error)>;
    fn log(&self, level: Level, message: &str);
    fn event(&self, warning: bool, reason: &str, message: &str);
    fn set_gauge(&self, name: &str, value: f64);
    fn get(&self, id: &ObjectId) -> Result<Option<String>>;
    fn list(&self, api_version: &str, kind: &str, query: Query) -> Result<Vec<String>>;
    /// Not in a Wasm build, where a place in this table would have every plugin import `wasi:http`.
    #[cfg(all(feature = "http", not(target_arch = "wasm32")))]
    fn send(&self, request: &crate::http::Request) -> Result<crate::http::Response, String>;
    #[cfg(not(target_arch = "wasm32"))]
    fn on_demand(&self) -> &dyn crate::on_demand::OnDemand;
    #[cfg(not(target_arch = "wasm32"))]
    fn reads(&self) -> crate::testing::NativeReads;
}

/// The circumstances of one call: the observed children, the clock, and reads of other objects.
pub struct Context<'a> {
    pub(crate) host: &'a dyn Host,
    pub(crate) children: Vec<Seen>,
    /// Those that the controller's manifest declares.
    pub(crate) features: &'a [Feature],
}

impl Context<'_> {
    /// The child of this kind and name, if it exists.
    pub fn child<K: Resource>(&self, name: &str) -> Option<Observed<'_, K>> {
        self.children().find(|child| child.name() == name)
    }

    /// All children of this kind.
    pub fn children<K: Resource>(&self) -> impl Iterator<Item = Observed<'_, K>> {
        self.children.iter().filter(|seen| K::KIND.covers(&seen.id)).map(Observed::new)
    }

    /// The child with this id, if it exists. It tells apart namesakes in different namespaces.
    pub fn observed(&self, id: &ObjectId) -> Option<Observed<'_>> {
        self.children.iter().find(|seen| id.names(&seen.id)).map(Observed::new)
    }

    /// Reads an object in the parent's namespace, or a cluster-scoped one. A later change to it, or its arrival,
    /// reconciles the parent again. An outage aborts the call, so `None` always means that there is no such object.
    pub fn get<K: Resource + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        self.read(&ObjectId::of::<K>(name))
    }

    /// Like [`Context::get`] in another namespace, which needs
    /// [`Manifest::reads_everywhere`](crate::Manifest::reads_everywhere).
    pub fn get_in<K: Resource + DeserializeOwned>(&self, namespace: &str, name: &str) -> Result<Option<K>> {
        self.read(&ObjectId::of::<K>(name).in_namespace(namespace))
    }

    fn read<K: DeserializeOwned>(&self, id: &ObjectId) -> Result<Option<K>> {
        self.host.get(id)?.map(|found| json::parse(&found).map_err(|misfit| unreadable(id, misfit))).transpose()
    }

    /// Reads many objects. A later change to the answer reconciles the parent again.
    pub fn list<K: Resource + DeserializeOwned>(&self, mut query: Query) -> Result<Vec<K>> {
        if !K::KIND.namespaced {
            query.scope = Scope::All;
        }
        let parse = |found: &String| {
            json::parse(found).map_err(|misfit| {
                let name = json::find(found, "/metadata/name").unwrap_or_default();
                unreadable(&ObjectId::of::<K>(name.trim_matches('"')), misfit)
            })
        };
        self.host.list(K::KIND.api_version, K::KIND.kind, query)?.iter().map(parse).collect()
    }

    /// The time, which stands still for the whole call.
    pub fn now(&self) -> Time {
        self.host.now()
    }

    /// Whether this is a preview, whose reply is shown and not applied.
    pub fn dry_run(&self) -> bool {
        self.host.dry_run()
    }

    /// The registration's `config`. With none, this reads `{}`, so that a type whose fields have defaults needs none.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(self.host.config().as_deref().unwrap_or("{}"))
            .map_err(|misfit| Error::invalid("InvalidConfig", format_args!("the registration's config: {misfit}")))
    }

    /// A value from the registration's `configSecret`.
    pub fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.host.secret(key)
    }

    /// Bytes fit for keys and passwords. They differ in every call, so store what you make of them:
    /// [`GeneratedSecret`](crate::patterns::GeneratedSecret) does.
    pub fn random_bytes(&self, count: u32) -> Vec<u8> {
        self.host.random_bytes(count)
    }

    /// The children that the last pass could not write, and why. Empty after the host restarts.
    pub fn write_failures(&self) -> Vec<(ObjectId, Error)> {
        self.host.write_failures()
    }

    /// Writes a line to the host's log.
    pub fn log(&self, level: Level, message: impl Display) {
        self.host.log(level, &message.to_string());
    }

    /// Records a normal Event on the parent. `reason` is one CamelCase word.
    pub fn event(&self, reason: &str, message: impl Display) {
        self.host.event(false, reason, &message.to_string());
    }

    /// Records a warning Event on the parent.
    pub fn warning(&self, reason: &str, message: impl Display) {
        self.host.event(true, reason, &message.to_string());
    }

    /// Sets, for this parent, a gauge that [`Manifest::gauge`](crate::Manifest::gauge) declared.
    pub fn set_gauge(&self, name: &str, value: f64) {
        self.host.set_gauge(name, value);
    }
}
