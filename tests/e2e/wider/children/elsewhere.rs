//! A namespaced parent's children in other namespaces, and in none.

use super::{explain, render};
use crate::faults::support::*;

const GRANT: &str = "outsideChildren";

/// It has a name of its own, since it watches the children of that name in the whole shared cluster.
fn outsider() -> Puppet {
    let everywhere = |mut kind: Value| {
        kind["scope"] = "cluster".into();
        kind
    };
    let puppet = Puppet::new().named("outsider").children(&["Secret"]);
    let puppet = puppet.child(everywhere(kind("v1", "ConfigMap", "configmaps", true)));
    puppet.child(everywhere(kind("v1", "Namespace", "namespaces", false)))
}

/// Returns a namespace too, which the registration does not list.
fn start_granted() -> (Test, Host, String) {
    let t = Test::new();
    let host = t.host();
    t.install_with(&outsider().build(), json!({GRANT: "true", "namespaces": t.ns}));
    let away = t.namespace("away");
    (t, host, away)
}

fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn parent_of(t: &Test, name: &str, children: Value) -> Object {
    t.apply(outsider().parent(name, json!({"children": children})))
}

#[test]
fn they_have_no_owner_reference_and_go_by_their_policy_once_the_finalizer_is_there() {
    let (t, host, away) = start_granted();
    let made = format!("{}-made", t.ns);
    let child = |name, removal| with(in_namespace(&away, note(name)), json!({"removal": removal}));
    let staying = [child("with-parent", "with-parent"), child("retained", "retain")];
    let inside = with(in_namespace(&made, note("inside")), json!({"after": [format!("Namespace/{made}")]}));
    host.proxy().clear();
    let all = json!([namespace(&made), inside, child("pruned", "prune"), staying[0], staying[1], note("home")]);
    let parent = parent_of(&t, "parent", all);
    parent.wait_condition("Ready", "True");

    let first = host.proxy().matching(|request| request.is_write() && request.resource != "pluginstatuses").remove(0);
    assert_eq!(first.body["metadata"]["finalizers"], json!(["pintle.dev/outsider"]));
    let [pruned, with_parent, retained] =
        ["pruned", "with-parent", "retained"].map(|name| t.object_in(&away, "ConfigMap", name));
    let made = t.object("Namespace", &made);
    for child in [&pruned, &with_parent, &made] {
        let marks = json!({"ownerReferences": null, "labels": {"pintle.dev/parent-uid": parent.uid()}});
        assert_contains(&child.get()["metadata"], marks);
    }
    assert_eq!(t.object("ConfigMap", "home").get()["metadata"]["ownerReferences"][0]["uid"], parent.uid());
    assert_says(&explain(&t, "parent"), &[&format!("{made}: ready"), &format!("ConfigMap {away}/pruned: ready")]);

    pruned.patch(json!({"data": {"key": "edited"}}));
    pruned.wait_for(json!({"data": {"key": "value"}}));
    host.settle();
    assert_quiet_after_restart(&host, &[&parent]);

    let reconciled = reconcile(&parent, json!({"children": [child("goes", "prune")]}));
    assert_says(message(&reconciled, "Reconciled"), &[&format!("{made} is no longer returned but stays")]);
    assert!(!pruned.exists() && with_parent.exists());

    parent.delete();
    parent.wait_gone();
    assert!(!with_parent.exists() && !t.object_in(&away, "ConfigMap", "goes").exists());
    assert!(made.find().is_none_or(|made| made["metadata"]["deletionTimestamp"].is_string()));
    assert_alive(&retained);
}

#[test]
fn they_need_the_declaration_and_never_reach_the_hosts_namespace() {
    let (t, host, away) = start_granted();
    let parent = parent_of(&t, "parent", json!([]));
    parent.reconciled();
    host.proxy().clear();
    let hosts = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": t.host_ns, "name": "outsider"});
    for (spec, object, cause) in [
        (json!({"children": [in_namespace(&away, secret("a", json!({})))]}), format!("Secret {away}/a"), "the scope"),
        (json!({"children": [in_namespace(&t.host_ns, note("a"))]}), format!("{}/a", t.host_ns), "the host's own"),
        (json!({"children": [namespace(&t.host_ns)]}), format!("Namespace {}", t.host_ns), "the host's own"),
        (json!({"remove": [hosts]}), format!("{}/outsider", t.host_ns), "the host's own"),
    ] {
        set_spec(&parent, spec);
        let refused = parent.wait_message("Reconciled", &object);
        assert_says(refused["message"].as_str().unwrap(), &["the plugin's reply is invalid", cause]);
    }
    assert_no_child_writes(&host);
}

#[test]
fn only_an_invitation_that_names_the_parents_namespace_adopts() {
    let (t, _host, away) = start_granted();
    let other = t.namespace("other");
    t.registration("outsider").patch(json!({"data": {"namespaces": format!("{},{other}", t.ns)}}));
    let wanted = json!([with(in_namespace(&away, note("shared")), json!({"removal": "retain"}))]);
    let shared = t.object_in(&away, "ConfigMap", "shared");
    let first = parent_of(&t, "parent", wanted.clone());
    first.reconciled();
    let held_by = || shared.get()["metadata"]["annotations"]["pintle.dev/parent-uid"].clone();

    // A parent of the same name in another namespace gets it neither by that name nor by an invitation to that name.
    shared.annotate("pintle.dev/adopt", "Puppet/parent");
    let namesake = t.apply(in_namespace(&other, outsider().parent("parent", json!({"children": wanted}))));
    let fix = format!("pintle.dev/adopt=Puppet/{other}/parent");
    assert_says(&namesake.wait_reason("Reconciled", "NameCollision"), &[&format!("belongs to {first}"), &fix]);
    let id = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": away, "name": "shared"});
    assert_says(message(&reconcile(&namesake, json!({"remove": [id]})), "Reconciled"), &["is in `remove` but stays"]);
    assert_eq!(held_by(), first.uid());

    // Nor does a later parent of that name in the same namespace.
    first.delete();
    first.wait_gone();
    let second = parent_of(&t, "parent", wanted);
    assert_says(&second.wait_reason("Reconciled", "NameCollision"), &["belongs to an earlier Puppet"]);
    shared.annotate("pintle.dev/adopt", format!("Puppet/{}/parent", t.ns));
    second.wait_condition("Reconciled", "True");
    assert_eq!(held_by(), second.uid());
    let spent = json!({"annotations": {"pintle.dev/adopt": null}, "ownerReferences": null});
    assert_contains(&shared.get()["metadata"], spent);
}

#[test]
fn a_withdrawn_grant_is_said_on_the_parent_which_cannot_go_until_it_is_back() {
    let (t, host, away) = start_granted();
    let parent = parent_of(&t, "parent", json!([in_namespace(&away, note("far"))]));
    parent.reconciled();
    let far = t.object_in(&away, "ConfigMap", "far");
    host.proxy().clear();

    t.registration("outsider").patch(json!({"data": {GRANT: null}}));
    assert_says(&parent.wait_reason("Reconciled", "InvalidReply"), &[&far.to_string(), GRANT]);
    let reconciled = reconcile(&parent, json!({"status": {"seen": "${/observed}"}}));
    assert_says(message(&reconciled, "Reconciled"), &[&format!("{far} can be neither changed nor deleted"), GRANT]);
    assert_eq!(reconciled["status"]["seen"], json!([]));
    parent.delete();
    assert_says(&parent.wait_reason("Reconciled", "MissingGrant"), &[&far.to_string(), GRANT]);
    assert_no_child_writes(&host);

    t.registration("outsider").patch(json!({"data": {GRANT: "true"}}));
    parent.wait_gone();
    assert!(!far.exists());
}

#[test]
fn a_kill_after_any_write_strands_no_child_and_no_finalizer() {
    let (t, host, away) = start_granted();
    let is_counted = |request: &Request| request.resource == "puppets" || is_child(request);
    let make = |name: &str| {
        let children = ["a", "b"].map(|suffix| in_namespace(&away, note(&format!("{name}-{suffix}"))));
        parent_of(&t, name, json!(children))
    };
    let assert_nothing_is_left = |parent: &Object| {
        host.restart();
        parent.wait_gone();
        assert_eq!(t.kubectl(&["get", "configmaps", "-n", &away, "-l", "pintle.dev/managed-by", "-oname"]).ok(), "");
    };
    // The finalizer, two children and the status.
    for count in 1..=4 {
        host.kill_after_writes(count, is_counted);
        let parent = make(&format!("made-{count}"));
        host.wait_exit();
        parent.delete();
        assert_nothing_is_left(&parent);
    }
    // Two children and the finalizer.
    for count in 1..=3 {
        let parent = make(&format!("deleted-{count}"));
        parent.reconciled();
        host.kill_after_writes(count, is_counted);
        parent.delete();
        host.wait_exit();
        assert_nothing_is_left(&parent);
    }
}

#[test]
fn a_child_that_the_host_never_heard_of_goes_with_its_parent_too() {
    let (t, host, away) = start_granted();
    let _deaf = host.proxy().inject(Fault::Stall, is_child_watch);
    let _lost = host.proxy().inject(Fault::LoseAnswer, |request| request.name == "far" && request.method != "DELETE");
    let parent = parent_of(&t, "parent", json!([in_namespace(&away, note("far"))]));
    parent.wait_reason("Reconciled", "WriteFailed");
    let far = t.object_in(&away, "ConfigMap", "far");
    assert!(far.exists());
    parent.delete();
    parent.wait_gone();
    assert!(!far.exists());
}

#[test]
fn an_orphan_deletion_and_unregistration_leave_them_and_a_new_registration_takes_up_the_rest() {
    let (t, host, away) = start_granted();
    collect_garbage(&t);
    let [orphaning, dying, living] = ["orphaning", "dying", "living"].map(|name| {
        let parent = parent_of(&t, name, json!([in_namespace(&away, note(name)), note(name)]));
        parent.reconciled();
        parent
    });
    let child_of = |parent: &Object| t.object_in(&away, "ConfigMap", &parent.name);
    orphaning.delete_with("Orphan");
    orphaning.wait_gone();
    assert_alive(&child_of(&orphaning));

    host.kill();
    dying.delete();
    let data = t.registration("outsider").get()["data"].clone();
    t.registration("outsider").delete();
    host.restart();
    t.plugin_status("outsider").wait_gone();
    assert!(!dying.exists() && !child_of(&dying).exists());
    assert_eq!(living.get()["metadata"]["finalizers"], Value::Null);
    assert_alive(&child_of(&living));
    living.wait_event(json!({"type": "Warning", "reason": "OutsideChildrenStay"}));

    t.register("outsider", data);
    living.wait_for(json!({"metadata": {"finalizers": ["pintle.dev/outsider"]}}));
    living.delete();
    living.wait_gone();
    assert!(!child_of(&living).exists());
}

#[test]
fn render_shows_them_and_observes_those_that_it_is_given() {
    let scratch = pintle_harness::Scratch::new().unwrap();
    let observed = scratch.path().join("observed.json");
    std::fs::write(&observed, in_namespace("away", note("old")).to_string()).unwrap();
    let spec = json!({"children": [namespace("made"), in_namespace("made", note("new"))]});
    let text = render(&outsider(), spec, &["--observed", observed.to_str().unwrap()]).ok();
    assert_says(&text, &["kind: Namespace", "namespace: made", "ConfigMap away/old"]);
    assert!(!text.contains("parent-uid"), "{text}");
}
