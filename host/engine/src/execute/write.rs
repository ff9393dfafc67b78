//! Writes one child: creates or adopts it here, and hands an existing one on to be updated.

use std::sync::Arc;

use pintle_model::{
    id::Kind,
    object::Object,
    outcome::Outcome,
    owner::Ownership,
    plan::{Action, Step},
    reply::Problem,
};
use serde_json::Value;

use super::{ChildReport, Executor, Stop};
use crate::{
    ApiError,
    cluster::{Cache, Verb, Write},
};

impl Executor<'_> {
    pub(super) async fn write(&self, step: &Step) -> Result<ChildReport, Stop> {
        if step.if_version.is_some() && step.if_version.as_deref() != step.live.as_deref().map(Object::version) {
            return Err(at_another_version(step));
        }
        let live = match (&step.live, &step.claim) {
            (Some(seen), Some(patch)) => Some(self.claim(seen, patch).await?),
            (seen, _) => seen.clone(),
        };
        match (live, &step.body) {
            (None, Some(_)) => self.create(step).await,
            (Some(live), Some(_)) if step.action != Action::None => self.update(step, &live).await,
            (live, _) => Ok(ChildReport { live, ..ChildReport::of_step(step, Outcome::Configured) }),
        }
    }

    /// Makes the reads that come before a create.
    pub(super) async fn check_before_create(&self, step: &Step, always: bool) -> Result<(), Stop> {
        if self.options.confirm_creates {
            self.confirm_parent().await?;
        }
        if always || self.cluster.is_cached(&step.kind, &step.key.to_name()) {
            self.expect_absent(step).await?;
        }
        Ok(())
    }

    async fn create(&self, step: &Step) -> Result<ChildReport, Stop> {
        match self.send_new(Verb::Create, step, step.recorded_body()).await {
            Ok(answer) => self.report(step, Outcome::Created, answer).await,
            Err(error) if error.is_conflict() => {
                self.expect_absent(step).await?;
                Err(Stop::Outdated(format!("{} came and went", step.key)))
            }
            // The server may validate the body against an existing object before it notices that there is one.
            Err(error) if error.is_invalid() => {
                self.expect_absent(step).await?;
                Err(error.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn dry_run_create(&self, step: &Step, body: &Value) -> Result<Arc<Object>, ApiError> {
        self.send_new(Verb::DryRunCreate, step, body.clone()).await
    }

    async fn send_new(&self, verb: Verb, step: &Step, body: Value) -> Result<Arc<Object>, ApiError> {
        let name = &step.key.to_name();
        let write = Write { verb, kind: &step.kind, name, manager: &self.manager, body, on_status: false };
        self.cluster.write(write).await
    }

    async fn expect_absent(&self, step: &Step) -> Result<(), Stop> {
        let Some(live) = self.cluster.get(self.declared_kind(step), &step.key.to_name()).await? else { return Ok(()) };
        match self.owner.ownership(&live, &live.meta()) {
            Ownership::Foreign(whose) => {
                // Our view of the parent may be the outdated part: its successor may have made this.
                self.confirm_parent().await?;
                Err(Stop::Failed(Problem::new("NameCollision", format!("it exists already, and {whose}"))))
            }
            _ => Err(Stop::Found(live)),
        }
    }

    /// An owner reference to a parent that is gone would have the child deleted, hence the live read.
    async fn claim(&self, seen: &Arc<Object>, patch: &Value) -> Result<Arc<Object>, Stop> {
        self.confirm_parent().await?;
        self.merge(seen, patch).await
    }

    async fn merge(&self, seen: &Arc<Object>, patch: &Value) -> Result<Arc<Object>, Stop> {
        let merged = self.send_conditional(seen, |current| {
            Box::pin(
                async move { self.cluster.write(Write::to(&current, Verb::Merge, &self.manager, patch.clone())).await },
            )
        });
        let live = merged.await?;
        self.cluster.update_cache(Cache::Children, None, Some(&live));
        Ok(live)
    }

    /// Reports a write of the step's body, and puts the result in the cache, at the version that the cache watches.
    pub(super) async fn report(&self, step: &Step, outcome: Outcome, answer: Arc<Object>) -> Result<ChildReport, Stop> {
        let declared = self.declared_kind(step);
        let live = match declared.api_version == step.kind.api_version {
            true => Some(answer.clone()),
            false => self.cluster.get(declared, answer.name()).await?,
        };
        self.cluster.update_cache(Cache::Children, None, live.as_ref());
        Ok(ChildReport { live, answer: Some(answer), ..ChildReport::of_step(step, outcome) })
    }

    fn declared_kind(&self, step: &Step) -> &Kind {
        let declared = self.owner.manifest.child_kind(&step.kind.api_version, &step.kind.kind);
        declared.expect("a plan holds only kinds that the manifest declares")
    }
}

fn at_another_version(step: &Step) -> Stop {
    let version = step.if_version.as_deref().unwrap_or_default();
    let message = format!("it is not at resource version {version}, as the plugin demands");
    Stop::Failed(Problem::new("WriteConflict", message))
}
