//! Counts the requests of one piece of work, so that they can be charged to its plugin.

use std::sync::atomic::{AtomicU32, Ordering};

/// Every attempt counts, and so does each page of a list.
#[derive(Debug, Default)]
pub struct Meter {
    writes: AtomicU32,
    others: AtomicU32,
}

impl Meter {
    /// Counts a request that changes an object other than an Event.
    pub(crate) fn count_write(&self) {
        self.writes.fetch_add(1, Ordering::Relaxed);
    }

    /// Counts a read, a dry run, a review, an Event or an outbound request.
    pub(crate) fn count_other(&self) {
        self.others.fetch_add(1, Ordering::Relaxed);
    }

    pub fn writes(&self) -> u32 {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn total(&self) -> u32 {
        self.writes() + self.others.load(Ordering::Relaxed)
    }
}
