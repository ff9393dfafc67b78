//! The specs that the explorer generates, put to a real API server.

use std::{cell::RefCell, collections::BTreeSet, fs};

use pintle_engine::{Function, Guest, Hooks, Reply};
use pintle_harness::{Test, Value, eventually, json, kind, root};
use pintle_model::{
    call::{Call, Called, Effects, Observed},
    input,
    manifest::Manifest,
    reply::{Admitted, Desired, Problem},
};
use pintle_scenario::{
    Scenario, Subject,
    explore::{Options, explore},
};

/// A plugin that wants nothing, and keeps the name and spec of each parent that it is shown.
struct Collector {
    manifest: Manifest,
    parents: RefCell<BTreeSet<String>>,
}

impl Guest for Collector {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    async fn call(&self, _: Function, _: Call, parent: &str, _: &[Observed]) -> (Reply, Effects) {
        let mut parent: Value = serde_json::from_str(parent).unwrap();
        parent["metadata"] = json!({"name": parent["metadata"]["name"]});
        parent.as_object_mut().unwrap().remove("status");
        self.parents.borrow_mut().insert(parent.to_string());
        (Reply::Desired(Desired::default()), Effects::default())
    }
}

impl Hooks for Collector {
    async fn admit(&self, _: Call, _: &str, _: Option<&str>) -> Called<Result<Admitted, Problem>> {
        unreachable!("its manifest has no hook")
    }

    async fn convert(&self, _: Call, _: &str, _: &str) -> Called<Result<String, Problem>> {
        unreachable!("its manifest has no hook")
    }
}

/// How many different parents an exploration makes, and what the API server says of those that it refuses.
fn generate_and_submit(file: &str, cases: usize) -> (usize, Vec<String>) {
    let t = Test::new();
    let mut crd = input::value(&fs::read_to_string(root().join(file)).unwrap(), file).unwrap().unwrap();
    let group = format!("{}.example.com", t.ns);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (name, plural) = (text(&crd["spec"]["names"]["kind"]), text(&crd["spec"]["names"]["plural"]));
    let mut version =
        crd["spec"]["versions"].as_array().unwrap().iter().find(|it| it["storage"] == true).unwrap().clone();
    version["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    let api_version = format!("{group}/{}", text(&version["name"]));
    crd["metadata"] = json!({"name": format!("{plural}.{group}")});
    crd["spec"] =
        json!({"group": group, "scope": "Cluster", "names": {"kind": name, "plural": plural}, "versions": [version]});

    let manifest =
        json!({"name": "a", "version": "1", "parent": kind(&api_version, &name, &plural, false), "crd": crd});
    let collector = Collector { manifest: serde_json::from_value(manifest).unwrap(), parents: RefCell::default() };
    let subject = Subject::new(vec![collector]).unwrap();
    let (setting, options) = (Scenario::default(), Options { seed: 0, cases });
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let explored = runtime.block_on(Box::pin(explore(&subject, &setting, &options))).unwrap();
    assert_eq!(explored.found.map(|found| found.finding.to_string()), None);

    let (api, controller) = (t.cluster.api(), &subject.controllers[0]);
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    api.post(definitions, controller.crd.as_ref().unwrap()).unwrap().success().unwrap();
    let path = format!("/apis/{api_version}/{plural}");
    eventually("the kind is served", || api.get(&path).unwrap().success());
    let parents = controller.guest.parents.take();
    let refusals = parents.iter().filter_map(|parent| {
        let parent: Value = serde_json::from_str(parent).unwrap();
        let answer = api.post(&format!("{path}?dryRun=All&fieldValidation=Strict"), &parent).unwrap();
        answer.success().err().map(|error| error.to_string())
    });
    (parents.len(), refusals.collect())
}

#[test]
fn the_api_server_accepts_every_parent_that_is_generated_from_an_awkward_crd() {
    let (count, refusals) = generate_and_submit("tests/e2e/authoring/gnarly.crd.yaml", 30);
    assert!(count > 30, "only {count} parents were generated");
    assert_eq!(refusals, Vec::<String>::new());
}
