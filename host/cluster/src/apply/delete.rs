//! Deletes children.

use std::sync::Arc;

use futures::{StreamExt, stream};
use pintle_model::{object::Object, outcome::Outcome};

use super::{Applied, PARALLEL_WRITES, Report, Run, Stop};
use crate::api::Request;

impl Run<'_> {
    pub(super) async fn delete_all(&self, children: &[Arc<Object>], applied: &mut Applied) {
        if applied.stale.is_some() {
            return;
        }
        let deletions =
            stream::iter(0..children.len()).map(|index| async move { (index, self.delete(&children[index]).await) });
        let mut deletions = deletions.buffer_unordered(PARALLEL_WRITES);
        while let Some((index, deleted)) = deletions.next().await {
            let (outcome, live) = match deleted {
                Ok(lingering) => (Outcome::Deleted, lingering),
                Err(stop) => (applied.note(stop), Some(children[index].clone())),
            };
            applied.deletions.push(Report { id: children[index].id(), outcome, live, applied: false });
        }
    }

    /// Returns the child if it lingers, as one with finalizers or a grace period does.
    pub(super) async fn delete(&self, seen: &Arc<Object>) -> Result<Option<Arc<Object>>, Stop> {
        self.confirm_parent().await?;
        let kind = seen.kind();
        let answer = self.send_conditional(seen, |current| Request::delete(kind, current)).await??;
        // The answer is a Status, the object as it was, or the object as it now is.
        let lingering = Object::parse(kind, &answer).ok().filter(Object::is_terminating).map(Arc::new);
        self.cache(kind).refresh(seen, lingering.as_ref());
        Ok(lingering)
    }
}
