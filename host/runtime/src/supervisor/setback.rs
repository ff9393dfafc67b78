//! A failed attempt to run something, and when to make the next.

use std::time::Duration;

use pintle_model::reply::Problem;
use tokio::time::Instant;

use super::load::Asked;
use crate::backoff;

/// So that a right, a CRD or an image that arrives is picked up soon.
const MAX_BACKOFF: Duration = Duration::from_secs(10);

pub struct Setback {
    pub asked: Asked,
    pub problem: Problem,
    pub retry_at: Instant,
    failures: u32,
}

impl Setback {
    /// Whether `asked` is still to be left alone.
    pub fn holds(this: Option<&Self>, asked: &Asked) -> bool {
        this.is_some_and(|setback| setback.asked == *asked && Instant::now() < setback.retry_at)
    }

    pub fn note(slot: &mut Option<Self>, asked: &Asked, outcome: Result<(), Problem>) {
        let before = slot.take().filter(|before| before.asked == *asked);
        let Err(problem) = outcome else { return };
        if before.as_ref().is_none_or(|before| before.problem != problem) {
            tracing::warn!(reason = problem.reason, cause = problem.message, "plugin not loaded");
        }
        let failures = before.map_or(1, |before| before.failures.saturating_add(1));
        let retry_at = Instant::now() + backoff::after(failures, MAX_BACKOFF);
        *slot = Some(Self { asked: asked.clone(), problem, failures, retry_at });
    }
}
