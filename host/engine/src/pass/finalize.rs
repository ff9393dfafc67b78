//! Lets go of a parent that is being deleted, or that has left the selection.

use pintle_model::{
    keys,
    manifest::{Hook, Role},
    plan::Plan,
    status::Verdict,
    text,
};
use serde_json::json;

use super::{Conclusion, Exit, Next, Run};
use crate::{
    Function, Guest,
    execute::NAMESPACE_TERMINATING,
    parent::{self, Finalizer},
};

impl Run<'_> {
    pub(super) async fn release_parent(&mut self, guest: &impl Guest) -> Result<Conclusion, Exit> {
        let is_deleted = self.parent().is_terminating();
        let has_finalizer = parent::has_finalizer(self.parent(), &self.manifest.name);
        let is_ours_to_finish = if is_deleted { has_finalizer } else { !self.pass.options.retiring };
        if !is_ours_to_finish {
            return Err(Exit::Skip(Next::Forget));
        }
        // An owner's selector only says who is responsible. The object lives on, and so do its children.
        if is_deleted || self.manifest.role == Role::Decorator {
            self.clean_up(guest, has_finalizer).await?;
        } else if self.has_patched() {
            // Its patches cannot stay, since no garbage collector would remove them once it is deleted.
            self.check_not_paused()?;
            self.release_all_patches().await?;
        }
        self.set_finalizer(Finalizer::Remove).await?;
        Err(Exit::Skip(Next::Forget))
    }

    /// Succeeds once `finalize` is done and the children that waited for it are deleted.
    async fn clean_up(&mut self, guest: &impl Guest, has_finalizer: bool) -> Result<(), Exit> {
        let plugin = &self.manifest.name;
        let relisted = self.relist_outside_children().await;
        self.observe().await;
        // This is stored even on a paused parent, since a restart could forget it.
        self.record_orphaning().await?;
        self.check_not_paused()?;
        relisted?;
        self.check_nothing_is_stranded()?;

        let must_finalize =
            has_finalizer && self.manifest.has(Hook::Finalize) && !parent::is_finalized(self.parent(), plugin);
        if must_finalize {
            self.finalize(guest).await?;
            self.observe().await;
        }
        let cleanup = self.in_context(Plan::cleanup);
        // Called again without the children that are about to go, `finalize` would start over, or never end.
        if must_finalize && (!cleanup.removals().is_empty() || !self.patch_record().is_empty()) {
            let uid = self.parent().uid().to_owned();
            self.annotate_parent(&keys::finalized(plugin), &uid).await?;
        }
        let conclusion = self.carry_out(cleanup).await?;
        if matches!(conclusion.verdict, Verdict::Failed(_)) { Err(Exit::Conclude(conclusion)) } else { Ok(()) }
    }

    /// Succeeds once the parent may go.
    async fn finalize(&mut self, guest: &impl Guest) -> Result<(), Exit> {
        let was_told = self.refused_by_namespace().is_some();
        let Some(plan) = self.call(guest, Function::Finalize).await? else { return Ok(()) };
        let is_last = plan.extensions().done;
        let mut conclusion = self.carry_out(plan).await?;
        let is_complete = self.report.executed.as_ref().is_some_and(|(_, execution)| !execution.pruning_waits);
        if is_last && is_complete && conclusion.verdict.problem().is_none() {
            conclusion.verdict.texts_mut().for_each(|text| self.report.redactor.text(text));
            return self.write_status(&conclusion).await;
        }
        match self.refused_by_namespace() {
            // The plugin has seen the refusal and still wants what can never be made. The namespace must not wait for ever.
            Some(skipped) if was_told => {
                let parent = self.parent();
                self.report.finalize_skipped = Some(format!(
                    "{parent} was let go unfinalized: its namespace is being deleted, so {skipped} could not be made"
                ));
                Ok(())
            }
            _ => Err(Exit::Conclude(conclusion)),
        }
    }

    /// Names the children that the last pass could not create because the parent's namespace is being deleted.
    fn refused_by_namespace(&self) -> Option<String> {
        let home = self.parent().name().namespace();
        let refused = (self.state.write_failures.iter())
            .filter(|(id, problem)| problem.reason == NAMESPACE_TERMINATING && id.namespace.as_deref() == Some(home));
        Some(text::some_of(refused.map(|(id, _)| id), ", ")).filter(|ids| !ids.is_empty())
    }

    /// The garbage collector drops the `orphan` finalizer as soon as it is done, so the wish is stored before that.
    async fn record_orphaning(&mut self) -> Result<(), Exit> {
        let is_orphaning = self.pass.options.seen_orphaning || self.in_context(|context| context.is_orphaning());
        if is_orphaning && !self.parent().is_set(keys::ORPHAN) {
            self.annotate_parent(keys::ORPHAN, "true").await?;
        }
        Ok(())
    }

    async fn annotate_parent(&mut self, key: &str, value: &str) -> Result<(), Exit> {
        self.patch_parent(json!({"metadata": {"annotations": {key: value}}}), "annotations").await
    }
}
