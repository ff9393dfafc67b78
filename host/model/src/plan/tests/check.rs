//! Which replies are invalid, and what the check makes of the others.

use serde_json::{Value, json};

use super::world::{World, config_map, merge, returning};
use crate::{
    id::ObjectId,
    manifest::Role,
    reply::{Child, Desired, RemovalPolicy},
};

fn id(name: &str) -> ObjectId {
    ObjectId { api_version: "v1".into(), kind: "ConfigMap".into(), namespace: None, name: name.into() }
}

fn patched(patch: Value) -> Desired {
    let mut object = config_map("a", json!({}));
    merge(&mut object, &patch);
    returning([object])
}

fn two(edit: impl FnOnce(&mut Desired)) -> Desired {
    let mut desired = returning(["a", "b"].map(|name| config_map(name, json!({}))));
    edit(&mut desired);
    desired
}

#[track_caller]
fn assert_invalid(world: &World, desired: Desired, cause: &str) {
    let problem = world.plan(&desired).expect_err(cause);
    assert!(problem.reason == "InvalidReply" && problem.message.contains(cause), "{cause:?} is not in {problem:?}");
}

#[test]
fn a_child_that_is_malformed_or_out_of_bounds_is_invalid() {
    for (patch, cause) in [
        (json!({"apiVersion": null}), "child 0 has no apiVersion"),
        (json!({"apiVersion": "v1?x"}), "malformed apiVersion"),
        (json!({"kind": "Pod"}), "the manifest does not list"),
        (json!({"metadata": "a"}), "has no metadata.name"),
        (json!({"metadata": {"name": ".."}}), "cannot be the name"),
        (json!({"metadata": {"name": "a/status"}}), "cannot be the name"),
        (json!({"metadata": {"generateName": "a-"}}), "generateName"),
        (json!({"metadata": {"namespace": "other"}}), "outside its parent's namespace"),
        (json!({"metadata": {"namespace": 1}}), "not text"),
        (json!({"metadata": {"ownerReferences": [{}]}}), "ownerReferences"),
        (json!({"metadata": {"labels": {"pintle.dev/managed-by": "x"}}}), "the host's"),
        (json!({"metadata": {"annotations": {"pintle.dev/removal": "prune"}}}), "the host's"),
        (json!({"metadata": {"finalizers": ["pintle.dev/test"]}}), "the host's"),
        (json!({"metadata": {"labels": {"size": 1}}}), "quote it"),
        (json!({"metadata": {"labels": ["a"]}}), "not a map"),
        (json!({"metadata": {"resourceVersion": 5}}), "not text"),
        (json!({"kind": "Secret", "stringData": {"port": 5432}}), "\"port\" in stringData"),
    ] {
        assert_invalid(&World::default(), patched(patch), cause);
    }
}

#[test]
fn a_reply_that_contradicts_itself_is_invalid() {
    let world = World::default();
    assert_invalid(&world, two(|reply| reply.children[1] = reply.children[0].clone()), "named twice");
    assert_invalid(&world, two(|reply| reply.keep.push(id("a"))), "named twice");
    assert_invalid(
        &world,
        two(|reply| reply.remove.push(ObjectId { api_version: "v2".into(), ..id("a") })),
        "named twice",
    );
    assert_invalid(&world, two(|reply| reply.children[0].after.push(id("c"))), "neither returns nor keeps");
    let circle = two(|reply| (reply.children[0].after, reply.children[1].after) = (vec![id("b")], vec![id("a")]));
    assert_invalid(&world, circle, "cycle");
}

#[test]
fn options_status_and_metadata_are_checked_too() {
    let mut world = World::default();
    assert_invalid(&world, two(|reply| reply.extensions = Some(r#"{"later": 1}"#.into())), "extension \"later\"");
    assert_invalid(&world, two(|reply| reply.children[1].extensions = Some("[]".into())), "not a JSON object");
    for pointer in ["", "spec/replicas", "/metadata/name", "/metadata/labels/pintle.dev~1managed-by"] {
        assert_invalid(&world, two(|reply| reply.children[0].yielded_fields = vec![pointer.into()]), "yielded field");
    }
    let status = |status: Value| two(|reply| reply.status = Some(status.to_string()));
    let metadata = |metadata: Value| two(|reply| reply.metadata = Some(metadata.to_string()));
    assert_invalid(&world, status(json!({"conditions": [{"type": "A", "status": true}]})), "conditions[0]");
    assert_invalid(&world, metadata(json!({})), "writesMetadata");

    world.manifest.hooks.clear();
    (world.manifest.writes_metadata, world.manifest.role) = (true, Role::Decorator);
    assert_invalid(&world, two(|reply| reply.children[0].removal = RemovalPolicy::AfterFinalize), "finalize hook");
    assert_invalid(&world, status(json!({})), "decorator");
    assert_invalid(&world, metadata(json!({"finalizers": []})), "only labels and annotations");
    assert_invalid(&world, metadata(json!({"annotations": {"pintle.dev/paused": "true"}})), "the host's");
    assert_invalid(&world, metadata(json!({"annotations": {"finalized.pintle.dev/other": "parent"}})), "the host's");
}

#[test]
fn a_childs_extensions_are_checked_and_the_child_is_named() {
    for (extensions, cause) in [
        (json!({"propagation": "foreground"}), "ConfigMap home/b: the extension \"propagation\" must be \"orphan\""),
        (json!({"readyWhen": true}), "ConfigMap home/b: the extension \"readyWhen\" must be CEL"),
        (json!({"readyWhen": "status.ready"}), "ConfigMap home/b: readyWhen names status"),
        (json!({"evict": []}), "ConfigMap home/b: this host does not know"),
    ] {
        assert_invalid(
            &World::default(),
            two(|reply| reply.children[1].extensions = Some(extensions.to_string())),
            cause,
        );
    }
}

#[test]
fn children_that_stay_count_against_the_limit_on_expressions() {
    let judged = |numbers: std::ops::Range<u32>| {
        let mut desired = returning(numbers.clone().map(|number| config_map(&format!("c{number}"), json!({}))));
        for (child, number) in desired.children.iter_mut().zip(numbers) {
            child.extensions = Some(json!({"readyWhen": format!("self.a == {number}")}).to_string());
        }
        desired
    };
    let mut world = World::default();
    world.pass(&judged(0..32));
    assert_eq!(world.pass(&judged(0..32)), 0);
    assert_invalid(&world, judged(32..33), "33 different readyWhen expressions");
}

#[test]
fn an_eviction_that_is_malformed_or_could_hit_any_pod_of_its_name_is_invalid() {
    let mut world = World::default();
    let rule = json!({"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]});
    world.manifest.rules.push(serde_json::from_value(rule).unwrap());
    let pod = json!({"name": "a", "uid": "1"});
    for (evict, cause) in [
        (json!([{"name": "a"}]), "have a name, a uid"),
        (json!([{"name": "a", "uid": "1", "force": true}]), "have a name, a uid"),
        (json!([{"name": "a", "uid": ""}]), "Pod home/a cannot be evicted: its uid is empty"),
        (json!([{"name": "../a", "uid": "1"}]), "cannot be the name"),
        (json!([{"namespace": "a/b", "name": "a", "uid": "1"}]), "cannot be a namespace's name"),
        (json!([pod, pod]), "evicts Pod home/a twice"),
        (json!(vec![&pod; 101]), "the limit for one reply is 100"),
    ] {
        assert_invalid(&world, two(|reply| reply.extensions = Some(json!({"evict": evict}).to_string())), cause);
    }
}

#[test]
fn text_that_is_not_json_or_nests_too_deeply_is_never_quoted() {
    for object in [r#"{"password": hunter22}"#.to_owned(), "[".repeat(10_000)] {
        let desired = Desired { children: vec![Child { object, ..Child::default() }], ..Desired::default() };
        let message = World::default().plan(&desired).unwrap_err().message;
        assert!(message.contains("child 0 is not JSON") && !message.contains("hunter22"), "{message}");
    }
}

#[test]
fn an_observed_object_that_is_handed_back_loses_what_is_the_servers() {
    let metadata = json!({"uid": "u", "resourceVersion": "7", "creationTimestamp": "then", "managedFields": []});
    let patch = json!({"kind": "Secret", "metadata": metadata, "status": {"a": 1}, "stringData": {"key": "a"}});
    let plan = World::default().plan(&patched(patch)).unwrap();
    let (step, mut body) = (&plan.steps()[0], plan.steps()[0].body.clone().unwrap());
    merge(&mut body["metadata"], &json!({"labels": null, "annotations": null, "ownerReferences": null}));
    let metadata = json!({"name": "a", "namespace": "home"});
    assert_eq!(body, json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": "YQ=="}}));
    assert_eq!(step.if_version.as_deref(), Some("7"));
}
