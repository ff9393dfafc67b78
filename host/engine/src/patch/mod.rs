//! Sets a parent's fields on one target, or removes them.
//!
//! Both are a server-side apply under the parent's own manager. It carries the target's UID, with which the server
//! neither creates an object nor writes to a namesake.

mod report;
mod unmanaged;

use std::{hash::BuildHasher, sync::Arc};

use pintle_model::{
    fields,
    manifest::Subresource,
    object::Object,
    outcome::Outcome,
    patch::{Patch, Target},
    reply::Problem,
};
use serde_json::{Value, json};

pub(crate) use self::report::Stop;
pub use self::report::{FIELD_CONFLICT, PatchAction, PatchReport, TARGET_NOT_FOUND};
use crate::{
    ApiError, Cluster,
    cluster::{PatchWrite, Verb, Write},
};

/// Notes that a target was found to be as a patch asks, although the server has changed the form of its values.
///
/// It is only ever in memory. A digest on the target would let anyone who can read that guess a secret value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Verified {
    wanted: u64,
    held: u64,
}

impl Verified {
    /// Whether the plugin asked for the same then, so that any write now is a repair.
    pub fn is_of(self, patch: &Patch) -> bool {
        self.wanted == hash(&patch.fields)
    }
}

pub(crate) struct Patcher<'a> {
    pub cluster: &'a dyn Cluster,
    pub parent: Arc<Object>,
    pub manager: &'a str,
    /// The cluster stores nothing.
    pub preview: bool,
}

impl Patcher<'_> {
    /// `throttled` says why no write may be made now, if none may.
    pub async fn apply(&self, patch: &Patch, verified: Option<Verified>, throttled: Option<Problem>) -> PatchReport {
        let mut report = PatchReport::new(&patch.target, PatchAction::Apply);
        // The watch comes first, so that no change can fall between it and the read.
        if !self.is_parent(&patch.target) {
            self.cluster.watch(&patch.target.kind, &patch.target.key.to_name());
        }
        let applied = async {
            let live = self.find_expected(patch).await?;
            report.before = Some(live.clone());
            if !self.is_in_place(patch, &live, verified).await {
                if let Some(problem) = throttled {
                    return Err(Stop::Failed(problem));
                }
                report.after = Some(self.write(patch, &live).await?);
                report.outcome = Outcome::Configured;
            }
            // The object is read again after a write to its scale, and by then may have someone else's count.
            let answer = report.after.as_ref().filter(|_| !patch.target.is_scale());
            report.verified = Some(self.verified(patch, answer.unwrap_or(&live)));
            Ok(())
        };
        if let Err(stop) = applied.await {
            report.stop(stop);
        }
        report
    }

    /// Removes the fields that nobody but this parent holds.
    pub async fn release(&self, target: &Target) -> PatchReport {
        let mut report = PatchReport::new(target, PatchAction::Release);
        let released = async {
            let found = self.find(target).await?;
            let Some(live) = found.filter(|live| target.held_by(live, self.manager).is_some()) else { return Ok(()) };
            report.before = Some(live.clone());
            report.after = Some(self.send(self.request(target, &live, json!({})), &live).await?);
            report.outcome = Outcome::Configured;
            Ok(())
        };
        if let Err(stop) = released.await {
            report.stop(stop);
        }
        report
    }

    /// Whether the target is the parent, at the version that the pass has it in.
    pub fn is_parent(&self, target: &Target) -> bool {
        target.kind == **self.parent.kind() && target.key == self.parent.key()
    }

    async fn find(&self, target: &Target) -> Result<Option<Arc<Object>>, Stop> {
        if self.is_parent(target) {
            return Ok(Some(self.parent.clone()));
        }
        Ok(self.cluster.get(&target.kind, &target.key.to_name()).await?)
    }

    async fn find_expected(&self, patch: &Patch) -> Result<Arc<Object>, Stop> {
        let cause = match self.find(&patch.target).await? {
            Some(live) if patch.uid.as_deref().is_none_or(|uid| uid == live.uid()) => return Ok(live),
            Some(_) => "it has another UID than the plugin expects".into(),
            None if patch.target.kind.optional => {
                format!("it does not exist, or the cluster does not serve {}", patch.target.kind)
            }
            None => "it does not exist".into(),
        };
        // Its targets may have gone first, and must not keep a parent from going.
        if self.parent.is_terminating() {
            return Err(Stop::Skipped(cause));
        }
        Err(Stop::Failed(Problem::new(TARGET_NOT_FOUND, format!("{cause}; the patch waits for it"))))
    }

    async fn is_in_place(&self, patch: &Patch, live: &Arc<Object>, verified: Option<Verified>) -> bool {
        let target = &patch.target;
        if target.values_held_by(live, self.manager) == patch.fields {
            return true;
        }
        if let Some(verified) = verified {
            return verified == self.verified(patch, live);
        }
        // After a restart only the server can tell whether it has just put the values in another form.
        let held = target.held_by(live, self.manager);
        let holds_all = fields::first_lost(&held.clone().unwrap_or_default(), &patch.fields).is_none();
        if !holds_all || target.is_scale() || self.preview {
            return false;
        }
        let request = PatchWrite { dry_run: true, ..self.request(target, live, patch.fields.clone()) };
        let Ok(answer) = self.cluster.patch(request).await else { return false };
        self.verified(patch, &answer) == self.verified(patch, live) && target.held_by(&answer, self.manager) == held
    }

    fn verified(&self, patch: &Patch, live: &Object) -> Verified {
        let held = patch.target.values_held_by(live, self.manager);
        // A write to a scale that changes nothing may come to hold nothing, so only the generation shows a later change.
        let generation = patch.target.is_scale().then(|| live.generation());
        Verified { wanted: hash(&patch.fields), held: hash((live.uid(), held, generation)) }
    }

    async fn write(&self, patch: &Patch, live: &Arc<Object>) -> Result<Arc<Object>, Stop> {
        let target = &patch.target;
        let mut request = PatchWrite { force: patch.force, ..self.request(target, live, patch.fields.clone()) };
        if let Some(version) = &patch.if_version {
            if version != live.version() {
                return Err(Stop::changed(target));
            }
            request.body["metadata"]["resourceVersion"] = version.as_str().into();
        }
        let answer = self.send(request, live).await?;
        if !target.is_scale() {
            return Ok(answer);
        }
        if self.preview {
            return Ok(live.clone());
        }
        // The answer is a Scale, which says little of its object.
        let scaled = self.cluster.get(&target.kind, live.name()).await?;
        let is_our_doing = |scaled: &Arc<Object>| !self.is_parent(target) || scaled.version() == answer.version();
        scaled.filter(is_our_doing).ok_or_else(|| Stop::changed(target))
    }

    fn request<'r>(&'r self, target: &'r Target, live: &Object, fields: Value) -> PatchWrite<'r> {
        let mut body = target.object_with(fields);
        body["metadata"]["uid"] = live.uid().into();
        // Many parents may patch one target at once, so only the parent itself is held to the version that was seen.
        if self.is_parent(target) {
            body["metadata"]["resourceVersion"] = live.version().into();
        }
        PatchWrite { target, manager: self.manager, body, force: false, dry_run: false }
    }

    async fn send(&self, request: PatchWrite<'_>, live: &Object) -> Result<Arc<Object>, Stop> {
        let target = request.target;
        let removal = unmanaged::removal(live, self.manager, &request.body).filter(|_| target.subresource.is_none());
        let sent = match removal {
            Some(merge) => self.send_after_merge(request, live, merge).await,
            None => match self.cluster.patch(request.clone()).await {
                Err(error) if error.is_about_null() => self.send_after_emptying(request, live, error).await,
                sent => sent,
            },
        };
        sent.map_err(|error| match error {
            error if error.is_failed_precondition() && error.field_conflicts().is_empty() => Stop::changed(target),
            error => Stop::Refused(error),
        })
    }

    /// The apply would take the last member out of someone else's map or list, which takes a merge patch first.
    async fn send_after_emptying(
        &self,
        request: PatchWrite<'_>,
        live: &Object,
        error: ApiError,
    ) -> Result<Arc<Object>, ApiError> {
        let (target, object) = (request.target, live.value());
        let mut emptied = json!({});
        for keys in error.invalid_fields() {
            let empty = match keys.iter().fold(&object, |outer, key| &outer[key]) {
                Value::Array(_) => json!([]),
                Value::Object(_) => json!({}),
                _ => continue,
            };
            json_patch::merge(&mut emptied, &keys.iter().rev().fold(empty, |inner, key| json!({*key: inner})));
        }
        let held = target.held_by(live, self.manager).unwrap_or_default();
        let merge = fields::emptying(&held, &object, &emptied).ok_or(error)?;
        self.send_after_merge(request, live, merge).await
    }

    async fn send_after_merge(
        &self,
        mut request: PatchWrite<'_>,
        live: &Object,
        merge: Value,
    ) -> Result<Arc<Object>, ApiError> {
        let on_status = request.target.subresource == Some(Subresource::Status);
        let answer =
            self.cluster.write(Write { on_status, ..Write::to(live, Verb::Merge, self.manager, merge) }).await?;
        if self.preview {
            return Ok(answer);
        }
        request.body["metadata"]["resourceVersion"] = answer.version().into();
        self.cluster.patch(request).await
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
