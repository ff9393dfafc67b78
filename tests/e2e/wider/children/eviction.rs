//! Evictions, against the API server's own handling of disruption budgets. The tests write the budgets' status.

use super::{explain, render};
use crate::faults::support::*;

fn evictor(scope: &str) -> Puppet {
    let rule = json!({"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]});
    Puppet::new().reads(&["Pod"], scope).manifest(json!({"rules": [rule]}))
}

fn evicting(pods: &[&Object]) -> Value {
    let entries: Vec<_> = pods.iter().map(|pod| json!({"name": pod.name, "uid": pod.uid()})).collect();
    json!({"extensions": {"evict": entries}})
}

/// A budget guards only Pods that run. This one has no node, so it is gone as soon as it is deleted.
fn running_pod(t: &Test, namespace: &str, name: &str) -> Object {
    t.object_in(namespace, "ServiceAccount", "default").wait_exists();
    let pod = t.apply(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "labels": {"app": "a"}},
        "spec": {"containers": [{"name": "main", "image": "app:1"}]},
    }));
    pod.patch_status(json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    pod
}

fn budget_allowing(t: &Test, disruptions: u32) -> Object {
    let budget = t.apply(json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "guard"},
        "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "a"}}},
    }));
    budget.patch_status(json!({
        "observedGeneration": 1, "disruptionsAllowed": disruptions,
        "desiredHealthy": 2, "currentHealthy": 2 + disruptions, "expectedPods": 3,
    }));
    budget
}

fn evictions(host: &Host) -> Vec<Request> {
    host.proxy().matching(|request| request.subresource == "eviction")
}

#[test]
fn an_eviction_waits_for_its_budget_and_the_parent_says_so() {
    let (t, host) = install(&evictor("parent-namespace"));
    let [first, second] = ["first", "second"].map(|name| running_pod(&t, &t.ns, name));
    budget_allowing(&t, 1);
    let parent = t.apply(evictor("parent-namespace").parent("parent", evicting(&[&first, &second])));

    let waiting = parent.reconciled();
    assert_says(message(&waiting, "Reconciled"), &[&format!("{second} is not evicted yet"), "disruption budget guard"]);
    assert_eq!(condition(&waiting, "Ready")["status"], "False");
    parent.wait_event(json!({"reason": "Evicted", "message": format!("{first} evicted")}));
    parent.wait_event(json!({"reason": "EvictionWaits"}));
    assert!(!first.exists() && second.exists());
    assert_says(&explain(&t, "parent"), &[&format!("{second}: "), "yet to be evicted"]);

    budget_allowing(&t, 1);
    second.wait_gone();
    parent.wait_condition("Ready", "True");
    host.assert_quiet(&[&parent]);
    assert_eq!(evictions(&host).iter().filter(|request| request.name == "first").count(), 1);
}

#[test]
fn a_namesake_is_never_hit_even_if_it_comes_while_the_request_is_under_way() {
    let (t, host, parent) = start_with(&evictor("parent-namespace"), json!({}));
    let pod = running_pod(&t, &t.ns, "pod");
    let spec = evicting(&[&pod]);
    let held = host.proxy().hold(|request| request.subresource == "eviction");
    set_spec(&parent, spec);
    held.wait();
    pod.delete();
    let uid = running_pod(&t, &t.ns, "pod").uid();
    assert_eq!(held.release(), 409);
    parent.reconciled();

    // From now on the host sees that the Pod is another, and does not spend that one's budget.
    let budget = budget_allowing(&t, 1);
    host.assert_quiet(&[&parent]);
    assert_contains(&pod.get()["metadata"], json!({"uid": uid, "deletionTimestamp": null}));
    assert_eq!(budget.get()["status"]["disruptionsAllowed"], 1);
}

#[test]
fn an_eviction_needs_the_rule_and_stays_within_the_manifest_and_the_registration() {
    let (t, host, parent) = start_with(&Puppet::new(), json!({}));
    let [listed, unlisted] = ["listed", "unlisted"].map(|suffix| t.namespace(suffix));
    let pod = running_pod(&t, &listed, "pod");
    let evict_in = |namespace: &str| {
        set_spec(
            &parent,
            json!({"extensions": {"evict": [{"namespace": namespace, "name": "pod", "uid": pod.uid()}]}}),
        );
    };
    let assert_refused = |namespace: &str, cause: &str| {
        evict_in(namespace);
        let refused = parent.wait_message("Reconciled", &format!("Pod {namespace}/pod cannot be evicted: {cause}"));
        assert_eq!(refused["reason"], "InvalidReply");
    };
    assert_refused(&t.ns, "the manifest's rules lack \"create\" on pods/eviction");

    let settings = json!({"namespaces": format!("{},{listed}", t.ns)});
    t.install_with(&evictor("parent-namespace").build(), settings.clone());
    assert_refused(&listed, "it is outside the parent's namespace");
    assert_refused(&t.host_ns, &format!("the namespace {} is the host's own", t.host_ns));
    t.install_with(&evictor("cluster").build(), settings);
    assert_refused(&unlisted, &format!("the namespace {unlisted} is not in the registration's namespaces"));
    assert_refused(&t.host_ns, &format!("the namespace {} is the host's own", t.host_ns));
    assert!(evictions(&host).is_empty());
    evict_in(&listed);
    pod.wait_gone();
}

#[test]
fn previews_show_an_eviction_and_a_shadow_holds_a_build_that_would_begin_one() {
    let stable = evictor("parent-namespace");
    let (t, host, _parent) = start_with(&stable, json!({}));
    // The candidate's reply is fixed when it is built, so it names the Pod by a read.
    let evict = json!([{"name": "pod", "uid": "${/get/0/object/metadata/uid}"}]);
    let candidate = stable.clone().overriding(json!({"get": ["Pod/pod"], "extensions": {"evict": evict}})).build();
    let pod = running_pod(&t, &t.ns, "pod");

    let diff = t.pintle(&["diff", "puppet", candidate.path(), "-n", &t.host_ns]).exits(1).stdout;
    assert_says(&diff, &["would be evicted", "1 evicted"]);
    let image = t.push(&candidate, "candidate");
    t.register("puppet", json!({"image": image.reference, "rollout": "steps: [100%]"}));
    t.plugin_status("puppet").wait("names the eviction", |it| it.to_string().contains(&format!("would evict {pod}")));
    assert!(pod.exists() && evictions(&host).is_empty());

    let text = render(&stable, json!({"extensions": {"evict": [{"name": "pod", "uid": "1"}]}}), &[]).ok();
    assert_says(&text, &["evicts:", "Pod default/pod"]);
}
