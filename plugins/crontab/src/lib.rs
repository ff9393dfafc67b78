//! Runs a command on a schedule.

mod schedule;
#[cfg(test)]
mod tests;
mod types;

use pintle_sdk::{k8s::batch::v1::CronJob, prelude::*};

use crate::{
    schedule::Schedule,
    types::{CronTab, Status},
};

struct CronTabs;

impl Operator for CronTabs {
    type Parent = CronTab;

    fn manifest() -> Manifest<CronTab> {
        Manifest::owner(types::crd()).child::<CronJob>().admit(|tab, _, _| Schedule::of(tab).map(|_| Admitted::new()))
    }

    fn reconcile(tab: &CronTab, cx: &Context) -> Result<Desired> {
        let (spec, name) = (&tab.spec, tab.child_name::<CronJob>(""));
        let cron_job = json!({ "spec": {
            "schedule": spec.cron_spec,
            "timeZone": spec.time_zone,
            "suspend": spec.suspend,
            "jobTemplate": { "spec": {
                "parallelism": spec.replicas,
                "template": { "spec": {
                    "restartPolicy": "OnFailure",
                    "containers": [{ "name": "main", "image": spec.image, "command": spec.command }],
                }},
            }},
        }});

        let last = cx.child::<CronJob>(&name).map_or(Ok(None), |live| live.field("/status/lastScheduleTime"))?;
        let next = Schedule::of(tab)?.next(cx.now(), last).filter(|_| !spec.suspend);

        Ok(Desired::new()
            .child(Child::of::<CronJob>(&name, cron_job))
            .status(&Status { last_schedule_time: last, next_schedule_time: next })
            .requeue_at(next))
    }
}

pintle_sdk::export!(CronTabs);
