//! Keeps a burst of many plugins, as after a restart, from beginning all its passes at once.
//!
//! They would only queue at the API server, each with a connection, and the heap would never quite shrink again.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many passes may start at once, over all plugins, so that a restart does not flood the API server.
const PERMITS: usize = 32;
/// A pass that takes longer is waiting for something slow, which must not hold up other plugins.
const PERMIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct StartLimiter(Arc<Semaphore>);

/// The right to begin a pass.
pub struct Permit(Option<OwnedSemaphorePermit>);

impl Default for StartLimiter {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(PERMITS)))
    }
}

impl StartLimiter {
    /// Each plugin waits for one permit at a time, so they take turns.
    pub async fn enter(&self) -> Permit {
        Permit(self.0.clone().acquire_owned().await.ok())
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
            tokio::spawn(start_limiter.enter().await.hold_during(future::pending::<()>()));
        }
        assert!(start_limiter.enter().now_or_never().is_none());
        let began = tokio::time::Instant::now();
        assert_eq!(start_limiter.enter().await.hold_during(future::ready(7)).await, 7);
        assert_eq!(began.elapsed(), PERMIT_TIMEOUT);
    }
}
