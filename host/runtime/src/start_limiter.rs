//! Keeps a burst of many plugins, as after a restart, from beginning all its passes at once.
//!
//! They would only queue at the API server, each with a connection, and the heap would never quite shrink again.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many passes may start at once, over all plugins, so that a restart does not flood the API server.
const PERMITS: usize = 32;
/// Further permits for plugins that have no pass under way, so that an edit does not queue behind busy plugins.
const PERMITS_FOR_IDLE: usize = 4;
/// A pass that takes longer is waiting for something slow, which must not hold up other plugins.
const PERMIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct StartLimiter {
    common: Arc<Semaphore>,
    for_idle: Arc<Semaphore>,
}

/// The right to begin a pass.
pub struct Permit(Option<OwnedSemaphorePermit>);

impl Default for StartLimiter {
    fn default() -> Self {
        Self { common: Arc::new(Semaphore::new(PERMITS)), for_idle: Arc::new(Semaphore::new(PERMITS_FOR_IDLE)) }
    }
}

impl StartLimiter {
    /// Each plugin waits for one permit at a time, so they take turns.
    pub async fn enter(&self, passes_under_way: usize) -> Permit {
        let permit = tokio::select! {
            biased;
            permit = self.common.clone().acquire_owned() => permit,
            permit = self.for_idle.clone().acquire_owned(), if passes_under_way == 0 => permit,
        };
        Permit(permit.ok())
    }
}

impl Permit {
    /// Gives the permit back when `pass` ends, or after the timeout.
    pub async fn hold_during<T>(self, pass: impl Future<Output = T> + Unpin) -> T {
        let (Self(permit), mut pass) = (self, pass);
        let early = tokio::time::timeout(PERMIT_TIMEOUT, &mut pass).await;
        drop(permit);
        match early {
            Ok(ended) => ended,
            Err(_) => pass.await,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn passes_that_hang_fill_the_ramp_only_while_they_are_young() {
        let start_limiter = StartLimiter::default();
        for _ in 0..PERMITS {
            tokio::spawn(start_limiter.enter(1).await.hold_during(future::pending::<()>()));
        }
        assert!(start_limiter.enter(1).now_or_never().is_none());
        assert!(start_limiter.enter(0).now_or_never().is_some());
        let began = tokio::time::Instant::now();
        assert_eq!(start_limiter.enter(1).await.hold_during(future::ready(7)).await, 7);
        assert_eq!(began.elapsed(), PERMIT_TIMEOUT);
    }
}
