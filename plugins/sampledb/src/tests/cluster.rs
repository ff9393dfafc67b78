//! Plays the kubelet and the Job controller for the SDK's simulated host.

use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        batch::v1::Job,
        core::v1::{ConfigMap, PersistentVolumeClaim},
    },
    prelude::*,
    testing::Simulation,
};

use crate::{SampleDbs, record::Record};

pub type Sim = Simulation<SampleDbs>;

pub fn database(spec: Value) -> Sim {
    Sim::new(json!({ "metadata": { "name": "db" }, "spec": spec }))
}

pub fn running(spec: Value) -> Sim {
    let mut sim = database(spec);
    run(&mut sim);
    assert!(sim.is_ready(), "{}", sim.status());
    sim
}

/// Lets every Pod start and every order succeed, until nothing more happens.
pub fn run(sim: &mut Sim) {
    for _ in 0..30 {
        sim.settle().unwrap();
        for name in sim.names::<StatefulSet>() {
            set_pod(sim, &name, true);
            let bound = json!({ "spec": { "volumeName": name }, "status": { "phase": "Bound" } });
            sim.patch_child::<PersistentVolumeClaim>(&name, bound);
        }
        for name in sim.names::<Job>().iter().filter(|name| name.contains("-order-")) {
            sim.set_health::<Job>(name, Health::Ready);
        }
    }
    sim.settle().unwrap();
}

pub fn set_pod(sim: &mut Sim, member: &str, ready: bool) {
    let mut metadata = sim.child::<StatefulSet>(member)["spec"]["template"]["metadata"].take();
    metadata["name"] = format!("{member}-0").into();
    let status = json!({ "conditions": [{ "type": "Ready", "status": if ready { "True" } else { "False" } }] });
    sim.put(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status }));
}

pub fn record(sim: &Sim) -> Record {
    sim.child::<ConfigMap>("db-record")["data"]["record"].as_str().unwrap().parse().unwrap()
}
