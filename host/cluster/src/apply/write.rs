//! Creates, claims, updates or replaces one child.

use std::sync::Arc;

use pintle_model::{
    family::Standing,
    fields,
    id::Name,
    object::{Manager, Object},
    outcome::Outcome,
    plan::{Action, Step},
    reply::Problem,
};
use serde_json::Value;

use super::{Report, Run, Stop};
use crate::{ApiError, api::Request};

/// No object has this resource version, so an apply that demands it fails on any that exists, yet creates one that
/// does not. Unlike a POST, it leaves the fields to the manager that later applies use.
const ONLY_IF_ABSENT: &str = "1";

impl Run<'_> {
    pub(super) async fn write(&self, step: &Step) -> Result<Report, Stop> {
        let done = |outcome, live, applied| Ok(Report { live, applied, ..Report::untouched(step, outcome) });
        let (seen, body) = match (&step.live, &step.body) {
            (Some(seen), body) => (seen, body),
            (None, Some(body)) => return done(Outcome::Created, Some(self.create(step, body).await?), true),
            (None, None) => return done(Outcome::Unchanged, None, false),
        };
        if step.if_version.as_ref().is_some_and(|version| version != seen.version()) {
            return Err(outdated(step));
        }
        let live = match &step.claim {
            Some(patch) => self.claim(seen, patch).await?,
            None => seen.clone(),
        };
        let Some(body) = body.as_ref().filter(|_| step.action != Action::None) else {
            return done(Outcome::Configured, Some(live), false);
        };
        let request = |current: &Object| {
            let body = with_preconditions(body, if step.if_version.is_some() { &live } else { current });
            Request::apply(&step.kind, seen.name(), &self.manager, &body)
        };
        match self.send_conditional(&live, request).await? {
            Ok(answer) => {
                let live = self.record(step, &answer).await?;
                let outcome = if live.version() == seen.version() { Outcome::Unchanged } else { Outcome::Configured };
                done(outcome, Some(live), true)
            }
            Err(error) if error.is_conflict() && step.if_version.is_some() => {
                Err(Stop::Stale(format!("{seen} has changed")))
            }
            Err(error) if error.is_about_null() && self.empty_out(body, &live).await? => {
                Err(Stop::Stale(format!("{seen} had to be emptied first")))
            }
            Err(error) if error.code == 422 && step.replaceable => {
                self.replace(step, body, &live).await?;
                done(Outcome::Replaced, None, false)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The reads that come before a create.
    pub(super) async fn look(&self, step: &Step, wary: bool) -> Result<(), Stop> {
        if self.with.confirm_creates {
            self.confirm_parent().await?;
        }
        let name = Name::new(&step.key.namespace, &step.key.name);
        if wary || self.cache(&step.kind).get(&name).is_some() {
            self.expect_absent(step, &name).await?;
        }
        Ok(())
    }

    async fn create(&self, step: &Step, body: &Value) -> Result<Arc<Object>, Stop> {
        if step.if_version.is_some() {
            return Err(outdated(step));
        }
        let name = Name::new(&step.key.namespace, &step.key.name);
        let mut body = body.clone();
        body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
        match self.with.api.send(&Request::apply(&step.kind, &name, &self.manager, &body)).await {
            Ok(answer) => self.record(step, &answer).await,
            // Validation against an existing object can come before the version check.
            Err(error) if error.is_conflict() || error.code == 422 => {
                self.expect_absent(step, &name).await?;
                Err(if error.is_conflict() { Stop::Stale(format!("{} came and went", step.key)) } else { error.into() })
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn expect_absent(&self, step: &Step, name: &Name) -> Result<(), Stop> {
        let Some(live) = self.with.api.get(self.cache(&step.kind).kind(), name).await? else { return Ok(()) };
        match self.with.family.standing(&live, &live.meta()) {
            Standing::Foreign(whose) => {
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
        let kind = seen.kind();
        let request =
            |current: &Object| Request::merge(kind, seen.name(), &self.manager, &with_preconditions(patch, current));
        let answer = self.send_conditional(seen, request).await??;
        let live = Arc::new(Object::parse(kind, &answer).map_err(ApiError::malformed)?);
        self.cache(kind).record(&live);
        Ok(live)
    }

    /// Does by a merge patch what an apply cannot. False if `body` empties nothing.
    async fn empty_out(&self, body: &Value, live: &Arc<Object>) -> Result<bool, Stop> {
        let held = live.applied_by(&self.manager, "").map(Manager::fields).unwrap_or_default();
        let Some(patch) = fields::emptying(&held, &live.value(), body) else { return Ok(false) };
        self.merge(live, &patch).await.map(|_| true)
    }

    /// Deletes the old object only once the server has found nothing wrong with the new one but its name.
    async fn replace(&self, step: &Step, body: &Value, live: &Arc<Object>) -> Result<(), Stop> {
        match self.with.api.send(&Request::create(&step.kind, &step.key.namespace, body).dry_run()).await {
            Err(error) if error.reason == "AlreadyExists" => self.delete(live).await.map(drop),
            Err(error) => Err(error.into()),
            Ok(_) => {
                self.cache(&step.kind).bury(live);
                Err(Stop::Stale(format!("{live} is gone")))
            }
        }
    }

    /// Puts the server's answer in the cache, at the version that the cache watches.
    async fn record(&self, step: &Step, answer: &str) -> Result<Arc<Object>, Stop> {
        let cache = self.cache(&step.kind);
        let mut live = Arc::new(Object::parse(cache.kind(), answer).map_err(ApiError::malformed)?);
        if cache.kind().api_version != step.kind.api_version {
            live = self.with.api.object(cache.kind(), &Request::get(cache.kind(), live.name())).await?;
        }
        cache.record(&live);
        Ok(live)
    }
}

fn outdated(step: &Step) -> Stop {
    let version = step.if_version.as_deref().unwrap_or_default();
    Stop::Failed(Problem::new(
        "WriteConflict",
        format!("it is not at resource version {version}, as the plugin demands"),
    ))
}

fn with_preconditions(body: &Value, current: &Object) -> Value {
    let mut body = body.clone();
    body["metadata"]["uid"] = current.uid().into();
    body["metadata"]["resourceVersion"] = current.version().into();
    body
}
