//! The test kit keeps the contract, and its checks fail when they should.

use pintle_sdk::{
    NoStatus,
    k8s::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Secret},
    },
    prelude::*,
    testing::{Simulation, assert_round_trip},
};

use crate::{lines, operator};

fn map(name: &str, data: &Value) -> Child {
    Child::of::<ConfigMap>(name, json!({ "data": data }))
}

#[test]
fn a_child_that_waits_holds_back_pruning() {
    operator!(Ordered, |it| it.child::<ConfigMap>().child::<Deployment>(), |spec, _| {
        let first = Child::of::<Deployment>("first", json!({ "spec": spec }));
        let second = map(spec["name"].as_str().unwrap(), &json!({})).after(first.id());
        Ok(Desired::new().child(second).child(first))
    });
    let mut sim = Simulation::<Ordered>::new("spec: { name: old }");
    sim.settle_ready().unwrap();
    sim.patch_parent("spec: { name: new }");
    assert_eq!(lines(sim.settle()), ["configured Deployment first"]);
    assert_eq!(lines(sim.settle_ready()), ["created ConfigMap new", "deleted ConfigMap old"]);
}

#[test]
fn a_child_that_needs_no_write_waits_for_nothing_and_so_holds_back_no_pruning() {
    operator!(Ordered, |it| it.child::<ConfigMap>().child::<Deployment>(), |spec, _| {
        let first = Child::of::<Deployment>("first", json!({}));
        let second = map("second", &json!({})).after(first.id());
        let extra = spec["extra"].as_str().map(|name| map(name, &json!({})));
        Ok(Desired::new().child(first).child(second).children(extra))
    });
    let mut sim = Simulation::<Ordered>::new("spec: { extra: old }");
    sim.settle_ready().unwrap();
    sim.set_health::<Deployment>("first", Health::Failed("crashing".into()));
    sim.patch_parent("spec: { extra: null }");
    assert_eq!(lines(sim.settle()), ["deleted ConfigMap old"]);
}

#[test]
fn errors_have_the_hosts_reasons() {
    operator!(Failing, |it| it.child::<ConfigMap>(), |spec, cx| match spec["reason"].as_str().unwrap() {
        "WriteConflict" => Ok(Desired::new().child(map("a", &json!({})).if_version("7"))),
        _ => cx.get::<Secret>("a").map(|_| Desired::new()),
    });
    for reason in ["WriteConflict", "ReadDenied"] {
        let error = Simulation::<Failing>::new(json!({ "spec": { "reason": reason } })).settle().unwrap_err();
        assert_eq!(error.reason(), reason);
    }
}

operator!(Echo, |it| it.child::<ConfigMap>(), |spec, _| Ok(Desired::new().child(map("echo", spec))));

#[test]
fn drift_is_undone_and_the_fields_of_others_are_left() {
    let mut sim = Simulation::<Echo>::new("spec: { a: one, b: two }");
    sim.settle().unwrap();
    sim.patch_child::<ConfigMap>("echo", "data: { a: edited, c: theirs }");
    sim.patch_parent("spec: { b: null }");
    sim.assert_stable();
    assert_eq!(sim.child::<ConfigMap>("echo")["data"], json!({ "a": "one", "c": "theirs" }));
}

#[test]
fn nothing_is_taken_over() {
    let mut sim = Simulation::<Echo>::new("{}");
    sim.put("{ apiVersion: v1, kind: ConfigMap, metadata: { name: echo } }");
    assert_eq!(sim.settle().unwrap_err().reason(), "NameCollision");
    assert!(!sim.is_ready());
}

#[test]
fn what_the_host_would_refuse_is_refused() {
    operator!(Sloppy, |it| it.child::<ConfigMap>(), |spec, cx| {
        let (desired, child) = (Desired::new(), map("a", &json!({})));
        Ok(match spec["fault"].as_str().unwrap() {
            "does not list among its children" => desired.child(Child::of::<Secret>("a", json!({}))),
            "named twice" => desired.keep(child.id()).child(child),
            "forms a cycle" => desired.child(child.clone().after(child.id())),
            "under pintle.dev/" => desired.child(child.label("pintle.dev/x", "y")),
            "not at resource version" => desired.child(child.if_version("7")),
            "needs the finalize hook" => desired.child(child.removal(Removal::AfterFinalize)),
            "not a JSON pointer" => desired.child(child.yield_field("spec.replicas")),
            "is not text" => {
                desired.child(Child::of::<ConfigMap>("a", json!({ "metadata": { "labels": { "n": 1 } } })))
            }
            "writesMetadata" => desired.label("a", "b"),
            _ => cx.get::<Secret>("a").map(|_| desired)?,
        })
    });
    for fault in [
        "does not list among its children",
        "named twice",
        "forms a cycle",
        "under pintle.dev/",
        "not at resource version",
        "needs the finalize hook",
        "not a JSON pointer",
        "is not text",
        "writesMetadata",
        "among its reads",
    ] {
        let error = Simulation::<Sloppy>::new(json!({ "spec": { "fault": fault } })).settle().unwrap_err();
        assert!(error.message().contains(fault), "{error}");
    }
}

#[test]
fn only_retained_children_outlive_a_finalized_parent() {
    operator!(
        Farewell,
        |it| it.child::<ConfigMap>().finalize(|_, cx| Ok(match cx.child::<ConfigMap>("will") {
            Some(_) => Progress::Done,
            None => Progress::Pending(Desired::new().child(map("will", &json!({})).removal(Removal::Retain))),
        })),
        |spec, _| Ok(Desired::new().child(map("life", spec).removal(Removal::AfterFinalize)))
    );
    let mut sim = Simulation::<Farewell>::new("{}");
    sim.settle().unwrap();
    sim.delete_parent();
    assert_eq!(lines(sim.settle()), ["created ConfigMap will", "deleted ConfigMap life"]);
    assert!(sim.parent_is_gone());
}

#[test]
fn an_object_that_leaves_a_decorators_selection_keeps_what_goes_only_with_it() {
    struct Decorator;
    impl Operator for Decorator {
        type Parent = Meta<Deployment>;
        fn manifest() -> Manifest<Self::Parent> {
            Manifest::decorator::<Deployment>("", "wanted").child::<ConfigMap>()
        }
        fn reconcile(_: &Self::Parent, _: &Context) -> Result<Desired> {
            Ok(Desired::new().child(map("a", &json!({}))).child(map("b", &json!({})).removal(Removal::WithParent)))
        }
    }
    let mut sim = Simulation::<Decorator>::new("metadata: { annotations: { wanted: '' } }");
    sim.settle().unwrap();
    sim.patch_parent("metadata: { annotations: null }");
    assert_eq!(lines(sim.settle()), ["deleted ConfigMap a"]);
}

#[test]
#[should_panic(expected = "at rest, a pass made [Status]")]
fn a_status_that_holds_the_time_is_not_stable() {
    operator!(Clock, |it| it, |_, cx| Ok(Desired::new().status(&json!({ "checked": cx.now() }))));
    Simulation::<Clock>::new("{}").assert_stable();
}

#[test]
#[should_panic(expected = "never comes to rest")]
fn a_child_that_is_random_never_settles() {
    operator!(Dice, |it| it.child::<ConfigMap>(), |_, cx| Ok(
        Desired::new().child(map("a", &json!(cx.random_bytes(8))))
    ));
    Simulation::<Dice>::new("{}").assert_stable();
}

#[test]
#[should_panic(expected = "left traces")]
fn a_child_that_is_never_updated_is_not_history_free() {
    operator!(Frozen, |it| it.child::<ConfigMap>(), |spec, _| Ok(
        Desired::new().child(map("a", spec).update(Update::CreateOnly))
    ));
    Simulation::<Frozen>::new("spec: { a: one }").assert_history_free("spec: { a: two }");
}

#[test]
#[should_panic(expected = "Cargo.toml/missing.yaml")]
fn a_snapshot_with_no_file_fails() {
    // Under a file, where it cannot be written even while snapshots are being updated.
    Simulation::<Echo>::new("{}").assert_snapshot("Cargo.toml/missing.yaml");
}

#[test]
#[should_panic(expected = "the way through example.com/v1 changes the object")]
fn a_conversion_that_loses_something_fails_the_round_trip() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Old {}
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct New {
        size: u8,
    }
    impl From<Old> for New {
        fn from(_: Old) -> Self {
            Self { size: 1 }
        }
    }
    impl From<New> for Old {
        fn from(_: New) -> Self {
            Self {}
        }
    }
    impl Operator for New {
        type Parent = Object<Self>;
        fn manifest() -> Manifest<Self::Parent> {
            Manifest::owner(
                Crd::new("example.com/v2", "Test", "tests").also_serves(Version::<Old, NoStatus>::new("v1")),
            )
        }
        fn reconcile(_: &Self::Parent, _: &Context) -> Result<Desired> {
            Ok(Desired::new())
        }
    }
    assert_round_trip::<New>("{ apiVersion: example.com/v2, spec: { size: 2 } }");
}

#[test]
fn a_change_of_status_brings_another_pass_only_if_the_reply_asks_and_finalize_can_end_with_one() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Status {
        step: u32,
    }
    struct Steps;
    impl Operator for Steps {
        type Parent = Object<Value, Status>;

        fn manifest() -> Manifest<Self::Parent> {
            Manifest::owner(Crd::new("example.com/v1", "Test", "tests"))
                .finalize(|_, _| Ok(Progress::done_with(Desired::new().status(&Status { step: 9 }))))
        }

        fn reconcile(parent: &Self::Parent, _: &Context) -> Result<Desired> {
            let step = parent.status.as_ref().map_or(1, |status| (status.step + 1).min(3));
            let desired = Desired::new().status(&Status { step });
            Ok(if parent.spec["asks"] == true {
                desired.merge(Desired::new().requeue_on_status_change())
            } else {
                desired
            })
        }
    }
    let mut sim = Simulation::<Steps>::new("spec: { asks: false }");
    sim.settle().unwrap();
    assert_eq!(sim.status(), json!({ "step": 1 }));
    sim.patch_parent("spec: { asks: true }");
    sim.settle().unwrap();
    assert_eq!(sim.status(), json!({ "step": 3 }));
    sim.assert_stable();

    sim.delete_parent();
    sim.reconcile().unwrap();
    assert!(sim.parent_is_gone());
    assert_eq!(sim.status(), json!({ "step": 9 }));
}
