//! The loaded programs of one registration, and the controllers and webhooks that run them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use pintle_artifact::Artifact;
use pintle_cluster::{cache::Cache, fence::Fence};
use pintle_lifecycle::{Assigned, Definition, Finalizing, Job, Jobs, Mode, Parent, Serving, Watches};
use pintle_model::{
    id::Name,
    manifest::{Hook, Manifest},
    pluginstatus::Build,
    rollout::{Phase, Rollout},
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::controllers::{Controllers, Wanted};
use crate::{
    controller::{Assignment, Candidate},
    host::Host,
    metrics::RegistrationMetrics,
    program::{Program, Secrets},
};

/// Counting reads every parent, so it trails the passes, and by more where there are many.
const COUNT_DELAY: Duration = Duration::from_millis(500);
const COUNT_DELAY_PER_PARENT: Duration = Duration::from_micros(500);

pub struct Server {
    host: Arc<Host>,
    name: Name,
    /// The result of each [`Job::Load`] that has succeeded.
    pub programs: HashMap<Build, Arc<Program>>,
    /// A watch on each `configSecret` that they name.
    secrets: HashMap<String, Cache>,
    secret_changed: Arc<Notify>,
    pub controllers: Controllers,
    /// With the program of the whole plugin.
    candidate: Option<Candidate>,
    synced_since: Option<Timestamp>,
    count_at: Option<Instant>,
    pub metrics: Arc<RegistrationMetrics>,
}

impl Server {
    pub fn new(host: Arc<Host>, name: Name, secret_changed: Arc<Notify>) -> Self {
        Self {
            metrics: host.metrics.registration(name.name()),
            host,
            name,
            programs: HashMap::new(),
            secrets: HashMap::new(),
            secret_changed,
            controllers: Controllers::default(),
            candidate: None,
            synced_since: None,
            count_at: None,
        }
    }

    pub fn artifacts(&self) -> Vec<Artifact> {
        self.programs.values().map(|program| program.artifact.clone()).collect()
    }

    /// Unloads the programs that are no longer needed, which also ends their webhooks.
    pub fn retain(&mut self, jobs: &Jobs) {
        self.programs.retain(|build, _| jobs.contains(&Job::Load(build.clone())));
        let named: HashSet<_> =
            self.programs.values().flat_map(|program| &program.registration.config_secret).collect();
        self.secrets.retain(|secret, _| named.contains(secret));
    }

    /// Gives every program its Secret's present values, or its last if it is deleted. Tells whether any changed.
    pub fn follow_secrets(&mut self) -> bool {
        let mut has_changed = false;
        for program in self.programs.values_mut() {
            let Some(name) = &program.registration.config_secret else { continue };
            let cache = self.secrets.entry(name.clone()).or_insert_with(|| {
                let changed = self.secret_changed.clone();
                Cache::start(
                    &self.host.api,
                    self.host.watched_secret(name),
                    None,
                    Arc::new(move |_| changed.notify_one()),
                )
            });
            let secrets = cache.all().pop().map(|secret| Secrets::of(&secret));
            if let Some(secrets) = secrets.filter(|secrets| *secrets != program.secrets) {
                *program = Arc::new(Program { secrets, ..Program::clone(program) });
                has_changed = true;
            }
        }
        has_changed
    }

    pub async fn serve(&mut self, before: &Serving, serving: &Serving, fence: Option<&Fence>) {
        self.offer_hooks(serving);
        if serving.controller != before.controller {
            self.assign(serving.controller.as_ref(), fence).await;
        }
        let stable = serving.stable.as_ref().map(|build| &self.programs[build]);
        *self.metrics.loaded.lock() = stable.map(|program| {
            let Manifest { name, version, .. } = program.manifest();
            [name.clone(), version.clone(), program.artifact.digest.clone()]
        });

        let running = |serving: &Serving| serving.controller.as_ref().map(|it| (it.build.clone(), it.mode));
        let (build, state) = match &serving.controller {
            Some(assigned) if running(serving) != running(before) => (&assigned.build, "running"),
            None if fence.is_none() && serving.stable != before.stable => match &serving.stable {
                Some(build) => (build, "loaded"),
                None => return,
            },
            _ => return,
        };
        let version = &self.programs[build].manifest().version;
        tracing::info!(version, image = build.settings.image(), digest = build.digest, "plugin {state}");
    }

    pub fn offer_hooks(&self, serving: &Serving) {
        let Some(webhooks) = &self.host.webhooks else { return };
        for (hook, build) in [(Hook::Admit, &serving.stable), (Hook::Convert, &serving.converter)] {
            if let Some(build) = build {
                webhooks.offer(hook, &self.programs[build]);
            }
        }
    }

    pub async fn assign(&mut self, assigned: Option<&Assigned>, fence: Option<&Fence>) {
        let (Some(assigned), Some(fence)) = (assigned, fence) else { return self.stop_controllers().await };
        self.follow_candidate(assigned);
        let wanted = self.wanted(assigned);
        self.synced_since = None;
        self.controllers.assign(&self.host, &self.name, fence, wanted).await;
    }

    fn follow_candidate(&mut self, assigned: &Assigned) {
        let cohort = assigned.moved.as_ref().map(|moved| moved.cohort.clone());
        let before = self.candidate.take();
        self.candidate = assigned.candidate().zip(cohort).map(|(build, cohort)| {
            let program = self.programs[build].clone();
            // What earlier passes found holds from step to step, but not for other settings or secrets.
            let before = before.filter(|before| Arc::ptr_eq(&before.program, &program));
            Candidate { program, cohort, readiness: before.map(|before| before.readiness).unwrap_or_default() }
        });
    }

    fn wanted(&self, assigned: &Assigned) -> Vec<Wanted> {
        let stable = &self.programs[&assigned.build];
        let mut programs = stable.controllers();
        // A kind that only the candidate has is watched where the others are, and its parents are all in the cohort.
        for added in self.candidate.iter().flat_map(|candidate| candidate.program.controllers()) {
            if !stable.manifest().serves(&added.manifest().parent) {
                programs.push(Program { plugin: added.plugin, ..Program::clone(stable) });
            }
        }

        let mut wanted = Vec::new();
        for mut program in programs {
            program.registration.paused = assigned.mode == Mode::Paused;
            let parent = program.manifest().parent.clone();
            let candidate = self.candidate.as_ref().and_then(|candidate| {
                let program = candidate.program.controller_of(&parent.api_version, &parent.kind)?;
                Some(Candidate { program: Arc::new(program), ..candidate.clone() })
            });
            let cohort = assigned.moved.as_ref().map(|moved| moved.cohort.clone());
            let definition = assigned.definitions.get(&parent.resource()).cloned().unwrap_or_default();
            let assignment = Assignment {
                finalize_only: assigned.mode == Mode::FinalizeOnly,
                withheld: if candidate.is_none() { cohort } else { None },
                candidate,
                ..finalizing(program, &definition)
            };
            wanted.push(Wanted { assignment, is_former: false });
        }
        for Finalizing { parent, build, definition } in &assigned.finalizing {
            let program = self.programs[build].controller_of(&parent.api_version, &parent.kind);
            wanted
                .extend(program.map(|program| Wanted { assignment: finalizing(program, definition), is_former: true }));
        }
        wanted
    }

    /// Lets the passes that are under way end.
    pub async fn stop_controllers(&mut self) {
        if !self.controllers.is_empty() {
            std::mem::take(&mut self.controllers).stop().await;
            tracing::info!("plugin stopped");
        }
        self.drop_controllers();
    }

    /// Ends the passes at once.
    pub fn drop_controllers(&mut self) {
        self.controllers = Controllers::default();
        self.candidate = None;
    }

    pub fn observe(&mut self, rollout: Option<&Rollout>) -> Watches {
        if self.controllers.is_empty() {
            return Watches::default();
        }
        let is_count_due = self.count_at.take_if(|at| *at <= Instant::now()).is_some();
        let (is_synced, mut watches) = self.controllers.observe(is_count_due);
        self.synced_since = is_synced.then(|| self.synced_since.unwrap_or_else(Timestamp::now));
        watches.synced_since = self.synced_since;

        if rollout.is_some_and(|rollout| rollout.phase != Phase::RolledBack) {
            let objects = self.controllers.parents();
            let readiness = self.candidate.as_ref().map(|candidate| candidate.readiness.lock());
            for object in objects {
                let is_ready = readiness.as_ref().and_then(|readiness| readiness.get(object.uid()).copied());
                watches.parents.push(Parent { object, is_ready });
            }
        }
        watches
    }

    /// Waits until the state of the watches changes, or until a while after a pass.
    pub async fn changed(&mut self) {
        if self.controllers.is_empty() {
            return std::future::pending().await;
        }
        loop {
            let count_at = self.count_at;
            tokio::select! {
                () = sleep_until(count_at.unwrap_or_else(Instant::now)), if count_at.is_some() => return,
                after_pass = self.controllers.changed(count_at.is_none()) => if !after_pass { return },
            }
            let parents = self.controllers.count_parents() as u32;
            self.count_at = Some(Instant::now() + COUNT_DELAY + COUNT_DELAY_PER_PARENT * parents);
        }
    }
}

/// The least that a controller can be given: it only finalizes the parents that are being deleted.
fn finalizing(program: Program, definition: &Definition) -> Assignment {
    Assignment {
        program: Arc::new(program),
        schema: definition.schema.as_deref().cloned(),
        crd_revision: definition.revision.clone(),
        finalize_only: true,
        candidate: None,
        withheld: None,
    }
}
