use std::time::Duration;

use pintle_model::call::{Call, Fault};
use serde_json::json;

use crate::{
    shapes::{PLAIN, Shape},
    support::{MIB, call, exceeded, limited, load, parent, rogue, run},
};

fn hurried() -> Call {
    limited(|limits| limits.timeout = Duration::from_millis(100))
}

#[tokio::test]
async fn each_runaway_fails_by_the_name_of_its_limit_and_leaves_its_slot_usable() {
    let plugin = rogue().await;
    for (call, spec, limit) in [
        (hurried(), json!({"mode": "spin"}), "timeout"),
        (hurried(), json!({"mode": "sleep"}), "timeout"),
        (hurried(), json!({"mode": "get", "text": "gate"}), "timeout"),
        (hurried(), json!({"mode": "http", "authority": "silent.test"}), "timeout"),
        (call(), json!({"mode": "recurse"}), "stackLimit"),
        (call(), json!({"mode": "grow"}), "memoryLimit"),
        (call(), json!({"mode": "flood"}), "memoryLimit"),
        (limited(|limits| limits.memory = 512 * MIB), json!({"mode": "flood"}), "outputLimit"),
        (call(), json!({"mode": "dense", "count": 1}), "outputLimit"),
        (call(), json!({"mode": "children"}), "childLimit"),
        (call(), json!({"mode": "keep"}), "childLimit"),
        (call(), json!({"mode": "log", "text": ""}), "logLimit"),
        (call(), json!({"mode": "print", "text": "\n"}), "logLimit"),
        (call(), json!({"mode": "print", "text": "no end of line ".repeat(100)}), "logLimit"),
        (call(), json!({"mode": "get", "text": "there"}), "readLimit"),
        (call(), json!({"mode": "random"}), "randomLimit"),
        (call(), json!({"mode": "wasi-random"}), "randomLimit"),
        (call(), json!({"mode": "handles"}), "handleLimit"),
    ] {
        assert_eq!(exceeded(&plugin.reconcile(call, &parent(spec.clone()), &[]).await), Some(limit), "{spec}");
        let next = plugin.reconcile(crate::support::call(), &parent(json!({})), &[]).await;
        assert_eq!(next.result.unwrap().unwrap().children.len(), 1, "after {spec}");
    }
}

#[tokio::test]
async fn a_count_may_reach_its_limit_but_not_pass_it() {
    let (plugin, line) = (rogue().await, "x".repeat(100));
    for (call, mode, text, limit) in [
        (limited(|limits| limits.children = 3), "children", "", "childLimit"),
        (limited(|limits| limits.reads = 3), "get", "there", "readLimit"),
        (limited(|limits| limits.read_bytes = 3 * "ConfigMap there".len()), "get", "there", "readSizeLimit"),
        (limited(|limits| limits.log_bytes = 300), "log", &line, "logLimit"),
        (limited(|limits| limits.output = 3 * MIB + 1024), "flood", "", "outputLimit"),
    ] {
        for (count, expected) in [(3, None), (4, Some(limit))] {
            let parent = parent(json!({"mode": mode, "count": count, "text": text}));
            assert_eq!(exceeded(&plugin.reconcile(call.clone(), &parent, &[]).await), expected, "{count} of {mode}");
        }
    }
}

#[tokio::test]
async fn events_past_the_limit_are_dropped_and_the_call_goes_on() {
    let called = run(call(), json!({"mode": "events"})).await;
    assert_eq!(exceeded(&called), None);
    let kept: Vec<_> = called.effects.events.iter().map(|event| event.message.as_str()).collect();
    assert_eq!(kept, ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]);
}

#[tokio::test]
async fn the_logs_of_a_failed_call_are_kept() {
    let called = run(limited(|limits| limits.log_bytes = 64), json!({"mode": "log", "text": "again"})).await;
    assert_eq!((exceeded(&called), called.effects.logs.len()), (Some("logLimit"), 2));
}

#[tokio::test]
async fn the_memory_limit_counts_all_memories_together() {
    // With the first memory's one page, that is 2 MiB in all.
    let shape = Shape {
        fields: "(memory $second 0) (memory $third 15)",
        reconcile: "(drop (memory.grow $second (i32.const 16)))",
        ..PLAIN
    };
    let plugin = load(&shape.build()).await.unwrap();
    for (memory, expected) in [(2 * MIB, None), (2 * MIB - 1, Some("memoryLimit")), (1, Some("memoryLimit"))] {
        assert_eq!(exceeded(&plugin.reconcile(limited(|limits| limits.memory = memory), "{}", &[]).await), expected);
    }
}

#[tokio::test]
async fn a_table_cannot_grow_without_end() {
    let reconcile = "(loop (drop (table.grow $table (ref.null func) (i32.const 1000))) br 0)";
    let plugin = load(&Shape { fields: "(table $table 0 funcref)", reconcile, ..PLAIN }.build()).await.unwrap();
    assert_eq!(exceeded(&plugin.reconcile(call(), "{}", &[]).await), Some("tableLimit"));
}

#[tokio::test]
async fn a_reply_that_points_outside_memory_is_a_trap() {
    let reconcile = "(i64.store (i32.const 72) (i64.const 0x1_ffff_0000))";
    let plugin = load(&Shape { reconcile, ..PLAIN }.build()).await.unwrap();
    let result = plugin.reconcile(call(), "{}", &[]).await.result;
    assert!(matches!(&result, Err(Fault::Trap(why)) if why.contains("out of bounds")), "{result:?}");
}

#[tokio::test]
async fn a_trap_without_last_words_names_its_cause_and_function() {
    let fields = "(func $divide (drop (i32.div_u (i32.const 1) (i32.const 0))))";
    let plugin = load(&Shape { fields, reconcile: "call $divide", ..PLAIN }.build()).await.unwrap();
    let fault = Fault::Trap("integer divide by zero, in divide".into());
    assert_eq!(plugin.reconcile(call(), "{}", &[]).await.result, Err(fault));
}
