//! A sign of life from a loop, which another thread can check.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A loop that has given no sign for this long is stuck. A healthy one gives one every few seconds.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Pulse(Arc<Mutex<Instant>>);

impl Default for Pulse {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }
}

impl Pulse {
    pub fn beat(&self) {
        *self.0.lock() = Instant::now();
    }

    pub fn is_stuck(&self) -> bool {
        self.0.lock().elapsed() > STUCK_AFTER
    }
}
