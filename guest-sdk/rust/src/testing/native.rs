//! A Rust operator as the engine's guest, called natively.

use std::{cell::RefCell, marker::PhantomData, sync::Arc};

use futures::FutureExt;
use pintle_engine::{Function, Guest, Hooks, Reply};
use pintle_model::{
    call::{self, Call, Called, Effects, EventType, Observed, ReadError},
    credentials,
    manifest::Manifest,
    reply::{self, Problem},
};

use super::translate::{self, host_desired, host_id, retried, sdk_health, sdk_id};
use crate::{
    context::{Host, Level, Query, Scope},
    desired::Progress,
    error::{Error, Result},
    observed::Seen,
    on_demand::{OnDemand, ServerVersion, User},
    operator::{self, Operator},
    resource::ObjectId,
    types::Time,
};

/// Nothing in the in-memory cluster or a recording ever waits.
pub(super) fn finish<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("nothing waits in a test")
}

/// The manifest as the host reads it. One that the host would refuse ends the test.
#[track_caller]
pub(super) fn checked_manifest<O: Operator>() -> Arc<Manifest> {
    Arc::new(Manifest::parse(&super::manifest::<O>().to_string()).unwrap_or_else(|error| panic!("{error}")))
}

#[cfg(feature = "http")]
pub(super) type Server = dyn Fn(&crate::http::Request) -> crate::http::Response;

pub(super) struct Native<'a, O> {
    pub manifest: &'a Manifest,
    /// Gives so many random bytes.
    pub random: &'a dyn Fn(usize) -> Vec<u8>,
    /// Answers HTTP requests in place of the call's imports.
    #[cfg(feature = "http")]
    pub server: Option<&'a Server>,
    /// What the call last gave to `set_tls`.
    pub tls: RefCell<Option<Arc<credentials::Tls>>>,
    pub operator: PhantomData<O>,
}

impl<O: Operator> Native<'_, O> {
    fn run<T>(&self, call: Call, function: impl FnOnce(&dyn Host) -> T) -> (T, Effects) {
        self.tls.take();
        let host = NativeHost { guest: self, call, effects: RefCell::default() };
        let result = function(&host);
        (result, host.effects.into_inner())
    }
}

impl<O: Operator> Guest for Native<'_, O> {
    fn manifest(&self) -> &Manifest {
        self.manifest
    }

    async fn call(&self, function: Function, call: Call, parent: &str, children: &[Observed]) -> (Reply, Effects) {
        let seen = |child: &Observed| Seen {
            id: sdk_id(child.id.clone()),
            json: child.object.to_string(),
            health: sdk_health(child.health.clone()),
        };
        let children = children.iter().map(seen).collect();
        self.run(call, |host| {
            let progress = match function {
                Function::Reconcile => operator::reconcile::<O>(parent, host, children).map(Progress::Pending),
                Function::Finalize => operator::finalize::<O>(parent, host, children),
            };
            match progress {
                Ok(Progress::Pending(desired)) => Reply::Desired(host_desired(desired, host.now())),
                Ok(Progress::Done) => Reply::Done,
                Err(error) => Reply::Failure(translate::failure(error)),
            }
        })
    }
}

impl<O: Operator> Hooks for Native<'_, O> {
    async fn admit(&self, call: Call, object: &str, old: Option<&str>) -> Called<Result<reply::Admitted, Problem>> {
        let (admitted, effects) = self.run(call, |host| operator::admit::<O>(object, old, host));
        let admitted = admitted.map(|(object, warnings)| reply::Admitted { object, warnings });
        Called { result: Ok(admitted.map_err(translate::problem)), effects }
    }

    async fn convert(&self, _: Call, object: &str, api_version: &str) -> Called<Result<String, Problem>> {
        let converted = operator::convert::<O>(object, api_version);
        Called { result: Ok(converted.map_err(translate::problem)), effects: Effects::default() }
    }
}

/// The contract's imports, for one call.
struct NativeHost<'a, O> {
    guest: &'a Native<'a, O>,
    call: Call,
    effects: RefCell<Effects>,
}

impl<O> Host for NativeHost<'_, O> {
    fn now(&self) -> Time {
        Time(jiff::Timestamp::from_millisecond(self.call.circumstances.now_ms as i64).unwrap_or(jiff::Timestamp::MAX))
    }

    fn dry_run(&self) -> bool {
        self.call.circumstances.dry_run
    }

    fn config(&self) -> Option<String> {
        self.call.circumstances.config.as_deref().map(Into::into)
    }

    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.call.imports.secret(key)
    }

    fn random_bytes(&self, count: u32) -> Vec<u8> {
        (self.guest.random)(count as usize)
    }

    fn write_failures(&self) -> Vec<(ObjectId, Error)> {
        let failures = self.call.circumstances.write_failures.iter();
        failures.map(|(id, problem)| (sdk_id(id.clone()), retried(problem))).collect()
    }

    fn log(&self, level: Level, message: &str) {
        println!("{level:?}: {message}");
    }

    fn event(&self, warning: bool, reason: &str, message: &str) {
        let r#type = if warning { EventType::Warning } else { EventType::Normal };
        self.effects.borrow_mut().events.push(call::Event { r#type, reason: reason.into(), message: message.into() });
    }

    fn set_gauge(&self, name: &str, value: f64) {
        assert!(
            self.guest.manifest.gauges.iter().any(|gauge| gauge.name == name),
            "the manifest lacks the gauge {name}"
        );
        self.effects.borrow_mut().gauges.push((name.into(), value));
    }

    fn get(&self, id: &ObjectId) -> Result<Option<String>> {
        self.reads().get(id)
    }

    fn list(&self, api_version: &str, kind: &str, query: Query) -> Result<Vec<String>> {
        self.reads().list(api_version, kind, query)
    }

    fn reads(&self) -> NativeReads {
        NativeReads(self.call.imports.clone())
    }

    #[cfg(feature = "http")]
    fn send(&self, request: &crate::http::Request) -> Result<crate::http::Response, String> {
        if self.dry_run() && !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err("a preview may only GET and HEAD".into());
        }
        if let Some(server) = self.guest.server {
            return Ok(server(request));
        }
        let (method, url) = (request.method.clone(), request.url.clone());
        let tls = self.guest.tls.borrow().clone();
        let sent = self.call.imports.http(call::HttpRequest { method, url, tls, ..Default::default() });
        let answer = finish(sent).map_err(|error| format!("{error:?}"))?;
        let mut response = crate::http::Response::new(answer.status, &[], answer.body);
        let as_text = |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
        response.headers = answer.headers.into_iter().map(as_text).collect();
        Ok(response)
    }

    fn on_demand(&self) -> &dyn OnDemand {
        self
    }
}

impl<O> OnDemand for NativeHost<'_, O> {
    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool> {
        self.reads().is_served(api_version, kind)
    }

    fn server_version(&self) -> ServerVersion {
        self.reads().server_version()
    }

    fn token(&self, namespace: Option<&str>, service_account: &str, audiences: &[&str]) -> Result<String> {
        let request = credentials::TokenRequest {
            namespace: namespace.map(Into::into),
            service_account: service_account.into(),
            audiences: audiences.iter().map(|&audience| audience.into()).collect(),
        };
        finish(self.call.imports.token(request)).map_err(refusal)
    }

    fn requester(&self) -> Option<User> {
        let call::User { name, uid, groups } = self.call.circumstances.requester.clone()?;
        Some(User { name, uid, groups })
    }

    #[cfg(feature = "http")]
    fn set_tls(&self, tls: &crate::http::Tls) -> Result<()> {
        let identity = tls.identity.clone().map(|(certificate, key)| credentials::ClientIdentity { certificate, key });
        let tls = credentials::Tls { authority: tls.authority.clone(), identity };
        self.call.imports.set_tls(&tls).map_err(|problem| retried(&problem))?;
        self.guest.tls.replace(Some(Arc::new(tls)));
        Ok(())
    }
}

/// The imports that read the cluster.
pub(crate) struct NativeReads(Arc<dyn call::Imports>);

impl NativeReads {
    pub fn get(&self, id: &ObjectId) -> Result<Option<String>> {
        finish(self.0.get(host_id(id.clone()))).map_err(refusal)
    }

    pub fn list(&self, api_version: &str, kind: &str, query: Query) -> Result<Vec<String>> {
        let query = call::Query {
            api_version: api_version.into(),
            kind: kind.into(),
            scope: match query.scope {
                Scope::ParentNamespace => call::Scope::ParentNamespace,
                Scope::Namespace(namespace) => call::Scope::InNamespace(namespace),
                Scope::All => call::Scope::All,
            },
            label_selector: query.labels,
            field_selector: query.fields,
        };
        finish(self.0.list(query)).map_err(refusal)
    }

    pub fn is_served(&self, api_version: &str, kind: &str) -> Result<bool> {
        finish(self.0.is_served(api_version.into(), kind.into())).map_err(refusal)
    }

    pub fn server_version(&self) -> ServerVersion {
        let call::ServerVersion { major, minor, git_version } =
            finish(self.0.version()).unwrap_or_else(|cause| panic!("a read got no answer: {cause}"));
        ServerVersion { major, minor, git_version }
    }
}

/// An outage aborts a call in the host, and the test here.
fn refusal(error: ReadError) -> Error {
    match error {
        ReadError::Refused(problem) => retried(&problem),
        ReadError::Unavailable(cause) => panic!("a read got no answer: {cause}"),
    }
}
