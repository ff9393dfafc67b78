//! A parent with many children does no work on those that are settled, and must still notice all that concerns them.

use super::support::*;

#[test]
fn settled_children_of_a_large_parent_are_still_updated_repaired_judged_and_pruned() {
    let spec = |count: usize, first: &str| {
        let mut children = vec![deployment("web", "app:1", 1), config_map("c0", json!({"key": first}))];
        children.extend((1..count).map(|n| note(&format!("c{n}"))));
        json!({"children": children, "status": {"health": "${/health/Deployment~1web}"}})
    };
    let (t, host, parent) = start(spec(40, "value"));
    let child = |name| t.object("ConfigMap", name);
    host.assert_quiet(&[&parent]);
    parent.wait_condition("Ready", "False");

    let counts = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    t.object("Deployment", "web").patch_status(counts);
    parent.wait_for(json!({"status": {"health": "ready"}}));
    parent.wait_condition("Ready", "True");

    child("c1").patch(json!({"data": {"key": "drifted", "added": "too"}}));
    child("c1").wait_for(json!({"data": {"key": "value"}}));
    child("c2").delete();
    child("c2").wait_exists();
    host.assert_quiet(&[&parent]);
    assert_says(message(&parent.get(), "Reconciled"), &["c1 was edited"]);

    host.proxy().clear();
    reconcile(&parent, spec(39, "new"));
    child("c39").wait_gone();
    assert_eq!(child_writes(&host), ["PATCH configmaps/c0", "DELETE configmaps/c39"]);

    let mut twice = spec(39, "new");
    twice["children"][3] = note("c3");
    set_spec(&parent, twice);
    parent.wait_message("Reconciled", "c3 is named twice");
}

#[test]
fn no_change_is_lost_in_the_pauses_of_a_very_large_parent() {
    let children: Vec<_> = (0..500).map(|n| note(&format!("c{n}"))).collect();
    let seen = "${/children/ConfigMap/c0/metadata/annotations/round|none}";
    let (t, host, parent) = start(json!({"children": children, "status": {"seen": seen}}));
    parent.wait_condition("Ready", "True");
    for round in 1..=5 {
        t.object("ConfigMap", "c0").annotate("round", round.to_string());
    }
    parent.wait_for(json!({"status": {"seen": "5"}}));
    host.assert_quiet(&[&parent]);
}
