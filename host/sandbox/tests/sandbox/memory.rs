//! What calls and their replies hold of the memory budget.

use std::{sync::Arc, time::Duration};

use pintle_budget::{Budget, Purpose};
use pintle_sandbox::{Plugin, Sandbox, with_replies};
use serde_json::json;

use crate::support::{MIB, World, call, call_in, exceeded, parent, rogue_in};

async fn rogue_within(mib: usize) -> (Arc<Plugin>, Budget) {
    let budget = Budget::new(mib * MIB);
    (rogue_in(&Sandbox::within(8, budget.clone()).unwrap()).await, budget)
}

fn reserved_mib(budget: &Budget) -> usize {
    budget.usage().iter().map(|usage| usage.reserved).sum::<usize>() / MIB
}

#[tokio::test]
async fn a_reply_stays_charged_until_the_work_on_it_ends() {
    let (plugin, budget) = rogue_within(1024).await;
    let seen = budget.clone();
    let (after_large, after_small) = with_replies(async move {
        let mut reserved = Vec::new();
        for spec in [json!({"mode": "bulk"}), json!({"mode": "leak", "count": 50})] {
            assert_eq!(exceeded(&plugin.reconcile(call(), &parent(spec), &[]).await), None);
            reserved.push(reserved_mib(&seen));
        }
        (reserved[0], reserved[1])
    })
    .await;
    assert!((4 * 15..192).contains(&after_large), "{after_large} MiB");
    assert_eq!((after_small, reserved_mib(&budget)), (0, 0));
}

#[tokio::test]
async fn a_call_that_outgrows_the_whole_budget_fails_by_its_name() {
    let (plugin, budget) = rogue_within(64).await;
    let called = plugin.reconcile(call(), &parent(json!({"mode": "leak"})), &[]).await;
    let problem = called.result.unwrap_err().problem();
    assert_eq!(problem.reason, "MemoryBudgetExceeded");
    assert!(problem.message.contains("more than the 36 MiB"), "{problem}");
    assert_eq!(reserved_mib(&budget), 0);
}

#[tokio::test]
async fn a_reply_that_finds_no_room_fails_after_the_timeout() {
    let (plugin, budget) = rogue_within(1024).await;
    // This leaves room for the instance, and not for its reply once that is parsed.
    let other = budget.account("other", Purpose::Passes).reserve_nothing();
    other.settle_at(budget.largest_call() - 56 * MIB).await.unwrap();
    let mut call = call();
    call.limits.timeout = Duration::from_secs(5);
    let problem = plugin.reconcile(call, &parent(json!({"mode": "bulk"})), &[]).await.result.unwrap_err().problem();
    assert!(problem.message.contains("still waiting for room"), "{problem}");
    drop(other);
    assert_eq!(reserved_mib(&budget), 0);
}

#[tokio::test]
async fn http_bodies_are_charged_in_full_only_while_their_size_is_unknown() {
    let (plugin, _) = rogue_within(64).await;
    let world = Arc::<World>::default();
    let small = json!({"mode": "http", "authority": "api.test", "count": 32, "bytes": 100});
    assert_eq!(exceeded(&plugin.reconcile(call_in(&world), &parent(small), &[]).await), None);
    let large = json!({"mode": "http", "authority": "api.test", "count": 32, "bytes": 2 * MIB});
    assert_eq!(exceeded(&plugin.reconcile(call_in(&world), &parent(large), &[]).await), Some("memoryBudget"));
}
