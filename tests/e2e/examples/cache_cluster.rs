//! The real StatefulSet and disruption controllers run here. The test stands in for the kubelet and the storage driver.

use pintle_harness::{Host, Object, Options, Test, Value, assert_contains, condition, json, plugin};

use crate::production::identity::{apply_manifest, sole_installed_host};

/// A ready pool of three, under the rights that `pintle manifest` prints.
fn start() -> (Test, Host, Object) {
    let mut options = Options::default().with_workloads();
    options.controllers.push("disruption".into());
    let t = Test::private_with(&options);
    let host = sole_installed_host(&t);
    let image = t.push(&plugin("cache-cluster"), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns]);
    t.wait_running("cache-cluster", &image);
    t.apply(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "example.com/test",
        "metadata": {"name": "standard"},
    }));
    let cache = t.apply(json!({
        "apiVersion": "cache.example.com/v1", "kind": "CacheCluster", "metadata": {"name": "sessions"},
        "spec": {"replicas": 3, "maxMemory": "256Mi", "storage": "1Gi", "storageClassName": "standard"},
    }));
    for ordinal in 0..3 {
        pod(&t, ordinal).wait_exists();
        set_ready(&pod(&t, ordinal), "True");
        claim(&t, ordinal).patch_status(json!({"phase": "Bound", "capacity": {"storage": "1Gi"}}));
    }
    cache.wait_condition("Ready", "True");
    (t, host, cache)
}

fn pod(t: &Test, ordinal: usize) -> Object {
    t.object("Pod", &format!("sessions-{ordinal}"))
}

fn claim(t: &Test, ordinal: usize) -> Object {
    t.object("PersistentVolumeClaim", &format!("data-sessions-{ordinal}"))
}

fn pod_uids(t: &Test) -> [String; 3] {
    [0, 1, 2].map(|ordinal| pod(t, ordinal).uid())
}

fn set_ready(pod: &Object, status: &str) {
    pod.patch_status(json!({"phase": "Running", "conditions": [{"type": "Ready", "status": status}]}));
}

fn of_size(size: &str) -> Value {
    json!({"spec": {"resources": {"requests": {"storage": size}}}})
}

#[test]
fn cache_cluster_grows_its_volumes_while_its_pods_run_and_gets_a_monitor_when_the_kind_arrives() {
    let (t, host, cache) = start();
    let set = t.object("StatefulSet", "sessions");
    let (old_set, pods) = (set.uid(), pod_uids(&t));

    cache.patch(json!({"spec": {"storage": "2Gi"}}));
    let refusal = cache.wait_reason("Reconciled", "WriteRefused");
    assert!(refusal.contains("data-sessions-0") && refusal.contains("resize"), "{refusal}");
    assert_eq!(set.uid(), old_set);

    t.object("storage.k8s.io/v1/StorageClass", "standard").patch(json!({"allowVolumeExpansion": true}));
    set.wait_for(json!({"spec": {"volumeClaimTemplates": [of_size("2Gi")]}}));
    cache.wait_message("Resizing", "not yet at 2Gi: data-sessions-0, data-sessions-1, data-sessions-2");
    for ordinal in 0..3 {
        assert_contains(&claim(&t, ordinal).get(), of_size("2Gi"));
        claim(&t, ordinal).patch_status(json!({"capacity": {"storage": "2Gi"}}));
        pod(&t, ordinal).wait_for(json!({"metadata": {"ownerReferences": [{"uid": set.uid()}]}}));
    }
    cache.wait_condition("Resizing", "False");
    cache.wait_condition("Ready", "True");

    cache.patch(json!({"spec": {"storage": "1Gi"}}));
    assert!(cache.wait_reason("Reconciled", "InvalidSpec").contains("volumes cannot shrink from 2Gi to 1Gi"));
    cache.patch(json!({"spec": {"storage": "2Gi"}}));
    cache.reconciled();

    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = t.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com", "scope": "Namespaced",
            "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    definition.wait_condition("Established", "True");
    let monitor = t.object("monitoring.coreos.com/v1/ServiceMonitor", "sessions");
    monitor.wait_for(json!({"spec": {"endpoints": [{"port": "metrics"}]}}));

    host.restart();
    host.assert_quiet(&[&cache]);
    assert_eq!(pod_uids(&t), pods);
    assert_contains(&claim(&t, 0).get(), of_size("2Gi"));
}

#[test]
fn cache_cluster_restarts_one_pod_at_a_time_within_its_budget() {
    let (t, host, cache) = start();
    let before = pod_uids(&t);
    let wait_restarted = |ordinal: usize, image: &str| {
        pod(&t, ordinal).wait(&format!("runs {image}"), |pod| pod["spec"]["containers"][0]["image"] == image);
    };

    // This is what the API server notes when it grants a node drain an eviction. The note is made never to expire.
    let budget = t.object("policy/v1/PodDisruptionBudget", "sessions");
    budget.wait_for(json!({"status": {"disruptionsAllowed": 1}}));
    budget.patch_status(json!({"disruptionsAllowed": 0, "disruptedPods": {"sessions-0": "2100-01-01T00:00:00Z"}}));
    cache.patch(json!({"spec": {"image": "valkey:bad"}}));
    cache.wait_message("Reconciled", "sessions-2 is not evicted yet: The disruption budget sessions needs 2 healthy");
    assert_eq!(pod_uids(&t), before);

    budget.patch_status(json!({"disruptedPods": null}));
    wait_restarted(2, "valkey:bad");
    set_ready(&pod(&t, 2), "False");
    host.force_pass(&[&cache]);
    assert_eq!(pod_uids(&t)[..2], before[..2]);

    cache.patch(json!({"spec": {"image": "valkey:good"}}));
    for ordinal in [2, 1, 0] {
        wait_restarted(ordinal, "valkey:good");
        host.restart();
        host.force_pass(&[&cache]);
        assert_eq!(pod_uids(&t)[..ordinal], before[..ordinal]);
        assert_eq!(condition(&cache.get(), "Ready")["status"], "False");
        set_ready(&pod(&t, ordinal), "True");
    }
    cache.wait_condition("Ready", "True");
    let evicted = host.proxy().matching(|request| request.subresource == "eviction" && request.status == Some(201));
    let evicted: Vec<_> = evicted.iter().map(|request| request.name.as_str()).collect();
    assert_eq!(evicted, ["sessions-2", "sessions-2", "sessions-1", "sessions-0"]);
}
