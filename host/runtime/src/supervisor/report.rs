//! Keeps a registration's PluginStatus true, with as few writes as that takes.

use std::time::Duration;

use pintle_cluster::pluginstatus::{Counts, LOADED, PluginStatus, Running};
use pintle_model::{
    manifest::Hook,
    reply::Problem,
    status::{Condition, READY},
    text,
};
use serde_json::json;
use tokio::time::Instant;

use super::{load::Asked, registrant::Registrant, serving::Serving, staging};
use crate::program::Program;

const WRITE_RETRY: Duration = Duration::from_secs(1);
/// Counting reads every parent, so a larger fleet is counted less often.
const COUNT_DELAY: Duration = Duration::from_millis(500);
const COUNT_DELAY_PER_PARENT: Duration = Duration::from_micros(500);
const UNFIT_STATUS: &str = "the CRD cannot hold these status fields, which are left out: ";

/// The object counts, which trail the passes.
#[derive(Default)]
pub struct Tally {
    counts: Option<Counts>,
    due: Option<Instant>,
}

impl Tally {
    pub fn is_due_later(&self) -> bool {
        self.due.is_some()
    }

    pub fn schedule(&mut self) {
        let parents = self.counts.map_or(0, |counts| counts.parents as u32);
        self.due.get_or_insert(Instant::now() + COUNT_DELAY + COUNT_DELAY_PER_PARENT * parents);
    }
}

fn failing(r#type: &str, problem: &Problem) -> Condition {
    Condition::new(r#type, false, &problem.reason, &problem.message)
}

fn loaded(program: &Program) -> Condition {
    Condition::new(LOADED, true, "Loaded", &format!("{} is {}", program.registration.image, program.artifact.digest))
}

impl Registrant {
    pub async fn report(&mut self) {
        let mut status = self.record.clone();
        let controller = self.serving.as_ref().and_then(|serving| serving.controller.as_ref());
        let watch_state = controller.map(|controller| controller.watch_state()).unwrap_or_default();
        if let Some((serving, controller)) = self.serving.as_ref().zip(controller).filter(|_| watch_state.synced) {
            if self.tally.due.take_if(|due| *due <= Instant::now()).is_some() || self.tally.counts.is_none() {
                self.tally.counts = Some(controller.count());
            }
            status.objects = self.tally.counts.unwrap_or_default();
            status.warnings = warnings(serving, &self.record, self.fleet.host.webhooks.is_some());
            // Passes find these out one by one, so until all have run the list from before stands.
            let unfit = controller.unfit_status();
            let earlier = self.record.warnings.iter().find(|warning| warning.starts_with(UNFIT_STATUS));
            status.warnings.extend(match earlier.filter(|_| !controller.is_idle()) {
                Some(earlier) => Some(earlier.clone()),
                None => (!unfit.is_empty()).then(|| format!("{UNFIT_STATUS}{}", Vec::from_iter(unfit).join(", "))),
            });
        }
        self.tally.due.take_if(|_| !watch_state.synced);

        let error = watch_state.error.filter(|error| !watch_state.synced || !error.is_outage());
        let conditions = match (&self.setback, &self.serving) {
            (Some(setback), serving) => {
                let meanwhile = match (serving.as_ref().filter(|_| controller.is_some()), &self.resume_setback) {
                    (Some(_), _) => format!(". Meanwhile {} keeps running", status.image),
                    (None, Some(resume)) if resume.problem != setback.problem => {
                        format!(". Nor can {} run: {}", status.image, resume.problem)
                    }
                    (None, _) => String::new(),
                };
                let message = format!("{}{meanwhile}", setback.problem.message.trim_end_matches('.'));
                Some([
                    failing(LOADED, &setback.problem),
                    Condition::new(READY, false, &setback.problem.reason, &message),
                ])
            }
            (None, serving) if self.staging.is_some() => {
                let resume = self.resume_setback.as_ref().map(|resume| &resume.problem);
                match resume.or(serving.as_ref().and_then(|serving| serving.diagnosis.as_ref())) {
                    Some(problem) => {
                        let cause = format!(
                            "the rollout waits, since {} cannot run beside the candidate: {problem}",
                            status.image
                        );
                        Some([LOADED, READY].map(|r#type| Condition::new(r#type, false, &problem.reason, &cause)))
                    }
                    None => status.rollout.as_ref().map(staging::conditions),
                }
            }
            (None, Some(serving)) => match (&serving.diagnosis, error) {
                (Some(diagnosis), _) => Some(failing(READY, diagnosis)),
                (None, Some(error)) => Some(Condition::new(READY, false, "WatchFailed", &error.message)),
                // While the first lists are read, what the status says stands: a restart is no news.
                (None, None) => watch_state.synced.then(|| running(&serving.program, &status.warnings)),
            }
            .map(|ready| [loaded(&serving.program), ready]),
            (None, None) => None,
        };
        // The first list of a kind that needs converting comes back to a ready replica, so it cannot be waited for.
        if conditions.is_some() || self.converter.is_some() {
            self.loading = None;
        }
        if let Some(conditions) = conditions {
            let _retried = self.store(status, conditions).await;
        }
        self.tally.due.into_iter().for_each(|due| self.wake_at(due));
    }

    /// So that nobody takes the conditions of the registration before an edit for those after it.
    pub async fn report_loading(&mut self, asked: &Asked) {
        let image = asked.data.get("image").map_or("", |image| image.trim());
        let loading = Problem::new("Loading", format!("{image} is being loaded"));
        if self.record.condition(LOADED).is_none_or(|loaded| loaded.status == Some(true)) {
            let _retried = self.store(self.record.clone(), [failing(LOADED, &loading), failing(READY, &loading)]).await;
        }
    }

    /// Stored before the plugin runs, since a restart must know of whatever it then does.
    pub async fn report_activation(&mut self, program: &Program, running: Running) -> Result<(), Problem> {
        let manifest = program.manifest();
        let status = PluginStatus {
            image: program.registration.image.clone(),
            digest: program.artifact.digest.clone(),
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            parent_kind: manifest.parent.kind.clone(),
            running: Some(running),
            ..self.record.clone()
        };
        if status == self.record {
            return Ok(());
        }
        self.store(status, [loaded(program), Condition::new(READY, false, "Starting", "its watches are starting")])
            .await
    }

    /// Says why an unregistered plugin's PluginStatus is still there.
    pub async fn report_retiring(&mut self, problem: &Problem) {
        let _retried = self.store(self.record.clone(), [failing(LOADED, problem), failing(READY, problem)]).await;
    }

    pub async fn store(&mut self, mut status: PluginStatus, conditions: [Condition; 2]) -> Result<(), Problem> {
        *self.metrics.ready.lock() = Some(conditions[1].status == Some(true));
        let before = json!({"conditions": self.record.conditions});
        status.conditions =
            conditions.iter().map(|condition| condition.to_json(&before, jiff::Timestamp::now())).collect();
        let stored = self.fleet.statuses.get(&self.name).filter(|stored| self.fleet.is_in_our_shard(stored));
        if stored.is_none_or(|stored| PluginStatus::of(&stored) != status) {
            match status.write(&self.host_api(), &self.name, self.fleet.host.shard.as_deref()).await {
                Ok(written) => self.fleet.statuses.record(&written),
                Err(error) => {
                    tracing::warn!(%error, "the PluginStatus cannot be written");
                    self.wake_at(Instant::now() + WRITE_RETRY);
                    return Err(Problem::new(
                        "ClusterUnreachable",
                        format!("the PluginStatus cannot be written: {error}"),
                    ));
                }
            }
        }
        self.record = status;
        Ok(())
    }
}

fn running(program: &Program, warnings: &[String]) -> Condition {
    match program.registration.paused {
        true => Condition::new(READY, false, "Paused", "the registration's `paused` suspends it"),
        false => Condition::new(READY, true, "Running", &warnings.join("; ")),
    }
}

fn warnings(serving: &Serving, record: &PluginStatus, has_webhooks: bool) -> Vec<String> {
    let (manifest, mut warnings) = (serving.program.manifest(), Vec::new());
    if manifest.has(Hook::Admit) && !has_webhooks {
        warnings.push("admission is skipped, since the host has no webhook address".into());
    }
    if manifest.has(Hook::Convert) && !has_webhooks {
        warnings.push("only the CRD's storage version is served, since the host has no webhook address".into());
    }
    if !manifest.hosts.is_empty() && serving.program.registration.allowed_hosts.is_empty() {
        warnings.push(format!(
            "it wants to reach {}, but the registration has no allowedHosts",
            text::some_of(&manifest.hosts, ", ")
        ));
    }
    let dropped = record.running.iter().flat_map(|running| &running.dropped_kinds);
    warnings.extend(dropped.map(|kind| {
        format!("{kind} is no longer a child kind, so those that an earlier version made are left as they are")
    }));
    warnings
}
