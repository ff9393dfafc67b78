//! The extensions of a child: `propagation` and `readyWhen`.

use super::{explain, render};
use crate::faults::support::*;

/// Makes a ConfigMap that `owner` owns.
fn dependent_of(t: &Test, owner: &Object) -> Object {
    let stored = owner.get();
    let mut dependent = note(&format!("of-{}", owner.name));
    dependent["metadata"]["ownerReferences"] =
        json!([{"apiVersion": stored["apiVersion"], "kind": stored["kind"], "name": owner.name, "uid": owner.uid()}]);
    t.apply(dependent)
}

#[test]
fn orphaning_holds_for_a_replace_a_prune_and_a_remove_also_after_a_restart() {
    let orphaning = |object, update| with(object, json!({"update": update, "extensions": {"propagation": "orphan"}}));
    let (t, host, parent) = start(json!({"children": [
        with(job("replaced", "app:1"), json!({"update": "replace"})),
        note("pruned"),
        orphaning(note("removed"), "apply"),
        orphaning(note("repented"), "create-only"),
    ]}));
    // The wish comes and goes even on a child whose body is never written again.
    reconcile(
        &parent,
        json!({"children": [
            with(job("replaced", "app:1"), json!({"update": "replace"})),
            orphaning(note("pruned"), "create-only"),
            orphaning(note("removed"), "apply"),
            with(note("repented"), json!({"update": "create-only"})),
        ]}),
    );
    host.settle();
    assert_quiet_after_restart(&host, &[&parent]);
    let [pruned, removed, repented] = ["pruned", "removed", "repented"].map(|name| t.object("ConfigMap", name));
    let replaced = t.object("Job", "replaced");
    let orphans = [&replaced, &pruned, &removed].map(|owner| dependent_of(&t, owner));
    let collected = dependent_of(&t, &repented);
    // The garbage collector orphans only what it has heard of, and it hears of one kind's objects in order.
    let bait = t.apply(note("bait"));
    let sign = dependent_of(&t, &bait);
    bait.delete();
    sign.wait_gone();

    host.kill();
    set_spec(
        &parent,
        json!({"children": [orphaning(job("replaced", "app:2"), "replace")], "remove": ["ConfigMap/removed"]}),
    );
    host.restart();
    replaced.wait_for(json!({"spec": {"template": {"spec": {"containers": [{"image": "app:2"}]}}}}));
    [pruned, removed, repented, collected].iter().for_each(Object::wait_gone);
    for orphan in orphans {
        assert_contains(&orphan.get()["metadata"], json!({"ownerReferences": null, "deletionTimestamp": null}));
    }
}

#[test]
fn ready_when_replaces_the_table_for_waits_for_the_parent_and_for_the_first_call_after_a_restart() {
    let spec = |ready_when: Value| {
        let children = [
            with(deployment("web", "app:1", 3), json!({"extensions": ready_when})),
            with(note("later"), json!({"after": ["apps/v1/Deployment/web"]})),
        ];
        json!({"children": children, "status": {"health": "${/health}"}})
    };
    let (t, host, parent) = start(spec(json!({"readyWhen": "self.status.readyReplicas >= 2"})));
    let (web, later) = (t.object("Deployment", "web"), t.object("ConfigMap", "later"));
    parent.wait_message("Ready", "its readyWhen reads readyReplicas, which is not set");
    web.patch_status(json!({"replicas": 3, "readyReplicas": 1}));
    parent.wait_message("Ready", "it waits for self.status.readyReplicas >= 2");
    assert!(!later.exists());

    // By the table it is not ready, since its controller has never observed it.
    web.patch_status(json!({"readyReplicas": 2}));
    parent.wait_for(json!({"status": {"health": {"Deployment/web": "ready", "ConfigMap/later": "ready"}}}));
    parent.wait_condition("Ready", "True");
    assert_says(&explain(&t, "parent"), &[&format!("{web}: ready")]);
    host.settle();
    assert_quiet_after_restart(&host, &[&parent]);

    // Whoever can edit a child can put anything into the annotation, and the host puts its own back.
    web.annotate("pintle.dev/ready-when", "(".repeat(900));
    web.wait_for(json!({"metadata": {"annotations": {"pintle.dev/ready-when": "self.status.readyReplicas >= 2"}}}));

    set_spec(&parent, spec(json!({})));
    parent.wait_message("Ready", "its controller has not seen the latest change");
}

#[test]
fn a_bad_expression_makes_the_reply_invalid_and_a_costly_one_fails_its_child() {
    let judged_by = |source: &str| json!({"children": [with(note("a"), json!({"extensions": {"readyWhen": source}}))]});
    let (t, host, parent) = start(json!({}));
    for (source, cause) in [
        ("self.data.key ==".to_owned(), "is not valid CEL"),
        ("self.data.key.matches('a')".into(), "calls matches"),
        (format!("1{}", "+1".repeat(500)), "nests more than 32 deep"),
        ("a".repeat(2000), "is 2000 bytes long"),
    ] {
        set_spec(&parent, judged_by(&source));
        let refused = parent.wait_message("Reconciled", &format!("ConfigMap {}/a: readyWhen {cause}", t.ns));
        assert_eq!(refused["reason"], "InvalidReply");
        assert_says(&render(&puppet(), judged_by(&source), &[]).err(), &[cause]);
    }
    assert!(!t.object("ConfigMap", "a").exists());

    set_spec(&parent, judged_by(&format!("size([[0]]{}[0]) > 0", ".map(a, a + a + a + a)".repeat(20))));
    assert_says(&parent.wait_reason("Ready", "ChildFailed"), &["its readyWhen takes more than 10000 steps"]);
    assert!(!host.log().contains("panicked"), "{}", host.log());
}
