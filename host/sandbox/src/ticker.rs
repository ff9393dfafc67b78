//! The thread that interrupts running guests.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

/// How long a computing guest keeps a worker thread from other tasks. The first time may be an [`IDLE_TICK`] longer.
pub const TICK: Duration = Duration::from_millis(2);
/// The interval when no guest was running at the last check. Most calls take far less than a tick, so during a burst
/// of them the thread would wake every tick with nothing to interrupt.
const IDLE_TICK: Duration = Duration::from_millis(10);

/// Advances the engines' epochs while guest code runs, and sleeps otherwise. It is a thread of its own because the
/// guests may occupy every worker of the runtime.
pub struct Ticker {
    /// Only `None` while dropping.
    running: Option<Arc<AtomicUsize>>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engines: Vec<Engine>) -> io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let thread = thread::Builder::new().name("pintle-ticker".into()).spawn(move || {
            while let Some(count) = watched.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if count == 0 {
                    thread::park();
                }
                thread::sleep(if count == 0 { IDLE_TICK } else { TICK });
                engines.iter().for_each(Engine::increment_epoch);
            }
        })?;
        Ok(Self { running: Some(running), thread: thread.thread().clone() })
    }

    /// Keeps the epoch advancing for as long as `run` takes.
    pub fn during<T>(&self, run: impl FnOnce() -> T) -> T {
        let _running = self.running.as_deref().map(|count| {
            if count.fetch_add(1, Ordering::SeqCst) == 0 {
                // This makes a system call only if the thread is parked.
                self.thread.unpark();
            }
            Running(count)
        });
        run()
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.running = None;
        self.thread.unpark();
    }
}

struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}
