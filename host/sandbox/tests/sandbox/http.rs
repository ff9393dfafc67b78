use std::sync::Arc;

use pintle_model::call::{HttpRequest, Level};
use serde_json::json;

use crate::support::{World, call, call_in, exceeded, limited, run, saw};

#[tokio::test]
async fn a_request_is_handed_over_whole_and_its_response_comes_back() {
    let world = Arc::<World>::default();
    let spec = json!({"mode": "http", "method": "PUT", "authority": "api.test:8080", "bytes": 50_000});
    assert_eq!(saw(run(call_in(&world), spec).await), json!({"status": 429, "retryAfter": "7", "body": "later"}));
    let request = HttpRequest {
        method: "PUT".into(),
        url: "http://api.test:8080/path?query".into(),
        headers: vec![("x-token".into(), b"sesame".to_vec())],
        body: vec![b'x'; 50_000],
        tls: None,
    };
    assert_eq!(*world.requests.lock(), [request]);
}

#[tokio::test]
async fn a_denial_or_a_failure_is_the_plugins_to_handle() {
    let denied = run(call(), json!({"mode": "http", "authority": "denied.test"})).await;
    assert_eq!(denied.effects.logs, [(Level::Warn, "denied.test is not in allowedHosts".to_owned())]);
    assert_eq!(saw(denied)["error"], "ErrorCode::HttpRequestDenied");
    let broken = saw(run(call(), json!({"mode": "http", "authority": "broken.test"})).await);
    assert!(broken["error"].as_str().unwrap().contains("connection refused"), "{broken}");
}

#[tokio::test]
async fn a_request_past_a_limit_is_never_sent_and_fails_the_call_even_if_the_plugin_goes_on() {
    for (count, bytes, sent, limit) in
        [(2, 8192, 2, None), (3, 0, 2, Some("httpRequestLimit")), (1, 8193, 0, Some("httpBodyLimit"))]
    {
        let world = Arc::<World>::default();
        let mut call = call_in(&world);
        (call.limits.http_requests, call.limits.http_body) = (2, 8192);
        let called = run(call, json!({"mode": "http", "authority": "api.test", "count": count, "bytes": bytes})).await;
        assert_eq!((exceeded(&called), world.requests.lock().len()), (limit, sent));
    }
}

#[tokio::test]
async fn an_oversized_response_fails_the_call() {
    for (call, authority) in [(call(), "huge.test"), (limited(|limits| limits.http_body = 4), "api.test")] {
        assert_eq!(exceeded(&run(call, json!({"mode": "http", "authority": authority})).await), Some("httpBodyLimit"));
    }
}

#[tokio::test]
async fn a_method_cannot_be_used_to_store_data_in_the_host() {
    let spec = json!({"mode": "http", "authority": "api.test", "method": "A".repeat(65)});
    assert_eq!(saw(run(call(), spec).await)["error"], "malformed");
}
