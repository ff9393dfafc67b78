//! The glue between an [`Operator`] and the contract. It is public only for the sake of `export!`.

use std::time::Duration;

use bindings::{
    exports::pintle::operator::{admission, conversion, finalizer, reconciler},
    pintle::operator::{cluster, context, credentials, discovery, review, types},
};

use crate::{
    child::{Child, Removal, Update},
    context::{Host, Level, Query, Scope},
    desired::{Desired, Progress},
    error::{Error, Recovery, Result},
    manifest,
    observed::{Health, Seen},
    on_demand::{OnDemand, ServerVersion, User},
    operator::{self, Operator},
    resource::ObjectId,
    types::Time,
};

#[allow(unsafe_code, missing_docs, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({
        world: "full-operator",
        path: "wit",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
    });
}

/// What `export!` knows.
pub trait Plugin {
    type Operator: Operator;
    const NAME: &'static str;
    const VERSION: &'static str;
    const DESCRIPTION: &'static str;
}

impl<P: Plugin> reconciler::Guest for P {
    fn describe() -> String {
        manifest::describe::<P::Operator>(P::NAME, P::VERSION, P::DESCRIPTION)
    }

    fn reconcile(parent: String, children: Vec<types::Observed>) -> Result<types::Desired, types::Failure> {
        report_panics();
        Ok(lower(operator::reconcile::<P::Operator>(&parent, &Imports, lift(children))?))
    }
}

impl<P: Plugin> finalizer::Guest for P {
    fn finalize(parent: String, children: Vec<types::Observed>) -> Result<finalizer::Progress, types::Failure> {
        report_panics();
        Ok(match operator::finalize::<P::Operator>(&parent, &Imports, lift(children))? {
            Progress::Pending(desired) => finalizer::Progress::Pending(lower(desired)),
            Progress::Done => finalizer::Progress::Done,
        })
    }
}

impl<P: Plugin> admission::Guest for P {
    fn admit(object: String, old: Option<String>) -> Result<admission::Admitted, types::Problem> {
        report_panics();
        let (object, warnings) = operator::admit::<P::Operator>(&object, old.as_deref(), &Imports)?;
        Ok(admission::Admitted { object, warnings })
    }
}

impl<P: Plugin> conversion::Guest for P {
    fn convert(object: String, api_version: String) -> Result<String, types::Problem> {
        report_panics();
        Ok(operator::convert::<P::Operator>(&object, &api_version)?)
    }
}

/// The host shows a call's last error line with its trap.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        let line = match panic.location() {
            Some(place) => format!("panicked at {place}: {message}"),
            None => format!("panicked: {message}"),
        };
        context::log(context::Level::Error, &line);
    }));
}

fn lift(children: Vec<types::Observed>) -> Vec<Seen> {
    let seen = |child: types::Observed| Seen {
        id: child.id.into(),
        json: child.object,
        health: match child.health {
            types::Health::Ready => Health::Ready,
            types::Health::Progressing(why) => Health::Progressing(why),
            types::Health::Failed(why) => Health::Failed(why),
            types::Health::Terminating => Health::Terminating,
        },
    };
    children.into_iter().map(seen).collect()
}

fn lower(mut desired: Desired) -> types::Desired {
    types::Desired {
        status: desired.take_status(),
        metadata: desired.metadata(),
        requeue_after_ms: desired.requeue(Imports.now()).map(millis),
        extensions: desired.extensions(),
        children: desired.children.into_iter().map(Into::into).collect(),
        keep: ids(desired.keep),
        remove: ids(desired.remove),
    }
}

fn ids(ids: Vec<ObjectId>) -> Vec<types::ObjectId> {
    ids.into_iter().map(Into::into).collect()
}

fn millis(delay: Duration) -> u64 {
    delay.as_millis().try_into().unwrap_or(u64::MAX)
}

impl From<Child> for types::Child {
    fn from(child: Child) -> Self {
        Self {
            extensions: child.extensions(),
            object: child.json,
            update: match child.update {
                Update::Apply => types::UpdatePolicy::Apply,
                Update::CreateOnly => types::UpdatePolicy::CreateOnly,
                Update::Replace => types::UpdatePolicy::Replace,
            },
            removal: match child.removal {
                Removal::Standard => types::RemovalPolicy::Standard,
                Removal::Prune => types::RemovalPolicy::Prune,
                Removal::WithParent => types::RemovalPolicy::WithParent,
                Removal::AfterFinalize => types::RemovalPolicy::AfterFinalize,
                Removal::Retain => types::RemovalPolicy::Retain,
            },
            after: ids(child.after),
            yielded_fields: child.yielded_fields,
        }
    }
}

impl From<ObjectId> for types::ObjectId {
    fn from(ObjectId { api_version, kind, namespace, name }: ObjectId) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<types::ObjectId> for ObjectId {
    fn from(types::ObjectId { api_version, kind, namespace, name }: types::ObjectId) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<Error> for types::Problem {
    fn from(Error { reason, message, .. }: Error) -> Self {
        Self { reason, message }
    }
}

impl From<Error> for types::Failure {
    fn from(error: Error) -> Self {
        match error.recovery {
            Recovery::OnChange => Self::Invalid(error.into()),
            Recovery::Retry(delay) => Self::Retry(types::Retry { problem: error.into(), after_ms: delay.map(millis) }),
        }
    }
}

/// A right that is granted later changes nothing that the host watches, so a refusal is retried.
fn refusal(problem: types::Problem) -> Error {
    Error { reason: problem.reason, message: problem.message, recovery: Recovery::Retry(None) }
}

pub(crate) struct Imports;

impl Host for Imports {
    fn now(&self) -> Time {
        let time = context::now_ms().try_into().ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
        Time(time.unwrap_or(jiff::Timestamp::MAX))
    }

    fn dry_run(&self) -> bool {
        context::dry_run()
    }

    fn config(&self) -> Option<String> {
        context::config()
    }

    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        context::secret(key)
    }

    fn random_bytes(&self, count: u32) -> Vec<u8> {
        context::random_bytes(count)
    }

    fn write_failures(&self) -> Vec<(ObjectId, Error)> {
        context::write_failures().into_iter().map(|(id, problem)| (id.into(), refusal(problem))).collect()
    }

    fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Trace => context::Level::Trace,
            Level::Debug => context::Level::Debug,
            Level::Info => context::Level::Info,
            Level::Warn => context::Level::Warn,
            Level::Error => context::Level::Error,
        };
        context::log(level, message);
    }

    fn event(&self, warning: bool, reason: &str, message: &str) {
        let r#type = if warning { context::EventType::Warning } else { context::EventType::Normal };
        context::emit_event(r#type, reason, message);
    }

    fn set_gauge(&self, name: &str, value: f64) {
        context::set_gauge(name, value);
    }

    fn get(&self, id: &ObjectId) -> Result<Option<String>> {
        cluster::get(&id.clone().into()).map_err(refusal)
    }

    fn list(&self, api_version: &str, kind: &str, query: Query) -> Result<Vec<String>> {
        let query = cluster::Query {
            api_version: api_version.into(),
            kind: kind.into(),
            scope: match query.scope {
                Scope::ParentNamespace => cluster::Scope::ParentNamespace,
                Scope::Namespace(namespace) => cluster::Scope::InNamespace(namespace),
                Scope::All => cluster::Scope::All,
            },
            label_selector: query.labels,
            field_selector: query.fields,
        };
        cluster::list(&query).map_err(refusal)
    }
}

impl OnDemand for Imports {
    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool> {
        discovery::is_served(api_version, kind).map_err(refusal)
    }

    fn server_version(&self) -> ServerVersion {
        let discovery::ServerVersion { major, minor, git_version } = discovery::version();
        ServerVersion { major, minor, git_version }
    }

    fn token(&self, namespace: Option<&str>, service_account: &str, audiences: &[&str]) -> Result<String> {
        let audiences: Vec<_> = audiences.iter().map(|&audience| audience.to_owned()).collect();
        credentials::token(namespace, service_account, &audiences).map_err(refusal)
    }

    fn requester(&self) -> Option<User> {
        review::requester().map(|review::User { name, uid, groups }| User { name, uid, groups })
    }

    #[cfg(feature = "http")]
    fn set_tls(&self, tls: &crate::http::Tls) -> Result<()> {
        let identity = tls.identity.clone().map(|(certificate, key)| credentials::ClientIdentity { certificate, key });
        credentials::set_tls(tls.authority.as_deref(), identity.as_ref()).map_err(refusal)
    }
}
