use pintle_sdk::{k8s::core::v1::Service, prelude::*, testing::Simulation};

use crate::ServicePerPod;

fn stateful_set() -> Simulation<ServicePerPod> {
    Simulation::new(
        "
        metadata: { name: web, labels: { example.com/service-per-pod: 'true' } }
        spec:
          replicas: 2
          template:
            spec:
              containers:
              - ports: [{ containerPort: 80 }, { containerPort: 53, protocol: UDP }]
              - ports: [{ containerPort: 80, name: again }]
        ",
    )
}

#[test]
fn each_replica_has_a_service_with_each_port_once() {
    let mut sim = stateful_set();
    sim.assert_stable();
    assert_eq!(sim.names::<Service>(), ["web-0", "web-1"]);
    let ports = json!([{ "name": "udp-53", "port": 53, "protocol": "UDP" }, { "name": "tcp-80", "port": 80, "protocol": "TCP" }]);
    let expected = json!({ "selector": { "statefulset.kubernetes.io/pod-name": "web-1" }, "ports": ports });
    assert_eq!(sim.child::<Service>("web-1")["spec"], expected);
    assert_eq!(sim.parent()["metadata"]["annotations"], json!({ "example.com/services": "2" }));
}

#[test]
fn services_follow_the_ordinals() {
    let mut sim = stateful_set();
    sim.assert_history_free("spec: { replicas: 0 }");
    sim.settle().unwrap();
    sim.patch_parent("spec: { ordinals: { start: 1 } }");
    sim.settle().unwrap();
    assert_eq!(sim.names::<Service>(), ["web-1", "web-2"]);
}

#[test]
fn a_pod_with_no_ports_gets_a_headless_service() {
    let mut sim = stateful_set();
    sim.patch_parent("spec: { template: { spec: { containers: [{}] } } }");
    sim.settle().unwrap();
    assert_eq!(sim.child::<Service>("web-0")["spec"]["clusterIP"], "None");
}

#[test]
fn a_set_that_loses_the_label_loses_its_services_and_annotation() {
    let mut sim = stateful_set();
    sim.settle().unwrap();
    sim.patch_parent("metadata: { labels: null }");
    sim.settle().unwrap();
    assert!(sim.names::<Service>().is_empty());
    assert_eq!(sim.parent()["metadata"]["annotations"], Value::Null);
}

#[test]
fn an_absurd_number_of_replicas_is_refused() {
    let mut sim = stateful_set();
    sim.patch_parent("spec: { replicas: 2147483647 }");
    assert_eq!(sim.settle().unwrap_err().message(), "spec.replicas: at most 1000 get Services");
}
