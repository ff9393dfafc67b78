//! One call of `reconcile` or `finalize`, whichever it is and however it ends.

use pintle_model::{
    call::{Call, Effects, Fault, Observed},
    plan::{Plan, Situation},
    reply::{Desired, Failure, Problem, Progress},
};
use pintle_sandbox::Plugin;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Function {
    Reconcile,
    Finalize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Desired(Desired),
    Done,
    Failure(Failure),
    Fault(Fault),
}

impl Function {
    pub async fn call(self, plugin: &Plugin, call: Call, parent: &str, children: &[Observed]) -> (Reply, Effects) {
        let (result, effects) = match self {
            Self::Reconcile => {
                let called = plugin.reconcile(call, parent, children).await;
                (called.result.map(|reply| reply.map(Progress::Pending)), called.effects)
            }
            Self::Finalize => {
                let called = plugin.finalize(call, parent, children).await;
                (called.result, called.effects)
            }
        };
        (result.into(), effects)
    }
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

impl Reply {
    /// What the host would carry out, or why it would change nothing.
    pub fn plan(&self, situation: &Situation) -> Result<Plan, Problem> {
        match self {
            Self::Desired(desired) => Plan::new(situation, desired),
            Self::Done => Ok(Plan::farewell(situation)),
            Self::Failure(Failure::Invalid(problem) | Failure::Retry { problem, .. }) => Err(problem.clone()),
            Self::Fault(fault) => Err(fault.problem()),
        }
    }
}
