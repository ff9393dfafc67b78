use pintle_sdk::{
    k8s::apps::v1::StatefulSet,
    prelude::*,
    testing::{Simulation, Write},
};

use crate::{CacheClusters, restart::Pod, types::ServiceMonitor, volumes::Claim};

type Sim = Simulation<CacheClusters>;

fn new_pool() -> Sim {
    Simulation::new("{ metadata: { name: pool }, spec: { replicas: 3, storage: 1Gi, maxMemory: 256Mi } }")
}

fn pool() -> Sim {
    let mut sim = new_pool();
    sim.settle().unwrap();
    sim
}

fn labels() -> Value {
    json!({ "app.kubernetes.io/name": "cache-cluster", "app.kubernetes.io/instance": "pool" })
}

fn put_claim(sim: &mut Sim, name: &str, size: &str, phase: &str) {
    sim.put(json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": name, "labels": labels() },
        "spec": { "resources": { "requests": { "storage": size } } },
        "status": { "phase": phase, "capacity": { "storage": size } },
    }));
}

fn requested(sim: &Sim, claim: &str) -> Value {
    sim.object::<Claim>(claim)["spec"]["resources"]["requests"]["storage"].take()
}

fn in_template(sim: &Sim) -> Value {
    sim.child::<StatefulSet>("pool")["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"]
        .take()
}

/// Plays the StatefulSet's controller, whose latest revision is `new`. Each Pod has a revision, and is ready or not.
fn put_pods(sim: &mut Sim, pods: &[(&str, bool)]) {
    let set = sim.object::<StatefulSet>("pool")["metadata"].take();
    let status = json!({ "observedGeneration": set["generation"], "updateRevision": "new" });
    sim.patch_child::<StatefulSet>("pool", json!({ "status": status }));
    for (ordinal, (revision, is_ready)) in pods.iter().enumerate() {
        let mut labels = labels();
        labels["controller-revision-hash"] = json!(revision);
        let owner = json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "name": "pool", "uid": set["uid"] });
        sim.put(json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": { "name": format!("pool-{ordinal}"), "labels": labels, "ownerReferences": [owner] },
            "status": { "conditions": [{ "type": "Ready", "status": if *is_ready { "True" } else { "False" } }] },
        }));
    }
}

fn evicted(sim: &mut Sim) -> Vec<String> {
    let name = |write| if let Write::Evicted(pod) = write { Some(pod.name) } else { None };
    sim.settle().unwrap().into_iter().filter_map(name).collect()
}

#[test]
fn all_children_come_in_the_first_pass_and_then_stay() {
    let mut sim = new_pool();
    sim.reconcile().unwrap();
    sim.assert_snapshot("snapshots/new.yaml");
    sim.assert_stable();
}

#[test]
fn the_service_monitor_comes_with_its_kind_and_nothing_else_changes() {
    let mut sim = new_pool();
    sim.set_served::<ServiceMonitor>(false);
    sim.settle().unwrap();
    assert!(sim.names::<ServiceMonitor>().is_empty());
    sim.set_served::<ServiceMonitor>(true);
    let writes = sim.settle().unwrap();
    assert!(matches!(&writes[..], [Write::Created(id)] if id.kind == "ServiceMonitor"), "{writes:?}");
}

#[test]
fn only_its_own_bound_claims_grow_and_none_shrinks() {
    let mut sim = pool();
    let claims = [
        ("data-pool-0", "1Gi", "Bound", "2Gi"),
        ("data-pool-1", "5Gi", "Bound", "5Gi"),
        ("data-pool-2", "1Gi", "Pending", "1Gi"),
        ("backup", "1Gi", "Bound", "1Gi"),
    ];
    claims.iter().for_each(|(name, size, phase, _)| put_claim(&mut sim, name, size, phase));
    sim.patch_parent("spec: { storage: 2Gi }");
    sim.settle().unwrap();
    claims.iter().for_each(|(name, _, _, expected)| assert_eq!(requested(&sim, name), *expected, "{name}"));
    assert_eq!(in_template(&sim), "2Gi");
    assert_eq!(sim.condition("Resizing")["message"], "not yet at 2Gi: data-pool-0");

    sim.patch_parent("spec: { storage: 1500Mi }");
    let refusal = sim.settle().unwrap_err();
    assert_eq!(refusal.message(), "spec.storage: volumes cannot shrink from 2Gi to 1500Mi; set it to 2Gi or more");
}

#[test]
fn a_growth_that_the_cluster_refuses_can_be_taken_back() {
    let mut sim = pool();
    put_claim(&mut sim, "data-pool-0", "1Gi", "Bound");
    sim.refuse::<Claim>("data-pool-0", true);
    sim.patch_parent("spec: { storage: 2Gi }");
    assert_eq!(sim.settle().unwrap_err().reason(), "WriteRefused");
    assert_eq!(in_template(&sim), "1Gi");
    sim.patch_parent("spec: { storage: 1Gi }");
    sim.settle().unwrap();
}

#[test]
fn a_restart_never_takes_a_second_server_down() {
    for (pods, expected) in [
        (&[("old", true), ("old", true), ("old", true)][..], &["pool-2"][..]),
        (&[("old", true), ("old", true), ("new", true)], &["pool-1"]),
        (&[("old", true), ("old", true), ("new", false)], &[]),
        (&[("old", true), ("old", true)], &[]),
        (&[("old", false), ("old", true), ("new", false)], &["pool-0"]),
        (&[("new", true), ("new", true), ("new", true)], &[]),
    ] {
        let mut sim = pool();
        put_pods(&mut sim, pods);
        assert_eq!(evicted(&mut sim), expected, "{pods:?}");
    }
}

#[test]
fn a_restart_waits_for_the_budget_and_never_leads_to_settings_that_are_outdated_too() {
    let mut sim = pool();
    put_pods(&mut sim, &[("old", true); 3]);
    sim.refuse::<Pod>("pool-2", true);
    assert!(evicted(&mut sim).is_empty());

    sim.refuse::<Pod>("pool-2", false);
    sim.patch_parent("spec: { maxMemory: 1Gi }");
    assert!(evicted(&mut sim).is_empty());
    put_pods(&mut sim, &[("old", true); 3]);
    assert_eq!(evicted(&mut sim), ["pool-2"]);
}

#[test]
fn a_memory_limit_that_valkey_would_take_for_none_is_refused() {
    let mut sim = new_pool();
    sim.patch_parent("spec: { maxMemory: 0 }");
    assert_eq!(sim.settle().unwrap_err().message(), "spec.maxMemory: must be at least 1Mi");
}
