//! The generated bindings of `pintle:operator@1`, and their translation to and from the model.

use pintle_model::{call, id, reply};
use wasmtime::component::{ComponentType, Lower};

wasmtime::component::bindgen!({
    world: "full-operator",
    imports: {
        "pintle:operator/cluster": async | trappable,
        "pintle:operator/discovery": async | trappable,
        "pintle:operator/credentials": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub use self::{
    exports::pintle::operator::{admission::Admitted, finalizer::Progress},
    pintle::operator::{attachments, cluster, context, credentials, discovery, review, types},
};

/// The contract's `observed` record with the cache's own text, so that a child is copied only once, into the guest.
#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Observed {
    id: types::ObjectId,
    object: std::sync::Arc<str>,
    health: types::Health,
}

impl From<&call::Observed> for Observed {
    fn from(call::Observed { id, object, health }: &call::Observed) -> Self {
        let health = match health {
            call::Health::Ready => types::Health::Ready,
            call::Health::Progressing(why) => types::Health::Progressing(why.clone()),
            call::Health::Failed(why) => types::Health::Failed(why.clone()),
            call::Health::Terminating => types::Health::Terminating,
        };
        Self { id: id.clone().into(), object: object.clone(), health }
    }
}

impl From<types::ObjectId> for id::ObjectId {
    fn from(types::ObjectId { api_version, kind, namespace, name }: types::ObjectId) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<id::ObjectId> for types::ObjectId {
    fn from(id::ObjectId { api_version, kind, namespace, name }: id::ObjectId) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<types::Problem> for reply::Problem {
    fn from(types::Problem { reason, message }: types::Problem) -> Self {
        Self { reason, message }
    }
}

impl From<reply::Problem> for types::Problem {
    fn from(reply::Problem { reason, message }: reply::Problem) -> Self {
        Self { reason, message }
    }
}

fn convert_all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

impl From<types::Child> for reply::Child {
    fn from(child: types::Child) -> Self {
        Self {
            object: child.object,
            update: match child.update {
                types::UpdatePolicy::Apply => reply::UpdatePolicy::Apply,
                types::UpdatePolicy::CreateOnly => reply::UpdatePolicy::CreateOnly,
                types::UpdatePolicy::Replace => reply::UpdatePolicy::Replace,
            },
            removal: match child.removal {
                types::RemovalPolicy::Standard => reply::RemovalPolicy::Standard,
                types::RemovalPolicy::Prune => reply::RemovalPolicy::Prune,
                types::RemovalPolicy::WithParent => reply::RemovalPolicy::WithParent,
                types::RemovalPolicy::AfterFinalize => reply::RemovalPolicy::AfterFinalize,
                types::RemovalPolicy::Retain => reply::RemovalPolicy::Retain,
            },
            after: convert_all(child.after),
            yielded_fields: child.yielded_fields,
            extensions: child.extensions,
        }
    }
}

impl From<types::Desired> for reply::Desired {
    fn from(desired: types::Desired) -> Self {
        Self {
            children: convert_all(desired.children),
            keep: convert_all(desired.keep),
            remove: convert_all(desired.remove),
            status: desired.status,
            metadata: desired.metadata,
            requeue_after_ms: desired.requeue_after_ms,
            extensions: desired.extensions,
        }
    }
}

impl From<types::Failure> for reply::Failure {
    fn from(failure: types::Failure) -> Self {
        match failure {
            types::Failure::Retry(retry) => Self::Retry { problem: retry.problem.into(), after_ms: retry.after_ms },
            types::Failure::Invalid(problem) => Self::Invalid(problem.into()),
        }
    }
}

impl From<Admitted> for reply::Admitted {
    fn from(Admitted { object, warnings }: Admitted) -> Self {
        Self { object, warnings }
    }
}

impl From<cluster::Query> for call::Query {
    fn from(query: cluster::Query) -> Self {
        Self {
            api_version: query.api_version,
            kind: query.kind,
            scope: match query.scope {
                cluster::Scope::ParentNamespace => call::Scope::ParentNamespace,
                cluster::Scope::InNamespace(namespace) => call::Scope::InNamespace(namespace),
                cluster::Scope::All => call::Scope::All,
            },
            label_selector: query.label_selector,
            field_selector: query.field_selector,
        }
    }
}

impl From<context::Level> for call::Level {
    fn from(level: context::Level) -> Self {
        match level {
            context::Level::Trace => Self::Trace,
            context::Level::Debug => Self::Debug,
            context::Level::Info => Self::Info,
            context::Level::Warn => Self::Warn,
            context::Level::Error => Self::Error,
        }
    }
}

impl From<context::EventType> for call::EventType {
    fn from(r#type: context::EventType) -> Self {
        match r#type {
            context::EventType::Normal => Self::Normal,
            context::EventType::Warning => Self::Warning,
        }
    }
}
