//! A component as the engine's guest.

use pintle_engine::{Function, Guest, Hooks, Reply};
use pintle_model::{
    call::{Call, Called, Effects, Observed},
    manifest::Manifest,
    reply::{Admitted, Problem, Progress},
};

use crate::Plugin;

impl Guest for Plugin {
    fn manifest(&self) -> &Manifest {
        Plugin::manifest(self)
    }

    async fn call(&self, function: Function, call: Call, parent: &str, children: &[Observed]) -> (Reply, Effects) {
        match function {
            Function::Reconcile => {
                let Called { result, effects } = self.reconcile(call, parent, children).await;
                (result.map(|reply| reply.map(Progress::Pending)).into(), effects)
            }
            Function::Finalize => {
                let Called { result, effects } = self.finalize(call, parent, children).await;
                (result.into(), effects)
            }
        }
    }
}

impl Hooks for Plugin {
    async fn admit(&self, call: Call, object: &str, old: Option<&str>) -> Called<Result<Admitted, Problem>> {
        Plugin::admit(self, call, object, old).await
    }

    async fn convert(&self, call: Call, object: &str, api_version: &str) -> Called<Result<String, Problem>> {
        Plugin::convert(self, call, object, api_version).await
    }
}
