//! Growing pauses between attempts.

use std::time::Duration;

use pintle_engine::pass::Next;

/// The pause after that many failures in a row. Jitter keeps those that failed together from retrying together.
pub fn after(failures: u32, most: Duration) -> Duration {
    Next::backoff(failures, most).mul_f64(rand::random_range(0.8..=1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_cap() {
        let most = Duration::from_secs(60);
        for (failures, millis) in [(1, 250), (2, 500), (5, 4000), (u32::MAX, 60_000)] {
            assert!((millis * 4 / 5..=millis).contains(&after(failures, most).as_millis()), "after {failures}");
        }
    }
}
