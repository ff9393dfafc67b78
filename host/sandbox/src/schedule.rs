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

/// A call that has computed for this long counts as a long call, and needs a permit to go on.
const FIRST_SLICE: Duration = TICK;

/// The instance slots and the ticker, which all plugins share.
pub struct Scheduler {
    slots: Semaphore,
    /// A plugin's second and further concurrent calls each need one of these permits. There are fewer of them than half
    /// the slots, so busy plugins always leave slots for a plugin that has no call running.
    spare: Semaphore,
    max_long_calls: usize,
    ticker: Ticker,
}

impl Scheduler {
    pub fn new(engine: &Engine, slots: u32) -> io::Result<Self> {
        let slots = slots as usize;
        Ok(Self {
            slots: Semaphore::new(slots),
            spare: Semaphore::new((slots - 1) / 2),
            max_long_calls: thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1)),
            ticker: Ticker::start(engine)?,
        })
    }

    pub fn for_plugin(self: &Arc<Self>) -> PluginScheduler {
        PluginScheduler {
            all: self.clone(),
            first_call: Semaphore::new(1),
            long_calls: Semaphore::new(self.max_long_calls),
        }
    }
}

/// One plugin's part of the [`Scheduler`].
pub struct PluginScheduler {
    all: Arc<Scheduler>,
    /// One call of each plugin needs no spare permit.
    first_call: Semaphore,
    /// The plugin's long calls take turns at these permits, a tick each, so they use at most half the processors.
    long_calls: Semaphore,
}

/// The permits for one instance. They must outlive the instance's store.
pub struct Slot<'a> {
    _permits: [Option<SemaphorePermit<'a>>; 2],
}

impl PluginScheduler {
    pub async fn slot(&self) -> Slot<'_> {
        // No semaphore here is ever closed, so every acquisition succeeds.
        let permit = tokio::select! {
            biased;
            first = self.first_call.acquire() => first,
            spare = self.all.spare.acquire() => spare,
        };
        Slot { _permits: [permit.ok(), self.all.slots.acquire().await.ok()] }
    }

    /// Drives `call`, whose store `preemption` was installed on, giving way to other tasks at every tick.
    pub async fn run<T>(&self, preemption: &Preemption, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        let mut computed = Duration::ZERO;
        loop {
            let permit = if computed < FIRST_SLICE { None } else { self.long_calls.acquire().await.ok() };
            let start = Instant::now();
            let step = poll_fn(|context| {
                let mut step = || self.all.ticker.during(|| call.as_mut().poll(context));
                Poll::Ready(if permit.is_some() { off_the_worker(step) } else { step() })
            });
            if let Poll::Ready(outcome) = step.await {
                return outcome;
            }
            computed += start.elapsed();
            if preemption.0.swap(false, Ordering::Relaxed) {
                // The permit is held across the yield. A Tokio worker polls its sockets and timers when it has no task
                // to run, and it would always have one if the next long call could start now.
                tokio::task::yield_now().await;
            } else {
                // The guest is waiting in an import, which will wake this task.
                drop(permit);
                futures::pending!();
            }
        }
    }
}

/// Hands this thread's other tasks to another thread meanwhile, if the runtime can have more than one.
fn off_the_worker<T>(compute: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(compute),
        _ => compute(),
    }
}

/// Suspends a store's guest at every tick, and tells [`PluginScheduler::run`] that the guest can resume at once.
pub struct Preemption(Arc<AtomicBool>);

impl Preemption {
    pub fn install<T>(store: &mut Store<T>) -> Self {
        let preempted = Arc::new(AtomicBool::new(false));
        let flag = preempted.clone();
        // The first deadline is two ticks away, because the next tick may come at once. A short call that yielded to it
        // would hold its slot, and keep that slot's pages resident, for as long as the runtime has other work.
        store.set_epoch_deadline(2);
        store.epoch_deadline_callback(move |_| {
            flag.store(true, Ordering::Relaxed);
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(async { futures::pending!() })))
        });
        Self(preempted)
    }
}
