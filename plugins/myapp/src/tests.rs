use pintle_sdk::{
    k8s::{apps::v1::Deployment, core::v1::ConfigMap},
    prelude::*,
    testing::Simulation,
};

use crate::{MyApps, types::SampleDb};

fn app(spec: &str) -> Simulation<MyApps> {
    let mut sim = Simulation::new("{ metadata: { name: shop }, spec: { database: { name: orders, storage: 10Gi } } }");
    sim.patch_parent(format!("spec: {{ {spec} }}"));
    sim
}

fn deployment(sim: &mut Simulation<MyApps>) -> Value {
    sim.settle().unwrap();
    sim.child::<Deployment>("shop")["spec"].take()
}

fn settings(mode: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "settings" }, "data": { "MODE": mode } })
}

#[test]
fn all_children_come_in_the_first_pass_and_then_stay() {
    let mut sim = app("replicas: 3");
    sim.reconcile().unwrap();
    sim.assert_snapshot("snapshots/new.yaml");
    sim.assert_stable();
}

#[test]
fn size_stands_in_for_replicas() {
    for (spec, expected) in [("", 1), ("size: 4", 4), ("replicas: 0", 0), ("size: 4, replicas: 2", 2)] {
        assert_eq!(deployment(&mut app(spec))["replicas"], expected, "{spec}");
    }
}

#[test]
fn an_autoscaler_keeps_its_number_when_the_image_changes() {
    let mut sim = app("replicas: 2");
    sim.settle().unwrap();
    sim.patch_child::<Deployment>("shop", "spec: { replicas: 7 }");
    sim.patch_parent("spec: { image: 'shop:2' }");
    let spec = deployment(&mut sim);
    assert_eq!((&spec["replicas"], &spec["template"]["spec"]["containers"][0]["image"]), (&json!(7), &json!("shop:2")));
}

#[test]
fn renaming_the_database_keeps_the_old_one() {
    let mut sim = app("");
    sim.assert_history_free("spec: { database: { name: sales } }");
    sim.settle().unwrap();
    sim.patch_parent("spec: { database: { name: sales } }");
    let env = &deployment(&mut sim)["template"]["spec"]["containers"][0]["env"];
    assert_eq!(env[0]["valueFrom"]["secretKeyRef"]["name"], "sales-credentials");
    assert_eq!(sim.names::<SampleDb>(), ["orders", "sales"]);
}

#[test]
fn pods_roll_when_the_config_changes_but_not_when_it_is_touched_or_lost() {
    let mut sim = app("configMap: settings");
    sim.put(settings("test"));
    let first = deployment(&mut sim);
    sim.put(settings("test"));
    assert_eq!(deployment(&mut sim), first);

    sim.delete::<ConfigMap>("settings");
    assert_eq!(deployment(&mut sim), first);
    assert_eq!(sim.condition("Ready")["reason"], "ConfigMapMissing");

    sim.put(settings("live"));
    assert_ne!(deployment(&mut sim)["template"]["metadata"], first["template"]["metadata"]);
    assert_eq!(sim.condition("Ready"), Value::Null);
}

#[test]
fn the_status_names_the_pods_that_are_its_own_and_staying() {
    let mut sim = app("");
    for (name, instance, deleted) in
        [("b", "shop", None), ("a", "shop", None), ("c", "blog", None), ("d", "shop", Some(sim.now()))]
    {
        let labels = json!({ "app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": instance });
        let metadata = json!({ "name": name, "labels": labels, "deletionTimestamp": deleted });
        sim.put(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata }));
    }
    sim.settle().unwrap();
    sim.patch_child::<Deployment>("shop", "status: { replicas: 2, readyReplicas: 1 }");
    sim.settle().unwrap();
    let status = sim.status();
    assert_eq!(
        [&status["nodes"], &status["replicas"], &status["readyReplicas"]],
        [&json!(["a", "b"]), &json!(2), &json!(1)]
    );
}

#[test]
fn a_bad_quantity_is_refused_by_field() {
    let error = app("database: { storage: 10GB }").settle().unwrap_err();
    assert_eq!(error.message(), r#"spec.database.storage: "10GB" is not a quantity such as 10Gi or 250m"#);
}

#[test]
fn the_pods_are_never_pointed_at_someone_elses_database() {
    let mut sim = app("");
    let before = deployment(&mut sim);
    sim.put(json!({ "apiVersion": "example.com/v1", "kind": "SampleDB", "metadata": { "name": "theirs" } }));
    sim.patch_parent("spec: { database: { name: theirs } }");
    assert_eq!(sim.reconcile().unwrap_err().reason(), "NameCollision");
    assert_eq!(sim.child::<Deployment>("shop")["spec"], before);
}
