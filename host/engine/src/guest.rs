//! What a pass needs of a plugin: a component, a native Rust operator, or a recording.

use pintle_model::{
    call::{Call, Called, Effects, Fault, Observed},
    manifest::Manifest,
    reply::{Admitted, Desired, Failure, Problem, Progress},
};
use serde::{Deserialize, Serialize};

#[expect(async_fn_in_trait, reason = "a native operator is not Send, so the futures cannot be required to be")]
pub trait Guest {
    fn manifest(&self) -> &Manifest;

    async fn call(&self, function: Function, call: Call, parent: &str, children: &[Observed]) -> (Reply, Effects);
}

/// The functions that the API server has the host call. See [`crate::hooks`].
#[expect(async_fn_in_trait, reason = "a native operator is not Send, so the futures cannot be required to be")]
pub trait Hooks: Guest {
    async fn admit(&self, call: Call, object: &str, old: Option<&str>) -> Called<Result<Admitted, Problem>>;

    async fn convert(&self, call: Call, object: &str, api_version: &str) -> Called<Result<String, Problem>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Function {
    Reconcile,
    Finalize,
}

/// How a call of `reconcile` or `finalize` ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Desired(Desired),
    Done,
    Failure(Failure),
    Fault(Fault),
}

impl From<Result<Result<Progress, Failure>, Fault>> for Reply {
    fn from(result: Result<Result<Progress, Failure>, Fault>) -> Self {
        match result {
            Ok(Ok(Progress::Pending(desired))) => Self::Desired(desired),
            Ok(Ok(Progress::Done)) => Self::Done,
            Ok(Err(failure)) => Self::Failure(failure),
            Err(fault) => Self::Fault(fault),
        }
    }
}
