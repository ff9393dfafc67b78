//! The status that an object's own controller would write, as a merge patch. A plugin may read any field of it, so a
//! mark that only the host's health rules know would not do.

use jiff::Timestamp;
use pintle_model::{id::is_custom_group, object::Object};
use serde_json::{Value, json};

const FAILED: &str = "the scenario made it fail";

pub fn ready(object: &Object, now: Timestamp) -> Value {
    let (value, generation, time) = (object.value(), object.generation(), format!("{now:.0}"));
    let condition = |r#type, reason| condition(r#type, "True", reason, "", &time);
    let replicas = value["spec"]["replicas"].as_i64().unwrap_or(1);
    let counted = |mut status: Value| {
        for count in ["replicas", "readyReplicas", "availableReplicas"] {
            status[count] = replicas.into();
        }
        status["observedGeneration"] = generation.into();
        status
    };
    let status = match (object.kind().group(), object.kind().kind.as_str()) {
        ("apps", "Deployment") => counted(json!({
            "updatedReplicas": replicas,
            "conditions": [
                condition("Available", "MinimumReplicasAvailable"),
                condition("Progressing", "NewReplicaSetAvailable"),
            ],
        })),
        ("apps", "StatefulSet") => counted(json!({"updatedReplicas": replicas, "currentReplicas": replicas})),
        ("apps", "ReplicaSet") => counted(json!({})),
        ("apps", "DaemonSet") => json!({
            "observedGeneration": generation,
            "desiredNumberScheduled": 1,
            "currentNumberScheduled": 1,
            "updatedNumberScheduled": 1,
            "numberAvailable": 1,
            "numberReady": 1,
        }),
        ("batch", "Job") => json!({
            "startTime": time,
            "completionTime": time,
            "succeeded": value["spec"]["completions"].as_i64().unwrap_or(1),
            "conditions": [
                condition("SuccessCriteriaMet", "CompletionsReached"),
                condition("Complete", "CompletionsReached"),
            ],
        }),
        ("", "Pod") => {
            let running = |container: &Value| {
                json!({
                    "name": container["name"],
                    "image": container["image"],
                    "imageID": "",
                    "ready": true,
                    "restartCount": 0,
                    "state": {"running": {"startedAt": time}},
                })
            };
            let containers: Value = value["spec"]["containers"].as_array().into_iter().flatten().map(running).collect();
            json!({"phase": "Running", "conditions": [condition("Ready", "")], "containerStatuses": containers})
        }
        ("", "PersistentVolumeClaim") => json!({"phase": "Bound", "capacity": value["spec"]["resources"]["requests"]}),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            json!({"conditions": [condition("Established", "InitialNamesAccepted")]})
        }
        _ if is_custom_group(object.kind().group()) => {
            json!({"observedGeneration": generation, "conditions": [condition("Ready", "Ready")]})
        }
        _ => return json!({}),
    };
    json!({"status": status})
}

/// `None` for a kind whose status cannot say that it has failed.
pub fn failed(object: &Object, now: Timestamp) -> Option<Value> {
    let (generation, time) = (object.generation(), format!("{now:.0}"));
    let condition = |r#type, status, reason| condition(r#type, status, reason, FAILED, &time);
    let status = match (object.kind().group(), object.kind().kind.as_str()) {
        ("apps", "Deployment") => json!({
            "observedGeneration": generation,
            "readyReplicas": null,
            "availableReplicas": null,
            "conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")],
        }),
        // These two never fail, but their Pods stop being ready.
        ("apps", "StatefulSet" | "ReplicaSet") => {
            json!({"observedGeneration": generation, "readyReplicas": null, "availableReplicas": null})
        }
        ("apps", "DaemonSet") => {
            json!({"observedGeneration": generation, "desiredNumberScheduled": 1, "numberReady": 0, "numberAvailable": 0})
        }
        ("batch", "Job") => json!({
            "startTime": time,
            "failed": 1,
            "conditions": [
                condition("FailureTarget", "True", "BackoffLimitExceeded"),
                condition("Failed", "True", "BackoffLimitExceeded"),
            ],
        }),
        ("", "Pod") => json!({"phase": "Failed", "message": FAILED, "conditions": [condition("Ready", "False", "")]}),
        ("", "PersistentVolumeClaim") => json!({"phase": "Lost"}),
        _ if is_custom_group(object.kind().group()) => json!({
            "observedGeneration": generation,
            "conditions": [condition("Ready", "False", "Failed"), condition("Stalled", "True", "Failed")],
        }),
        _ => return None,
    };
    Some(json!({"status": status}))
}

fn condition(r#type: &str, status: &str, reason: &str, message: &str, time: &str) -> Value {
    json!({"type": r#type, "status": status, "reason": reason, "message": message, "lastTransitionTime": time})
}
