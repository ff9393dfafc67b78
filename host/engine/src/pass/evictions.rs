//! What a parent says of its evictions, and when it tries a refused one again.

use std::time::Duration;

use pintle_model::{
    call::{EventType, Health},
    id::ObjectKey,
    outcome::Outcome,
    text,
};

use super::Run;
use crate::execute::Execution;

/// Nothing tells the host when a budget has room again. `kubectl drain` waits as long.
pub(super) const EVICTION_POLL: Duration = Duration::from_secs(5);

/// Each Pod whose eviction a disruption budget refused, with the server's words.
fn refused(execution: &Execution) -> impl Iterator<Item = (ObjectKey, &String)> {
    execution.evictions.iter().filter_map(|report| match &report.outcome {
        Outcome::Skipped(cause) => Some((report.id.key(), cause)),
        _ => None,
    })
}

pub(super) fn notes(execution: &Execution) -> impl Iterator<Item = String> {
    refused(execution).map(|(pod, cause)| format!("{pod} is not evicted yet: {cause}"))
}

pub(super) fn unready(execution: &Execution) -> impl Iterator<Item = (ObjectKey, Health)> {
    refused(execution).map(|(pod, _)| (pod, Health::Progressing("it waits to be evicted".into())))
}

impl Run<'_> {
    /// An Event marks the start of a wait, since a decorator has no status.
    pub(super) fn report_evictions(&mut self, execution: &Execution) {
        let evicted = execution.evictions.iter().filter(|report| report.outcome == Outcome::Evicted);
        let evicted = text::some_of(evicted.map(|report| &report.id), ", ");
        if !evicted.is_empty() {
            self.add_event(EventType::Normal, "Evicted", format!("{evicted} evicted"));
        }
        let waiting = text::some_of(notes(execution), "; ");
        let waited = std::mem::replace(&mut self.state.eviction_waits, !waiting.is_empty());
        if self.state.eviction_waits && !waited {
            self.add_event(EventType::Normal, "EvictionWaits", waiting);
        }
    }
}
