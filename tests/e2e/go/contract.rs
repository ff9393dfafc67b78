//! The Go SDK's side of the contract, in a real component under the default limits.

use std::sync::Arc;

use pintle_harness::{Value, go_plugin, json};
use pintle_model::{
    call::{
        BoxFuture, Fault, Health, HttpError, HttpRequest, HttpResponse, Imports, Level, Observed, Query, ReadError,
    },
    id::ObjectId,
    reply::{Desired, Failure, Problem, Progress},
};
use pintle_sandbox::Plugin;

use crate::python::{
    contract::{
        call_at, failed_pod, has_a_second_controller_that_knows_who_asks, mode, parsed, pod, replies_with_every_option,
        sets_tls_for_its_requests,
    },
    load, reach,
};

const MIB: usize = 1 << 20;

#[tokio::test]
async fn a_go_plugin_can_use_the_whole_contract() {
    let component = go_plugin("tests/e2e/go/probe");
    let probe = load(&component).await;
    sees_and_reports(&probe).await;
    replies_with_every_option(&probe).await;
    fails_with_a_cause(&probe).await;
    shows_where_it_panicked(&probe).await;
    has_every_hook(&probe).await;
    sets_tls_for_its_requests(&probe).await;
    has_a_second_controller_that_knows_who_asks(&probe).await;
    takes_as_much_as_the_sandbox_allows(&probe).await;
    tokio::task::spawn_blocking(move || reach::in_a_cluster(&component)).await.unwrap();
}

async fn sees_and_reports(probe: &Plugin) {
    let mut call = call_at(86_400);
    call.circumstances.config = Some(Arc::from(r#"{"a":1}"#));
    call.circumstances.write_failures = vec![(pod("late"), Problem::new("WriteRefused", "quota"))];
    let called = probe.reconcile(call, &mode("look"), &failed_pod()).await;
    let late = json!({"APIVersion": "v1", "Kind": "Pod", "Namespace": "", "Name": "late"});
    let seen = json!({
        "now": ["1970-01-02T00:00:00Z", 86_400],
        "context": [false, {"a": 1}, "00ff", false, "76b8e0ad"],
        "failures": [{"ID": late, "Reason": "WriteRefused", "Message": "quota"}],
        "child": ["a", true, "oom", {"n": 9_007_199_254_740_993_u64}],
        "reads": [pod("there"), false, [["all", "a=b"]]],
        "http": [429, "sesame", ["PUT", "https://api.test/path?query", 10_000]],
        "args": ["plugin"],
    });
    assert_eq!(parsed(called.result.unwrap().unwrap().status.as_ref()), seen);
    let logs = [(Level::Debug, r#"logged a=1 b="c d""#), (Level::Warn, "by default"), (Level::Info, "printed")];
    assert_eq!(called.effects.logs, logs.map(|(level, line)| (level, line.to_owned())));
    assert_eq!(json!(called.effects.events), json!([{"type": "Warning", "reason": "Seen", "message": "all"}]));
    assert_eq!(called.effects.gauges, [("size".to_owned(), 3.0)]);
}

async fn fails_with_a_cause(probe: &Plugin) {
    let retry = |reason, message, after_ms| Failure::Retry { problem: Problem::new(reason, message), after_ms };
    let denied = "Get \"http://denied.test/secret\": the host denied it; the registration's allowedHosts must name the \
                  server, and a preview may only GET";
    for (name, failure) in [
        ("retry", retry("NotYet", "wrapped: soon", Some(2000))),
        ("forbidden", retry("Forbidden", "not for you", None)),
        ("denied", retry("ReconcileError", denied, None)),
        ("invalid", Failure::Invalid(Problem::new("InvalidSpec", "spec.size: too \u{fffd}"))),
    ] {
        assert_eq!(probe.reconcile(call_at(0), &mode(name), &[]).await.result, Ok(Err(failure)));
    }
    let misfit = json!({"apiVersion": "test.pintle.dev/v1", "kind": "Probe", "mode": 1}).to_string();
    let failure = Failure::Invalid(Problem::new("InvalidSpec", "mode: a number does not fit string"));
    assert_eq!(probe.reconcile(call_at(0), &misfit, &[]).await.result, Ok(Err(failure)));
}

async fn shows_where_it_panicked(probe: &Plugin) {
    for (name, marker, message) in [
        ("crash", "panics in the runtime", "runtime error: index out of range [7] with length 0"),
        (
            "unregistered",
            "panics in the SDK",
            "the kind of main.probeV2 is not known; call pintle.Register[main.probeV2]",
        ),
    ] {
        let line = 1 + include_str!("probe/main.go").lines().position(|line| line.contains(marker)).unwrap();
        let crash = Fault::Trap(format!("panicked at main.go:{line}: {message}"));
        assert_eq!(probe.reconcile(call_at(0), &mode(name), &[]).await.result, Err(crash));
    }
}

async fn has_every_hook(probe: &Plugin) {
    let parent = json!({"apiVersion": "test.pintle.dev/v1", "kind": "Probe", "mode": "any", "unknown": null});
    let text = parent.to_string();
    assert_eq!(probe.finalize(call_at(0), &text, &[]).await.result, Ok(Ok(Progress::Done)));
    let pending = Progress::Pending(Desired { requeue_after_ms: Some(1000), ..Desired::default() });
    assert_eq!(probe.finalize(call_at(0), &text, &failed_pod()).await.result, Ok(Ok(pending)));

    let admitted = probe.admit(call_at(0), &text, Some(&text)).await.result.unwrap().unwrap();
    let mut defaulted = parent;
    defaulted["defaulted"] = true.into();
    assert_eq!((parsed(admitted.object.as_ref()), admitted.warnings), (defaulted, vec!["careful".to_owned()]));
    let refusal = Problem::new("InvalidSpec", "spec.size: too small");
    assert_eq!(probe.admit(call_at(0), &text, None).await.result, Ok(Err(refusal)));

    let v2 = probe.convert(call_at(0), &text, "test.pintle.dev/v2").await.result.unwrap().unwrap();
    let expected = json!({"apiVersion": "test.pintle.dev/v2", "kind": "Probe", "metadata": {}, "style": "any"});
    assert_eq!(parsed(Some(&v2)), expected);
    let refusal = Problem::new("ConversionFailed", "there is no way back");
    assert_eq!(probe.convert(call_at(0), &v2, "test.pintle.dev/v1").await.result, Ok(Err(refusal)));
}

/// An object of exactly this many bytes, nearly all of them `x`.
fn blob(bytes: usize) -> String {
    json!({"data": "x".repeat(bytes - BLOB_FRAME)}).to_string()
}

const BLOB_FRAME: usize = r#"{"data":""}"#.len();

/// Answers with as much as the limits on reads and on HTTP allow.
struct Flood;

impl Imports for Flood {
    fn secret(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn get(&self, _: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    fn list(&self, _: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(std::future::ready(Ok(vec![blob(MIB); 8])))
    }

    fn http(&self, _: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        Box::pin(std::future::ready(Ok(HttpResponse { status: 200, headers: Vec::new(), body: vec![0; 4 * MIB] })))
    }
}

async fn takes_as_much_as_the_sandbox_allows(probe: &Plugin) {
    let child = |index| Observed { id: pod(&format!("p{index}")), object: blob(4096).into(), health: Health::Ready };
    let children: Vec<_> = (0..5000).map(child).collect();
    let mut call = call_at(0);
    call.imports = Arc::new(Flood);
    let desired = probe.reconcile(call, &mode("large"), &children).await.result.unwrap().unwrap();
    let expected: Value =
        json!({"children": 5000 * (4096 - BLOB_FRAME), "read": 32 * (MIB - BLOB_FRAME), "fetched": 128 * MIB});
    assert_eq!(parsed(desired.status.as_ref()), expected);
}
