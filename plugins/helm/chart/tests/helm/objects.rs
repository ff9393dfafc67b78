//! From the output of templates to objects and hooks.

use helm_chart::{DeletePolicy, HookEvent, parse_objects};
use serde_json::json;

use crate::compare::{assert_both_refuse, assert_same_objects};
use crate::support::{load, render, write, write_chart};

#[test]
fn objects_are_split_and_ordered_as_in_helm() {
    let kinds = "Zebra ValidatingWebhookConfiguration MutatingWebhookConfiguration APIService Ingress IngressClass \
        CronJob Job StatefulSet HorizontalPodAutoscaler Deployment ReplicaSet ReplicationController Pod DaemonSet \
        Service RoleBindingList RoleBinding RoleList Role ClusterRoleBindingList ClusterRoleBinding ClusterRoleList \
        ClusterRole CustomResourceDefinition PersistentVolumeClaim PersistentVolume StorageClass ConfigMap SecretList \
        Secret ServiceAccount PodDisruptionBudget PodSecurityPolicy LimitRange ResourceQuota NetworkPolicy Namespace \
        PriorityClass Ant";
    let chart = write_chart(
        "
-- templates/odd.txt --
  # Only a comment
--- # A comment after the marker
{apiVersion: v1, kind: Pod, metadata: {name: flow}}
---
---
apiVersion: v1
kind: Pod
text: |
  --- indented
{{- \"\" }}
---apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Secret}
  - {apiVersion: v1, kind: Namespace}
-- templates/empty.yaml --
-- templates/_partial.yaml --
{apiVersion: v1, kind: Never}
",
    );
    let all: String = kinds.split(' ').map(|kind| format!("---\napiVersion: v1\nkind: {kind}\n")).collect();
    write(chart.path(), "templates/b.yaml", &all);
    write(chart.path(), "templates/a/crlf.yaml", all.replace('\n', "\r\n"));
    assert_same_objects(chart.path(), &[""]);
}

#[test]
fn objects_are_read_as_kubernetes_reads_them() {
    let text = "
apiVersion: v1
kind: ConfigMapList
items:
  - metadata: {name: first, name: second, annotations: {helm.sh/resource-policy: Keep}}
    mode: 0644
    enabled: yes
    replicas: 1e+06
    large: 9007199254740993
    day: 2024-01-02
    80: http
    script: |
      no final line break";
    let objects = parse_objects("a.yaml", text).unwrap();
    let expected = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "second", "annotations": {"helm.sh/resource-policy": "Keep"}},
        "mode": 420, "enabled": true, "replicas": 1000000, "large": 9007199254740993_i64, "day": "2024-01-02",
        "80": "http", "script": "no final line break\n",
    });
    assert_eq!(objects.iter().map(|object| &object.body).collect::<Vec<_>>(), [&expected]);
    assert!(objects[0].is_kept());
}

#[test]
fn output_that_is_no_object_is_refused_with_its_file() {
    for (output, expected) in [
        (
            "a: 1\n---\na: b\n c: d",
            "document 2 of the output is not valid YAML: line 2: mapping values are not allowed",
        ),
        ("just text", "the output must be a Kubernetes object, but is of type string"),
        ("{apiVersion: v1, metadata: {name: web}}", "the object \"web\" in the output has no kind"),
    ] {
        let message = assert_both_refuse(write_chart(&format!("-- templates/a.yaml --\n{output}")).path(), "");
        assert!(message.starts_with(&format!("shop/templates/a.yaml: {expected}")), "{message}");
    }
}

#[test]
fn hooks_have_their_events_weights_and_policies_and_come_in_running_order() {
    let hook = |kind: &str, name: &str, annotations: &str| {
        format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}, annotations: {{{annotations}}}}}}}\n")
    };
    let hooks = [
        hook("Job", "b", "helm.sh/hook: 'pre-install, Post-Upgrade', helm.sh/hook-weight: heavy"),
        hook("Secret", "b", "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: 'hook-failed, hook-succeeded,x'"),
        hook("Job", "a", "helm.sh/hook: test-success, helm.sh/hook-weight: '10'"),
        hook("Job", "z", "helm.sh/hook: post-delete, helm.sh/hook-weight: -5"),
        hook("Job", "dropped", "helm.sh/hook: 'pre-install,crd-install'"),
        hook("Job", "ordinary", "helm.sh/hook-weight: '1'"),
    ];
    let chart = write_chart(&format!("-- templates/hooks.yaml --\n{}", hooks.concat()));
    assert_same_objects(chart.path(), &[""]);

    let rendered = render(&load(chart.path()).unwrap(), &json!({})).unwrap();
    assert_eq!(rendered.objects.iter().map(|object| object.name()).collect::<Vec<_>>(), ["ordinary"]);
    let found = rendered.hooks.iter().map(|hook| {
        (hook.object.kind(), hook.object.name(), hook.weight, hook.events.clone(), hook.delete_policies.clone())
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            ("Job", "z", -5, vec![HookEvent::PostDelete], vec![]),
            ("Secret", "b", 0, vec![HookEvent::PreDelete], vec![DeletePolicy::HookFailed, DeletePolicy::HookSucceeded]),
            ("Job", "b", 0, vec![HookEvent::PreInstall, HookEvent::PostUpgrade], vec![]),
            ("Job", "a", 10, vec![HookEvent::Test], vec![]),
        ]
    );
}
