//! Limits the memory that request bodies take together, since anyone who can reach the port can send one.

use std::{sync::Arc, time::Duration};

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A body of up to this size is not charged, so an ordinary review never waits for large ones. The limit on
/// connections bounds the total.
pub const FREE_BYTES: usize = 64 << 10;

/// Bytes are charged as they arrive, so a client that declares a large body and sends nothing holds nothing.
pub struct BodyBudget {
    shared_bytes: Arc<Semaphore>,
    /// Once the shared bytes are taken, one body at a time may be read to its end. Otherwise several half-read bodies
    /// would wait for each other until they all timed out.
    overflow: Arc<Mutex<()>>,
}

/// A body that stays charged to the budget until it is dropped.
#[derive(Default)]
pub struct ChargedBody {
    bytes: Vec<u8>,
    charge: Option<OwnedSemaphorePermit>,
    overflow: Option<OwnedMutexGuard<()>>,
}

impl ChargedBody {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl BodyBudget {
    pub fn new(shared_bytes: usize) -> Self {
        Self { shared_bytes: Arc::new(Semaphore::new(shared_bytes)), overflow: Arc::default() }
    }

    /// Gives `None` if the body is longer than `limit`, is cut off, or takes too long.
    pub async fn read(&self, mut body: Body, limit: usize) -> Option<ChargedBody> {
        let read_all = async {
            let mut read = ChargedBody::default();
            while let Some(frame) = body.frame().await {
                let data = frame.ok()?.into_data().unwrap_or_default();
                let length = read.bytes.len() + data.len();
                let still_to_come = usize::try_from(body.size_hint().lower()).ok()?;
                if length.saturating_add(still_to_come) > limit {
                    return None;
                }
                if length > FREE_BYTES && read.overflow.is_none() {
                    self.charge(&mut read, data.len().try_into().ok()?).await;
                }
                if length > FREE_BYTES {
                    // The buffer doubles as it grows.
                    pintle_budget::charge(2 * data.len()).await;
                }
                read.bytes.extend_from_slice(&data);
            }
            Some(read)
        };
        tokio::time::timeout(READ_TIMEOUT, read_all).await.ok()?
    }

    async fn charge(&self, body: &mut ChargedBody, bytes: u32) {
        let permit = match self.shared_bytes.clone().try_acquire_many_owned(bytes) {
            Ok(permit) => permit,
            Err(_) => tokio::select! {
                Ok(permit) = self.shared_bytes.clone().acquire_many_owned(bytes) => permit,
                overflow = self.overflow.clone().lock_owned() => {
                    body.overflow = Some(overflow);
                    return;
                }
            },
        };
        match &mut body.charge {
            Some(charge) => charge.merge(permit),
            None => body.charge = Some(permit),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use futures::{StreamExt, future::join_all, stream};

    use super::*;

    const LIMIT: usize = 16 * FREE_BYTES;

    /// Arrives in pieces, a millisecond apart.
    fn arriving(length: usize) -> Body {
        Body::from_stream(stream::iter(0..length / FREE_BYTES).then(async |_| {
            tokio::time::sleep(Duration::from_millis(1)).await;
            io::Result::Ok(vec![0; FREE_BYTES])
        }))
    }

    #[tokio::test(start_paused = true)]
    async fn bodies_that_do_not_fit_together_are_read_in_turn() {
        let budget = BodyBudget::new(LIMIT);
        let read = async |_| budget.read(arriving(LIMIT), LIMIT).await.map(|body| body.bytes.len());
        assert_eq!(join_all((0..5).map(read)).await, [Some(LIMIT); 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_budget_refuses_a_large_body_and_still_takes_a_small_one() {
        let budget = BodyBudget::new(LIMIT);
        let held = [budget.read(arriving(LIMIT), LIMIT).await, budget.read(arriving(LIMIT), LIMIT).await];
        assert!(held.iter().all(Option::is_some));
        assert!(budget.read(arriving(LIMIT), LIMIT).await.is_none());
        assert!(budget.read(arriving(FREE_BYTES), LIMIT).await.is_some());

        drop(held);
        assert!(budget.read(arriving(LIMIT), LIMIT).await.is_some());
        assert!(budget.read(arriving(2 * LIMIT), LIMIT).await.is_none());
    }
}
