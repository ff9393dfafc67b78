//! Deletes children.

use std::sync::Arc;

use futures::{StreamExt, stream};
use pintle_model::{object::Object, outcome::Outcome, owner::orphans_dependents};

use super::{ChildReport, Execution, Executor, PARALLEL_WRITES, Stop};
use crate::cluster::{Cache, Dependents};

impl Executor<'_> {
    pub(super) async fn delete_all(&self, children: &[Arc<Object>], execution: &mut Execution) {
        if execution.outdated.is_some() {
            return;
        }
        let deletions = stream::iter(0..children.len()).map(|index| {
            let child = &children[index];
            self.delete(child, if orphans_dependents(child) { Dependents::Orphan } else { Dependents::Delete })
        });
        let results: Vec<_> = deletions.buffered(PARALLEL_WRITES).collect().await;
        for (child, result) in children.iter().zip(results) {
            let report = |live| ChildReport::new(child.id(), Outcome::Deleted, live);
            let report = match result {
                Ok(lingering) => report(lingering),
                Err(stop) => execution.stopped(report(Some(child.clone())), stop),
            };
            execution.deletions.push(report);
        }
    }

    /// Returns the child if it lingers, as one with finalizers or a grace period does.
    pub(super) async fn delete(&self, seen: &Arc<Object>, dependents: Dependents) -> Result<Option<Arc<Object>>, Stop> {
        self.confirm_view().await?;
        let cluster = self.cluster;
        let lingering = self
            .send_conditional(seen, |current| Box::pin(async move { cluster.delete(&current, dependents).await }))
            .await?;
        cluster.update_cache(Cache::Children, Some(seen), lingering.as_ref());
        Ok(lingering)
    }
}
