//! Returns freed memory to the system.
//!
//! mimalloc does so only in the course of later allocations, so a host that falls idle would stay at its peak.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Less than a controller waits before it finds itself idle, so the thread which that wakes always collects.
const INTERVAL: Duration = Duration::from_secs(1);

/// For a worker thread that is about to sleep.
pub fn give_back() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() >= INTERVAL {
        LAST.set(Instant::now());
        mimalloc::collect(true);
    }
}
