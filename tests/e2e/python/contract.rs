//! The Python SDK's side of the contract, in a real component under the default limits.

use std::sync::Arc;

use pintle_harness::{Value, json};
use pintle_model::{
    call::{
        BoxFuture, Call, Circumstances, Fault, Health, HttpError, HttpRequest, HttpResponse, Imports, Level, Limits,
        Observed, Query, ReadError, User,
    },
    id::ObjectId,
    reply::{Admitted, Failure, Problem, Progress, RemovalPolicy, UpdatePolicy},
};
use pintle_sandbox::Plugin;

use super::{build, load};

/// Answers each import with what it was asked, and touches no network.
struct Echo;

impl Imports for Echo {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        (key == "token").then(|| vec![0, 255])
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(std::future::ready(match id.name.as_str() {
            "absent" => Ok(None),
            "forbidden" => Err(ReadError::Refused(Problem::new("Forbidden", "not for you"))),
            _ => Ok(Some(json!(id).to_string())),
        }))
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(std::future::ready(Ok(vec![json!([query.scope, query.label_selector]).to_string()])))
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        let body = match &request.tls {
            Some(tls) => json!([tls.authority, tls.identity.as_ref().map(|it| [&it.certificate, &it.key])]),
            None => json!([request.method, request.url, request.body.len()]),
        };
        let body = body.to_string().into();
        Box::pin(std::future::ready(match request.url.contains("denied") {
            true => Err(HttpError::Denied("not allowed".into())),
            false => Ok(HttpResponse { status: 429, headers: request.headers, body }),
        }))
    }
}

pub fn call_at(seconds: u64) -> Call {
    let circumstances = Circumstances { now_ms: seconds * 1000, ..Circumstances::default() };
    // Time is the one default that a busy machine could break.
    Call {
        circumstances,
        limits: Limits { timeout: Limits::MAX_TIMEOUT, ..Limits::default() },
        imports: Arc::new(Echo),
    }
}

pub fn pod(name: &str) -> ObjectId {
    ObjectId { api_version: "v1".into(), kind: "Pod".into(), namespace: None, name: name.into() }
}

pub fn failed_pod() -> [Observed; 1] {
    [Observed { id: pod("a"), object: Arc::from(r#"{"n":9007199254740993}"#), health: Health::Failed("oom".into()) }]
}

pub fn mode(mode: &str) -> String {
    json!({"apiVersion": "test.pintle.dev/v1", "kind": "Probe", "mode": mode}).to_string()
}

pub fn parsed(text: Option<&String>) -> Value {
    serde_json::from_str(text.unwrap()).unwrap()
}

#[tokio::test]
async fn a_python_plugin_can_use_the_whole_contract() {
    let component = build("tests/conformance/python", "conformance");
    let probe = load(&component).await;
    sees_and_reports(&probe).await;
    replies_with_every_option(&probe).await;
    fails_with_a_cause(&probe).await;
    draws_random_numbers_from_the_seed(&probe).await;
    has_every_hook(&probe).await;
    sets_tls_for_its_requests(&probe).await;
    has_a_second_controller_that_knows_who_asks(&probe).await;
    tokio::task::spawn_blocking(move || super::reach::in_a_cluster(&component)).await.unwrap();
}

async fn sees_and_reports(probe: &Plugin) {
    let mut call = call_at(86_400);
    call.circumstances.config = Some(Arc::from(r#"{"a":1}"#));
    call.circumstances.write_failures = vec![(pod("late"), Problem::new("WriteRefused", "quota"))];
    let called = probe.reconcile(call, &mode("look"), &failed_pod()).await;
    let seen = json!({
        "now": ["1970-01-02T00:00:00Z", 86_400.0, 2030],
        "context": [false, {"a": 1}, [0, 255], "76b8e0ad"],
        "failures": [["late", "WriteRefused"]],
        "children": [["a", "failed", "oom", {"n": 9_007_199_254_740_993_u64}]],
        "reads": [pod("there"), null, [["all", "a=b"]]],
        "http": [429, {"x-token": "sesame"}, ["PUT", "https://api.test/path?query", 10_000]],
        "environment": [],
    });
    assert_eq!(parsed(called.result.unwrap().unwrap().status.as_ref()), seen);
    assert_eq!(called.effects.logs, [(Level::Debug, "logged".to_owned()), (Level::Info, "printed".to_owned())]);
    assert_eq!(json!(called.effects.events), json!([{"type": "Warning", "reason": "Seen", "message": "all"}]));
    assert_eq!(called.effects.gauges, [("size".to_owned(), 3.0)]);
}

pub async fn replies_with_every_option(probe: &Plugin) {
    let desired = probe.reconcile(call_at(0), &mode("options"), &[]).await.result.unwrap().unwrap();
    let child = &desired.children[0];
    assert_eq!(parsed(Some(&child.object)), json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}));
    assert_eq!((child.update, child.removal), (UpdatePolicy::Replace, RemovalPolicy::Retain));
    assert_eq!((&child.after, &child.yielded_fields), (&vec![pod("b")], &vec!["/spec".to_owned()]));
    assert_eq!(desired.keep, [pod("c")]);
    assert_eq!(desired.remove, [ObjectId { namespace: Some("far".into()), ..pod("d") }]);
    assert_eq!(parsed(desired.status.as_ref())["conditions"][0]["status"], "True");
    assert_eq!(parsed(desired.metadata.as_ref()), json!({"labels": {"x": "y"}}));
    assert_eq!(desired.requeue_after_ms, Some(60_000));
}

async fn fails_with_a_cause(probe: &Plugin) {
    let retry = |reason, message, after_ms| Failure::Retry { problem: Problem::new(reason, message), after_ms };
    let malformed = Problem::new("InvalidRequest", "an HTTP request has an illegal method, URL or header");
    for (name, failure) in [
        ("retry", retry("NotYet", "soon", Some(2000))),
        ("forbidden", retry("Forbidden", "not for you", None)),
        ("denied", retry("HostNotAllowed", "GET to denied.test is not allowed; see allowedHosts", None)),
        ("malformed", Failure::Invalid(malformed)),
    ] {
        assert_eq!(probe.reconcile(call_at(0), &mode(name), &[]).await.result, Ok(Err(failure)));
    }
    let line = 1 + include_str!("../../conformance/python/probe.py")
        .lines()
        .position(|line| line.contains(r#"["missing"]"#))
        .unwrap();
    let crash = Fault::Trap(format!("KeyError: 'missing', at probe.py:{line} in reconcile"));
    assert_eq!(probe.reconcile(call_at(0), &mode("crash"), &[]).await.result, Err(crash));
}

/// The interpreter is a snapshot, so without a fresh seed every call would draw the same "random" password.
async fn draws_random_numbers_from_the_seed(probe: &Plugin) {
    let draw = async |seed| {
        let mut call = call_at(0);
        call.circumstances.seed = [seed; 32];
        probe.reconcile(call, &mode("random"), &[]).await.result.unwrap().unwrap().status
    };
    assert_eq!(draw(1).await, draw(1).await);
    assert_ne!(draw(1).await, draw(2).await);
}

async fn has_every_hook(probe: &Plugin) {
    let parent = mode("any");
    assert_eq!(probe.finalize(call_at(0), &parent, &[]).await.result, Ok(Ok(Progress::Done)));
    let pending = Progress::Pending(Default::default());
    assert_eq!(probe.finalize(call_at(0), &parent, &failed_pod()).await.result, Ok(Ok(pending)));

    let admitted = probe.admit(call_at(0), &parent, Some(&parent)).await.result.unwrap().unwrap();
    assert_eq!(parsed(admitted.object.as_ref())["defaulted"], true);
    assert_eq!(admitted.warnings, ["careful"]);
    let refusal = Problem::new("InvalidSpec", "spec.size: too small");
    assert_eq!(probe.admit(call_at(0), &parent, None).await.result, Ok(Err(refusal)));

    let (old, v2) = (json!({"apiVersion": "test.pintle.dev/v1", "kind": "Probe", "kept": null}), "test.pintle.dev/v2");
    let converted = probe.convert(call_at(0), &old.to_string(), v2).await.result.unwrap();
    assert_eq!(parsed(converted.ok().as_ref()), json!({"apiVersion": v2, "kind": "Probe", "kept": null, "to": v2}));
}

pub async fn sets_tls_for_its_requests(probe: &Plugin) {
    let made = rcgen::generate_simple_self_signed(["api.test".into()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    let mut parent = parsed(Some(&mode("tls")));
    parent["pem"] = json!([certificate, key]);
    let desired = probe.reconcile(call_at(0), &parent.to_string(), &[]).await.result.unwrap().unwrap();
    assert_eq!(parsed(desired.status.as_ref()), json!({"sent": [certificate, [certificate, key]]}));
}

pub async fn has_a_second_controller_that_knows_who_asks(probe: &Plugin) {
    let mut call = call_at(0);
    call.circumstances.requester = Some(User { name: "ada".into(), uid: "1".into(), groups: vec!["staff".into()] });
    let admitted = Admitted { object: None, warnings: vec!["ada".into(), "1".into(), "staff".into()] };
    assert_eq!(probe.admit(call, r#"{"apiVersion":"v1","kind":"Secret"}"#, None).await.result, Ok(Ok(admitted)));
}
