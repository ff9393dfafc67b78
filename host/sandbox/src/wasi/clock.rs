//! Clocks that read the same when a call is replayed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use pintle_model::call::Limits;
use tokio::time::Instant;
use wasmtime::{Result, component::Resource};
use wasmtime_wasi::{
    HostWallClock,
    p2::{DynPollable, Pollable, bindings::clocks::monotonic_clock, subscribe},
};

use super::Wasi;

/// How far each reading moves the monotonic clock, so that a guest that polls it sees time pass.
const STEP_NANOS: u64 = 1000;

/// The wall clock, which always reads the call's `now-ms`.
pub struct FrozenClock(Duration);

impl FrozenClock {
    pub fn at(unix_ms: u64) -> Self {
        Self(Duration::from_millis(unix_ms))
    }
}

impl HostWallClock for FrozenClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

/// The monotonic clock, in nanoseconds. It starts at zero and moves only when the guest reads it or sleeps.
#[derive(Clone, Default)]
pub struct Clock(Arc<AtomicU64>);

impl Clock {
    fn peek(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl monotonic_clock::Host for Wasi {
    fn now(&mut self) -> Result<u64> {
        Ok(self.clock.0.fetch_add(STEP_NANOS, Ordering::Relaxed))
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(STEP_NANOS)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        self.subscribe_duration(when.saturating_sub(self.clock.peek()))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        // The call times out before a longer sleep would end, and the cap keeps the sum below from overflowing.
        let duration = Duration::from_nanos(nanos).min(2 * Limits::MAX_TIMEOUT);
        let sleep = self.table.push(Sleep {
            until: (nanos > 0).then(|| Instant::now() + duration),
            reading_after: self.clock.peek().saturating_add(nanos),
            clock: self.clock.clone(),
        })?;
        subscribe(&mut self.table, sleep)
    }
}

struct Sleep {
    until: Option<Instant>,
    reading_after: u64,
    clock: Clock,
}

#[wasmtime_wasi::async_trait]
impl Pollable for Sleep {
    async fn ready(&mut self) {
        if let Some(until) = self.until {
            tokio::time::sleep_until(until).await;
        }
        self.clock.0.fetch_max(self.reading_after, Ordering::Relaxed);
    }
}
