use std::{cell::RefCell, rc::Rc};

use pintle_sdk::{http::Response, prelude::*, serde_json, testing::Simulation};

use crate::DnsRecords;

#[derive(Default)]
struct Provider {
    record: Option<Value>,
    methods: Vec<String>,
}

fn record() -> (Simulation<DnsRecords>, Rc<RefCell<Provider>>) {
    let mut sim = Simulation::new("{ metadata: { name: www }, spec: { name: www.example.com, value: 192.0.2.1 } }");
    sim.set_config("url: https://dns.example.com/v1/");
    sim.set_secret("token", "sesame\n");
    let shared = Rc::<RefCell<Provider>>::default();
    let provider = Rc::clone(&shared);
    sim.serve(move |request| {
        assert_eq!(request.url, "https://dns.example.com/v1/records/default.www");
        assert_eq!(request.headers[0], ("authorization".into(), "Bearer sesame".into()));
        let Provider { record, methods } = &mut *provider.borrow_mut();
        methods.push(request.method.clone());
        let found = match request.method.as_str() {
            "PUT" => Some(record.insert(serde_json::from_slice(&request.body).unwrap()).clone()),
            "DELETE" => record.take(),
            _ => record.clone(),
        };
        found.map_or(Response::new(404, &[], ""), |record| Response::new(200, &[], record.to_string()))
    });
    (sim, shared)
}

#[test]
fn a_record_is_written_once_and_again_when_it_drifts() {
    let (mut sim, provider) = record();
    let expected = Some(json!({ "name": "www.example.com", "type": "A", "value": "192.0.2.1", "ttl": 300 }));
    sim.assert_stable();
    assert_eq!(provider.borrow().methods, ["GET", "PUT", "GET"]);
    assert_eq!(provider.borrow().record, expected);

    provider.borrow_mut().record = Some(json!({ "type": "MX" }));
    sim.settle().unwrap();
    assert_eq!(provider.borrow().record, expected);
}

#[test]
fn a_preview_only_reads() {
    let (mut sim, provider) = record();
    sim.set_dry_run(true);
    sim.settle().unwrap();
    assert_eq!(provider.borrow().methods, ["GET"]);
}

#[test]
fn deletion_removes_the_record_and_does_not_mind_if_it_is_gone() {
    for published in [true, false] {
        let (mut sim, provider) = record();
        if published {
            sim.settle().unwrap();
        }
        sim.delete_parent();
        sim.settle().unwrap();
        assert!(sim.parent_is_gone() && provider.borrow().record.is_none());
    }
}

#[test]
fn a_busy_provider_is_left_alone_for_as_long_as_it_asks_and_holds_up_deletion() {
    let (mut sim, _) = record();
    sim.serve(|_| Response::new(429, &[("Retry-After", "17")], ""));
    assert_eq!(sim.settle().unwrap_err().delay(), Some(Duration::from_secs(17)));
    sim.delete_parent();
    assert_eq!(sim.settle().unwrap_err().delay(), Some(Duration::from_secs(17)));
    assert!(!sim.parent_is_gone());
}

#[test]
fn missing_settings_are_named() {
    let mut sim = Simulation::<DnsRecords>::new("spec: { name: a, value: b }");
    assert_eq!(sim.settle().unwrap_err().message(), "the registration's config: missing field `url`");
    sim.set_config("url: https://dns.example.com");
    assert_eq!(sim.settle().unwrap_err().message(), "the registration's configSecret needs the key token");
}
