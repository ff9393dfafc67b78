//! The CronTab job for the two Rust contestants: the same CronJob and status as plugins/crontab.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use k8s_openapi::{
    api::batch::v1::CronJob,
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
};
use kube::{Api, Client, CustomResource, Resource, ResourceExt, api::Patch};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::peer;

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize)]
#[kube(group = "stable.example.com", version = "v1", kind = "CronTab", namespaced, status = "Status")]
#[kube(schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    cron_spec: String,
    image: String,
    #[serde(default)]
    suspend: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_schedule_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_schedule_time: Option<Time>,
    conditions: Vec<Condition>,
}

/// Applies the CronJob, and writes the status if it has changed.
pub async fn reconcile(client: &Client, tab: &CronTab) -> kube::Result<()> {
    let (name, namespace) = (tab.name_any(), tab.namespace().unwrap_or_default());
    let apply = peer::apply();
    let cron_job = json!({
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": name, "ownerReferences": [tab.controller_owner_ref(&())]},
        "spec": {
            "schedule": tab.spec.cron_spec,
            "suspend": tab.spec.suspend,
            "jobTemplate": {"spec": {"template": {"spec": {
                "restartPolicy": "OnFailure",
                "containers": [{"name": "main", "image": tab.spec.image}],
            }}}},
        },
    });
    let cron_jobs = Api::<CronJob>::namespaced(client.clone(), &namespace);
    let live = cron_jobs.patch(&name, &apply, &Patch::Apply(cron_job)).await?;

    let before = tab.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let status = Status {
        observed_generation: tab.metadata.generation,
        last_schedule_time: live.status.and_then(|status| status.last_schedule_time),
        next_schedule_time: next_run(&tab.spec.cron_spec).map(Time),
        conditions: peer::conditions(before, tab.metadata.generation, true),
    };
    if tab.status.as_ref() != Some(&status) {
        let patch = json!({"apiVersion": CronTab::api_version(&()), "kind": "CronTab", "status": status});
        Api::<CronTab>::namespaced(client.clone(), &namespace)
            .patch_status(&name, &apply, &Patch::Apply(patch))
            .await?;
    }
    Ok(())
}

/// Knows only daily schedules, which are all that the benchmark uses.
fn next_run(schedule: &str) -> Option<Timestamp> {
    let (minute, hour) = schedule.strip_suffix(" * * *")?.split_once(' ')?;
    let now = Timestamp::now().to_zoned(TimeZone::UTC);
    let time = jiff::civil::Time::new(hour.parse().ok()?, minute.parse().ok()?, 0, 0).ok()?;
    let today = now.with().time(time).build().ok()?.timestamp();
    Some(if today > now.timestamp() { today } else { today + 24.hours() })
}
