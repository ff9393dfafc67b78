//! Whether a child is ready, by the rules of kstatus. docs/reconciling.md has them as a table.

use serde_json::Value;

use crate::{
    call::Health::{self, Failed, Progressing, Ready, Terminating},
    object::Object,
    ready_when,
};

pub fn of(object: &Object) -> Health {
    whatever_its_kind(object).unwrap_or_else(|| by_kind(object))
}

fn whatever_its_kind(object: &Object) -> Option<Health> {
    if object.is_terminating() { Some(Terminating) } else { ready_when::health(object) }
}

fn by_kind(object: &Object) -> Health {
    let rule: fn(&Value) -> Health = match (object.kind().group(), object.kind().kind.as_str()) {
        ("apps", "Deployment") => deployment,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "ReplicaSet") => replica_set,
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        ("", "PersistentVolumeClaim") => claim,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition,
        _ if matches!(object.status_json(), "" | "{}") => return Ready,
        _ => by_conditions,
    };
    let value = object.value();
    unobserved(object, &value["status"]).unwrap_or_else(|| rule(&value))
}

/// As [`of`], for a kind whose CRD shows that its controller reports `Ready`. Until it has, nothing is known.
pub fn of_reporting(object: &Object) -> Health {
    whatever_its_kind(object).unwrap_or_else(|| match by_kind(object) {
        Ready if object.outline().condition("Ready").is_none() => Progressing("it has not reported Ready yet".into()),
        health => health,
    })
}

/// Whether a CRD shows, by a printer column or by the types that its conditions may have, that objects report `Ready`.
pub fn is_reported_by(crd: &Value, version: &str) -> bool {
    let items = |list| Value::as_array(list).into_iter().flatten();
    items(&crd["spec"]["versions"]).filter(|served| served["name"] == version).any(|version| {
        let mut paths = items(&version["additionalPrinterColumns"]).filter_map(|column| column["jsonPath"].as_str());
        let conditions = &version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["conditions"];
        paths.any(|path| path.contains(".status.conditions[") && path.replace('\'', "\"").contains("\"Ready\""))
            || items(&conditions["items"]["properties"]["type"]["enum"]).any(|r#type| r#type == "Ready")
    })
}

/// The condition of that type in a status.
pub fn condition<'a>(status: &'a Value, r#type: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == r#type)
}

fn holding<'a>(status: &'a Value, r#type: &str) -> Option<&'a Value> {
    condition(status, r#type).filter(|condition| condition["status"] == "True")
}

fn explanation(condition: &Value) -> String {
    let mut texts = ["message", "reason", "type"].into_iter().filter_map(|key| condition[key].as_str());
    texts.find(|text| !text.is_empty()).unwrap_or_default().to_owned()
}

fn not_seen() -> Health {
    Progressing("its controller has not seen the latest change".into())
}

fn unobserved(object: &Object, status: &Value) -> Option<Health> {
    let observed = crate::status::observed_generation(status)?;
    (observed != object.generation()).then(not_seen)
}

fn by_conditions(object: &Value) -> Health {
    let status = &object["status"];
    let generation_of_ready = condition(status, "Ready").and_then(|ready| ready["observedGeneration"].as_i64());
    if generation_of_ready.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, latest)| seen < latest) {
        return not_seen();
    }
    if let Some(stalled) = holding(status, "Stalled") {
        return Failed(explanation(stalled));
    }
    let unready = condition(status, "Ready").filter(|ready| ready["status"] != "True");
    holding(status, "Reconciling").or(unready).map_or(Ready, |condition| Progressing(explanation(condition)))
}

/// Ready when each named count in the status has reached `wanted` and no surplus replica is left.
fn counts(object: &Value, wanted: i64, fields: &[(&str, &str)]) -> Health {
    let count = |field: &str| object["status"][field].as_i64().unwrap_or(0);
    if object["status"]["observedGeneration"].is_null() {
        return not_seen();
    }
    match fields.iter().find(|(field, _)| count(field) < wanted) {
        Some((field, state)) => Progressing(format!("{} of {wanted} replicas are {state}", count(field))),
        None if count("replicas") > wanted => {
            Progressing(format!("{} old replicas remain", count("replicas") - wanted))
        }
        None => Ready,
    }
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn deployment(object: &Value) -> Health {
    match condition(&object["status"], "Progressing") {
        Some(progress) if progress["reason"] == "ProgressDeadlineExceeded" => Failed(explanation(progress)),
        _ => counts(object, replicas(object), &[("updatedReplicas", "updated"), ("availableReplicas", "available")]),
    }
}

fn replica_set(object: &Value) -> Health {
    counts(object, replicas(object), &[("availableReplicas", "available")])
}

fn stateful_set(object: &Value) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    let to_update = replicas(object) - strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let updated = object["status"]["updatedReplicas"].as_i64().unwrap_or(0);
    match counts(object, replicas(object), &[("readyReplicas", "ready")]) {
        Ready if strategy["type"] != "OnDelete" && updated < to_update => {
            Progressing(format!("{updated} of {to_update} replicas are updated"))
        }
        health => health,
    }
}

fn daemon_set(object: &Value) -> Health {
    let wanted = object["status"]["desiredNumberScheduled"].as_i64().unwrap_or(0);
    counts(object, wanted, &[("updatedNumberScheduled", "updated"), ("numberAvailable", "available")])
}

fn job(object: &Value) -> Health {
    match (holding(&object["status"], "Complete"), holding(&object["status"], "Failed")) {
        (Some(_), _) => Ready,
        (_, Some(failed)) => Failed(explanation(failed)),
        _ => Progressing("it has not completed".into()),
    }
}

fn pod(object: &Value) -> Health {
    let status = &object["status"];
    let items = |list| Value::as_array(list).into_iter().flatten();
    match status["phase"].as_str() {
        Some("Succeeded") => return Ready,
        Some("Failed") => return Failed(status["message"].as_str().unwrap_or("it has failed").into()),
        _ => {}
    }
    for container in items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"])) {
        let Some(reason) = container["state"]["waiting"]["reason"].as_str() else { continue };
        let message = format!("container {} is in {reason}", container["name"].as_str().unwrap_or_default());
        return if reason == "CrashLoopBackOff" { Failed(message) } else { Progressing(message) };
    }
    if holding(status, "Ready").is_none() {
        let unscheduled = condition(status, "PodScheduled").filter(|scheduled| scheduled["status"] == "False");
        return Progressing(unscheduled.map_or("it is not ready".into(), explanation));
    }
    // A runtime may report an image under another of its tags, so names are compared only for an edited Pod.
    let outdated =
        items(&object["spec"]["containers"]).filter(|_| object["metadata"]["generation"] != 1).find(|wanted| {
            let running = items(&status["containerStatuses"]).find(|running| running["name"] == wanted["name"]);
            !running.is_some_and(|running| runs_image(running, wanted["image"].as_str().unwrap_or_default()))
        });
    outdated.map_or(Ready, |wanted| Progressing(format!("it does not yet run the image {}", wanted["image"])))
}

fn runs_image(container_status: &Value, wanted: &str) -> bool {
    let text = |field: &str| container_status[field].as_str().unwrap_or_default();
    if let Some((_, digest)) = wanted.split_once('@') {
        return text("imageID").ends_with(digest) || text("image").ends_with(digest);
    }
    // Runtimes spell out the default registry and tag.
    let [running, wanted] = [text("image"), wanted].map(|image| image.strip_suffix(":latest").unwrap_or(image));
    running.strip_suffix(wanted).is_some_and(|registry| registry.is_empty() || registry.ends_with('/'))
}

fn claim(object: &Value) -> Health {
    // A class that binds late leaves the claim unmarked until a Pod uses it, and that Pod may be waiting for us.
    let has_class = object["spec"]["storageClassName"].as_str().is_some_and(|class| !class.is_empty());
    let provisioning = !object["metadata"]["annotations"]["volume.kubernetes.io/storage-provisioner"].is_null();
    match object["status"]["phase"].as_str() {
        Some("Bound") => Ready,
        Some("Lost") => Failed("its volume is lost".into()),
        _ if has_class && !provisioning => Ready,
        _ => Progressing("it is not bound to a volume".into()),
    }
}

fn definition(object: &Value) -> Health {
    match condition(&object["status"], "NamesAccepted") {
        Some(names) if names["status"] == "False" => Failed(explanation(names)),
        _ if holding(&object["status"], "Established").is_some() => Ready,
        _ => Progressing("it is not established".into()),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::id::Kind;

    fn health(api_version: &str, kind: &str, spec: Value, status: Value) -> &'static str {
        let object = json!({"metadata": {"name": "a", "generation": 2}, "spec": spec, "status": status});
        let kind = Arc::new(Kind::new(api_version, kind, "things", true));
        match of(&Object::parse(&kind, &object.to_string()).unwrap()) {
            Ready => "ready",
            Progressing(_) => "progressing",
            Failed(_) => "failed",
            Terminating => "terminating",
        }
    }

    fn with(r#type: &str, status: &str) -> Value {
        json!({"conditions": [{"type": r#type, "status": status}]})
    }

    #[test]
    fn a_deployment_is_ready_only_when_fully_rolled_out() {
        let at = |observed: i64, total: i64, updated: i64, available: i64| {
            let status = json!({"observedGeneration": observed, "replicas": total, "updatedReplicas": updated, "availableReplicas": available});
            health("apps/v1", "Deployment", json!({"replicas": 2}), status)
        };
        assert_eq!(at(2, 2, 2, 2), "ready");
        assert_eq!([at(1, 2, 2, 2), at(2, 3, 2, 2), at(2, 2, 1, 2), at(2, 2, 2, 1)], ["progressing"; 4]);
        assert_eq!(health("apps/v1", "Deployment", json!({"replicas": 0}), json!({})), "progressing");
        let stuck = json!({"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]});
        assert_eq!(health("apps/v1", "Deployment", json!({}), stuck), "failed");
    }

    #[test]
    fn a_stateful_set_need_not_update_past_its_partition() {
        let status = json!({"observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1});
        let at = |partition: i64| {
            let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
            health("apps/v1", "StatefulSet", spec, status.clone())
        };
        assert_eq!([at(2), at(0)], ["ready", "progressing"]);
    }

    #[test]
    fn a_job_is_ready_when_complete() {
        let at = |status| health("batch/v1", "Job", json!({}), status);
        assert_eq!(at(json!({"active": 1})), "progressing");
        assert_eq!([at(with("Complete", "True")), at(with("Failed", "True"))], ["ready", "failed"]);
    }

    #[test]
    fn a_pod_is_ready_when_it_runs_the_desired_image() {
        let running = |image: &str| {
            let mut status = with("Ready", "True");
            status["containerStatuses"] = json!([{"name": "db", "image": image}]);
            health("v1", "Pod", json!({"containers": [{"name": "db", "image": "postgres:16"}]}), status)
        };
        assert_eq!(running("docker.io/library/postgres:16"), "ready");
        assert_eq!([running("docker.io/library/postgres:15"), running("my-postgres:16")], ["progressing"; 2]);
    }

    #[test]
    fn a_claim_that_waits_for_its_first_consumer_is_ready() {
        let at = |spec, phase: &str| health("v1", "PersistentVolumeClaim", spec, json!({"phase": phase}));
        assert_eq!(at(json!({"storageClassName": "late"}), "Pending"), "ready");
        assert_eq!(
            [at(json!({}), "Pending"), at(json!({}), "Bound"), at(json!({}), "Lost")],
            ["progressing", "ready", "failed"]
        );
    }

    #[test]
    fn any_other_kind_follows_its_conditions() {
        let at = |status| health("example.com/v1", "Thing", json!({}), status);
        assert_eq!([at(json!({})), at(with("Ready", "True"))], ["ready"; 2]);
        assert_eq!([at(json!({"observedGeneration": -1})), at(with("Ready", "Unknown"))], ["progressing"; 2]);
        assert_eq!(at(with("Stalled", "True")), "failed");
        let ready_at =
            |generation| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]});
        assert_eq!([at(ready_at(1)), at(ready_at(2))], ["progressing", "ready"]);
    }
}
