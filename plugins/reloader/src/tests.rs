use pintle_sdk::{
    k8s::{
        apps::v1::{DaemonSet, Deployment, StatefulSet},
        core::v1::{ConfigMap, Secret},
    },
    prelude::*,
    testing::{Document, Simulation, Write},
};

use crate::{Reloader, SEEN, sources};

type Sim = Simulation<Reloader>;

fn shop() -> Sim {
    let (settings, deployment) = include_str!("../sample.yaml").split_once("---\n").unwrap();
    let mut sim = Simulation::new(deployment);
    sim.put(settings);
    sim.settle().unwrap();
    sim
}

fn template<K: Resource>(sim: &Sim) -> Value {
    sim.object::<K>("shop")["spec"]["template"].take()
}

/// Whether the plugin changes the Deployment's template after a step.
fn rolls(sim: &mut Sim, step: impl FnOnce(&mut Sim)) -> bool {
    step(sim);
    let before = template::<Deployment>(sim);
    sim.assert_stable();
    template::<Deployment>(sim) != before
}

fn greeting(text: &str) -> impl FnOnce(&mut Sim) {
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "shop" }, "data": { "GREETING": text } });
    move |sim| sim.put(map)
}

#[test]
fn only_a_change_of_data_rolls_and_each_does_so_once() {
    let mut sim = shop();
    assert_eq!(template::<Deployment>(&sim)["metadata"]["annotations"], Value::Null);
    assert!(!rolls(&mut sim, |sim| sim.patch::<ConfigMap>("shop", "metadata: { labels: { team: a } }")));
    for text in ["Hi", "Hello", "Hi"] {
        assert!(rolls(&mut sim, greeting(text)), "{text}");
    }
    let messages: Vec<_> = sim.events().into_iter().map(|event| event.message).collect();
    assert_eq!(messages, ["ConfigMap/shop changed"; 3]);
}

#[test]
fn a_source_that_goes_rolls_only_if_it_comes_back_with_other_data() {
    let mut sim = shop();
    for (text, expected) in [("Hello", false), ("Hi", true)] {
        assert!(!rolls(&mut sim, |sim| sim.delete::<ConfigMap>("shop")));
        assert_eq!(rolls(&mut sim, greeting(text)), expected);
    }
}

#[test]
fn a_new_source_rolls_from_its_first_change_on_unless_it_is_to_be_ignored() {
    let mut sim = shop();
    let volume = "spec: { template: { spec: { volumes: [{ name: login, secret: { secretName: login } }] } } }";
    assert!(!rolls(&mut sim, |sim| sim.patch_parent(volume)));
    assert!(!rolls(&mut sim, |sim| sim.put("{ apiVersion: v1, kind: Secret, metadata: { name: login } }")));
    assert!(rolls(&mut sim, |sim| sim.patch::<Secret>("login", "data: { password: YQ== }")));

    let ignored = "{ metadata: { annotations: { reloader.stakater.com/ignore: 'true' } }, data: { password: Yg== } }";
    assert!(!rolls(&mut sim, |sim| sim.patch::<Secret>("login", ignored)));
}

#[test]
fn neither_a_damaged_record_nor_opting_out_rolls() {
    let mut sim = shop();
    assert!(rolls(&mut sim, greeting("Hi")));
    assert!(!rolls(&mut sim, |sim| sim.patch_parent(json!({ "metadata": { "annotations": { SEEN: "junk" } } }))));
    assert!(
        !rolls(&mut sim, |sim| sim.patch_parent("metadata: { annotations: { reloader.stakater.com/auto: 'false' } }"))
    );
    assert!(!rolls(&mut sim, greeting("Hello")));
}

#[test]
fn stateful_sets_and_daemon_sets_roll_too() {
    let mut sim = shop();
    for kind in ["StatefulSet", "DaemonSet"] {
        let mut workload = include_str!("../sample.yaml").split_once("---\n").unwrap().1.into_value();
        workload["kind"] = kind.into();
        sim.put(workload);
    }
    sim.settle().unwrap();
    let before = template::<StatefulSet>(&sim);
    greeting("Hi")(&mut sim);
    let writes = sim.settle().unwrap();
    assert_eq!(writes.iter().filter(|write| matches!(write, Write::Patched(_))).count(), 3, "{writes:?}");
    assert_ne!(template::<StatefulSet>(&sim), before);
    assert_eq!(template::<DaemonSet>(&sim), template::<StatefulSet>(&sim));
}

#[test]
fn every_way_to_use_a_source_is_found() {
    let pod = "
        imagePullSecrets: [{ name: unused }]
        volumes:
          - configMap: { name: a }
          - secret: { secretName: a }
          - projected: { sources: [{ configMap: { name: b } }, { secret: { name: b } }] }
        initContainers:
          - envFrom: [{ configMapRef: { name: c } }, { secretRef: { name: c } }]
        containers:
          - env: [{ valueFrom: { configMapKeyRef: { name: d } } }, { valueFrom: { secretKeyRef: { name: d } } }]
    "
    .into_value();
    let found: Vec<_> = sources::of(&pod).iter().map(ToString::to_string).collect();
    let expected = ["ConfigMap", "Secret"].map(|kind| ["a", "b", "c", "d"].map(|name| format!("{kind}/{name}")));
    assert_eq!(found, expected.concat());
}
