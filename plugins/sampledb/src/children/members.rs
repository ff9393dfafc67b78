//! A member is a claim and a StatefulSet of one, which brings a lost Pod back with no help from the host.

use std::collections::BTreeSet;

use pintle_sdk::{
    k8s::{apps::v1::StatefulSet, core::v1::PersistentVolumeClaim, policy::v1::PodDisruptionBudget},
    patterns::checksum,
    prelude::*,
};

use super::{
    Builder,
    pods::{ScriptPod, command},
};
use crate::{names::REVISION, record::Member};

impl Builder<'_> {
    pub fn outdated(&self) -> BTreeSet<Member> {
        let members = self.seen.members.iter().filter(|_| self.accepted);
        members
            .filter(|&(&member, state)| state.revision != checksum(&self.pod(member)))
            .map(|(&member, _)| member)
            .collect()
    }

    /// An outdated member keeps its Pod template until it is its turn, also when the plugin itself has changed.
    pub(super) fn stateful_set(&self, member: Member, updating: bool) -> Result<Option<Child>> {
        let name = self.names.member(member);
        let pod = self.pod(member);
        let revision = checksum(&pod);
        let current = self.seen.members.get(&member).is_none_or(|state| state.revision == revision);
        let template = match self.cx.child::<StatefulSet>(&name) {
            _ if self.accepted && (current || updating) => Some(json!({
                "metadata": { "labels": self.names.member_labels(member), "annotations": { REVISION: revision } },
                "spec": pod,
            })),
            Some(stored) => stored.field("/spec/template")?,
            None => None,
        };
        Ok(template.map(|template| {
            let spec = json!({
                "replicas": 1,
                "serviceName": name,
                // The default would never replace a Pod that a bad image keeps from becoming ready.
                "podManagementPolicy": "Parallel",
                "revisionHistoryLimit": 1,
                "selector": { "matchLabels": self.names.select_member(member) },
                "template": template,
            });
            Child::of::<StatefulSet>(
                &name,
                json!({ "metadata": { "labels": self.names.select_member(member) }, "spec": spec }),
            )
        }))
    }

    fn pod(&self, member: Member) -> Value {
        let Self { db, names, .. } = *self;
        let probe = |question: &str, period: u32, failures: u32| {
            let command = [command("probe"), vec![question.into()]].concat();
            json!({
                "exec": { "command": command },
                "periodSeconds": period,
                "failureThreshold": failures,
                "timeoutSeconds": 5,
            })
        };
        let mut pod = ScriptPod::new(db, &db.spec.image, "member")
            .env("ID", format_args!("{:08x}", self.record.id))
            .env("MEMBER", member)
            .env("PARAMETERS", db.spec.parameters.iter().map(|(name, value)| setting(name, value)).collect::<String>())
            .mount_claim("data", &names.member(member))
            .mount("record", "/sampledb/record", json!({ "configMap": { "name": names.record(), "optional": true } }))
            .mount("shared-memory", "/dev/shm", json!({ "emptyDir": { "medium": "Memory" } }));
        let container = pod.container();
        container["ports"] = json!([{ "name": "postgres", "containerPort": 5432 }]);
        container["readinessProbe"] = probe("ready", 2, 2);
        container["livenessProbe"] = probe("alive", 20, 6);
        container["resources"] = json!(db.spec.resources);
        let members = json!({ "matchLabels": names.labels("member") });
        let apart = json!({ "topologyKey": "kubernetes.io/hostname", "labelSelector": members });
        pod.0["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
            json!([{ "weight": 100, "podAffinityTerm": apart }]);
        pod.0
    }

    /// A claim never shrinks and never changes its class. Kubernetes lets it grow only once it is bound.
    pub(super) fn claim(&self, name: &str, storage: &str) -> Result<Option<Child>> {
        let wanted = storage.parse::<Quantity>().ok();
        let (size, class) = match self.cx.child::<PersistentVolumeClaim>(name) {
            Some(stored) => {
                let size = stored.field::<Quantity>("/spec/resources/requests/storage")?;
                let bound = stored.field::<String>("/status/phase")?.is_some_and(|phase| phase == "Bound");
                let grown = wanted.filter(|wanted| self.accepted && bound && size.as_ref() < Some(wanted));
                (grown.or(size), stored.field("/spec/storageClassName")?)
            }
            None => (
                wanted.filter(|_| self.accepted || name == self.names.backup_claim()),
                self.db.spec.storage_class_name.clone(),
            ),
        };
        let component = if name == self.names.backup_claim() { "backup" } else { "member" };
        Ok(size.map(|size| {
            let spec = json!({
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": class,
                "resources": { "requests": { "storage": size } },
            });
            Child::of::<PersistentVolumeClaim>(
                name,
                json!({ "metadata": { "labels": self.names.labels(component) }, "spec": spec }),
            )
        }))
    }

    pub(super) fn budget(&self) -> Child {
        let labels = self.names.labels("member");
        let spec = json!({ "minAvailable": self.record.members.len() - 1, "selector": { "matchLabels": labels } });
        Child::of::<PodDisruptionBudget>(
            &self.names.budget(),
            json!({ "metadata": { "labels": labels }, "spec": spec }),
        )
    }
}

fn setting(name: &str, value: &str) -> String {
    format!("{name} = '{}'\n", value.replace('\\', "\\\\").replace('\'', "''"))
}
