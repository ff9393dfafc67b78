//! What becomes of a reply's memory, and of the work on it, after the call.

use std::{future::poll_fn, sync::Arc, task::Poll};

use parking_lot::Mutex;
use pintle_budget::Reservation;

use crate::{
    footprint::Footprint,
    limits::MIB,
    processors::{CpuShare, end_poll},
};

/// A reply that takes more than this once parsed takes over a millisecond to parse.
const LARGE_REPLY: usize = MIB;

tokio::task_local! {
    static LAST: Arc<Mutex<LastReply>>;
}

#[derive(Default)]
struct LastReply {
    memory: Option<Reservation>,
    /// Set once a reply is large.
    cpu: Option<Arc<CpuShare>>,
}

/// Runs `work`, which calls plugins one after another and acts on their replies.
///
/// Each reply stays charged to the memory budget until the next call or the end of `work`. After a large reply, the
/// rest of `work` leaves the runtime's workers and counts as the plugin's own computing. Without this function, a reply
/// is charged only until its call returns.
pub async fn with_replies<F>(work: F) -> F::Output
where
    F: Future<Output: Send> + Send + 'static,
{
    let last = Arc::<Mutex<LastReply>>::default();
    let mut work = Box::pin(LAST.scope(last.clone(), work));
    let while_small = poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Ready(outcome) => Poll::Ready(Ok(outcome)),
        Poll::Pending => last.lock().cpu.take().map_or(Poll::Pending, |cpu| Poll::Ready(Err(cpu))),
    });
    match while_small.await {
        Ok(outcome) => outcome,
        Err(cpu) => cpu.run_beside(work).await,
    }
}

pub async fn hold(memory: Reservation, footprint: &Footprint, cpu: &Arc<CpuShare>) {
    let Ok(last) = LAST.try_with(Arc::clone) else { return };
    last.lock().memory = Some(memory);
    if footprint.total() > LARGE_REPLY {
        last.lock().cpu = Some(cpu.clone());
        end_poll().await;
    }
}

pub fn release() {
    let _ = LAST.try_with(|last| last.lock().memory = None);
}
