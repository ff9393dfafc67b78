use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::ChaCha20Rng};
use tokio::{
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, timeout},
};

use super::*;

/// It has a capacity of 768 MiB, of which 576 are the common room.
fn budget() -> Budget {
    Budget::new(1024 * MIB)
}

fn reserved(budget: &Budget) -> usize {
    budget.usage().iter().map(|usage| usage.reserved).sum()
}

/// Starts a call that takes `mib` and then hangs.
async fn hang_with(account: &Account, mib: usize) -> JoinHandle<Shortage> {
    let reservation = account.reserve().await;
    reservation.charge(mib * MIB).await;
    tokio::spawn(async move { reservation.during(std::future::pending::<()>()).await.unwrap_err() })
}

async fn call(account: Account, steps: Vec<usize>) -> Result<(), Shortage> {
    let reservation = account.reserve().await;
    let grow = async {
        for bytes in steps {
            charge(bytes).await;
            sleep(Duration::from_millis(1)).await;
        }
    };
    reservation.during(grow).await
}

#[tokio::test(start_paused = true)]
async fn a_small_plugin_and_a_hook_do_not_wait_for_one_that_holds_all_it_can() {
    let budget = budget();
    let hog = hang_with(&budget.account("hog", Purpose::Passes), 576).await;
    let began = Instant::now();
    for plugin in ["a", "b", "c", "d"] {
        hang_with(&budget.account(plugin, Purpose::Passes), 24).await;
    }
    // Passes have no more room now, even small ones.
    assert!(budget.account("e", Purpose::Passes).reserve_nothing().waits_for(MIB));
    hang_with(&budget.account("hog", Purpose::Hooks), 24).await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert!(!hog.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_plugin_within_its_share_takes_it_from_the_youngest_calls_of_the_largest() {
    let budget = budget();
    let modest = hang_with(&budget.account("modest", Purpose::Passes), 64).await;
    let hog = budget.account("hog", Purpose::Passes);
    let mut calls = Vec::new();
    for _ in 0..4 {
        calls.push(hang_with(&hog, 128).await);
    }
    assert_eq!(call(budget.account("late", Purpose::Passes), vec![150 * MIB]).await, Ok(()));
    assert_eq!(Vec::from_iter(calls.iter().map(JoinHandle::is_finished)), [false, false, true, true]);
    assert!(!modest.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_compile_gets_its_share_and_is_never_ended() {
    let budget = budget();
    let hog = hang_with(&budget.account("hog", Purpose::Passes), 500).await;
    let compile = budget.account("", Purpose::Compiles).reserve_nothing();
    assert_eq!(compile.settle_at(budget.largest_compile()).await, Ok(()));
    assert_eq!(hog.await.unwrap(), Shortage::OverShare);
    let large = call(budget.account("large", Purpose::Passes), vec![300 * MIB]);
    assert!(timeout(Duration::from_secs(60), large).await.is_err());
    assert_eq!(reserved(&budget), budget.largest_compile());
}

#[tokio::test(start_paused = true)]
async fn once_a_plugins_calls_are_known_to_be_large_they_wait_and_none_fails() {
    let account = budget().account("large", Purpose::Passes);
    let burst = || (0..16).map(|_| call(account.clone(), vec![MIB; 100])).collect::<JoinSet<_>>().join_all();
    let first = burst().await;
    assert!(first.contains(&Ok(())) && first.contains(&Err(Shortage::OverShare)));
    assert_eq!(burst().await, [Ok(()); 16]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_have_split_their_plugins_share_do_not_wait_for_one_that_hangs_with_its_own() {
    let budget = budget();
    let hanging = hang_with(&budget.account("hanging", Purpose::Passes), 280).await;
    let account = budget.account("growing", Purpose::Passes);
    let calls: JoinSet<_> = (0..16).map(|_| call(account.clone(), vec![MIB; 100])).collect();
    let outcomes = timeout(Duration::from_secs(10), calls.join_all()).await.expect("the calls end");
    assert!(outcomes.contains(&Ok(())) && !hanging.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_call_that_can_never_fit_is_told_at_once() {
    let began = Instant::now();
    let outcome = call(budget().account("huge", Purpose::Passes), vec![577 * MIB]).await;
    assert_eq!((outcome, began.elapsed()), (Err(Shortage::TooLarge(576 * MIB)), Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn any_mix_of_growing_calls_ends_and_stays_within_the_capacity() {
    for seed in 0..100 {
        let (budget, mut random) = (budget(), ChaCha20Rng::seed_from_u64(seed));
        let plugins = random.random_range(1..40);
        let mut calls = JoinSet::new();
        for _ in 0..60 {
            let purpose = if random.random_bool(0.2) { Purpose::Hooks } else { Purpose::Passes };
            let account = budget.account(&random.random_range(0..plugins).to_string(), purpose);
            let largest_step = MIB << random.random_range(0..8);
            let steps: Vec<_> = (0..4).map(|_| random.random_range(0..largest_step)).collect();
            let reply = random.random_range(0..largest_step);
            let budget = budget.clone();
            calls.spawn(async move {
                let reservation = account.reserve().await;
                for bytes in steps {
                    reservation.during(charge(bytes)).await?;
                    assert!(reserved(&budget) <= 768 * MIB, "seed {seed}");
                    reservation.during(sleep(Duration::from_millis(30))).await?;
                }
                reservation.settle_at(reply).await?;
                sleep(Duration::from_millis(30)).await;
                Ok::<_, Shortage>(())
            });
        }
        let outcomes = timeout(Duration::from_secs(600), calls.join_all()).await;
        assert!(outcomes.unwrap_or_else(|_| panic!("seed {seed} deadlocks")).contains(&Ok(())));
        assert!(budget.usage().is_empty(), "seed {seed}");
    }
}

#[test]
fn a_plugins_cached_answers_leave_as_much_free_as_they_take() {
    let budget = budget();
    let [mut first, mut second] = ["first", "second"].map(|plugin| budget.cache_account(plugin).hold_nothing());
    assert!(!first.resize(65 * MIB) && first.resize(64 * MIB));
    assert!(!second.resize(33 * MIB) && second.resize(32 * MIB));
    assert!(first.resize(63 * MIB) && !first.resize(64 * MIB));
    assert_eq!(reserved(&budget), 95 * MIB);
    drop((first, second));
    assert!(budget.usage().is_empty());
}

impl Reservation {
    fn waits_for(&self, bytes: usize) -> bool {
        self.owe(bytes);
        self.is_waiting()
    }
}
