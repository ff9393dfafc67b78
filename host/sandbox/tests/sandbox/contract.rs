use std::sync::Arc;

use pintle_model::{
    call::{Circumstances, Fault, Health, Observed},
    id::ObjectId,
    reply::{Admitted, Child, Desired, Failure, Problem, Progress, RemovalPolicy, UpdatePolicy},
};
use serde_json::{Value, json};

use crate::support::{call, parent, rogue, run, saw};

fn id(name: &str) -> ObjectId {
    ObjectId { api_version: "v1".into(), kind: "ConfigMap".into(), namespace: None, name: name.into() }
}

fn observed(name: &str, health: Health) -> Observed {
    Observed { id: ObjectId { namespace: Some("home".into()), ..id(name) }, object: Arc::from("{\"é\":1}"), health }
}

#[tokio::test]
async fn every_field_of_a_reply_reaches_the_host() {
    let desired = run(call(), json!({"mode": "options"})).await.result.unwrap().unwrap();
    let object = desired.children[0].object.clone();
    assert_eq!(serde_json::from_str::<Value>(&object).unwrap()["metadata"]["name"], "one");
    let child = Child {
        object,
        update: UpdatePolicy::Replace,
        removal: RemovalPolicy::AfterFinalize,
        after: vec![id("first")],
        yielded_fields: vec!["/data".into()],
        extensions: Some(r#"{"of":"child"}"#.into()),
    };
    let expected = Desired {
        children: vec![child],
        keep: vec![id("kept")],
        remove: vec![id("removed")],
        status: None,
        metadata: Some(r#"{"labels":{}}"#.into()),
        requeue_after_ms: Some(u64::MAX),
        extensions: Some(r#"{"of":"reply"}"#.into()),
    };
    assert_eq!(desired, expected);
}

#[tokio::test]
async fn a_plugins_own_failure_is_a_reply_and_no_fault() {
    let retry = Failure::Retry { problem: Problem::new("NotYet", "soon"), after_ms: Some(1500) };
    assert_eq!(run(call(), json!({"mode": "retry", "text": "soon"})).await.result, Ok(Err(retry)));
    let invalid = Failure::Invalid(Problem::new("Refused", "no"));
    assert_eq!(run(call(), json!({"mode": "invalid", "text": "no"})).await.result, Ok(Err(invalid)));
}

#[tokio::test]
async fn the_plugin_sees_its_children_and_circumstances() {
    let mut call = call();
    call.circumstances = Circumstances {
        now_ms: 1234,
        dry_run: true,
        config: Some(Arc::from("[1]")),
        seed: [0; 32],
        write_failures: vec![(id("late"), Problem::new("WriteRefused", "quota"))],
        requester: None,
    };
    let children = [observed("a", Health::Ready), observed("b", Health::Failed("oom".into()))];
    let called = rogue().await.reconcile(call, &parent(json!({"mode": "context", "text": "token"})), &children).await;
    let expected = json!({
        "now": 1234, "dryRun": true, "config": "[1]", "secret": [0, 255], "writeFailures": [["late", "WriteRefused"]],
        "children": [
            ["ConfigMap", "home", "a", "{\"é\":1}", "Health::Ready"],
            ["ConfigMap", "home", "b", "{\"é\":1}", "Health::Failed(\"oom\")"],
        ],
    });
    assert_eq!(saw(called), expected);
}

#[tokio::test]
async fn nothing_survives_from_one_call_to_the_next() {
    let plugin = rogue().await;
    for _ in 0..3 {
        assert_eq!(saw(plugin.reconcile(call(), &parent(json!({"mode": "remember"})), &[]).await), 0);
    }
}

#[tokio::test]
async fn a_read_is_answered_or_refused_and_an_outage_aborts_the_call() {
    let get = |name: &str| run(call(), json!({"mode": "get", "count": 1, "text": name}));
    assert_eq!(saw(get("there").await), json!({"found": "ConfigMap there"}));
    assert_eq!(saw(get("absent").await), json!({"found": null}));
    assert_eq!(saw(get("denied").await), json!({"refused": "Forbidden"}));
    assert_eq!(get("outage").await.result, Err(Fault::Unavailable("the API server is down".into())));
    let listed = saw(run(call(), json!({"mode": "list", "text": "a=b"})).await);
    assert_eq!(listed, json!({"found": ["ConfigMap", "ParentNamespace", "a=b"]}));
}

#[tokio::test]
async fn a_declared_gauge_keeps_its_last_value_and_any_other_is_a_fault() {
    let declared = run(call(), json!({"mode": "gauge", "text": "mischief", "count": 3})).await;
    assert_eq!(declared.effects.gauges, [("mischief".to_owned(), 3.0)]);
    let fault = run(call(), json!({"mode": "gauge", "text": "other"})).await.result.unwrap_err();
    assert!(fault.to_string().contains("gauge \"other\", which its manifest must declare"), "{fault}");
}

#[tokio::test]
async fn a_panic_shows_its_message_and_source_line() {
    let problem = run(call(), json!({"mode": "panic"})).await.result.unwrap_err().problem();
    assert_eq!(problem.reason, "PluginTrapped");
    assert!(problem.message.contains("src/modes.rs:") && problem.message.ends_with("the rogue gave up"), "{problem}");
}

/// Each runs in a task of its own, as in the host, which needs the futures to be `Send`.
#[tokio::test]
async fn the_hooks_carry_their_arguments_and_answers() {
    let hooks = tokio::spawn(async {
        let (plugin, fine, invalid) = (rogue().await, parent(json!({})), parent(json!({"mode": "invalid"})));
        assert_eq!(plugin.finalize(call(), &fine, &[]).await.result, Ok(Ok(Progress::Done)));
        let pending = plugin.finalize(call(), &fine, &[observed("a", Health::Terminating)]).await.result;
        assert!(matches!(pending, Ok(Ok(Progress::Pending(desired))) if desired.children.len() == 1));

        let admitted = Admitted { object: Some(fine.clone()), warnings: vec!["old".into()] };
        assert_eq!(plugin.admit(call(), &fine, Some("old")).await.result, Ok(Ok(admitted)));
        assert_eq!(plugin.admit(call(), &invalid, None).await.result, Ok(Err(Problem::new("Refused", ""))));

        let converted = plugin.convert(call(), "{}", "test.pintle.dev/v2").await.result;
        assert_eq!(converted, Ok(Ok(r#"{"apiVersion":"test.pintle.dev/v2"}"#.into())));
        let crashed = plugin.convert(call(), &parent(json!({"mode": "panic"})), "v2").await.result;
        assert!(matches!(crashed, Err(Fault::Trap(_))));
    });
    hooks.await.unwrap();
}
