//! SampleDB: a PostgreSQL operator. README.md explains the design.

mod api;
mod children;
mod decide;
mod names;
mod observe;
mod pass;
mod record;
mod rules;
mod status;
#[cfg(test)]
mod tests;

use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        batch::v1::{CronJob, Job},
        core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service},
        policy::v1::PodDisruptionBudget,
    },
    prelude::*,
};

use crate::api::SampleDb;

struct SampleDbs;

impl Operator for SampleDbs {
    type Parent = SampleDb;

    fn manifest() -> Manifest<SampleDb> {
        let crd = Crd::new("example.com/v1", "SampleDB", "sampledbs")
            .short_name("sdb")
            .scale(".spec.size", ".status.readyMembers", None)
            .column(Column::text("Phase", ".status.phase"))
            .column(Column::text("Primary", ".status.primary"))
            .column(Column::integer("Size", ".spec.size"))
            .column(Column::integer("Ready members", ".status.readyMembers"))
            .column(Column::age("Last backup", ".status.lastBackup.time"))
            .column(Column::text("Partner", ".status.partner").wide())
            .column(Column::text("Image", ".status.image").wide());
        Manifest::owner(crd)
            .child::<ConfigMap>()
            .child::<Secret>()
            .child::<Service>()
            .child::<PersistentVolumeClaim>()
            .child::<StatefulSet>()
            .child::<PodDisruptionBudget>()
            .child::<Job>()
            .child::<CronJob>()
            .reads::<Pod>()
            .admit(rules::admit)
            .finalize(pass::finalize)
    }

    fn reconcile(db: &SampleDb, cx: &Context) -> Result<Desired> {
        pass::reconcile(db, cx)
    }
}

pintle_sdk::export!(SampleDbs);
