//! What people do to a child. Whatever they add holds the word `theirs` or the number 9999.

use pintle_harness::{Object, Test, Value, eventually, json};
use rand::{rngs::ChaCha8Rng, seq::IndexedRandom};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    ChangeValue,
    RemoveField,
    FillEmptyList,
    SwapUnion,
    Renumber,
    SetEnv,
    RolloutUndo,
    ClearManagedFields,
    /// It is deleted and made again from a backup, which can happen only while no host runs.
    Restore,
}

use Damage::*;

pub fn is_theirs(value: &Value) -> bool {
    let text = value.to_string();
    text.contains("theirs") || text.contains("9999")
}

/// The JSON pointers of all that a body names, with the values there.
fn fields<'a>(value: &'a Value, pointer: String, found: &mut Vec<(String, &'a Value)>) {
    let members = value.as_object().into_iter().flatten().map(|(key, member)| (key.clone(), member));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    for (step, inner) in members.chain(items) {
        let pointer = format!("{pointer}/{step}");
        if !["/apiVersion", "/kind", "/metadata/name"].contains(&pointer.as_str()) {
            found.push((pointer.clone(), inner));
            fields(inner, pointer, found);
        }
    }
}

/// For each field that the damage can hit, the operations of a JSON patch.
fn edits(damage: Damage, body: &Value) -> Vec<Value> {
    let mut named = Vec::new();
    fields(body, String::new(), &mut named);
    let edit = |(pointer, value): (String, &Value)| {
        let (outer, key) = pointer.rsplit_once('/')?;
        let set = |value: Value| Some(json!([{"op": "add", "path": pointer, "value": value}]));
        let replace = |value: Value| Some(json!([{"op": "replace", "path": pointer, "value": value}]));
        let swap = |other: &str, value: Value| {
            Some(
                json!([{"op": "remove", "path": pointer}, {"op": "add", "path": format!("{outer}/{other}"), "value": value}]),
            )
        };
        match (damage, key, value) {
            (Renumber, "port" | "containerPort", _) => replace(9999.into()),
            (ChangeValue, "port" | "containerPort" | "protocol", _) => None,
            (ChangeValue, _, Value::String(_)) if body["kind"] == "Secret" => replace("theirs00".into()),
            (ChangeValue, "mountPath", _) => replace("/theirs".into()),
            (ChangeValue, _, Value::String(_)) => replace("theirs".into()),
            (ChangeValue, _, Value::Number(number)) => replace((number.as_i64()? + 1).into()),
            // Without our marks it would be no child any more, and without a key an item would be another.
            (RemoveField, "metadata" | "labels" | "annotations" | "protocol" | "mode", _) => None,
            (RemoveField, ..) => Some(json!([{"op": "remove", "path": pointer}])),
            (FillEmptyList, _, Value::Array(items)) if items.is_empty() => set(json!([filler(key)?])),
            (SwapUnion, "httpGet" | "tcpSocket", _) => swap("exec", json!({"command": ["theirs"]})),
            (SwapUnion, "emptyDir" | "configMap", _) => swap("secret", json!({"secretName": "theirs"})),
            (SwapUnion, "valueFrom", _) => swap("value", "theirs".into()),
            (SwapUnion, "minAvailable", _) => swap("maxUnavailable", 9999.into()),
            (SwapUnion, "maxUnavailable", _) if outer == "/spec" => swap("minAvailable", 9999.into()),
            (SwapUnion, "git", _) => swap("oci", json!({"url": "theirs"})),
            (SwapUnion, "oci", _) => swap("git", json!({"url": "theirs"})),
            (SwapUnion, "service", _) => swap("resource", json!({"kind": "Bucket", "name": "theirs"})),
            (SwapUnion, "strategy", _) if value["type"] == "Recreate" => set(json!({"type": "RollingUpdate"})),
            (SwapUnion, "strategy", _) => set(json!({"type": "Recreate"})),
            (SwapUnion, "updateStrategy", _) if value["type"] == "OnDelete" => set(json!({"type": "RollingUpdate"})),
            _ => None,
        }
    };
    named.into_iter().filter_map(edit).collect()
}

fn filler(list: &str) -> Option<Value> {
    Some(match list {
        "ingress" | "egress" => json!({"ports": [{"port": 9999}]}),
        "subjects" => json!({"kind": "User", "name": "theirs"}),
        "rules" => json!({"apiGroups": [""], "resources": ["theirs"], "verbs": ["get"]}),
        "args" | "tags" | "resourceNames" => "theirs".into(),
        "env" => json!({"name": "theirs", "value": "1"}),
        "tls" => json!({"secretName": "theirs"}),
        "externalIPs" => "192.0.2.99".into(),
        _ => return None,
    })
}

/// Does one damage that fits the child, which is as `body` has it. `None` if the server refused all that were tried.
pub fn damage(
    t: &Test,
    child: &Object,
    body: &Value,
    host_is_down: bool,
    random: &mut ChaCha8Rng,
) -> Option<(Damage, Value)> {
    let kind = body["kind"].as_str().unwrap();
    let target = format!("{kind}/{}", body["metadata"]["name"].as_str().unwrap());
    let mut choices = vec![
        ChangeValue,
        RemoveField,
        FillEmptyList,
        FillEmptyList,
        SwapUnion,
        SwapUnion,
        Renumber,
        ClearManagedFields,
    ];
    if matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet") {
        choices.extend([RolloutUndo, RolloutUndo]);
        // Where the body has no such variable, this would be an addition, which stays.
        if body.to_string().contains(r#""name":"HOST""#) {
            choices.push(SetEnv);
        }
    }
    if host_is_down {
        choices.extend([Restore, Restore]);
    }
    (0..8).find_map(|_| {
        let damage = *choices.choose(random).unwrap();
        let patch = match damage {
            SetEnv => {
                return (t.kubectl(&["set", "env", &target, "-c", "main", "HOST=theirs"]).code == Some(0))
                    .then_some((damage, Value::Null));
            }
            RolloutUndo => {
                return (t.kubectl(&["rollout", "undo", &target]).code == Some(0)).then_some((damage, Value::Null));
            }
            Restore => return Some((damage, restore(t, child))),
            ClearManagedFields => json!({"metadata": {"managedFields": [{}]}}),
            _ => edits(damage, body).choose(random)?.clone(),
        };
        let path = format!("{}?fieldManager=kubectl-edit", child.path());
        (t.cluster.api().patch(&path, &patch).unwrap().status == 200).then_some((damage, patch))
    })
}

/// As a backup tool does it: without the server's metadata, the status, or what the server must choose anew.
pub fn restore(t: &Test, child: &Object) -> Value {
    let mut copy = child.get();
    let by_server = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null, "generation": null});
    json_patch::merge(&mut copy, &json!({"status": null, "metadata": by_server}));
    if copy["kind"] == "Job" {
        let labels = json!({"controller-uid": null, "batch.kubernetes.io/controller-uid": null});
        let metadata = json!({"labels": labels});
        json_patch::merge(
            &mut copy,
            &json!({"metadata": metadata, "spec": {"selector": null, "template": {"metadata": metadata}}}),
        );
    }
    child.delete_with("Background");
    child.wait_gone();
    let collection = child.path().rsplit_once('/').unwrap().0.to_owned();
    // A Service's address and ports are free again only a moment after it is gone.
    eventually("the copy is restored", || {
        t.cluster.api().post(&format!("{collection}?fieldManager=velero"), &copy).unwrap().success()
    });
    Value::Null
}
