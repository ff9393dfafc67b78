//! How many requests a plugin may send, to the API server and elsewhere.
//!
//! Work waits before it begins and is charged when it ends, so no call ever waits here and none can time out for it.
//! `controller/allowance.rs` says which passes are charged.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use pintle_cluster::meter::Meter;
use pintle_model::registration::Registration;
use tokio::time::{Instant, sleep};

use crate::metrics::{PluginMetrics, Seconds};

/// A plugin that has been idle may spend this much of its rate at once.
const BURST: Duration = Duration::from_secs(10);
/// A long wait shows in the metric while it lasts.
const COUNT_EVERY: Duration = Duration::from_secs(1);

/// The budget of each plugin, by its name. All controllers of a plugin share one.
#[derive(Default)]
pub struct RequestBudgets(Mutex<HashMap<String, Arc<RequestBudget>>>);

impl RequestBudgets {
    pub fn of(&self, plugin: &str) -> Arc<RequestBudget> {
        let mut budgets = self.0.lock();
        budgets.retain(|_, budget| Arc::strong_count(budget) > 1 || !budget.all.unearned().is_zero());
        budgets.entry(plugin.into()).or_default().clone()
    }
}

/// The share of the budget that so many requests take, as the time in which the plugin earns them.
pub fn cost(requests: u32, registration: &Registration) -> Duration {
    Duration::from_secs(requests.into()) / registration.requests_per_second
}

#[derive(Default)]
pub struct RequestBudget {
    all: Spending,
    /// The part of it that went on access reviews.
    reviews: Spending,
    /// Passes wait for the budget in the order in which they came.
    line: tokio::sync::Mutex<()>,
}

impl RequestBudget {
    /// Charges `estimate`, unless the budget is overdrawn or others are waiting for it.
    pub fn try_take(&self, estimate: Duration) -> bool {
        let first_in_line = self.line.try_lock();
        let is_free = first_in_line.is_ok() && self.all.overdraft().is_zero();
        if is_free {
            self.all.charge(estimate);
        }
        is_free
    }

    /// Waits its turn, and charges `estimate`. A wait that is cancelled costs nothing.
    pub async fn take(&self, estimate: Duration, throttled: &Seconds) {
        let _first_in_line = self.line.lock().await;
        self.all.wait_out_overdraft(throttled).await;
        self.all.charge(estimate);
    }

    /// Replaces an estimate that was charged with what the work really cost.
    pub fn settle(&self, estimate: Duration, cost: Duration) {
        self.all.refund(estimate);
        self.all.charge(cost);
    }

    /// Runs a check of the plugin's rights. It waits only for earlier checks, so that an upgrade can end a flood.
    pub async fn review<T>(
        &self,
        check: impl Future<Output = T>,
        meter: &Meter,
        registration: &Registration,
        metrics: &PluginMetrics,
    ) -> T {
        self.reviews.wait_out_overdraft(&metrics.throttled_seconds).await;
        let outcome = check.await;
        let cost = cost(meter.total(), registration);
        self.reviews.charge(cost);
        self.all.charge(cost);
        outcome
    }
}

/// The time by which all that has been charged will have been earned.
struct Spending(Mutex<Instant>);

impl Default for Spending {
    fn default() -> Self {
        Self(Mutex::new(Instant::now()))
    }
}

impl Spending {
    fn charge(&self, cost: Duration) {
        let mut until = self.0.lock();
        *until = Instant::now().max(*until) + cost;
    }

    fn refund(&self, cost: Duration) {
        let mut until = self.0.lock();
        *until = until.checked_sub(cost).unwrap_or(*until);
    }

    fn unearned(&self) -> Duration {
        self.0.lock().saturating_duration_since(Instant::now())
    }

    fn overdraft(&self) -> Duration {
        self.unearned().saturating_sub(BURST)
    }

    async fn wait_out_overdraft(&self, throttled: &Seconds) {
        loop {
            let wait = self.overdraft().min(COUNT_EVERY);
            if wait.is_zero() {
                return;
            }
            sleep(wait).await;
            throttled.inc_by(wait.as_secs_f64());
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
    use tokio::task::JoinSet;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn whatever_the_estimates_all_work_runs_in_order_and_at_the_rate() {
        for seed in 0..20 {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let (budget, throttled, began) = (Arc::new(RequestBudget::default()), Seconds::default(), Instant::now());
            let done = Arc::new(Mutex::new(Vec::new()));
            let mut waiting = JoinSet::new();
            for index in 0..100 {
                let [estimate, cost] = [(); 2].map(|()| Duration::from_millis(random.random_range(20..2000)));
                let (budget, throttled, done) = (budget.clone(), throttled.clone(), done.clone());
                waiting.spawn(async move {
                    budget.take(estimate, &throttled).await;
                    budget.settle(estimate, cost);
                    done.lock().push((index, began.elapsed(), cost));
                });
            }
            waiting.join_all().await;

            let mut spent = Duration::ZERO;
            for (position, &(index, at, cost)) in done.lock().iter().enumerate() {
                assert_eq!(index, position, "seed {seed}");
                let earned_at = spent.saturating_sub(BURST);
                assert!(at >= earned_at && at < earned_at + Duration::from_millis(10), "seed {seed}: {at:?}");
                spent += cost;
            }
            assert!((throttled.get() - began.elapsed().as_secs_f64()).abs() < 0.2, "seed {seed}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_check_of_rights_waits_for_earlier_checks_and_not_for_passes() {
        let (budget, metrics, began) = (RequestBudget::default(), PluginMetrics::default(), Instant::now());
        let (meter, registration) = (Meter::default(), Registration::new("image"));
        let check = || budget.review(async { began.elapsed() }, &meter, &registration, &metrics);
        budget.settle(Duration::ZERO, 100 * BURST);
        assert_eq!(check().await, Duration::ZERO);
        budget.reviews.charge(3 * BURST);
        assert_eq!(check().await, 2 * BURST);
    }

    #[tokio::test(start_paused = true)]
    async fn a_budget_is_remembered_until_what_was_spent_has_been_earned() {
        let budgets = RequestBudgets::default();
        budgets.of("a").settle(Duration::ZERO, 2 * BURST);
        assert!(!budgets.of("a").try_take(BURST) && budgets.of("b").try_take(BURST));
        sleep(2 * BURST).await;
        budgets.of("c");
        assert_eq!(budgets.0.lock().len(), 1);
    }
}
