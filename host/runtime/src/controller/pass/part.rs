//! Parts with a parent that is being deleted, or that has left the selection.

use pintle_cluster::{apply::NAMESPACE_TERMINATING, events, parent, pluginstatus};
use pintle_model::{
    call::{Event, EventType},
    keys,
    manifest::{Hook, Role},
    plan::Plan,
    reply::Progress,
    status::Verdict,
    text,
};

use super::{Conclusion, Exit, Next, Pass, holds_finalizer};

impl Pass<'_> {
    pub(super) async fn part(&mut self) -> Result<Conclusion, Exit> {
        let (dying, held) = (self.parent.is_terminating(), holds_finalizer(&self.parent, self.manifest));
        if dying && !held || !dying && self.assignment.retiring {
            return Err(Exit::Quietly(Next::Forget));
        }
        // An owner's selector only says who is responsible. The object lives on, and so do its children.
        if dying || self.manifest.role == Role::Decorator {
            self.observe();
            // Even of a paused parent, since a restart could forget it.
            self.record_orphaning().await?;
            self.check_not_paused()?;
            let finalizes =
                held && self.manifest.has(Hook::Finalize) && !parent::is_finalized(&self.parent, &self.manifest.name);
            if finalizes {
                self.finalize().await?;
                self.observe();
            }
            let farewell = self.in_situation(Plan::farewell);
            // Called again without the children that are about to go, `finalize` would start over, or never end.
            if finalizes && !farewell.removals().is_empty() {
                let written = parent::mark_finalized(&self.shared.api, &self.parent, &self.manifest.name).await;
                self.take_in(written, "annotations").await?;
            }
            let farewell = self.carry_out(&farewell).await?;
            if matches!(farewell.verdict, Verdict::Failed(_)) {
                return Ok(farewell);
            }
        }
        self.set_finalizer(false).await?;
        Err(Exit::Quietly(Next::Forget))
    }

    /// Succeeds once the parent may go.
    async fn finalize(&mut self) -> Result<(), Exit> {
        let was_told = self.refused_by_namespace().is_some();
        let Progress::Pending(desired) = self.call_finalize().await? else { return Ok(()) };
        let plan = self.plan(&desired)?;
        let conclusion = self.carry_out(&plan).await?;
        // The plugin has seen the refusal and still wants what can never be made. The namespace must not wait for ever.
        match self.refused_by_namespace().filter(|_| was_told) {
            Some(skipped) => self.announce_skipped(skipped).await,
            None => return Err(Exit::With(conclusion)),
        }
        Ok(())
    }

    fn refused_by_namespace(&self) -> Option<String> {
        let refused = self.memory.write_failures.iter().filter(|(id, problem)| {
            problem.reason == NAMESPACE_TERMINATING && id.namespace.as_deref() == Some(self.parent.name().namespace())
        });
        Some(text::some_of(refused.map(|(id, _)| id), ", ")).filter(|ids| !ids.is_empty())
    }

    /// A terminating namespace takes no Event, so this one goes on the PluginStatus.
    async fn announce_skipped(&self, skipped: String) {
        let message = format!(
            "{} was let go unfinalized: its namespace is being deleted, so {skipped} could not be made",
            self.parent
        );
        tracing::warn!("{message}");
        let api = self.shared.host.api.fenced(self.shared.fence.clone());
        if let Ok(Some(status)) = api.get(&pluginstatus::kind(), &self.shared.registration).await {
            let event = Event { r#type: EventType::Warning, reason: "FinalizeSkipped".into(), message };
            events::record(&api, &status, &self.manifest.name, &event).await;
        }
    }

    /// The garbage collector drops the `orphan` finalizer as soon as it is done, so the wish is stored before that.
    async fn record_orphaning(&mut self) -> Result<(), Exit> {
        let seen = self.shared.orphaning.lock().contains(self.parent.uid());
        if (seen || self.in_situation(|situation| situation.is_orphaning())) && !self.parent.meta().is_set(keys::ORPHAN)
        {
            let written = parent::mark_orphaning(&self.shared.api, &self.parent, &self.manifest.name).await;
            self.take_in(written, "annotations").await?;
        }
        Ok(())
    }
}
