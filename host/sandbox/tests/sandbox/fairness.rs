//! These tests show what finishes before what, and never how fast.

use std::{sync::Arc, time::Duration};

use pintle_model::call::Call;
use pintle_sandbox::{Plugin, Sandbox, with_replies};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{Reconciled, World, call, call_in, exceeded, limited, parent, rogue_in};

fn start(plugin: &Arc<Plugin>, count: usize, call: &Call, spec: Value) -> JoinSet<Reconciled> {
    let one = |_| {
        let (plugin, call, parent) = (plugin.clone(), call.clone(), parent(spec.clone()));
        async move { plugin.reconcile(call, &parent, &[]).await }
    };
    (0..count).map(one).collect()
}

async fn all_reply(calls: JoinSet<Reconciled>) {
    assert!(calls.join_all().await.iter().all(|called| matches!(called.result, Ok(Ok(_)))));
}

fn at_the_gate() -> Value {
    json!({"mode": "get", "count": 1, "text": "gate"})
}

/// The runtime has a single thread, so nothing at all would happen unless the spinners gave way.
#[tokio::test]
async fn spinning_calls_hold_up_neither_timers_nor_another_plugin_nor_their_own_plugins_other_calls() {
    others_finish_beside_spinners().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn nor_do_they_when_they_move_to_threads_of_their_own() {
    tokio::spawn(others_finish_beside_spinners()).await.unwrap();
}

async fn others_finish_beside_spinners() {
    let sandbox = Sandbox::new(64).unwrap();
    let (spinner, other) = (rogue_in(&sandbox).await, rogue_in(&sandbox).await);
    let mut spinning = start(&spinner, 16, &call(), json!({"mode": "spin"}));

    for _ in 0..5 {
        tokio::time::sleep(Duration::from_millis(1)).await;
        all_reply(start(&other, 10, &call(), json!({"mode": "fine"}))).await;
    }
    all_reply(start(&spinner, 1, &call(), json!({"mode": "work", "count": 5_000_000}))).await;
    assert!(spinning.try_join_next().is_none());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_spinning_call_meets_its_timeout() {
    let plugin = rogue_in(&Sandbox::new(8).unwrap()).await;
    let hurried = limited(|limits| limits.timeout = Duration::from_millis(50));
    let ended = start(&plugin, 16, &hurried, json!({"mode": "spin"})).join_all().await;
    assert!(ended.iter().all(|called| exceeded(called) == Some("timeout")));
}

#[tokio::test]
async fn plugins_that_hang_leave_slots_for_one_that_does_not() {
    let (sandbox, world) = (Sandbox::new(8).unwrap(), Arc::<World>::default());
    let mut hanging = Vec::new();
    for _ in 0..3 {
        hanging.push(start(&rogue_in(&sandbox).await, 20, &call_in(&world), at_the_gate()));
    }
    // One call for each plugin, and three spare slots between them.
    world.arrived.acquire_many(6).await.unwrap().forget();

    all_reply(start(&rogue_in(&sandbox).await, 20, &call(), json!({"mode": "fine"}))).await;
    assert_eq!(world.arrived.available_permits(), 0);
    world.gate.add_permits(60);
    for calls in hanging {
        all_reply(calls).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_beyond_the_slots_wait_and_none_fails() {
    let sandbox = Sandbox::new(2).unwrap();
    let mut batches = Vec::new();
    for _ in 0..5 {
        batches.push(start(&rogue_in(&sandbox).await, 20, &call(), json!({"mode": "sleep", "count": 1})));
    }
    for calls in batches {
        all_reply(calls).await;
    }
}

#[tokio::test]
async fn a_dropped_call_gives_its_slot_back() {
    let (plugin, world) = (rogue_in(&Sandbox::new(1).unwrap()).await, Arc::<World>::default());
    let mut hanging = start(&plugin, 1, &call_in(&world), at_the_gate());
    world.arrived.acquire().await.unwrap().forget();
    hanging.shutdown().await;
    all_reply(start(&plugin, 1, &call(), json!({"mode": "fine"}))).await;
}

#[tokio::test]
async fn a_hook_runs_while_passes_have_every_slot() {
    let (plugin, world) = (rogue_in(&Sandbox::new(1).unwrap()).await, Arc::<World>::default());
    let _hanging = start(&plugin, 5, &call_in(&world), at_the_gate());
    world.arrived.acquire().await.unwrap().forget();
    assert!(matches!(plugin.admit(call(), &parent(json!({})), None).await.result, Ok(Ok(_))));
}

/// As a webhook request with a large body does, or the conversion of a list after its first large object.
#[tokio::test]
async fn long_calls_end_within_work_that_has_left_the_workers_itself() {
    let sandbox = Sandbox::new(8).unwrap();
    let plugin = rogue_in(&sandbox).await;
    let calls = || {
        let plugin = plugin.clone();
        with_replies(async move {
            for spec in [json!({"mode": "bulk"}), json!({"mode": "leak", "count": 40})] {
                assert_eq!(exceeded(&plugin.reconcile(call(), &parent(spec), &[]).await), None);
            }
        })
    };
    let both = async { tokio::join!(calls(), sandbox.run_beside(calls())) };
    tokio::time::timeout(Duration::from_secs(300), both).await.expect("the calls wait for each other");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_plugin_that_goes_on_spinning_moves_to_a_thread_of_lower_priority() {
    use rustix::process::{Pid, getpriority_process};

    let usual = getpriority_process(None).unwrap();
    let has_lower_priority = |thread: std::fs::DirEntry| {
        let id = Pid::from_raw(thread.file_name().to_str().unwrap().parse().unwrap());
        // No priority is lower than 19.
        getpriority_process(id).is_ok_and(|niceness| niceness > usual || niceness == 19)
    };
    let mut spinning = start(&rogue_in(&Sandbox::new(1).unwrap()).await, 1, &call(), json!({"mode": "spin"}));
    while !std::fs::read_dir("/proc/self/task").unwrap().flatten().any(has_lower_priority) {
        assert!(spinning.try_join_next().is_none());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert_eq!(getpriority_process(None).unwrap(), usual);
}
