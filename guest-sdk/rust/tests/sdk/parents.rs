use pintle_sdk::{
    k8s::core::v1::{ConfigMap, Secret},
    prelude::*,
    testing::{Simulation, manifest},
};

use crate::operator;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
struct Spec {
    #[serde(default)]
    items: Vec<Item>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
struct Item {
    count: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Status {
    first: Option<Item>,
    seen: bool,
}

struct Counters;

impl Operator for Counters {
    type Parent = Object<Spec, Status>;

    fn manifest() -> Manifest<Self::Parent> {
        Manifest::owner(Crd::new("example.com/v1", "Counter", "counters")).admit(|new, old, _| match old {
            Some(old) if new.spec.items.len() < old.spec.items.len() => {
                Err(Error::invalid_field("spec.items", "cannot shrink"))
            }
            _ => Ok(Admitted::new().set("/spec/items/0/unit", "kg").warn("assuming kg")),
        })
    }

    fn reconcile(parent: &Self::Parent, _: &Context) -> Result<Desired> {
        Ok(Desired::new().status(&Status { first: parent.spec.items.first().copied(), seen: parent.status.is_some() }))
    }
}

fn status_of(parent: &str) -> Result<Value> {
    let mut sim = Simulation::<Counters>::new(parent);
    sim.reconcile().map(|_| sim.status())
}

#[test]
fn a_misfit_is_named_by_its_path() {
    for (parent, expected) in [
        (
            "spec: { items: [{ count: 1 }, { count: -1 }] }",
            "spec.items[1].count: invalid value: integer `-1`, expected u64",
        ),
        ("spec: { items: [{}] }", "spec.items[0]: missing field `count`"),
        ("status: { seen: true, first: { count: [] } }", "status.first.count: invalid type: sequence, expected u64"),
        ("status: { first: { count: 1 } }", "status: missing field `seen`"),
    ] {
        assert_eq!(status_of(parent), Err(Error::invalid("InvalidSpec", expected)));
    }
}

#[test]
fn a_status_with_only_the_hosts_fields_is_no_status() {
    for status in ["{}", "{ observedGeneration: -1 }", "{ observedGeneration: 2, conditions: [{ type: Ready }] }"] {
        assert_eq!(status_of(&format!("status: {status}")), Ok(json!({ "seen": false })));
    }
    assert_eq!(status_of("status: { observedGeneration: 2, seen: false }"), Ok(json!({ "seen": true })));
}

#[test]
fn integers_stay_exact() {
    let status = status_of("spec: { items: [{ count: 9007199254740993 }] }").unwrap();
    assert_eq!(status["first"]["count"], 9_007_199_254_740_993_u64);
}

#[test]
fn admission_defaults_without_losing_fields_that_the_types_lack() {
    let mut sim = Simulation::<Counters>::new("spec: { newer: true, items: [{ count: 1 }] }");
    assert_eq!(sim.admit().unwrap(), ["assuming kg"]);
    let admitted = json!({ "newer": true, "items": [{ "count": 1, "unit": "kg" }] });
    assert_eq!(sim.parent()["spec"], admitted);
    assert_eq!(sim.admit_patch("spec: { items: [] }").unwrap_err().message(), "spec.items: cannot shrink");
    assert_eq!(sim.parent()["spec"], admitted);
}

#[test]
fn a_stored_parent_that_does_not_fit_can_be_mended() {
    let mut sim = Simulation::<Counters>::new("spec: { items: [{ count: many }] }");
    assert!(sim.admit_patch("spec: { items: [{ count: 1 }] }").is_ok());
}

#[test]
fn an_unreadable_secret_is_not_quoted() {
    operator!(Reader, |it| it.child::<Secret>(), |_, cx| {
        cx.child::<Secret>("s").unwrap().field::<u32>("/data/key").map(|_| Desired::new())
    });
    let mut sim = Simulation::<Reader>::new("{}");
    sim.put_child("{ apiVersion: v1, kind: Secret, metadata: { name: s }, data: { key: c2VzYW1l } }", Health::Ready);
    let expected = "Secret default/s does not fit the plugin's types: /data/key: the value is withheld";
    assert_eq!(sim.reconcile().unwrap_err().message(), expected);
}

#[test]
fn a_later_condition_replaces_an_earlier_one_of_its_type() {
    operator!(Conditions, |it| it, |_, _| {
        let own = json!({ "size": 1, "conditions": [{ "type": "Old", "status": "True" }, Condition::ready()] });
        let later = Desired::new().condition(Condition::not_ready("Second", ""));
        Ok(Desired::new().condition(Condition::not_ready("First", "")).status(&own).merge(later))
    });
    let mut sim = Simulation::<Conditions>::new("{}");
    sim.settle().unwrap();
    let ready = json!({ "type": "Ready", "status": "False", "reason": "Second", "message": "" });
    assert_eq!(sim.status(), json!({ "size": 1, "conditions": [{ "type": "Old", "status": "True" }, ready] }));
}

#[test]
fn the_manifest_says_all_that_was_declared() {
    operator!(
        Full,
        |it| it
            .name("full")
            .reads::<ConfigMap>()
            .reads_everywhere::<Secret>()
            .host("example.com")
            .gauge("lag", "Seconds behind.")
            .rule(&[""], &["pods"], &["get"])
            .finalize(|_, _| Ok(Progress::Done)),
        |_, _| Ok(Desired::new())
    );
    let manifest = manifest::<Full>();
    assert_eq!([&manifest["name"], &manifest["hooks"][0], &manifest["hosts"][0]], ["full", "finalize", "example.com"]);
    assert_eq!([&manifest["reads"][0]["scope"], &manifest["reads"][1]["scope"]], ["parent-namespace", "cluster"]);
    assert_eq!(manifest["gauges"], json!([{ "name": "lag", "help": "Seconds behind." }]));
    assert_eq!(manifest["rules"], json!([{ "apiGroups": [""], "resources": ["pods"], "verbs": ["get"] }]));
}

#[derive(Deserialize, JsonSchema)]
struct QueueSpec {
    #[schemars(range(max = 10), extend("x-kubernetes-validations" = [{ "rule": "self >= oldSelf", "message": "cannot shrink" }]))]
    partitions: u32,
    #[schemars(extend("x-kubernetes-validations" = [{ "rule": "cel.bind(name, self, name != '')" }]))]
    topic: Option<String>,
}

/// It has no admission hook.
struct Queues;

impl Operator for Queues {
    type Parent = Object<QueueSpec>;

    fn manifest() -> Manifest<Self::Parent> {
        Manifest::owner(
            Crd::new("example.com/v1", "Queue", "queues").rule("size(self.metadata.name) <= 4", "the name is too long"),
        )
    }

    fn reconcile(Object { spec, .. }: &Self::Parent, _: &Context) -> Result<Desired> {
        Ok(Desired::new()
            .condition(Condition::not_ready("Starting", format!("{} of {:?}", spec.partitions, spec.topic))))
    }
}

#[test]
fn admission_applies_the_schema_and_the_cel_rules_and_setting_the_scene_does_not() {
    let mut named = Simulation::<Queues>::new("{ metadata: { name: lengthy }, spec: { partitions: 1 } }");
    assert_eq!(named.admit(), Err(Error::invalid("Invalid", "the name is too long")));

    let mut sim = Simulation::<Queues>::new("spec: { partitions: 2 }");
    assert_eq!(sim.admit(), Ok(Vec::new()));
    sim.settle().unwrap();
    for (patch, cause) in [
        ("spec: { partitions: 1 }", "spec.partitions: cannot shrink"),
        ("spec: { partitions: 11 }", "spec.partitions: must be at most 10, not 11"),
        ("spec: { partitions: null }", "spec.partitions: is required"),
        ("spec: { partition: 3 }", "spec.partition: unknown field; did you mean \"partitions\"?"),
    ] {
        assert_eq!(sim.admit_patch(patch), Err(Error::invalid("Invalid", cause)));
    }
    assert_eq!(sim.parent()["spec"], json!({ "partitions": 2 }));

    sim.patch_parent("spec: { partitions: 11 }");
    let warnings = sim.admit_patch("spec: { topic: news }").unwrap();
    assert!(warnings.len() == 1 && warnings[0].contains("on spec.topic is not checked"), "{warnings:?}");
}
