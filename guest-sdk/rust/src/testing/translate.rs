//! Between the SDK's types and the host's. They are kept apart so that the host can change and no plugin breaks.

use std::time::Duration;

use pintle_model::{
    call, id,
    reply::{self, Failure, Problem, RemovalPolicy, UpdatePolicy},
};

use crate::{
    child::{Child, Removal, Update},
    desired::Desired,
    error::Error,
    observed::Health,
    resource::ObjectId,
    types::Time,
};

pub(super) fn host_id(ObjectId { api_version, kind, namespace, name }: ObjectId) -> id::ObjectId {
    id::ObjectId { api_version, kind, namespace, name }
}

pub(super) fn sdk_id(id::ObjectId { api_version, kind, namespace, name }: id::ObjectId) -> ObjectId {
    ObjectId { api_version, kind, namespace, name }
}

pub(super) fn host_health(health: Health) -> call::Health {
    match health {
        Health::Ready => call::Health::Ready,
        Health::Progressing(why) => call::Health::Progressing(why),
        Health::Failed(why) => call::Health::Failed(why),
        Health::Terminating => call::Health::Terminating,
    }
}

pub(super) fn sdk_health(health: call::Health) -> Health {
    match health {
        call::Health::Ready => Health::Ready,
        call::Health::Progressing(why) => Health::Progressing(why),
        call::Health::Failed(why) => Health::Failed(why),
        call::Health::Terminating => Health::Terminating,
    }
}

pub(super) fn problem(error: Error) -> Problem {
    Problem { reason: error.reason, message: error.message }
}

pub(super) fn failure(error: Error) -> Failure {
    if error.is_retried() {
        Failure::Retry { after_ms: error.delay().map(millis), problem: problem(error) }
    } else {
        Failure::Invalid(problem(error))
    }
}

pub(super) fn retried(problem: &Problem) -> Error {
    Error::retry(&problem.reason, problem)
}

pub(super) fn error(failure: &Failure) -> Error {
    match failure {
        Failure::Invalid(problem) => Error::invalid(&problem.reason, problem),
        Failure::Retry { problem, after_ms: None } => retried(problem),
        Failure::Retry { problem, after_ms: Some(delay) } => retried(problem).after(Duration::from_millis(*delay)),
    }
}

pub(super) fn host_desired(mut desired: Desired, now: Time) -> reply::Desired {
    reply::Desired {
        status: desired.take_status(),
        metadata: desired.metadata(),
        requeue_after_ms: desired.requeue(now).map(millis),
        extensions: desired.extensions(),
        children: desired.children.into_iter().map(host_child).collect(),
        keep: desired.keep.into_iter().map(host_id).collect(),
        remove: desired.remove.into_iter().map(host_id).collect(),
    }
}

fn host_child(child: Child) -> reply::Child {
    reply::Child {
        extensions: child.extensions(),
        object: child.json,
        update: match child.update {
            Update::Apply => UpdatePolicy::Apply,
            Update::CreateOnly => UpdatePolicy::CreateOnly,
            Update::Replace => UpdatePolicy::Replace,
        },
        removal: match child.removal {
            Removal::Standard => RemovalPolicy::Standard,
            Removal::Prune => RemovalPolicy::Prune,
            Removal::WithParent => RemovalPolicy::WithParent,
            Removal::AfterFinalize => RemovalPolicy::AfterFinalize,
            Removal::Retain => RemovalPolicy::Retain,
        },
        after: child.after.into_iter().map(host_id).collect(),
        yielded_fields: child.yielded_fields,
    }
}

fn millis(delay: Duration) -> u64 {
    delay.as_millis().try_into().unwrap_or(u64::MAX)
}
