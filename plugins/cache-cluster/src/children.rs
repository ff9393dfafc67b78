//! The objects that make up a pool.

use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        core::v1::{Secret, Service},
        policy::v1::PodDisruptionBudget,
    },
    prelude::*,
};

use crate::types::{CacheCluster, ServiceMonitor};

/// Under `OnDelete`, the host's own rule would not wait for the restarts.
const ALL_UPDATED_AND_READY: &str = "self.status.observedGeneration == self.metadata.generation \
    && self.status.updatedReplicas == self.spec.replicas && self.status.readyReplicas == self.spec.replicas";

fn labels(cache: &CacheCluster) -> Value {
    json!({ "app.kubernetes.io/name": "cache-cluster", "app.kubernetes.io/instance": label_value(cache.name()) })
}

/// The pool's Pods and claims. A StatefulSet puts the labels of its selector on both.
pub fn members(cache: &CacheCluster) -> Query {
    let instance = label_value(cache.name());
    Query::new().labels(format!("app.kubernetes.io/name=cache-cluster,app.kubernetes.io/instance={instance}"))
}

pub fn secret_name(cache: &CacheCluster) -> String {
    cache.child_name::<Secret>("password")
}

pub fn stateful_set(cache: &CacheCluster, pod_template: Value, storage: &Quantity) -> Child {
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": cache.spec.storage_class_name,
        "resources": { "requests": { "storage": storage } },
    });
    let body = json!({
        "metadata": { "labels": labels(cache) },
        "spec": {
            "replicas": cache.spec.replicas,
            "serviceName": cache.child_name::<Service>(""),
            "selector": { "matchLabels": labels(cache) },
            "podManagementPolicy": "Parallel",
            // A rolling update deletes Pods whatever their disruption budget says, so the plugin restarts them itself.
            "updateStrategy": { "type": "OnDelete" },
            "template": pod_template,
            "volumeClaimTemplates": [{ "metadata": { "name": "data" }, "spec": claim }],
        },
    });
    // A claim template cannot be changed. The StatefulSet that takes this one's place adopts its running Pods.
    Child::of::<StatefulSet>(&cache.child_name::<StatefulSet>(""), body)
        .update(Update::Replace)
        .orphan_dependents()
        .ready_when(ALL_UPDATED_AND_READY)
}

pub fn pod_template(cache: &CacheCluster) -> Value {
    let spec = &cache.spec;
    let password_in = |variable: &str| json!([{ "name": variable, "valueFrom": { "secretKeyRef": { "name": secret_name(cache), "key": "password" } } }]);
    let unprivileged = json!({ "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } });
    let max_memory = spec.max_memory.value();
    let server = json!({
        "name": "valkey",
        "image": spec.image,
        "command": [
            "valkey-server",
            "--dir", "/data",
            "--appendonly", "yes",
            "--maxmemory", max_memory.to_string(),
            "--maxmemory-policy", "allkeys-lru",
            "--requirepass", "$(REDISCLI_AUTH)",
        ],
        "env": password_in("REDISCLI_AUTH"),
        "ports": [{ "name": "valkey", "containerPort": 6379 }],
        // A server that is still loading its data accepts connections, and answers with an error.
        "readinessProbe": { "exec": { "command": ["sh", "-c", "valkey-cli ping | grep -q PONG"] }, "timeoutSeconds": 3 },
        // The rest is for clients' buffers, and for the copy that rewrites the log.
        "resources": { "requests": { "memory": (max_memory + max_memory / 2).to_string() } },
        "volumeMounts": [{ "name": "data", "mountPath": "/data" }],
        "securityContext": unprivileged,
    });
    // It runs with or without Prometheus, so that the arrival of that restarts nothing.
    let exporter = json!({
        "name": "exporter",
        "image": spec.exporter_image,
        "env": password_in("REDIS_PASSWORD"),
        "ports": [{ "name": "metrics", "containerPort": 9121 }],
        "securityContext": unprivileged,
    });
    json!({
        "metadata": {
            "labels": labels(cache),
            "annotations": spec.restarted_at.as_ref().map(|time| json!({ "cache.example.com/restarted-at": time })),
        },
        "spec": {
            "automountServiceAccountToken": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 999,
                "fsGroup": 999,
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "containers": [server, exporter],
        },
    })
}

/// It is headless, so that each server has a name of its own.
pub fn service(cache: &CacheCluster) -> Child {
    let ports = json!([{ "name": "valkey", "port": 6379 }, { "name": "metrics", "port": 9121 }]);
    let body = json!({
        "metadata": { "labels": labels(cache) },
        "spec": { "clusterIP": "None", "selector": labels(cache), "ports": ports },
    });
    Child::of::<Service>(&cache.child_name::<Service>(""), body)
}

/// Restarts and node drains share it. A server that is down already may always be evicted, so that it can be mended.
pub fn budget(cache: &CacheCluster) -> Child {
    let spec = json!({
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": { "matchLabels": labels(cache) },
    });
    let body = json!({ "metadata": { "labels": labels(cache) }, "spec": spec });
    Child::of::<PodDisruptionBudget>(&cache.child_name::<PodDisruptionBudget>(""), body)
}

pub fn service_monitor(cache: &CacheCluster) -> Child {
    let spec = json!({ "selector": { "matchLabels": labels(cache) }, "endpoints": [{ "port": "metrics" }] });
    let body = json!({ "metadata": { "labels": labels(cache) }, "spec": spec });
    Child::of::<ServiceMonitor>(&cache.child_name::<ServiceMonitor>(""), body)
}
