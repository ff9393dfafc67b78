#![expect(dead_code, reason = "these types are here for their schemas")]

use std::{collections::BTreeMap, marker::PhantomData};

use pintle_sdk::{
    prelude::*,
    testing::{Simulation, manifest},
};
use serde::de::DeserializeOwned;

struct Of<T>(PhantomData<T>);

impl<T: JsonSchema + DeserializeOwned> Operator for Of<T> {
    type Parent = Object<T, T>;

    fn manifest() -> Manifest<Self::Parent> {
        Manifest::owner(Crd::new("example.com/v1", "Test", "tests"))
    }

    fn reconcile(_: &Self::Parent, _: &Context) -> Result<Desired> {
        Ok(Desired::new())
    }
}

fn root<T: JsonSchema + DeserializeOwned>() -> Value {
    manifest::<Of<T>>()["crd"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}

fn field<T: JsonSchema + DeserializeOwned>() -> Value {
    #[derive(Deserialize, JsonSchema)]
    struct Holder<T> {
        field: T,
    }
    root::<Holder<T>>()["properties"]["spec"]["properties"]["field"].take()
}

#[test]
fn docs_defaults_and_bounds_reach_the_schema() {
    /// A thing that is
    /// described.
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Spec {
        /// How many.
        #[serde(default)]
        #[schemars(range(max = 9))]
        size: u32,
        #[serde(default)]
        note: Option<String>,
    }
    let root = root::<Spec>();
    let size = json!({ "description": "How many.", "type": "integer", "format": "int64", "minimum": 0, "maximum": 9, "default": 0 });
    let properties = json!({ "size": size, "note": { "type": "string" } });
    let spec = json!({ "description": "A thing that is described.", "type": "object", "default": {}, "properties": properties });
    assert_eq!(root["properties"]["spec"], spec);
    assert_eq!(root["description"], "A thing that is described.");
    assert_eq!(root["properties"]["status"]["properties"]["size"].get("default"), None);
}

#[test]
fn an_optional_enum_with_documented_variants_is_a_plain_enum() {
    #[derive(Deserialize, JsonSchema)]
    enum Phase {
        /// Not yet.
        Pending,
        Running,
    }
    assert_eq!(field::<Option<Phase>>(), json!({ "type": "string", "enum": ["Running", "Pending"] }));
}

#[test]
fn the_variants_of_an_enum_with_data_are_declared_side_by_side() {
    #[derive(Deserialize, JsonSchema)]
    enum External {
        A(bool),
        B(String),
    }
    let properties = json!({ "A": { "type": "boolean" }, "B": { "type": "string" } });
    let choices = json!([{ "required": ["A"] }, { "required": ["B"] }]);
    assert_eq!(field::<External>(), json!({ "type": "object", "properties": properties, "oneOf": choices }));

    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "type")]
    enum Tagged {
        A { on: bool },
        B,
    }
    let properties = json!({ "type": { "type": "string", "enum": ["A", "B"] }, "on": { "type": "boolean" } });
    assert_eq!(field::<Tagged>(), json!({ "type": "object", "properties": properties, "required": ["type"] }));
}

#[test]
fn what_no_structural_schema_can_say_is_left_open() {
    #[derive(Deserialize, JsonSchema)]
    enum Mixed {
        Word,
        Data(bool),
    }
    let open = json!({ "x-kubernetes-preserve-unknown-fields": true });
    assert_eq!([field::<Value>(), field::<Mixed>()], [open.clone(), open]);
    assert_eq!(
        field::<BTreeMap<String, Value>>(),
        json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
    );
}

#[test]
fn a_ready_made_crd_is_passed_on_and_its_defaults_apply() {
    const CRD: &str = r#"{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Queue", "plural": "queues"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object",
            "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer", "default": 3}}}}}}}]}}"#;
    #[derive(Deserialize)]
    struct Queue {}
    impl Resource for Queue {
        const KIND: Kind = Kind::namespaced("example.com/v1", "Queue", "queues");
    }
    impl Operator for Queue {
        type Parent = Self;
        fn manifest() -> Manifest<Self> {
            Manifest::existing::<Self>().crd(CRD)
        }
        fn reconcile(_: &Self, _: &Context) -> Result<Desired> {
            Ok(Desired::new())
        }
    }
    assert_eq!(manifest::<Queue>()["crd"], CRD.parse::<Value>().unwrap());
    assert_eq!(Simulation::<Queue>::new("{}").parent()["spec"], json!({ "size": 3 }));
}

#[test]
fn a_spec_that_is_a_choice_is_required_since_no_default_would_be_valid() {
    #[derive(Deserialize, JsonSchema)]
    enum Choice {
        Local {},
        Remote { url: String },
    }
    let root = root::<Choice>();
    assert_eq!((&root["required"], root["properties"]["spec"].get("default")), (&json!(["spec"]), None));
}
