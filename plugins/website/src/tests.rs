use pintle_sdk::{
    k8s::networking::v1::Ingress,
    prelude::*,
    testing::{Simulation, assert_round_trip, convert, manifest},
};

use crate::Websites;

fn v1(address: &str, status: Value) -> Value {
    json!({
        "apiVersion": "example.com/v1",
        "kind": "Website",
        "metadata": { "name": "shop", "labels": { "a": "b" } },
        "spec": { "image": "shop:1", "address": address },
        "status": status,
    })
}

#[test]
fn an_old_object_is_served_through_its_conversion() {
    let converted = convert::<Websites>(v1("example.com/shop", Value::Null), "example.com/v2").unwrap();
    assert_eq!(converted["spec"]["route"], json!({ "host": "example.com", "path": "/shop" }));
    let mut sim = Simulation::<Websites>::new(converted);
    sim.assert_stable();
    assert_eq!(sim.child::<Ingress>("shop")["spec"]["rules"][0]["http"]["paths"][0]["path"], "/shop");
    assert_eq!(sim.status()["url"], "http://example.com/shop");
}

#[test]
fn no_address_and_no_status_is_changed_by_a_round_trip() {
    let written = json!({ "url": "http://x/", "observedGeneration": 3, "conditions": [{ "type": "Ready" }] });
    for address in ["example.com", "example.com/", "example.com/a/b/"] {
        for status in [Value::Null, json!({ "observedGeneration": -1 }), written.clone()] {
            assert_round_trip::<Websites>(v1(address, status.clone()));
            assert_round_trip::<Websites>(convert::<Websites>(v1(address, status), "example.com/v2").unwrap());
        }
    }
}

#[test]
fn both_versions_are_served_and_the_new_one_is_stored() {
    let manifest = manifest::<Websites>();
    let versions = manifest["crd"]["spec"]["versions"].as_array().unwrap();
    let summary: Value = versions.iter().map(|it| json!([it["name"], it["served"], it["storage"]])).collect();
    assert_eq!(summary, json!([["v2", true, true], ["v1", true, false]]));
    assert_eq!(manifest["hooks"], json!(["convert"]));
    assert_eq!(convert::<Websites>(v1("a", Value::Null), "example.com/v3").unwrap_err().reason(), "UnknownVersion");
}
