//! Slows the rewriting of one object, so that neither a rival nor a plugin that never settles can make a hot loop.

use std::{
    hash::{BuildHasher, Hash},
    time::{Duration, Instant},
};

use foldhash::HashMap;

/// So many writes at once, then one for each interval.
#[derive(Clone, Copy, Hash)]
pub struct Allowance {
    burst: u32,
    interval: Duration,
}

/// For putting back what someone else changed or deleted.
pub const REPAIRS: Allowance = Allowance { burst: 5, interval: Duration::from_secs(10) };
/// For changes that the plugin asks for while its parent stays the same. A state machine may take many steps.
pub const UPDATES: Allowance = Allowance { burst: 30, interval: Duration::from_secs(2) };
/// For passes that write anything, if only an Event, while the parent stays the same. It catches the loops that go
/// through no one child: a new name in each reply, or two parents that read each other's ever-changing status.
pub const PASSES: Allowance = Allowance { burst: 60, interval: Duration::from_secs(1) };

/// For each object and allowance, the time until which past writes have used it up.
#[derive(Clone, Default)]
pub struct Throttle {
    used_until: HashMap<u64, Instant>,
    /// When the current pass began.
    now: Option<Instant>,
}

impl Throttle {
    /// How long a write must wait, if at all.
    pub fn wait(&self, object: impl Hash, allowance: Allowance) -> Option<Duration> {
        let used = self.used_until.get(&key(object, allowance))?.saturating_duration_since(self.now?);
        used.checked_sub(allowance.interval * (allowance.burst - 1)).filter(|wait| !wait.is_zero())
    }

    pub fn charge(&mut self, object: impl Hash, allowance: Allowance) {
        let now = *self.now.get_or_insert_with(Instant::now);
        let until = self.used_until.entry(key(object, allowance)).or_insert(now);
        *until = now.max(*until) + allowance.interval;
    }

    pub fn advance_to(&mut self, now: Instant) {
        self.now = Some(now);
        self.used_until.retain(|_, until| *until > now);
        if self.used_until.is_empty() {
            self.used_until.shrink_to_fit();
        }
    }
}

fn key(object: impl Hash, allowance: Allowance) -> u64 {
    foldhash::quality::FixedState::default().hash_one((object, allowance))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_then_each_write_waits_one_interval() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        throttle.advance_to(start);
        for _ in 0..REPAIRS.burst {
            assert_eq!(throttle.wait("a", REPAIRS), None);
            throttle.charge("a", REPAIRS);
        }
        assert_eq!(throttle.wait("a", REPAIRS), Some(REPAIRS.interval));
        assert_eq!((throttle.wait("b", REPAIRS), throttle.wait("a", UPDATES)), (None, None));
        throttle.advance_to(start + REPAIRS.interval);
        assert_eq!(throttle.wait("a", REPAIRS), None);
    }
}
