use serde_json::json;

use super::*;
use crate::{manifest::Manifest, reply::Problem};

const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";

fn brought(spec_fields: Value) -> Value {
    let status =
        json!({"type": "object", "nullable": true, "required": ["phase"], "properties": {"phase": {"type": "string"}}});
    let spec = json!({"type": "object", "required": [], "properties": spec_fields});
    let schema = json!({"type": "object", "properties": {"spec": spec, "status": status}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "App", "plural": "apps", "shortNames": []},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

fn prepared(crd: Value) -> Result<Value, Problem> {
    let parent = Kind::new("example.com/v1", "App", "apps", true);
    let manifest = json!({"name": "app", "version": "1", "parent": parent, "crd": crd});
    prepare(&Manifest::parse(&manifest.to_string()).unwrap()).map(Option::unwrap)
}

fn crd(spec_fields: Value) -> Value {
    prepared(brought(spec_fields)).unwrap()
}

fn schema(spec_fields: Value) -> Schema {
    Schema::of(&crd(spec_fields), "v1").unwrap()
}

fn with_v2(mut crd: Value, storage: bool) -> Value {
    let mut v2 = crd["spec"]["versions"][0].clone();
    (v2["name"], v2["storage"]) = (json!("v2"), json!(storage));
    crd["spec"]["versions"][0]["storage"] = json!(!storage);
    crd["spec"]["versions"].as_array_mut().unwrap().push(v2);
    crd
}

#[test]
fn the_host_adds_what_its_status_needs() {
    let crd = crd(json!({}));
    let version = &versions(&crd)[0];
    let status = &root_schema(version)["properties"]["status"];
    assert_eq!(crd["metadata"]["name"], "apps.example.com");
    assert_eq!(version["subresources"], json!({"status": {}}));
    assert_eq!(status["default"], json!({"observedGeneration": -1}));
    assert_eq!(status.get("required"), None);
    assert_eq!(status["properties"]["conditions"]["x-kubernetes-list-map-keys"], json!(["type"]));
    let columns: Vec<_> = items(&version["additionalPrinterColumns"]).iter().map(|column| &column["name"]).collect();
    assert_eq!(columns, ["Ready", "Age"]);
    assert_eq!(prepared(crd.clone()).unwrap(), crd);
}

#[test]
fn a_crd_that_cannot_serve_the_plugin_is_refused_with_the_fix() {
    for (pointer, value, expected) in [
        ("/apiVersion", json!("apiextensions.k8s.io/v1beta1"), "use apiVersion apiextensions.k8s.io/v1"),
        ("/spec/scope", json!(null), "add \"scope: Namespaced\""),
        ("/spec/scope", json!("Cluster"), "spec.scope is \"Cluster\""),
        ("/spec/names/plural", json!("appz"), "spec.names.plural"),
        ("/spec/versions/0/name", json!("v2"), "called with v1"),
        ("/spec/versions/0/storage", json!(false), "storage: true"),
        ("/spec/versions/0/schema", json!(7), "openAPIV3Schema"),
        ("/spec", json!("text"), "no scope"),
    ] {
        let mut crd = brought(json!({}));
        *crd.pointer_mut(pointer).unwrap() = value;
        let problem = prepared(crd).unwrap_err();
        assert!(problem.message.contains(expected), "{problem}");
    }
}

#[test]
fn the_servers_own_spelling_needs_no_write() {
    let wanted = crd(json!({"size": {"type": "integer", "minimum": 1.0, "nullable": false, "examples": [1]}}));
    let mut live = crd(json!({"size": {"type": "integer", "minimum": 1}}));
    live["spec"]["conversion"] = json!({"strategy": "None"});
    live["metadata"]["annotations"] = json!({"theirs": "x"});
    assert_eq!(upgrade(&live, &wanted).unwrap(), None);
    let with_default = crd(json!({"size": {"type": "integer", "minimum": 1, "default": 0}}));
    assert!(upgrade(&live, &with_default).unwrap().is_some());
}

#[test]
fn an_upgrade_adds_fields_and_drops_none() {
    let mut live = crd(json!({"old": {"type": "string"}, "free": {"type": "object", PRESERVE: true}}));
    live["metadata"]["resourceVersion"] = json!("7");
    let wanted = crd(json!({"new": {"type": "string"}, "free": {"type": "object"}}));
    let next = upgrade(&live, &wanted).unwrap().unwrap();
    let expected =
        json!({"old": {"type": "string"}, "new": {"type": "string"}, "free": {"type": "object", PRESERVE: true}});
    assert_eq!(next.pointer(SPEC).unwrap()["properties"], expected);
    assert_eq!(next["metadata"]["resourceVersion"], "7");
    assert_eq!(upgrade(&next, &wanted).unwrap(), None);
    assert_eq!(upgrade(&next, &live).unwrap(), None, "the older plugin runs on the newer CRD");
}

#[test]
fn a_changed_type_or_scope_is_refused_with_the_difference() {
    let list = |of| crd(json!({"ports": {"type": "array", "items": {"type": of}}}));
    let mut wanted = list("string");
    wanted["spec"]["scope"] = json!("Cluster");
    for problem in
        [upgrade(&list("integer"), &wanted).unwrap_err(), check_compatible(&list("integer"), &wanted).unwrap_err()]
    {
        assert_eq!(problem.reason, "IncompatibleCRD");
        assert!(problem.message.contains("v1 spec.ports[*] has the type integer, and the plugin needs string"));
        assert!(problem.message.contains("its scope is Namespaced"));
    }
    assert_eq!(check_compatible(&brought(json!({})), &list("string")), Ok(()));
}

#[test]
fn a_stored_version_is_never_dropped_or_left_without_its_converter() {
    let old = crd(json!({}));
    let mut live = upgrade(&old, &with_v2(old.clone(), true)).unwrap().unwrap();
    assert_eq!(versions(&live).iter().map(|version| &version["storage"]).collect::<Vec<_>>(), [false, true]);
    assert_eq!(upgrade(&live, &old).unwrap(), None);

    live["spec"]["conversion"] = json!({"strategy": "Webhook"});
    assert!(upgrade(&live, &old).unwrap_err().message.contains("stored as v2"));
    let back = upgrade(&live, &with_v2(old.clone(), false)).unwrap().unwrap();
    assert_eq!(back["spec"]["conversion"]["strategy"], "Webhook");
    assert_eq!(versions(&upgrade(&back, &old).unwrap().unwrap()).len(), 1);
}

#[test]
fn a_new_version_that_would_drop_a_stored_field_needs_a_converter() {
    let old = crd(json!({"size": {"type": "integer"}}));
    let mut renamed = with_v2(crd(json!({"replicas": {"type": "integer"}})), true);
    renamed["spec"]["versions"][0] = old["spec"]["versions"][0].clone();
    renamed["spec"]["versions"][0]["storage"] = false.into();
    assert!(upgrade(&old, &renamed).unwrap_err().message.contains("stored as v1 would lose spec.size as v2"));

    renamed["spec"]["conversion"] = json!({"strategy": "Webhook"});
    let live = upgrade(&old, &renamed).unwrap().unwrap();
    renamed["spec"]["conversion"] = json!({"strategy": "None"});
    assert!(upgrade(&live, &renamed).unwrap_err().message.contains("would lose spec.replicas as v1"));
    assert!(check_compatible(&live, &renamed).unwrap_err().message.contains("could not answer"));
}

#[test]
fn an_older_plugins_version_holds_what_only_the_newer_stored_one_has() {
    let old = crd(json!({}));
    let mut live = with_v2(crd(json!({"added": {"type": "string"}})), true);
    live.pointer_mut(SPEC).unwrap()["properties"] = json!({});
    let back = upgrade(&live, &old).unwrap().unwrap();
    assert_eq!(back.pointer(SPEC).unwrap()["properties"]["added"]["type"], "string");
    assert_eq!(upgrade(&back, &old).unwrap(), None);
}

#[test]
fn a_plugin_can_neither_steer_conversions_nor_touch_the_hosts_own_kind() {
    let mut steering = brought(json!({}));
    steering["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": {"url": "https://a.example"}}});
    assert_eq!(prepared(steering).unwrap(), crd(json!({})));
    let manifest = json!({"name": "a", "version": "1", "parent": Kind::new("pintle.dev/v1", "PluginStatus", "pluginstatuses", true)});
    assert!(Manifest::parse(&manifest.to_string()).unwrap_err().to_string().contains("host's own group"));
}

#[test]
fn a_status_is_cut_to_what_the_schema_holds() {
    let mut status = json!({"phase": 3, "extra": 1, "gone": null, "conditions": [{"type": "Ready", "odd": 1}]});
    let removed = schema(json!({})).fit_status(&mut status);
    assert_eq!(removed, ["status.conditions[0].odd", "status.extra", "status.phase"]);
    assert_eq!(status, json!({"conditions": [{"type": "Ready"}]}));

    let mut bare = brought(json!({}));
    remove(bare.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties").unwrap(), "status");
    let bare = Schema::of(&bare, "v1").unwrap();
    assert!(!bare.has_status_subresource());
    assert_eq!(bare.fit_status(&mut status), ["status.conditions"]);
    assert_eq!(status, json!({}));
}

#[test]
fn an_object_is_pruned_and_defaulted() {
    let schema = schema(json!({
        "replicas": {"type": "integer", "default": 1},
        "note": {"type": "string"},
        "free": {"type": "object", PRESERVE: true},
        "db": {"type": "object", "default": {}, "properties": {"size": {"type": "string", "default": "1Gi"}}},
    }));
    let mut object =
        json!({"metadata": {"name": "a"}, "spec": {"replica": 2, "replicas": null, "note": null, "free": {"a": null}}});
    assert_eq!(schema.prune(&mut object)[0].to_string(), "spec.replica: unknown field; did you mean \"replicas\"?");
    schema.apply_defaults(&mut object);
    assert_eq!(object["spec"], json!({"replicas": 1, "free": {"a": null}, "db": {"size": "1Gi"}}));
    assert_eq!(object["metadata"], json!({"name": "a"}));
}

#[test]
fn each_keyword_passes_a_good_value_and_names_a_bad_one() {
    let keyed = json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]});
    for (field, good, bad, expected) in [
        (json!({"type": "integer"}), json!(3), json!("3"), "remove the quotes"),
        (json!({"type": "string"}), json!("no"), json!(false), "put it in quotes"),
        (json!({INT_OR_STRING: true}), json!("5%"), json!(0.5), "an integer or a string"),
        (json!({"maximum": 10}), json!(10), json!(11), "at most 10, not 11"),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0), "more than 0"),
        (json!({"maxLength": 2}), json!("éé"), json!("abc"), "at most 2 characters"),
        (json!({"minItems": 1}), json!([1]), json!([]), "at least 1 items"),
        (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35), "multiple of 0.1"),
        (json!({"pattern": "^a+$"}), json!("aa"), json!("ab"), "must match ^a+$"),
        (json!({"enum": ["Fast"]}), json!("Fast"), json!("fast"), "did you mean \"Fast\"?"),
        (json!({"required": ["a"]}), json!({"a": 1}), json!({}), "spec.x.a: is required"),
        (json!({"format": "date-time"}), json!("2020-01-01T00:00:00Z"), json!("2020-01-01"), "valid date-time"),
        (keyed, json!([{"k": 1}, {"k": 2}]), json!([{"k": 1}, {"k": 1, "v": 2}]), "spec.x[1]: repeats"),
        (
            json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
            json!({"a": 1}),
            json!({"a": 1, "b": 1}),
            "exactly one",
        ),
        (
            json!({"additionalProperties": {"type": "string"}}),
            json!({"a": ""}),
            json!({"a": []}),
            "spec.x.a: must be a string",
        ),
    ] {
        let schema = schema(json!({"x": field}));
        assert_eq!(schema.validate(&json!({"spec": {"x": good}})), []);
        let found = schema.validate(&json!({"spec": {"x": bad}}));
        assert!(found.len() == 1 && found[0].to_string().contains(expected), "{found:?}");
    }
}

const ROOT: &str = "/spec/versions/0/schema/openAPIV3Schema";

fn with_status(status: Value) -> Value {
    let mut crd = brought(json!({}));
    crd.pointer_mut(ROOT).unwrap()["properties"]["status"] = status;
    crd
}

#[test]
fn taking_over_a_crd_refuses_no_status_that_it_allowed() {
    let list = |item: Value| json!({"type": "object", "properties": {"conditions": {"type": "array", "items": item}}});
    let text = json!({"type": "string"});
    let odd = json!({"conditions": [{"type": "A", "status": "Degraded", "lastTransitionTime": "then"}, {"type": "A"}]});
    let untyped_root = {
        let mut crd = brought(json!({}));
        *crd.pointer_mut(ROOT).unwrap() = json!({PRESERVE: true});
        crd
    };
    for (theirs, stored) in [
        (
            with_status(list(
                json!({"type": "object", "properties": {"type": text, "status": text, "lastTransitionTime": text}}),
            )),
            &odd,
        ),
        (with_status(list(json!({"type": "object", PRESERVE: true}))), &odd),
        (with_status(list(text.clone())), &json!({"conditions": ["Up"]})),
        (with_status(json!({"type": "object", PRESERVE: true})), &odd),
        (with_status(json!({PRESERVE: true})), &json!("Up")),
        (with_status(json!({"type": "object", "additionalProperties": text})), &json!({"conditions": "good"})),
        (
            with_status(json!({"type": "object", "properties": {"observedGeneration": text}})),
            &json!({"observedGeneration": "a1"}),
        ),
        (untyped_root, &odd),
    ] {
        let wanted = prepared(theirs.clone()).unwrap();
        let next = upgrade(&theirs, &wanted).unwrap().unwrap();
        let schema = Schema::of(&next, "v1").unwrap();
        let mut object = json!({"status": stored});
        assert_eq!((schema.prune(&mut object), schema.validate(&object)), (vec![], vec![]), "{theirs}");
        let mut defaulted = json!({});
        schema.apply_defaults(&mut defaulted);
        assert_eq!(schema.validate(&defaulted), [], "{theirs}");
        assert_eq!(upgrade(&next, &wanted).unwrap(), None, "{theirs}");
        assert_eq!(upgrade(&wanted, &wanted).unwrap(), None, "the CRD that the host made from {theirs}");
    }
}

#[test]
fn taking_over_a_crd_makes_room_for_the_hosts_conditions() {
    let fields = json!({"type": {"type": "string", "enum": ["Available"]}, "since": {"type": "string"}});
    let item = json!({"type": "object", "required": ["type", "since"], "properties": fields});
    let theirs = with_status(json!({"type": "object", "properties": {"conditions": {"type": "array", "items": item}}}));
    let next = upgrade(&theirs, &prepared(theirs.clone()).unwrap()).unwrap().unwrap();
    let mut object = json!({"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}});
    let schema = Schema::of(&next, "v1").unwrap();
    assert_eq!((schema.prune(&mut object), schema.validate(&object)), (vec![], vec![]));
}

#[test]
fn a_cel_rule_that_cannot_be_evaluated_is_named_and_the_others_still_apply() {
    for rule in ["cel.bind(a, self.size, a > 0)", "has(self.namespace)", "self.size >", "Size{a: 1} == self"] {
        let mut crd = crd(json!({"size": {"type": "integer"}, "namespace": {"type": "string"}}));
        crd.pointer_mut(SPEC).unwrap()["x-kubernetes-validations"] =
            json!([{"rule": rule}, {"rule": "self.size < 3", "message": "too large", "fieldPath": ".size"}]);
        let found = Validator::of(&crd, "v1").unwrap().validate(&json!({"spec": {"size": 3}}), None);
        assert_eq!(found.violations.iter().map(ToString::to_string).collect::<Vec<_>>(), ["spec.size: too large"]);
        assert!(
            found.notes.len() == 1 && found.notes[0].contains(&format!("{rule:?} on spec is not checked")),
            "{found:?}"
        );
    }
}
