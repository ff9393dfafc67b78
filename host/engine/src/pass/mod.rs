//! One pass over one parent: observe its children, call the plugin, carry out the reply, and report.

mod call;
mod children;
mod conclude;
mod evictions;
mod finalize;
mod large;
mod notes;
mod outside;
mod patches;
mod report;
mod state;
mod status;
mod throttle;

use std::{sync::Arc, time::Duration};

use pintle_model::{
    call::{Call, Event, EventType},
    crd::Schema,
    id::Kind,
    keys,
    manifest::{Hook, Manifest},
    object::{Object, is_later},
    owner::{Owner, Ownership},
    patch::Record,
    plan::{Plan, PlanContext},
    reply::{Desired, Problem},
    scope::NamespaceScope,
    status::Verdict,
};
use serde_json::{Map, Value};

pub use self::{
    report::{CallReport, Next, Report},
    state::ParentState,
};
use crate::{
    ApiError, Cluster, Function, Guest,
    cluster::{Cache, Verb, Write},
    parent::{self, Finalizer},
    redact::Redactor,
};

/// All that a pass needs besides the guest and the parent.
pub struct Pass<'a> {
    pub cluster: &'a dyn Cluster,
    /// The clock, the randomness, the limits and the imports of the pass's one call.
    pub call: Call,
    pub scope: &'a NamespaceScope,
    /// That of the parent's CRD as installed, if it has one.
    pub schema: Option<&'a Schema>,
    pub options: Options,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The object has left the plugin's selection.
    pub deselected: bool,
    /// The plugin is unregistered, and only finishes with parents that are being deleted.
    pub retiring: bool,
    /// The parent was seen with the `orphan` finalizer, which may be gone again by now.
    pub seen_orphaning: bool,
    /// Changes whenever the plugin or its settings do.
    pub revision: u64,
    /// Report every answer that the plugin was given, as a recording needs.
    pub keep_answers: bool,
    /// Show what would happen in the end: no child waits for another, and a pause does not count.
    pub preview: bool,
    pub show_secrets: bool,
    /// Do no work on those of many children that were found to need none. The plan then lacks their bodies.
    pub skip_settled: bool,
}

/// A pass under way.
struct Run<'a> {
    pass: Pass<'a>,
    manifest: &'a Manifest,
    state: &'a mut ParentState,
    report: Report,
    children: Vec<Arc<Object>>,
    /// The children outside the parent's namespace, if the registration does not allow any.
    withheld: Vec<Arc<Object>>,
    /// The optional kinds in the reply that the cluster does not serve.
    absent_kinds: Vec<Kind>,
    /// Whether the pass has changed anything.
    wrote: bool,
}

/// What a pass has to say in its parent's status.
struct Conclusion {
    verdict: Verdict,
    /// The plugin's status, if it returned one.
    status: Option<Map<String, Value>>,
    /// When the plugin, a throttle or a wait wants the next pass.
    again_in: Option<Duration>,
    /// Whether a failure is retried with backoff, sooner than `again_in` if need be.
    backs_off: bool,
    requeue_on_status_change: bool,
}

/// Why a pass ends early.
enum Exit {
    /// There is nothing to report.
    Skip(Next),
    /// The view was outdated, and has been corrected.
    Outdated(String),
    Conclude(Conclusion),
}

impl Conclusion {
    fn of(verdict: Verdict) -> Self {
        Self {
            backs_off: matches!(verdict, Verdict::Failed(_)),
            verdict,
            status: None,
            again_in: None,
            requeue_on_status_change: false,
        }
    }
}

impl From<Problem> for Exit {
    fn from(problem: Problem) -> Self {
        Self::Conclude(Conclusion::of(Verdict::Failed(problem)))
    }
}

impl Pass<'_> {
    pub async fn run(self, guest: &impl Guest, parent: Arc<Object>, state: &mut ParentState) -> Report {
        let manifest = guest.manifest();
        state.begin_pass(&parent, manifest.role, self.options.revision);
        let is_leaving = self.options.deselected || parent.is_terminating();
        let report = Report::new(parent, Redactor::new(self.options.show_secrets));
        let mut run = Run {
            pass: self,
            manifest,
            state,
            report,
            children: Vec::new(),
            withheld: Vec::new(),
            absent_kinds: Vec::new(),
            wrote: false,
        };
        let ending = if is_leaving { run.release_parent(guest).await } else { run.reconcile(guest).await };
        run.end(ending).await
    }
}

impl Run<'_> {
    async fn reconcile(&mut self, guest: &impl Guest) -> Result<Conclusion, Exit> {
        if self.pass.options.retiring {
            return Err(Exit::Skip(Next::Never));
        }
        self.check_not_paused()?;
        // The finalizer is stored before anything is made that `finalize`, or the host itself, would have to undo.
        let needs_finalizer = self.needs_finalizer(&self.patch_record());
        self.set_finalizer(if needs_finalizer { Finalizer::Add } else { Finalizer::Remove }).await?;
        self.observe().await;
        let plan = self.call(guest, Function::Reconcile).await?.unwrap_or_default();
        self.carry_out(plan).await
    }

    fn needs_finalizer(&self, patched: &Record) -> bool {
        self.manifest.has(Hook::Finalize)
            || self.manifest.needs_outside_children()
            || patched.needs_finalizer(self.parent())
    }

    fn parent(&self) -> &Arc<Object> {
        &self.report.parent
    }

    fn check_not_paused(&self) -> Result<(), Exit> {
        if self.parent().is_paused() && !self.pass.options.preview {
            return Err(Exit::Conclude(Conclusion::of(Verdict::Paused)));
        }
        Ok(())
    }

    /// Gathers the children, in an order that depends on nothing but their names.
    async fn observe(&mut self) {
        let mut children = self.pass.cluster.cached_children(self.parent().name());
        for unwatched in &self.state.unwatched {
            // One that cannot be read now is found again when the plugin asks for it.
            let Ok(Some(found)) = self.pass.cluster.get(unwatched.kind(), unwatched.name()).await else { continue };
            match children.iter_mut().find(|cached| cached.kind() == found.kind() && cached.name() == found.name()) {
                Some(cached) if is_later(found.version(), cached.version()) => *cached = found,
                Some(_) => {}
                None => children.push(found),
            }
        }
        // In a rollout the watches cover the kinds of two versions.
        children.retain(|child| self.manifest.has_child_kind(child.kind()));
        let settled = self.extract_settled(&mut children);
        let owner = Owner::new(self.manifest, self.parent());
        children.retain(|child| !matches!(owner.ownership(child, &child.meta()), Ownership::Foreign(_)));
        children.extend(settled);
        children.sort_by(|a, b| {
            (&a.kind().kind, a.kind().group(), a.name()).cmp(&(&b.kind().kind, b.kind().group(), b.name()))
        });
        self.state.verified.retain(children.iter());
        self.children = children;
        self.withhold_outside_children();
    }

    fn plan(&self, desired: &Desired) -> Result<Plan, Problem> {
        self.in_context(|context| Plan::new(context, desired))
    }

    fn in_context<T>(&self, decide: impl FnOnce(&PlanContext) -> T) -> T {
        decide(&PlanContext {
            owner: &Owner::new(self.manifest, self.parent()),
            children: &self.children,
            scope: self.pass.scope,
            verified: &self.state.verified,
            settled: self.state.remembered.as_ref().map(|remembered| &remembered.settled),
        })
    }

    async fn set_finalizer(&mut self, change: Finalizer) -> Result<(), Exit> {
        let plugin = &self.manifest.name;
        // An object may come back into the selection between its `finalize` and its release.
        if parent::has_finalizer(self.parent(), plugin) == (change == Finalizer::Add)
            && !parent::is_finalized(self.parent(), plugin)
        {
            return Ok(());
        }
        self.patch_parent(parent::finalizer_patch(self.parent(), plugin, change), "finalizer").await
    }

    async fn patch_parent(&mut self, patch: Value, what: &str) -> Result<(), Exit> {
        let manager = keys::manager(&self.manifest.name);
        let written = self.pass.cluster.write(Write::to(self.parent(), Verb::Merge, &manager, patch)).await;
        self.after_parent_write(written, what).await
    }

    /// Goes on with the parent that a write to it answered with.
    async fn after_parent_write(&mut self, written: Result<Arc<Object>, ApiError>, what: &str) -> Result<(), Exit> {
        let cluster = self.pass.cluster;
        match written {
            Ok(parent) => {
                cluster.update_cache(Cache::Parents, None, Some(&parent));
                self.report.parent = parent;
                self.wrote = true;
                Ok(())
            }
            Err(error) if error.is_failed_precondition() => {
                self.refresh_parent().await;
                Err(Exit::Outdated("the parent has changed".into()))
            }
            Err(mut error) => {
                self.report.redactor.refusal(&mut error.message);
                Err(Problem::new(error.write_reason(), format!("the parent's {what} cannot be written: {error}"))
                    .into())
            }
        }
    }

    /// Corrects the cache's view of the parent, for the next pass.
    async fn refresh_parent(&self) {
        let (cluster, seen) = (self.pass.cluster, self.parent());
        if let Ok(live) = cluster.get(seen.kind(), seen.name()).await {
            cluster.update_cache(Cache::Parents, Some(seen), live.as_ref());
        }
    }

    fn add_event(&mut self, r#type: EventType, reason: &str, message: String) {
        self.report.events.push(Event { r#type, reason: reason.into(), message });
    }
}
