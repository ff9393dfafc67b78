//! The plugin cannot talk to PostgreSQL, so Jobs do, and their success is the answer.

use pintle_sdk::{
    k8s::batch::v1::{CronJob, Job},
    prelude::*,
};

use super::{Builder, pods::ScriptPod};
use crate::{api::owner, decide::Progress, names::Names, observe, record::Stage};

/// An order that is not proven by then is given again, perhaps with another partner.
const ORDER_DEADLINE_SECONDS: u32 = 300;

impl Builder<'_> {
    pub(super) fn order(&self) -> Option<Child> {
        let record = self.record;
        (record.stage != Stage::New && !record.proven).then(|| {
            let mut spec = self.job_spec("order", self.job_pod("order").env("RECORD", record), 3);
            spec["activeDeadlineSeconds"] = ORDER_DEADLINE_SECONDS.into();
            self.job("order", &self.names.order_job(record), spec)
        })
    }

    pub(super) fn survey(&self) -> Child {
        let spec = self.job_spec("survey", self.job_pod("survey").env("RECORD", self.record), 100);
        self.job("survey", &self.names.survey_job(owner(self.db)), spec)
    }

    pub(super) fn restore(&self) -> Option<Child> {
        let restore =
            self.db.spec.restore.as_ref().filter(|_| self.accepted && self.record.stage == Stage::Restoring)?;
        let claim = Names(&restore.from).backup_claim();
        let pod = self.job_pod("restore").env("BACKUP", &restore.backup).mount_claim("backups", &claim);
        let spec = self.job_spec("restore", pod.env("RECORD", self.record), 2);
        Some(self.job("restore", &self.names.restore_job(restore), spec))
    }

    pub(super) fn backups(&self, last_backup: Option<&str>) -> Result<Vec<Child>> {
        let Self { db, names, .. } = *self;
        let Some(backup) = &db.spec.backup else { return Ok(Vec::new()) };
        let claim = self.claim(&names.backup_claim(), backup.storage.as_ref().unwrap_or(&db.spec.storage))?;
        let mut children = Vec::from_iter(claim.map(|claim| claim.removal(Removal::Retain)));
        let id = format!("{:08x}", self.record.id);
        let pod = || self.job_pod("backup").env("ID", &id).mount_claim("backups", &names.backup_claim());
        let serving = self.record.stage == Stage::Serving;

        let on_demand = backup.on_demand.as_deref().filter(|_| self.accepted && serving);
        // The last backup is tried for as long as it takes: a failed Job is left out, and so removed and made again.
        let last = last_backup.filter(|name| observe::progress(self.cx, &names.backup_job(name)) != Progress::Failed);
        for name in last.into_iter().chain(on_demand.filter(|&name| Some(name) != last_backup)) {
            let pod = pod().env("BACKUP", name).env("LAST", Some(name) == last_backup);
            children.push(self.job("backup", &names.backup_job(name), self.job_spec("backup", pod, 6)));
        }
        if let Some(schedule) = backup.schedule.as_ref().filter(|_| self.accepted) {
            let spec = json!({
                "schedule": schedule,
                "timeZone": "Etc/UTC",
                "suspend": !serving,
                "concurrencyPolicy": "Forbid",
                "successfulJobsHistoryLimit": 1,
                "jobTemplate": { "spec": self.job_spec("backup", pod().env("KEEP", backup.keep), 3) },
            });
            let body = json!({ "metadata": { "labels": names.labels("backup") }, "spec": spec });
            children.push(Child::of::<CronJob>(&names.backup_schedule(), body));
        }
        Ok(children)
    }

    /// A bad image in the spec must not stop a failover or a backup.
    fn job_pod(&self, script: &str) -> ScriptPod {
        ScriptPod::new(self.db, self.seen.working_image(self.record).unwrap_or(&self.db.spec.image), script)
    }

    fn job_spec(&self, component: &str, ScriptPod(mut pod): ScriptPod, retries: u32) -> Value {
        // A quota admits no Pod without these. The members' own requests could leave no room for a failover.
        let limits = self.db.spec.resources.as_ref().map(|resources| &resources.limits);
        pod["containers"][0]["resources"] = json!({ "requests": { "cpu": "10m", "memory": "32Mi" }, "limits": limits });
        pod["restartPolicy"] = "Never".into();
        pod["terminationGracePeriodSeconds"] = 1.into();
        let template = json!({ "metadata": { "labels": self.names.labels(component) }, "spec": pod });
        json!({ "backoffLimit": retries, "template": template })
    }

    fn job(&self, component: &str, name: &str, spec: Value) -> Child {
        let body = json!({ "metadata": { "labels": self.names.labels(component) }, "spec": spec });
        Child::of::<Job>(name, body).update(Update::CreateOnly)
    }
}
