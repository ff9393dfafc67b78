//! Random valid bodies that vary unions, defaulted blocks, and keyed, atomic and empty lists.

use pintle_harness::{Value, json, kind};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const NETWORKING: &str = "networking.k8s.io/v1";
pub const GADGETS: &str = "differential.example.com/v1";

/// The API version, the kind and the plural.
pub const KINDS: [(&str, &str, &str); 16] = [
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("batch/v1", "CronJob", "cronjobs"),
    ("batch/v1", "Job", "jobs"),
    ("v1", "Pod", "pods"),
    ("v1", "Service", "services"),
    (NETWORKING, "Ingress", "ingresses"),
    (NETWORKING, "NetworkPolicy", "networkpolicies"),
    (RBAC, "Role", "roles"),
    (RBAC, "RoleBinding", "rolebindings"),
    ("v1", "ConfigMap", "configmaps"),
    ("v1", "Secret", "secrets"),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    (GADGETS, "Gadget", "gadgets"),
];

pub fn declared_kinds() -> Value {
    KINDS.iter().map(|(api_version, name, plural)| kind(api_version, name, plural, true)).collect()
}

pub fn gadget_crd() -> Value {
    let text = json!({"type": "string"});
    let endpoint = json!({"type": "object", "required": ["port"], "properties": {
        "port": {"type": "integer"}, "mode": {"type": "string", "default": "plain"}, "note": text,
    }});
    let location = json!({"type": "object", "properties": {"url": text, "ref": {"type": "string", "default": "main"}}});
    let spec = json!({"type": "object", "properties": {
        "endpoints": {
            "type": "array", "items": endpoint,
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port", "mode"],
        },
        "tags": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "args": {"type": "array", "items": text},
        "limits": {"type": "object", "additionalProperties": {"type": "integer"}},
        "source": {
            "type": "object", "properties": {"git": location, "oci": location},
            "x-kubernetes-validations": [{"rule": "has(self.git) != has(self.oci)"}],
        },
        "retry": {"type": "object", "default": {}, "properties": {"count": {"type": "integer", "default": 3}}},
    }});
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "gadgets.differential.example.com"},
        "spec": {
            "group": "differential.example.com", "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// The part of a body that the API server never lets change.
pub fn immutable_part(body: &Value) -> Value {
    let spec = &body["spec"];
    match body["kind"].as_str().unwrap() {
        "Pod" => spec.clone(),
        "Job" => spec["template"].clone(),
        "StatefulSet" => spec["volumeClaimTemplates"].clone(),
        "RoleBinding" => body["roleRef"].clone(),
        _ => Value::Null,
    }
}

/// Two valid bodies. Half the time they are close, as after most edits, since a small change takes the plainest way.
pub fn two_bodies(random: &mut ChaCha8Rng, api_version: &str, kind: &str, name: &str) -> [Value; 2] {
    let shared: u64 = random.random();
    let chance_of_own = if random.random_bool(0.5) { 1.0 } else { 0.1 };
    [(); 2].map(|()| {
        let (shared, own) = (ChaCha8Rng::seed_from_u64(shared), ChaCha8Rng::seed_from_u64(random.random()));
        Generator { shared, own, chance_of_own }.body(api_version, kind, name)
    })
}

struct Generator {
    /// Makes the same choices for both bodies.
    shared: ChaCha8Rng,
    own: ChaCha8Rng,
    chance_of_own: f64,
}

impl Generator {
    /// The source of one choice.
    fn random(&mut self) -> ChaCha8Rng {
        let (shared, own) = (self.shared.random(), self.own.random());
        ChaCha8Rng::seed_from_u64(if self.own.random_bool(self.chance_of_own) { own } else { shared })
    }

    /// One of the items of a list. A null leaves the field out.
    fn one(&mut self, choices: Value) -> Value {
        choices.as_array().unwrap().choose(&mut self.random()).unwrap().clone()
    }

    /// Some of the items of a list, which may be none, or no list at all.
    fn some(&mut self, choices: Value) -> Value {
        let (mut items, mut random) = (choices.as_array().unwrap().clone(), self.random());
        items.retain(|_| random.random_bool(0.55));
        if random.random_bool(0.2) { Value::Null } else { items.into() }
    }

    fn map(&mut self, values: Value) -> Value {
        let choices = json!([null, values[0], values[1]]);
        let map = json!({"one": self.one(choices.clone()), "two": self.one(choices)});
        self.one(json!([map, map, map, null]))
    }

    fn body(&mut self, api_version: &str, kind: &str, name: &str) -> Value {
        let selector = json!({"matchLabels": {"app": name}});
        let mut body = match kind {
            "Deployment" | "StatefulSet" | "DaemonSet" => json!({"spec": self.workload(kind, name)}),
            "CronJob" => json!({"spec": {
                "schedule": self.one(json!(["0 0 29 2 *", "1 0 29 2 *"])),
                "concurrencyPolicy": self.one(json!([null, "Forbid"])),
                "jobTemplate": {"spec": {"template": self.template(name, "Never")}},
            }}),
            "Job" => json!({"spec": {
                "suspend": true, "backoffLimit": self.one(json!([null, 1, 2])), "template": self.template(name, "Never"),
            }}),
            "Pod" => json!({"spec": self.template(name, "Always")["spec"]}),
            "Service" => json!({"spec": self.service()}),
            "Ingress" => json!({"spec": self.ingress()}),
            "NetworkPolicy" => json!({"spec": {
                "podSelector": self.one(json!([{}, selector])),
                "ingress": self.some(json!([{}, {"ports": [{"port": 80}]}])),
                "egress": self.some(json!([{"to": [{"podSelector": {}}]}])),
                "policyTypes": self.one(json!([null, null, ["Ingress", "Egress"]])),
            }}),
            "Role" => json!({"rules": self.some(json!([
                {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
                {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"], "resourceNames": []},
            ]))}),
            "RoleBinding" => json!({
                "roleRef": {"kind": "Role", "name": self.one(json!(["a", "a", "a", "b"]))},
                "subjects": self.some(json!([{"kind": "User", "name": "ada"}, {"kind": "ServiceAccount", "name": "bot"}])),
            }),
            "ConfigMap" => json!({"data": self.map(json!(["x", ""]))}),
            "Secret" => json!({"data": self.map(json!(["eA==", "eQ=="]))}),
            "HorizontalPodAutoscaler" => json!({"spec": self.autoscaler()}),
            "PodDisruptionBudget" => {
                let mut spec = self.one(json!([{"minAvailable": 1}, {"maxUnavailable": "50%"}]));
                spec["selector"] = self.one(json!([{}, selector]));
                json!({"spec": spec})
            }
            _ => json!({"spec": {
                "endpoints": self.some(json!([{"port": 1}, {"port": 1, "mode": "tls"}, {"port": 2, "note": "n"}])),
                "tags": self.some(json!(["a", "b"])),
                "args": self.some(json!(["a", "b"])),
                "limits": self.map(json!([1, 2])),
                "source": self.one(json!([null, {"git": {"url": "g"}}, {"oci": {"url": "o", "ref": "v1"}}])),
                "retry": self.one(json!([null, {}, {"count": 5}])),
            }}),
        };
        body["apiVersion"] = api_version.into();
        body["kind"] = kind.into();
        body["metadata"] =
            json!({"name": name, "labels": self.map(json!(["x", "y"])), "annotations": self.map(json!(["x", "y"]))});
        drop_nulls(&mut body);
        body
    }

    fn workload(&mut self, kind: &str, name: &str) -> Value {
        let mut spec = json!({"selector": {"matchLabels": {"app": name}}, "template": self.template(name, "Always")});
        spec["minReadySeconds"] = self.one(json!([null, 5]));
        let rolling = |settings| json!({"type": "RollingUpdate", "rollingUpdate": settings});
        if kind == "Deployment" {
            spec["strategy"] = self.one(json!([null, {"type": "Recreate"}, rolling(json!({"maxSurge": 2}))]));
        } else {
            let settings = if kind == "DaemonSet" { json!({"maxUnavailable": 2}) } else { json!({"partition": 1}) };
            spec["updateStrategy"] = self.one(json!([null, {"type": "OnDelete"}, rolling(settings)]));
        }
        if kind != "DaemonSet" {
            spec["replicas"] = 0.into();
        }
        if kind == "StatefulSet" {
            let requests = json!({"storage": self.one(json!(["1Gi", "1Gi", "1Gi", "1Gi", "2Gi"]))});
            let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": requests}});
            spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
        }
        spec
    }

    fn template(&mut self, name: &str, restart_policy: &str) -> Value {
        let from_secret = json!({"name": "HOST", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
        let host = self.one(json!([from_secret, {"name": "HOST", "value": "db"}]));
        let volume = self.one(json!([null, {"name": "v", "emptyDir": {}}, {"name": "v", "configMap": {"name": "c"}}]));
        let mount = json!([{"name": "v", "mountPath": self.one(json!(["/a", "/b"]))}]);
        let main = json!({
            "name": "main",
            "image": self.one(json!(["app:1", "app:2"])),
            "args": self.some(json!(["-a", "-b"])),
            "env": self.some(json!([host, {"name": "MODE", "value": "fast"}])),
            "ports": self.some(json!([
                {"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 80, "name": "web"},
            ])),
            "readinessProbe": self.one(json!([null, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 3}])),
            "resources": self.one(json!([null, {}, {"limits": {"cpu": "0.5"}}, {"requests": {"memory": "1024Mi"}}])),
            "volumeMounts": (!volume.is_null()).then_some(mount),
        });
        let sidecar = json!({"name": "sidecar", "image": "proxy:1"});
        json!({
            "metadata": {"labels": {"app": name}, "annotations": self.map(json!(["x", "y"]))},
            "spec": {
                "restartPolicy": restart_policy,
                "containers": self.one(json!([[main], [main], [main, sidecar]])),
                "volumes": (!volume.is_null()).then_some([volume]),
                "nodeSelector": self.map(json!(["x", "y"])),
                "serviceAccountName": self.one(json!([null, null, "default"])),
                "securityContext": self.one(json!([null, {"runAsUser": 1000}])),
                "terminationGracePeriodSeconds": self.one(json!([null, 10, 30])),
            },
        })
    }

    fn service(&mut self) -> Value {
        let dns = json!([{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]);
        let mut spec =
            self.one(json!([{}, {"type": "NodePort"}, {"type": "NodePort", "externalTrafficPolicy": "Local"}]));
        spec["ports"] = self.one(json!([
            [{"port": 80}], [{"name": "web", "port": 80, "targetPort": 8080}], [{"name": "web", "port": 81}], dns,
        ]));
        spec["selector"] = self.map(json!(["x", "y"]));
        spec["sessionAffinity"] = self.one(json!([null, "ClientIP"]));
        spec["externalIPs"] = self.some(json!(["192.0.2.1"]));
        spec
    }

    fn ingress(&mut self) -> Value {
        let service = |port| json!({"service": {"name": "web", "port": port}});
        let bucket = json!({"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "b"}});
        let backends = json!([service(json!({"number": 80})), service(json!({"name": "web"})), bucket]);
        let path = json!({"path": "/", "pathType": "Prefix", "backend": self.one(backends.clone())});
        json!({
            "defaultBackend": self.one(backends),
            "rules": self.some(json!([{"host": "a.example.com", "http": {"paths": [path]}}])),
            "tls": self.some(json!([{"secretName": "tls"}])),
        })
    }

    fn autoscaler(&mut self) -> Value {
        let metric = |name, target| json!({"type": "Resource", "resource": {"name": name, "target": target}});
        json!({
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "elsewhere"},
            "minReplicas": self.one(json!([null, 2])),
            "maxReplicas": self.one(json!([5, 6])),
            "metrics": self.some(json!([
                metric("cpu", json!({"type": "Utilization", "averageUtilization": 50})),
                metric("memory", json!({"type": "AverageValue", "averageValue": "1024Mi"})),
            ])),
            "behavior": self.one(json!([null, {"scaleDown": {"stabilizationWindowSeconds": 60}}, {"scaleUp": {"selectPolicy": "Min"}}])),
        })
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
