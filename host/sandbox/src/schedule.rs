//! How plugins share the instance pool and the processors.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    thread,
    time::{Duration, Instant},
};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::{Semaphore, SemaphorePermit},
};
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::ticker::{TICK, Ticker};

/// A call that has computed for this long continues in its plugin's slow lane.
const FIRST_SLICE: Duration = TICK;

/// What all plugins draw on.
pub struct Scheduler {
    slots: Semaphore,
    /// Taken by every call but one of each plugin. Since these are fewer than half the slots, the rest are left for
    /// plugins that have no call running.
    spare: Semaphore,
    lane_width: usize,
    ticker: Ticker,
}

impl Scheduler {
    pub fn new(engine: &Engine, slots: u32) -> io::Result<Self> {
        let slots = slots as usize;
        Ok(Self {
            slots: Semaphore::new(slots),
            spare: Semaphore::new((slots - 1) / 2),
            lane_width: thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1)),
            ticker: Ticker::start(engine)?,
        })
    }

    pub fn share(self: &Arc<Self>) -> Share {
        Share { all: self.clone(), own: Semaphore::new(1), slow_lane: Semaphore::new(self.lane_width) }
    }
}

/// One plugin's part of the [`Scheduler`].
pub struct Share {
    all: Arc<Scheduler>,
    own: Semaphore,
    /// Long calls take turns here, a tick each, so together they never fill more than half the processors.
    slow_lane: Semaphore,
}

/// The right to one instance. It must outlive the instance's store.
pub struct Slot<'a> {
    _permits: [Option<SemaphorePermit<'a>>; 2],
}

impl Share {
    pub async fn slot(&self) -> Slot<'_> {
        // No semaphore here is ever closed, so every acquisition succeeds.
        let turn = tokio::select! {
            biased;
            own = self.own.acquire() => own,
            spare = self.all.spare.acquire() => spare,
        };
        Slot { _permits: [turn.ok(), self.all.slots.acquire().await.ok()] }
    }

    /// Drives `call`, whose store `preemption` was installed on, giving way to other tasks at every tick.
    pub async fn run<T>(&self, preemption: &Preemption, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        let mut computed = Duration::ZERO;
        loop {
            let turn = if computed < FIRST_SLICE { None } else { self.slow_lane.acquire().await.ok() };
            let start = Instant::now();
            let step = poll_fn(|context| {
                let mut step = || self.all.ticker.during(|| call.as_mut().poll(context));
                Poll::Ready(if turn.is_some() { beside_the_runtime(step) } else { step() })
            });
            if let Poll::Ready(outcome) = step.await {
                return outcome;
            }
            computed += start.elapsed();
            if preemption.0.swap(false, Ordering::Relaxed) {
                // The turn is kept meanwhile. Were the next long call runnable, the worker would never run dry, and
                // only then does it look at its sockets and timers.
                tokio::task::yield_now().await;
            } else {
                // It waits in an import, which has this task's waker.
                drop(turn);
                futures::pending!();
            }
        }
    }
}

/// Hands this thread's other tasks to another thread meanwhile, if the runtime can have more than one.
fn beside_the_runtime<T>(compute: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(compute),
        _ => compute(),
    }
}

/// Suspends a store's guest at every tick, and tells [`Share::run`] that it can go on at once.
pub struct Preemption(Arc<AtomicBool>);

impl Preemption {
    pub fn install<T>(store: &mut Store<T>) -> Self {
        let preempted = Arc::new(AtomicBool::new(false));
        let flag = preempted.clone();
        // The next tick may be a moment away. A short call that gave way to it would hold its slot, and keep that
        // slot's pages resident, for as long as the runtime has other work.
        store.set_epoch_deadline(2);
        store.epoch_deadline_callback(move |_| {
            flag.store(true, Ordering::Relaxed);
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(async { futures::pending!() })))
        });
        Self(preempted)
    }
}
