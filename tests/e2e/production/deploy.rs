//! The kustomize base and the Helm chart.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::Path};

use pintle_harness::{Test, Value, assert_contains, json, pintle, root};
use pintle_model::input;

use super::support::{outside, scratch};

/// By `Kind/name`.
type Objects = BTreeMap<String, Value>;

fn parse(yaml: &str) -> Objects {
    let name = |object: &Value| format!("{}/{}", object["kind"], object["metadata"]["name"]).replace('"', "");
    input::objects(yaml, "output").unwrap().into_iter().map(|it| (name(&it.value), it.value)).collect()
}

fn kustomize(folder: &Path) -> Objects {
    parse(&outside(&scratch(), "kustomize", &["build", folder.to_str().unwrap()]).ok())
}

/// The base in another namespace, with further keys for its kustomization.
fn overlay(namespace: &str, mut kustomization: Value) -> Objects {
    let folder = scratch();
    symlink(root().join("deploy"), folder.path().join("deploy")).unwrap();
    (kustomization["namespace"], kustomization["resources"]) = (json!(namespace), json!(["deploy/base"]));
    folder.write("kustomization.yaml", kustomization.to_string()).unwrap();
    kustomize(folder.path())
}

fn helm(namespace: &str, values: Value) -> Result<Objects, String> {
    let (folder, chart) = (scratch(), root().join("deploy/helm/pintle"));
    folder.write("values.json", values.to_string()).unwrap();
    let args = ["template", "pintle", chart.to_str().unwrap(), "--include-crds", "-n", namespace, "-f", "values.json"];
    let run = outside(&folder, "helm", &args);
    if run.code == Some(0) { Ok(parse(&run.stdout)) } else { Err(run.stderr) }
}

/// Installs the chart into the test's host namespace, which makes the account `pintle` there. No Pod runs.
pub fn install(t: &Test) {
    let objects = helm(&t.host_ns, json!({})).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects.values().collect::<Vec<_>>()});
    t.kubectl_with_input(
        &["apply", "--server-side", "--force-conflicts", "-n", &t.host_ns, "-f", "-"],
        &list.to_string(),
    )
    .ok();
}

fn every_value() -> Value {
    json!({
        "image": {"repository": "registry.example.com/pintle", "digest": format!("sha256:{}", "0".repeat(64))},
        "imagePullSecrets": [{"name": "login"}],
        "shards": ["east"],
        "networkPolicy": {"enabled": true, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
        "requireSignatures": true,
        "allowedRegistries": ["a.example.com", "b.example.com/team"],
        "registryCA": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
        "otlpEndpoint": "http://collector:4318",
        "memoryBudget": "1Gi",
        "cache": {"claim": "123"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "priorityClassName": "high",
        "podAnnotations": {"note": "a: b\n# c"},
        "extraArgs": ["--log-level=debug"],
        "extraEnv": [{"name": "NO_PROXY", "value": "a, b"}],
        "extraVolumes": [{"name": "plugins", "configMap": {"name": "plugins"}}],
        "extraVolumeMounts": [{"name": "plugins", "mountPath": "/plugins"}],
    })
}

#[test]
fn the_base_and_the_chart_install_the_same_objects() {
    let compare = |mut base: Objects, chart: Objects| {
        // Helm makes its namespace itself, and takes CRDs as they are.
        base.remove("Namespace/pintle-system").unwrap();
        let crd = base.get_mut("CustomResourceDefinition/pluginstatuses.pintle.dev").unwrap();
        crd["metadata"].as_object_mut().unwrap().remove("labels");
        assert_eq!(base.keys().collect::<Vec<_>>(), chart.keys().collect::<Vec<_>>());
        base.iter().for_each(|(name, object)| assert_eq!(object, &chart[name], "{name}"));
    };
    compare(kustomize(&root().join("deploy/base")), helm("pintle-system", json!({})).unwrap());
    compare(
        overlay("pintle-system", json!({"components": ["deploy/components/cache-claim"]})),
        helm("pintle-system", json!({"cache": {"claim": "pintle-cache"}})).unwrap(),
    );
    compare(
        overlay("pintle-system", json!({"components": ["deploy/components/network-policy"]})),
        helm("pintle-system", json!({"networkPolicy": {"enabled": true}})).unwrap(),
    );
}

#[test]
fn an_empty_list_of_sources_never_opens_a_port_to_everyone() {
    let policy = helm("operators", json!({"networkPolicy": {"enabled": true, "adminFrom": []}})).unwrap();
    let rules = policy["NetworkPolicy/pintle"]["spec"]["ingress"].as_array().unwrap();
    assert_eq!(rules.iter().map(|rule| &rule["ports"][0]["port"]).collect::<Vec<_>>(), [9443]);
    let refusal = helm("operators", json!({"networkPolicy": {"enabled": true, "webhookFrom": []}})).unwrap_err();
    assert!(refusal.contains("networkPolicy.webhookFrom"), "{refusal}");
}

#[test]
fn the_base_moves_to_another_namespace_whole() {
    let objects = overlay("operators", json!({}));
    for binding in ["RoleBinding/pintle", "ClusterRoleBinding/pintle:pintle-system"] {
        assert_eq!(objects[binding]["subjects"][0]["namespace"], "operators");
    }
    assert!(objects.contains_key("Namespace/operators"));
}

#[test]
fn the_install_has_the_hosts_own_crd_and_version() {
    let read = |path: &str| fs::read_to_string(root().join(path)).unwrap();
    for copy in ["deploy/base/pluginstatus.yaml", "deploy/helm/pintle/crds/pluginstatus.yaml"] {
        assert!(read(copy) == read("host/cluster/src/pluginstatus.yaml"), "{copy} differs from the host's");
    }
    let version = env!("CARGO_PKG_VERSION");
    assert!(read("deploy/base/host.yaml").contains(&format!("image: pintle:{version}\n")));
    assert!(read("deploy/helm/pintle/Chart.yaml").contains(&format!("\nversion: {version}\nappVersion: {version}\n")));
}

#[test]
fn the_chart_passes_only_flags_that_the_host_has_and_refuses_a_misspelt_value() {
    let objects = helm("operators", every_value()).unwrap();
    let pod = &objects["Deployment/pintle-east"]["spec"]["template"];
    assert_contains(&pod["metadata"]["annotations"], every_value()["podAnnotations"].clone());
    let args = pod["spec"]["containers"][0]["args"].as_array().unwrap();
    assert!(args.contains(&json!("--shard=east")) && args.contains(&json!("--webhook-service=pintle-east-webhook")));
    assert_eq!(objects["Service/pintle-east-webhook"]["spec"]["selector"], pod["metadata"]["labels"]);
    let help = pintle(&["run", "--help"]).ok();
    for flag in args.iter().skip(1).map(|arg| arg.as_str().unwrap().split('=').next().unwrap()) {
        assert!(help.split([' ', '\n', '[']).any(|word| word == flag), "pintle run has no {flag}");
    }
    assert!(helm("operators", json!({"requireSignature": true})).unwrap_err().contains("requireSignature"));
}

#[test]
fn the_api_server_takes_every_object_and_admits_the_pods_as_restricted() {
    let t = Test::new();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    t.object("Namespace", &t.host_ns).patch(json!({"metadata": {"labels": labels}}));
    install(&t);
    let mut values = every_value();
    values["priorityClassName"] = "system-cluster-critical".into();
    let objects = helm(&t.host_ns, values).unwrap();
    let mut pod = objects["Deployment/pintle"]["spec"]["template"].clone();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("pintle"));
    let apply = |object: &Value| {
        let args = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-n", &t.host_ns, "-f", "-"];
        t.kubectl_with_input(&args, &object.to_string())
    };
    apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects.values().chain([&pod]).collect::<Vec<_>>()}))
        .ok();

    pod["spec"]["securityContext"]["runAsNonRoot"] = false.into();
    assert!(apply(&pod).err().contains("violates PodSecurity"));
}
