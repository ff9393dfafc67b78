//! What reaches beyond a parent's own children, and what must be declared for it.

use pintle_sdk::{
    Feature, Patch, Subresource,
    k8s::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Namespace, Pod, Secret},
    },
    k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta,
    prelude::*,
    testing::{self, Simulation},
};

use crate::operator;

struct Monitor;

impl Resource for Monitor {
    const KIND: Kind = Kind::namespaced("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors");
}

#[test]
fn a_plugin_that_uses_nothing_new_requires_nothing() {
    operator!(Plain, |it| it.child::<ConfigMap>().reads::<Secret>(), |_, _| Ok(Desired::new()));
    let manifest = testing::manifest::<Plain>();
    assert_eq!(["requires", "controllers", "patches", "tokens"].map(|key| manifest.get(key)), [None; 4]);
}

#[test]
fn each_declaration_is_described_and_required() {
    operator!(
        Wide,
        |it| it
            .optional::<Monitor>()
            .child::<Monitor>()
            .child_elsewhere::<Namespace>()
            .patches_everywhere::<Deployment>()
            .patches_subresource::<Deployment>(Subresource::Scale)
            .patches_parent()
            .token("login", &["vault"])
            .rule_for_names(&["rbac.authorization.k8s.io"], &["clusterroles"], &["view"], &["bind"])
            .uses(Feature::Evict),
        |_, _| Ok(Desired::new())
    );
    let manifest = testing::manifest::<Wide>();
    let facts = |list: &str, key: &str| -> Value {
        manifest[list].as_array().unwrap().iter().map(|it| json!([it["kind"], it["scope"], it[key]])).collect()
    };
    assert_eq!(facts("children", "optional"), json!([["ServiceMonitor", null, true], ["Namespace", "cluster", null]]));
    assert_eq!(facts("patches", "subresources"), json!([["Deployment", "cluster", ["scale"]], ["Test", null, null]]));
    assert_eq!(manifest["rules"][0]["resourceNames"], json!(["view"]));
    assert_eq!(manifest["rules"][1]["resources"], json!(["pods/eviction"]));
    assert_eq!(manifest["requires"], json!(["patches", "optional-kinds", "tokens", "outside-children", "evict"]));
    Simulation::<Wide>::new("{}").settle().unwrap();
}

#[test]
fn a_call_that_uses_an_undeclared_feature_fails_and_names_the_declaration() {
    operator!(Undeclared, |it| it.child::<Pod>(), |spec, cx| {
        let pod = Child::of::<Pod>("a", json!({}));
        match spec["feature"].as_str().unwrap() {
            "Evict" => Ok(Desired::new().evict(&ObjectMeta::default())),
            "Orphan" => Ok(Desired::new().child(pod.orphan_dependents())),
            "ReadyWhen" => Ok(Desired::new().child(pod.ready_when("true"))),
            _ => cx.is_served::<Pod>().map(|_| Desired::new()),
        }
    });
    for feature in ["Evict", "Orphan", "ReadyWhen", "Discovery"] {
        let error = Simulation::<Undeclared>::new(json!({ "spec": { "feature": feature } })).settle().unwrap_err();
        assert_eq!(error.reason(), "UndeclaredFeature");
        assert!(error.message().ends_with(&format!("`.uses(Feature::{feature})`")), "{error}");
    }
}

#[test]
fn a_plugin_follows_what_the_cluster_serves() {
    operator!(Curious, |it| it.child::<Monitor>().optional::<Monitor>().uses(Feature::Discovery), |_, cx| {
        let is_wanted = cx.is_served::<Monitor>()? && cx.server_version()?.at_least(1, 31);
        Ok(Desired::new().children(is_wanted.then(|| Child::of::<Monitor>("a", json!({})))))
    });
    for (served, minor, count) in [(true, 31, 1), (true, 30, 0), (false, 31, 0)] {
        let mut sim = Simulation::<Curious>::new("{}");
        sim.set_served::<Monitor>(served);
        sim.set_server_version(1, minor);
        sim.settle().unwrap();
        assert_eq!(sim.names::<Monitor>().len(), count);
    }
}

#[test]
fn a_token_needs_its_account_and_audience_declared() {
    operator!(LogIn, |it| it.token("login", &["vault"]), |spec, cx| {
        cx.token(spec["account"].as_str().unwrap(), &[spec["audience"].as_str().unwrap()]).map(|_| Desired::new())
    });
    let ask = |spec: &str| Simulation::<LogIn>::new(format!("spec: {spec}")).settle();
    ask("{ account: login, audience: vault }").unwrap();
    for spec in ["{ account: other, audience: vault }", "{ account: login, audience: api }"] {
        assert_eq!(ask(spec).unwrap_err().reason(), "TokenDenied");
    }
}

#[test]
fn a_test_sees_a_patch_land_fail_and_be_released() {
    operator!(Labeller, |it| it.patches::<ConfigMap>(), |spec, _| {
        let patch = Patch::of::<ConfigMap>("theirs", json!({ "data": { "key": spec["value"] } }));
        Ok(Desired::new().patches(spec["value"].is_string().then_some(patch)))
    });
    let patched = [testing::Write::Patched(ObjectId::of::<ConfigMap>("theirs").in_namespace("default"))];
    let mut sim = Simulation::<Labeller>::new("spec: { value: ours }");
    assert_eq!(sim.settle().unwrap_err().reason(), "TargetNotFound");
    sim.put("{ apiVersion: v1, kind: ConfigMap, metadata: { name: theirs } }");
    assert_eq!(sim.settle().unwrap(), patched);

    let mut overwritten = sim.clone();
    overwritten.patch::<ConfigMap>("theirs", "data: { key: other }");
    assert_eq!(overwritten.settle().unwrap_err().reason(), "FieldConflict");

    sim.patch_parent("spec: { value: null }");
    assert_eq!(sim.settle().unwrap(), patched);
    assert_eq!(sim.object::<ConfigMap>("theirs")["data"]["key"], Value::Null);
}

#[test]
fn a_decorators_hook_sees_only_what_it_selects() {
    struct Refuser;

    impl Operator for Refuser {
        type Parent = Value;

        fn manifest() -> Manifest<Value> {
            let refuse = |_: &Value, _: Option<&Value>, _: &Context| Err(Error::invalid("Refused", ""));
            Manifest::decorator::<Pod>("app", "").namespace_labels("team").admit_only().admit(refuse)
        }

        fn reconcile(_: &Value, _: &Context) -> Result<Desired> {
            Ok(Desired::new())
        }
    }

    for (of_pod, of_namespace, is_seen) in [("app", "team", true), ("other", "team", false), ("app", "other", false)] {
        let mut sim = Simulation::<Refuser>::new(json!({ "metadata": { "labels": { of_pod: "a" } } }));
        let metadata = json!({ "name": "default", "labels": { of_namespace: "a" } });
        sim.put(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata }));
        assert_eq!(sim.admit().is_err(), is_seen, "{of_pod}, {of_namespace}");
    }
}
