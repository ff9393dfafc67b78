//! The permission to write, which lapses unless it is extended.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

/// One term of leadership. The default never lapses, for a host that elects no leader.
#[derive(Clone, Debug, Default)]
pub struct Fence(Option<Arc<Mutex<Instant>>>);

impl Fence {
    /// A fence that allows no write, for a host that does not lead.
    pub fn closed() -> Self {
        Self::until(Instant::now())
    }

    pub(crate) fn until(deadline: Instant) -> Self {
        Self(Some(Arc::new(Mutex::new(deadline))))
    }

    /// Checked before every write, against the monotonic clock, so that a paused process finds it closed on waking.
    pub fn is_open(&self) -> bool {
        self.0.as_ref().is_none_or(|deadline| Instant::now() < *deadline.lock())
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.0.as_ref().map(|deadline| *deadline.lock())
    }

    /// Moves the deadline, unless it has passed: a term that has ended never resumes.
    pub(crate) fn move_to(&self, new: Instant) -> bool {
        let Some(mut deadline) = self.0.as_ref().map(|deadline| deadline.lock()) else { return true };
        let open = Instant::now() < *deadline;
        if open {
            *deadline = new;
        }
        open
    }
}

impl PartialEq for Fence {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_lapsed_term_cannot_be_extended() {
        let later = Instant::now() + Duration::from_secs(3600);
        let fence = Fence::until(later);
        assert!(fence.is_open() && fence.move_to(Instant::now()));
        assert!(!fence.move_to(later) && !fence.is_open());
    }
}
