//! Children elsewhere, and admission of another kind: gives a team namespaces, and labels the Pods in them.

mod api;
mod pods;
mod pull;
#[cfg(test)]
mod tests;

use pintle_sdk::{
    k8s::{
        core::v1::{Namespace, ResourceQuota, Secret, ServiceAccount},
        rbac::v1::RoleBinding,
    },
    prelude::*,
};

use crate::{
    api::{Role, Status, Tenant},
    pods::Pods,
};

/// On a tenant's Namespaces and Pods. Its value is the Tenant's name.
const LABEL: &str = "example.com/tenant";
const RBAC: &str = "rbac.authorization.k8s.io";

struct Tenants;

impl Operator for Tenants {
    type Parent = Tenant;

    fn manifest() -> Manifest<Tenant> {
        Manifest::owner(Crd::new("example.com/v1", "Tenant", "tenants"))
            .child_elsewhere::<Namespace>()
            .child_elsewhere::<ResourceQuota>()
            .child_elsewhere::<RoleBinding>()
            .child_elsewhere::<Secret>()
            .reads::<Secret>()
            .reads_everywhere::<ServiceAccount>()
            .patches_everywhere::<ServiceAccount>()
            .rule_for_names(&[RBAC], &["clusterroles"], &["admin", "edit", "view"], &["bind"])
            .controller::<Pods>()
    }

    fn reconcile(tenant: &Tenant, cx: &Context) -> Result<Desired> {
        let mut desired = Desired::new();
        // A missing login fails no call, since that would also keep a member from being removed.
        let mut login = None;
        if let Some(name) = &tenant.spec.pull_secret {
            login = pull::login(name, cx)?;
            if login.is_none() {
                let message = format_args!("spec.pullSecret: there is no Secret {name} of the type {}", pull::TYPE);
                desired = desired.condition(Condition::not_ready("PullSecretMissing", message));
            }
        }

        let (mut wanted, mut with_login) = (Vec::new(), Vec::new());
        for environment in &tenant.spec.environments {
            let name = tenant.child_name::<Namespace>(&format!("-{environment}"));
            let namespace = Child::of::<Namespace>(&name, json!({})).label(LABEL, label_value(tenant.name()));
            let copy = login.as_ref().map(|login| pull::copy(login, &name));
            for child in bindings(tenant, &name).chain(copy).chain([quota(tenant, &name)]) {
                wanted.push(child.id());
                // This order also keeps a Tenant out of a namespace that has the name, and is somebody else's.
                desired = desired.child(child.after(namespace.id()));
            }
            desired = desired.child(namespace);
            with_login.extend(login.is_some().then_some(name));
        }

        // Pruning waits until every write succeeds. Revoking must not, so these are removed by name.
        let bindings = cx.children::<RoleBinding>().map(|binding| binding.id());
        for id in bindings.chain(cx.children::<Secret>().map(|copy| copy.id())).filter(|id| !wanted.contains(id)) {
            desired = desired.remove(id);
        }

        let namespaces: Vec<String> = cx.children::<Namespace>().map(|namespace| namespace.name().into()).collect();
        for namespace in &namespaces {
            desired = desired.patches(pull::patch(namespace, with_login.contains(namespace), cx)?);
        }
        Ok(desired.status(&Status { namespaces }))
    }
}

pintle_sdk::export!(Tenants);

/// It stays in a namespace that leaves the spec, since the Pods there do too.
fn quota(tenant: &Tenant, namespace: &str) -> Child {
    let body = json!({ "metadata": { "namespace": namespace }, "spec": { "hard": tenant.spec.quota } });
    Child::of::<ResourceQuota>("tenant", body).removal(Removal::WithParent)
}

fn bindings(tenant: &Tenant, namespace: &str) -> impl Iterator<Item = Child> {
    [(Role::Admin, "admin"), (Role::Edit, "edit"), (Role::View, "view")].into_iter().filter_map(move |(role, name)| {
        let members = tenant.spec.members.iter().filter(|member| member.role == role);
        let subjects: Vec<_> =
            members.map(|it| json!({ "apiGroup": RBAC, "kind": it.kind, "name": it.name })).collect();
        let body = json!({
            "metadata": { "namespace": namespace },
            "roleRef": { "apiGroup": RBAC, "kind": "ClusterRole", "name": name },
            "subjects": subjects,
        });
        (!subjects.is_empty()).then(|| Child::of::<RoleBinding>(&format!("tenant-{name}"), body))
    })
}
