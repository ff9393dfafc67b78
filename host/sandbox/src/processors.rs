//! How plugins share the processors.
//!
//! Short work runs where it is awaited, on a worker of the runtime. Long work is polled on another thread, so that
//! watches and other plugins go on. Once a plugin has computed much lately, all its work is polled on threads of lower
//! priority, which all such plugins take turns at.

use std::{
    future::{pending, poll_fn},
    panic::resume_unwind,
    pin::Pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, Wake, Waker},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::{Notify, Semaphore},
    task::JoinHandle,
};

use crate::ticker::TICK;

/// Work that has computed for this long leaves the worker.
const FIRST_SLICE: Duration = TICK;
/// A shorter poll holds up nobody, so it is not counted against its plugin.
const LONG_POLL: Duration = Duration::from_millis(1);
/// A plugin is heavy while its long polls add up to more than this, each counting half as much after every half-life.
const HEAVY: Duration = Duration::from_millis(500);
const HALF_LIFE: Duration = Duration::from_secs(10);
/// The host's own code, such as the parsing of a reply, cannot be interrupted. The next plugin waits no longer than this.
const LONGEST_TURN: Duration = Duration::from_millis(20);
/// How long a thread beside the workers waits for more work. The allocator holds some freed memory for each thread until it ends.
pub const THREAD_KEEP_ALIVE: Duration = Duration::from_secs(1);

tokio::task_local! {
    /// Set during a poll that [`CpuShare::run_beside`] has sent to another thread.
    static BESIDE: ();
}

/// The turns that heavy plugins take, one for every two processors.
pub struct Turns(Arc<Semaphore>);

impl Turns {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(half_the_processors())))
    }

    pub fn share(&self) -> CpuShare {
        CpuShare {
            turns: self.0.clone(),
            threads: Semaphore::new(half_the_processors()),
            recent: Mutex::new(RecentUse { time: Duration::ZERO, as_of: Instant::now() }),
        }
    }
}

fn half_the_processors() -> usize {
    thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1))
}

/// The processor time of one plugin's passes, or of its hooks.
pub struct CpuShare {
    turns: Arc<Semaphore>,
    /// How many of its polls may run beside the workers at once.
    threads: Semaphore,
    recent: Mutex<RecentUse>,
}

struct RecentUse {
    time: Duration,
    as_of: Instant,
}

impl RecentUse {
    fn now(&self) -> Duration {
        self.time.mul_f64(0.5_f64.powf(self.as_of.elapsed().div_duration_f64(HALF_LIFE)))
    }
}

impl CpuShare {
    /// Polls `work` here until it turns out to be long, or `is_large` says that it is about to be.
    pub async fn run<F>(&self, work: F, is_large: impl Fn() -> bool) -> F::Output
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let mut work = Box::pin(work);
        if self.is_heavy() {
            return self.run_beside(work).await;
        }
        let mut computed = Duration::ZERO;
        let short = poll_fn(|context| {
            let (poll, time) = timed(|| work.as_mut().poll(context));
            self.count(time);
            computed += time;
            match poll {
                Poll::Pending if computed >= FIRST_SLICE || is_large() => Poll::Ready(None),
                poll => poll.map(Some),
            }
        });
        match short.await {
            Some(outcome) => outcome,
            None => self.run_beside(work).await,
        }
    }

    /// Sends `work` to another thread for each poll. Between polls it takes no thread.
    pub async fn run_beside<F>(&self, mut work: Pin<Box<F>>) -> F::Output
    where
        F: Future<Output: Send> + Send + 'static,
    {
        // Work within such work stays where it is. It would be handed the turn that the outer work needs to poll it.
        if BESIDE.try_with(|()| ()).is_ok() {
            return work.await;
        }
        let woken = Arc::new(Woken(Notify::new()));
        loop {
            let (waker, runtime, span) = (Waker::from(woken.clone()), Handle::current(), tracing::Span::current());
            let poll_once = move || {
                let _entered = (runtime.enter(), span.enter());
                let mut context = Context::from_waker(&waker);
                let (poll, time) = timed(|| BESIDE.sync_scope((), || work.as_mut().poll(&mut context)));
                (work, poll, time)
            };
            let (returned, poll, time) = self.on_another_thread(poll_once).await;
            self.count(time);
            if let Poll::Ready(outcome) = poll {
                return outcome;
            }
            work = returned;
            woken.0.notified().await;
        }
    }

    async fn on_another_thread<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        // No semaphore here is ever closed, so every acquisition succeeds.
        let _thread = self.threads.acquire().await;
        if !self.is_heavy() {
            return joined(&mut tokio::task::spawn_blocking(job)).await;
        }
        let turn = self.turns.acquire().await;
        let mut job = LOW_PRIORITY.spawn_blocking(job);
        if let Ok(outcome) = tokio::time::timeout(LONGEST_TURN, joined(&mut job)).await {
            return outcome;
        }
        drop(turn);
        joined(&mut job).await
    }

    fn is_heavy(&self) -> bool {
        self.recent.lock().now() > HEAVY
    }

    fn count(&self, time: Duration) {
        if time >= LONG_POLL {
            let mut recent = self.recent.lock();
            *recent = RecentUse { time: recent.now() + time, as_of: Instant::now() };
        }
    }
}

/// Remembers a wake-up that comes while the work is away on another thread.
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// Only its pool of blocking threads is used. They are a pool of their own because no thread may raise its priority again.
static LOW_PRIORITY: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    builder.thread_name("pintle-heavy").thread_keep_alive(THREAD_KEEP_ALIVE).on_thread_start(lower_priority);
    builder.build().expect("a runtime with no drivers needs nothing of the system")
});

/// Only on Linux does each thread have a priority of its own.
fn lower_priority() {
    /// Such a thread gets a tenth of a processor that another wants too.
    const NICENESS: i32 = 10;
    if cfg!(target_os = "linux")
        && let Ok(usual) = rustix::process::getpriority_process(Some(rustix::process::getpid()))
    {
        let _ = rustix::process::setpriority_process(None, usual + NICENESS);
    }
}

async fn joined<T>(job: &mut JoinHandle<T>) -> T {
    match job.await {
        Ok(outcome) => outcome,
        Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
        // The runtime is shutting down, and drops this task next.
        Err(_) => pending().await,
    }
}

/// Measures processor time, so that a plugin is not blamed for a busy machine.
fn timed<T>(compute: impl FnOnce() -> T) -> (T, Duration) {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let began = now();
    (compute(), now().saturating_sub(began))
}

/// Ends the current poll, and asks for the next at once.
pub async fn end_poll() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
