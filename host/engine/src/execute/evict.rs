//! Evicts Pods, as far as their disruption budgets allow.

use pintle_model::{outcome::Outcome, plan::Eviction};

use super::{ChildReport, Execution, Executor, Stop};

impl Executor<'_> {
    /// One after the other, so that a budget's last place goes to the Pod that the plugin named first.
    pub(super) async fn evict_all(&self, evictions: &[Eviction], execution: &mut Execution) {
        for eviction in evictions {
            if execution.outdated.is_some() {
                return;
            }
            let untouched = || ChildReport::new(eviction.id(), Outcome::Unchanged, None);
            let report = self.evict(eviction).await.unwrap_or_else(|stop| execution.stopped(untouched(), stop));
            execution.evictions.push(report);
        }
    }

    async fn evict(&self, eviction: &Eviction) -> Result<ChildReport, Stop> {
        let mut report = ChildReport::new(eviction.id(), Outcome::Unchanged, None);
        // The server spares a namesake by itself, but only after it has charged the eviction to that one's budget.
        // So the Pod is read first, if the plugin has the right to.
        let pods = Eviction::kind();
        if self.owner.manifest.kinds().any(|kind| *kind == pods) {
            report.live = self.cluster.get(&pods, &eviction.name).await?;
            if report.live.as_ref().is_none_or(|pod| pod.uid() != eviction.uid || pod.is_terminating()) {
                return Ok(report);
            }
        }
        self.confirm_view().await?;
        report.outcome = match self.cluster.evict(eviction).await {
            Ok(()) => Outcome::Evicted,
            Err(error) if error.is_disruption_refused() => Outcome::Skipped(error.message),
            // A budget that keeps changing is a conflict too, but the Pod is then still there.
            Err(error) if error.is_absent() || error.is_conflict() && error.message.contains("UID") => {
                Outcome::Unchanged
            }
            Err(error) => return Err(error.into()),
        };
        Ok(report)
    }
}
