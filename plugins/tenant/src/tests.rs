use pintle_sdk::{
    k8s::{
        core::v1::{Namespace, ResourceQuota, Secret, ServiceAccount},
        rbac::v1::RoleBinding,
    },
    prelude::*,
    testing::Simulation,
};

use crate::{LABEL, Tenants, pods::Pods};

type Sim = Simulation<Tenants>;

fn acme() -> Sim {
    let (login, tenant) = include_str!("../sample.yaml").split_once("---\n").unwrap();
    let mut sim = Sim::new(tenant);
    sim.put(login);
    sim.admit().unwrap();
    sim
}

fn put_account(sim: &mut Sim, namespace: &str) {
    let metadata = json!({ "name": "default", "namespace": namespace });
    sim.put(json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata }));
    sim.patch::<ServiceAccount>(&format!("{namespace}/default"), "imagePullSecrets: [{ name: theirs }]");
}

fn pull_secrets(sim: &Sim, namespace: &str) -> Value {
    sim.object::<ServiceAccount>(&format!("{namespace}/default"))["imagePullSecrets"].take()
}

#[test]
fn each_environment_gets_its_namespace_and_all_goes_with_the_tenant() {
    let mut sim = acme();
    sim.assert_history_free("spec: { members: [{ kind: User, name: grace, role: edit }], pullSecret: null }");
    sim.assert_stable();
    sim.assert_snapshot("snapshots/acme.yaml");
    sim.delete_parent();
    sim.settle().unwrap();
    assert!(sim.parent_is_gone() && !sim.exists::<Namespace>("acme-dev"));
}

#[test]
fn the_pull_secret_joins_and_leaves_a_list_that_others_have_items_in() {
    let mut sim = acme();
    sim.settle().unwrap();
    put_account(&mut sim, "acme-dev");
    sim.assert_stable();
    assert_eq!(pull_secrets(&sim, "acme-dev"), json!([{ "name": "theirs" }, { "name": "tenant-pull" }]));

    sim.patch::<Secret>("registry", "type: Opaque");
    sim.settle().unwrap();
    assert_eq!(sim.condition("Ready")["reason"], "PullSecretMissing");
    assert_eq!(pull_secrets(&sim, "acme-dev"), json!([{ "name": "theirs" }]));
    assert!(sim.names::<Secret>().is_empty());
}

#[test]
fn an_environment_that_leaves_keeps_its_namespace_and_quota_and_loses_its_members() {
    let mut sim = acme();
    sim.settle().unwrap();
    sim.admit_patch("spec: { environments: [dev] }").unwrap();
    sim.settle().unwrap();
    assert_eq!(sim.status()["namespaces"], json!(["acme-dev", "acme-prod"]));
    assert!(sim.exists::<ResourceQuota>("acme-prod/tenant"));
    assert_eq!(sim.names::<RoleBinding>(), ["acme-dev/tenant-admin", "acme-dev/tenant-view"]);
}

#[test]
fn somebody_elses_namespace_gets_nothing_and_holds_up_no_revocation() {
    let mut sim = acme();
    sim.put("{ apiVersion: v1, kind: Namespace, metadata: { name: acme-prod } }");
    put_account(&mut sim, "acme-prod");
    assert_eq!(sim.settle().unwrap_err().reason(), "NameCollision");
    assert_eq!(sim.names::<RoleBinding>(), ["acme-dev/tenant-admin", "acme-dev/tenant-view"]);
    assert_eq!(sim.names::<Secret>(), ["acme-dev/tenant-pull"]);
    assert_eq!(pull_secrets(&sim, "acme-prod"), json!([{ "name": "theirs" }]));

    sim.admit_patch("spec: { members: [] }").unwrap();
    sim.settle().unwrap_err();
    assert!(sim.names::<RoleBinding>().is_empty());
}

#[test]
fn no_other_role_can_be_asked_for() {
    let refusal =
        acme().admit_patch("spec: { members: [{ kind: User, name: ada, role: cluster-admin }] }").unwrap_err();
    assert!(refusal.message().starts_with("spec.members[0].role"), "{refusal}");
}

#[test]
fn a_pod_gets_the_label_of_its_namespace_whatever_it_claims() {
    for (namespace, labels, expected) in [
        ("acme-dev", json!({ LABEL: "acme" }), "acme"),
        ("plain", json!({}), "claimed"),
        ("kube-system", json!({ LABEL: "acme" }), "claimed"),
    ] {
        let pod = json!({ "metadata": { "namespace": namespace, "labels": { LABEL: "claimed" } } });
        let mut sim = Simulation::<Pods>::new(pod);
        sim.put(
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace, "labels": labels } }),
        );
        sim.admit().unwrap();
        assert_eq!(sim.parent()["metadata"]["labels"][LABEL], expected, "{namespace}");
    }
}
