//! The objects that make up a database. All of them follow the stored record, never one that is yet to be stored.

mod access;
mod jobs;
mod members;
mod pods;

use std::collections::BTreeSet;

use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        batch::v1::{CronJob, Job},
        core::v1::{ConfigMap, PersistentVolumeClaim, Secret, Service},
        policy::v1::PodDisruptionBudget,
    },
    prelude::*,
};

use crate::{
    api::{SampleDb, owner},
    names::Names,
    observe::Observation,
    record::{Member, Record},
};

pub struct Builder<'a> {
    pub db: &'a SampleDb,
    pub cx: &'a Context<'a>,
    pub names: Names<'a>,
    pub record: &'a Record,
    pub seen: &'a Observation,
    /// If the spec is not accepted, whatever is made from it stays as it is.
    pub accepted: bool,
}

impl Builder<'_> {
    pub fn build(&self, next: &Record, updating: &BTreeSet<Member>, last_backup: Option<&str>) -> Result<Desired> {
        let mut lasting = vec![scripts(self.db)];
        lasting.extend(self.secrets()?);
        for &member in &self.record.members {
            lasting.extend(self.claim(&self.names.member(member), &self.db.spec.storage)?);
        }
        let mut passing = self.services();
        passing.push(self.budget());
        for &member in &self.record.members {
            passing.extend(self.stateful_set(member, updating.contains(&member))?);
        }

        let mut children = vec![record(self.db, self.cx, next)?];
        children.extend(lasting.into_iter().map(|child| child.removal(removal(self.db, Removal::WithParent))));
        children.extend(passing.into_iter().map(|child| child.removal(removal(self.db, Removal::Standard))));
        if self.record.owner == owner(self.db) {
            children.extend(self.order());
            children.extend(self.restore());
        } else if self.seen.members.values().any(|state| state.ready) {
            children.push(self.survey());
        }
        children.extend(self.backups(last_backup)?);
        Ok(self.settle_the_rest(children))
    }

    /// Removal is explicit, since children that wait for the last backup are never pruned. Claims are never removed.
    fn settle_the_rest(&self, children: Vec<Child>) -> Desired {
        let wanted: Vec<ObjectId> = children.iter().map(Child::id).collect();
        let unwanted = |id: &ObjectId| !wanted.iter().any(|other| other.kind == id.kind && other.name == id.name);
        let cx = self.cx;
        let jobs = ids::<Job>(cx).chain(ids::<CronJob>(cx));
        let rest = ids::<StatefulSet>(cx).chain(ids::<Service>(cx)).chain(jobs).filter(unwanted);
        rest.fold(Desired::new().children(children), |desired, id| {
            let from_spec = id.kind.ends_with("Job") && !self.names.is_order_job(&id.name);
            if from_spec && !self.accepted { desired.keep(id) } else { desired.remove(id) }
        })
    }
}

/// The write succeeds only if the stored record is still the one that the decision was taken on.
pub fn record(db: &SampleDb, cx: &Context, record: &Record) -> Result<Child> {
    let names = Names(db.name());
    let version = cx.child::<ConfigMap>(&names.record()).map(|stored| stored.resource_version()).transpose()?;
    let body = json!({
        "metadata": { "resourceVersion": version, "labels": names.labels("record") },
        "data": { "record": format!("{record}\n") },
    });
    Ok(Child::of::<ConfigMap>(&names.record(), body).removal(removal(db, Removal::WithParent)))
}

/// Leaves everything as it is, but sees to it that members can still restart.
pub fn freeze(db: &SampleDb, cx: &Context) -> Desired {
    let scripts = scripts(db).removal(removal(db, Removal::WithParent));
    let others = ids::<ConfigMap>(cx).filter(|id| id.name != Names(db.name()).scripts());
    others.fold(keep_all(cx), Desired::keep).child(scripts)
}

/// Keeps every child but the ConfigMaps, which are never pruned anyway.
pub fn keep_all(cx: &Context) -> Desired {
    let workloads = ids::<StatefulSet>(cx).chain(ids::<Job>(cx)).chain(ids::<CronJob>(cx));
    let state = ids::<PersistentVolumeClaim>(cx).chain(ids::<Secret>(cx));
    let access = ids::<Service>(cx).chain(ids::<PodDisruptionBudget>(cx));
    workloads.chain(state).chain(access).fold(Desired::new(), Desired::keep)
}

fn ids<'a, K: Resource + 'a>(cx: &'a Context) -> impl Iterator<Item = ObjectId> + 'a {
    cx.children::<K>().map(|child| child.id())
}

/// The last backup needs a running database, even under foreground deletion.
fn removal(db: &SampleDb, otherwise: Removal) -> Removal {
    if db.spec.backs_up_on_delete() { Removal::AfterFinalize } else { otherwise }
}

fn scripts(db: &SampleDb) -> Child {
    let names = Names(db.name());
    let body = json!({
        "metadata": { "labels": names.labels("scripts") },
        "data": {
            "backup.sh": include_str!("../../scripts/backup.sh"),
            "common.sh": include_str!("../../scripts/common.sh"),
            "member.sh": include_str!("../../scripts/member.sh"),
            "order.sh": include_str!("../../scripts/order.sh"),
            "probe.sh": include_str!("../../scripts/probe.sh"),
            "restore.sh": include_str!("../../scripts/restore.sh"),
            "server.sh": include_str!("../../scripts/server.sh"),
            "survey.sh": include_str!("../../scripts/survey.sh"),
            "volume.sh": include_str!("../../scripts/volume.sh"),
        },
    });
    Child::of::<ConfigMap>(&names.scripts(), body)
}
