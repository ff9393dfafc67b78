//! Records a call, for a parent that asks for it.

use std::sync::Arc;

use pintle_model::call::{Call, Observed};

use super::Pass;
use crate::recording::{self, Function, RecordedCall, Reply, Tap};

impl Pass<'_> {
    /// Has the call's answers noted, if the parent is being recorded.
    pub(super) fn tap(&self, call: &mut Call) -> Option<Arc<Tap>> {
        let tap = recording::is_wanted(&self.parent).then(|| Tap::new(call.imports.clone()))?;
        call.imports = tap.clone();
        Some(tap)
    }

    pub(super) async fn record(&self, tap: &Tap, function: Function, call: &Call, children: &[Observed], reply: Reply) {
        let arguments = (self.parent.json(), children);
        let recorded = RecordedCall::new(&self.assignment.program, function, call, arguments, tap.take(), reply);
        // Boxed, so that the many passes that record nothing do not carry room for it.
        Box::pin(self.shared.recorder.keep(&self.parent, recorded)).await;
    }
}
