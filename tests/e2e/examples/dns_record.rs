use std::time::Duration;

use pintle_harness::{Object, Test, Value, json, plugin, wait_until};

use super::provider::{Provider, TOKEN};

/// Registers the plugin, allowed to reach only the provider, and returns a record.
fn start(t: &Test, provider: &Provider) -> Object {
    let metadata = json!({"name": "dns", "namespace": t.host_ns});
    t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": TOKEN}}));
    let config = json!({"url": format!("http://{}", provider.address)});
    let keys = json!({"config": config, "configSecret": "dns", "allowedHosts": format!("http://{}", provider.address)});
    t.install_with(&plugin("dns-record"), keys);
    let spec = json!({"name": "www.example.com", "value": "192.0.2.1"});
    t.apply(json!({"apiVersion": "example.com/v1", "kind": "DnsRecord", "metadata": {"name": "www"}, "spec": spec}))
}

fn values(provider: &Provider) -> Value {
    provider.state().records.values().map(|record| record["value"].clone()).collect()
}

#[test]
fn a_record_is_kept_at_the_provider_and_goes_with_its_namespace() {
    let (t, provider) = (Test::new(), Provider::start());
    let host = t.host();
    let record = start(&t, &provider);
    record.reconciled();
    assert_eq!(values(&provider), json!(["192.0.2.1"]));

    // Long enough to need several writes to the stream.
    let text = "é".repeat(4000);
    record.patch(json!({"spec": {"type": "TXT", "value": text}}));
    record.reconciled();
    assert_eq!(values(&provider), json!([text]));
    host.assert_quiet(&[&record]);
    assert_eq!(provider.state().requests.iter().filter(|(_, method)| method == "PUT").count(), 2);

    t.object("Namespace", &t.ns).delete();
    record.wait_gone();
    assert_eq!(values(&provider), json!([]));
    assert!(!host.log().contains(TOKEN));
}

#[test]
fn a_busy_provider_is_asked_again_no_sooner_than_it_says() {
    let (t, provider) = (Test::new(), Provider::start());
    let host = t.host();
    let record = start(&t, &provider);
    record.reconciled();
    host.settle();

    provider.state().canned = Some(("429 Too Many Requests\r\nretry-after: 3".into(), String::new()));
    provider.state().requests.clear();
    record.delete();
    record.wait_reason("Reconciled", "HttpStatus");
    provider.state().canned = None;
    record.wait_gone();
    let times: Vec<_> = provider.state().requests.iter().map(|&(time, _)| time).collect();
    assert!(times.len() >= 2 && times.windows(2).all(|two| two[1] - two[0] >= Duration::from_secs(3)), "{times:?}");
    assert_eq!(values(&provider), json!([]));
}

#[test]
fn neither_a_redirect_nor_another_spelling_reaches_a_server_that_is_not_allowed() {
    let (t, provider, other) = (Test::new(), Provider::start(), Provider::start());
    let _host = t.host();
    provider.state().canned =
        Some((format!("307 Temporary Redirect\r\nlocation: http://{}/", other.address), String::new()));
    let record = start(&t, &provider);
    record.wait_message("Reconciled", "status 307");

    let (allowed, port) = (provider.address, other.address.port());
    for (authority, complaint) in [
        (format!("127.0.0.1:{port}"), "allowedHosts"),
        (format!("{allowed}@127.0.0.1:{port}"), "with no login"),
        (format!("localhost:{port}"), "allowedHosts"),
        (format!("2130706433:{port}"), "allowedHosts"),
    ] {
        t.registration("dns-record").patch(json!({"data": {"config": format!("url: http://{authority}")}}));
        record.wait("is refused", |record| {
            let status = record["status"].to_string();
            status.contains(complaint) && (authority.contains('@') || status.contains(&authority))
        });
    }
    assert!(other.state().requests.is_empty());
}

#[test]
fn a_provider_that_says_too_much_or_nothing_fails_only_until_it_recovers() {
    let (t, provider) = (Test::new(), Provider::start());
    let _host = t.host();
    provider.state().canned = Some(("200 OK".into(), "x".repeat(5 << 20)));
    let record = start(&t, &provider);
    record.wait_message("Reconciled", "httpBodyLimit");

    provider.state().silent = true;
    t.registration("dns-record").patch(json!({"data": {"timeout": "2s"}}));
    record.wait_message("Reconciled", "timeout");

    *provider.state() = Default::default();
    record.touch();
    wait_until("the record is published", || values(&provider) == json!(["192.0.2.1"]));
}
