use pintle_harness::{Test, Value, json, plugin, wait_until};

use super::apply_sample;
use crate::production::identity::{apply_manifest, sole_installed_host};

/// The labels that a Pod would be stored with.
fn labels_of_a_new_pod(t: &Test, namespace: &str) -> Value {
    let run = ["run", "web", "--image=web", "--labels=example.com/tenant=claimed", "--dry-run=server", "-o=json"];
    t.kubectl(&[&run[..], &["-n", namespace]].concat()).json()["metadata"]["labels"].take()
}

fn may_create_pods(t: &Test, user: &str, namespace: &str) -> bool {
    t.kubectl(&["auth", "can-i", "create", "pods", "--as", user, "-n", namespace]).stdout.starts_with("yes")
}

#[test]
fn a_tenant_gets_namespaces_that_its_members_can_work_in_and_nobody_elses() {
    let t = Test::private();
    let host = sole_installed_host(&t);
    let image = t.push(&plugin("tenant"), "1");
    apply_manifest(&t, &image, &["--set=outsideChildren=true"]);
    t.wait_running("tenant", &image);

    let taken = t.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "acme-prod"}}));
    let account = |namespace| t.object_in(namespace, "ServiceAccount", "default");
    account("acme-prod").wait_exists();
    account("acme-prod").patch(json!({"imagePullSecrets": [{"name": "theirs"}]}));
    let tenant = apply_sample(&t, "tenant");
    assert!(tenant.wait_reason("Reconciled", "NameCollision").contains("acme-prod"));

    let quota = |namespace| t.object_in(namespace, "ResourceQuota", "tenant");
    quota("acme-dev").wait_for(json!({"spec": {"hard": {"pods": "20", "requests.storage": "100Gi"}}}));
    account("acme-dev").wait_for(json!({"imagePullSecrets": [{"name": "tenant-pull"}]}));
    let login = t.object("Secret", "registry").get();
    t.object_in("acme-dev", "Secret", "tenant-pull").wait_for(json!({"type": login["type"], "data": login["data"]}));
    wait_until("the admin may work", || may_create_pods(&t, "ada", "acme-dev"));
    // No quota controller runs here, and the API server admits no Pod under a quota whose usage is unknown.
    quota("acme-dev").patch_status(json!({"hard": {"pods": "20"}, "used": {"pods": "0"}}));
    wait_until("Pods are labelled", || labels_of_a_new_pod(&t, "acme-dev") == json!({"example.com/tenant": "acme"}));

    assert_eq!(labels_of_a_new_pod(&t, "acme-prod"), json!({"example.com/tenant": "claimed"}));
    assert!(!may_create_pods(&t, "ada", "acme-prod") && !quota("acme-prod").exists());
    assert_eq!(account("acme-prod").get()["imagePullSecrets"], json!([{"name": "theirs"}]));

    taken.annotate("pintle.dev/adopt", format!("Tenant/{}/acme", t.ns));
    tenant.touch();
    account("acme-prod").wait_for(json!({"imagePullSecrets": [{"name": "theirs"}, {"name": "tenant-pull"}]}));
    tenant.wait_condition("Ready", "True");
    host.restart();
    host.assert_quiet(&[&tenant]);

    tenant.patch(json!({"spec": {"environments": ["dev"], "quota": null, "pullSecret": null}}));
    account("acme-prod").wait("keeps the other item", |it| it["imagePullSecrets"] == json!([{"name": "theirs"}]));
    account("acme-dev").wait("has no item", |it| it["imagePullSecrets"].is_null());
    quota("acme-dev").wait("has no limit", |it| it["spec"]["hard"].is_null());
    t.object_in("acme-prod", "RoleBinding", "tenant-admin").wait_gone();
    host.assert_quiet(&[&tenant]);
    assert!(quota("acme-prod").exists());

    tenant.delete();
    tenant.wait_gone();
    for name in ["acme-dev", "acme-prod"] {
        let left = t.object("Namespace", name).find();
        assert!(left.is_none_or(|namespace| namespace["metadata"]["deletionTimestamp"].is_string()), "{name}");
    }
}
