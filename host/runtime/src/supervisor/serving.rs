//! The program that a registration runs, and its upkeep while it does.

use std::{sync::Arc, time::Duration};

use pintle_cluster::cache::Cache;
use pintle_model::{
    manifest::{Hook, Manifest},
    reply::Problem,
};
use tokio::time::Instant;

use super::{
    admit::{self, Definition},
    load::Asked,
    registrant::Registrant,
};
use crate::{
    controller::{Assignment, Controller},
    program::{Program, Secrets},
};

/// How often a plugin with a complaint has its rights and its CRD looked at again.
const REVIEW_EVERY: Duration = Duration::from_secs(5);
/// How often webhook configurations are checked for drift, and for a renewed authority.
const WEBHOOK_REVIEW_EVERY: Duration = Duration::from_secs(60);

pub struct Serving {
    pub asked: Asked,
    pub program: Arc<Program>,
    pub definition: Definition,
    /// `None` on a standby.
    pub controller: Option<Controller>,
    pub retiring: bool,
    /// Why its watches fail, as far as the last review could tell.
    pub diagnosis: Option<Problem>,
    config_secret: Option<Cache>,
    reviewed: Option<Instant>,
}

impl Registrant {
    pub async fn serve(
        &mut self,
        asked: &Asked,
        program: Arc<Program>,
        definition: Definition,
        retiring: bool,
    ) -> Result<(), Problem> {
        let (host, nudge) = (self.fleet.host.clone(), self.nudge.clone());
        let watch = |secret: &String| {
            Cache::start(&host.api, host.watched_secret(secret), None, Arc::new(move |_| nudge.notify_one()))
        };
        let Manifest { name, version, .. } = program.manifest();
        *self.metrics.loaded.lock() = Some([name.clone(), version.clone(), program.artifact.digest.clone()]);
        self.fleet.keep_artifact(&self.name, Some(&program.artifact));
        self.serving = Some(Serving {
            asked: asked.clone(),
            config_secret: program.registration.config_secret.as_ref().map(watch),
            controller: self.serving.take().and_then(|old| old.controller),
            reviewed: Some(Instant::now()),
            diagnosis: None,
            program: program.clone(),
            definition,
            retiring,
        });
        self.assign().await?;
        let state = if self.term.is_some() { "running" } else { "loaded" };
        tracing::info!(version, image = program.registration.image, digest = program.artifact.digest, "plugin {state}");
        Ok(())
    }

    /// Hands what is served, and any trial, to the webhooks and to a controller.
    pub async fn assign(&mut self) -> Result<(), Problem> {
        let (host, trial, stranded) = (self.fleet.host.clone(), self.trial().cloned(), self.stranded_cohort());
        let Some(serving) = &mut self.serving else { return Ok(()) };
        let program = serving.program.clone();
        if let Some(webhooks) = &host.webhooks {
            webhooks.offer(Hook::Admit, &program);
            if program.manifest().has(Hook::Convert) && (self.converter.is_none() || self.term.is_none()) {
                webhooks.offer(Hook::Convert, self.converter.insert(program.clone()));
            }
        }
        let Some(fence) = &self.term else { return Ok(()) };
        let api = host.api_for(&program.registration)?;
        let (Definition { schema, revision }, retiring) = (serving.definition.clone(), serving.retiring);
        let stranded = stranded.filter(|_| !retiring);
        let assignment = Assignment { program, schema, crd_revision: revision, retiring, trial, stranded };
        if let Some(controller) = serving.controller.as_ref().filter(|controller| controller.can_run(&assignment)) {
            controller.swap(assignment);
            return Ok(());
        }
        // The old one ends first, so that the new one's lists hold its last writes.
        if let Some(old) = serving.controller.take() {
            old.stop().await;
        }
        serving.controller = Some(Controller::start(&host, &self.name, &api, fence, assignment));
        Ok(())
    }

    /// If the Secret is deleted, its last values stand.
    pub async fn follow_config_secret(&mut self) {
        let Some(serving) = &mut self.serving else { return };
        let secrets =
            serving.config_secret.as_ref().and_then(|cache| cache.all().pop()).map(|secret| Secrets::of(&secret));
        if let Some(secrets) = secrets.filter(|secrets| *secrets != serving.program.secrets) {
            serving.program = Arc::new(Program { secrets, ..Program::clone(&serving.program) });
            // Without a controller the term has changed, and the step that follows assigns.
            if serving.controller.is_some() || self.term.is_none() {
                let _checked_at_load = self.assign().await;
            }
        }
    }

    /// Finds out why watches fail, notices a CRD that was mended or deleted, and keeps webhooks registered.
    pub async fn review(&mut self) {
        let Some((serving, controller)) =
            self.active().and_then(|serving| Some((serving, serving.controller.as_ref()?)))
        else {
            return;
        };
        let refused = controller.watch_state().error.is_some_and(|error| !error.is_outage());
        let hooked = [Hook::Admit, Hook::Convert].iter().any(|hook| serving.program.manifest().has(*hook));
        let interval = match () {
            _ if refused || !controller.unfit_status().is_empty() => Some(REVIEW_EVERY),
            _ => (hooked && self.fleet.host.webhooks.is_some()).then_some(WEBHOOK_REVIEW_EVERY),
        };
        // A refusal is explained at once; any other reason to look can wait its turn.
        let unexplained = refused && serving.diagnosis.is_none();
        let due =
            serving.reviewed.zip(interval).filter(|_| !unexplained).map(|(reviewed, interval)| reviewed + interval);
        if serving.reviewed.is_none() || interval.is_some() && due.is_none_or(|due| due <= Instant::now()) {
            let findings = self.settle_again(refused).await;
            let Some(serving) = &mut self.serving else { return };
            let error = serving.controller.as_ref().and_then(|controller| controller.watch_state().error);
            serving.diagnosis = findings.err().or(error.map(|error| Problem::new("WatchFailed", error)));
            serving.reviewed = Some(Instant::now());
        }
        let Some(serving) = &mut self.serving else { return };
        serving.diagnosis.take_if(|_| !refused);
        if let Some((reviewed, interval)) = serving.reviewed.zip(interval) {
            self.wake_at(reviewed + interval);
        }
    }

    /// Makes the next review come at once.
    pub fn review_soon(&mut self) {
        self.serving.iter_mut().for_each(|serving| serving.reviewed = None);
    }

    async fn settle_again(&mut self, check_rights: bool) -> Result<(), Problem> {
        let Some(program) = self.serving.as_ref().map(|serving| serving.program.clone()) else { return Ok(()) };
        let (host, api) = (self.fleet.host.clone(), self.plugin_api(&program.registration)?);
        if check_rights {
            admit::check_rights(&host, &api, &program, None).await?;
        }
        let newest = self.trial().map_or(&program, |trial| &trial.program).clone();
        let definition = admit::settle_kinds(&host, &api, &newest, &mut self.converter).await?;
        if let Some(serving) =
            self.serving.as_mut().filter(|serving| serving.definition.revision != definition.revision)
        {
            serving.definition = definition;
            self.assign().await?;
        }
        admit::settle_admission(&host, &api, &program, false).await.map(drop)
    }

    pub async fn stop(&mut self) {
        self.staging = None;
        if let Some(controller) = self.serving.take().and_then(|serving| serving.controller) {
            controller.stop().await;
            tracing::info!("plugin stopped");
        }
        *self.metrics.loaded.lock() = None;
    }
}
