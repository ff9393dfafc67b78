//! Keeps a burst of many plugins, as after a restart, from beginning all its passes at once.
//!
//! They would only queue at the API server, each with a connection, and the heap would never quite shrink again.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Young passes of all plugins together.
const PLACES: usize = 32;
/// A pass that is older waits for something slow, which must not hold up other plugins.
const YOUTH: Duration = Duration::from_millis(500);

pub struct Ramp(Arc<Semaphore>);

/// The right to begin a pass.
pub struct Place(Option<OwnedSemaphorePermit>);

impl Default for Ramp {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(PLACES)))
    }
}

impl Ramp {
    /// Each plugin waits for one place at a time, so they take turns.
    pub async fn enter(&self) -> Place {
        Place(self.0.clone().acquire_owned().await.ok())
    }
}

impl Place {
    /// Gives the place back when `pass` ends or grows old.
    pub async fn hold_during<T>(self, pass: impl Future<Output = T> + Unpin) -> T {
        let (Self(permit), mut pass) = (self, pass);
        let early = tokio::time::timeout(YOUTH, &mut pass).await;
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
        let ramp = Ramp::default();
        for _ in 0..PLACES {
            tokio::spawn(ramp.enter().await.hold_during(future::pending::<()>()));
        }
        assert!(ramp.enter().now_or_never().is_none());
        let began = tokio::time::Instant::now();
        assert_eq!(ramp.enter().await.hold_during(future::ready(7)).await, 7);
        assert_eq!(began.elapsed(), YOUTH);
    }
}
